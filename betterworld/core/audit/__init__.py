"""Audit a fixed score: calibration bounds and tests, group rates, and a search for subgroups."""
