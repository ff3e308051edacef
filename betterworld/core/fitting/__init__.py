"""Fitting the model in `core.model` to training rows. Scoring imports none of this."""
