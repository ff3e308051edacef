"""Make corrected training labels (Algorithm 1): split people, learn the correction, apply it."""
