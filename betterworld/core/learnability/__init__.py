"""Can a correction be learned (Definition 10, Theorem 11), and what can be known if it cannot?"""
