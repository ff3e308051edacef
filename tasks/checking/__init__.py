"""Around the probing of a correction: whom to probe, what to advise, and how to say it."""
