"""Drift: how far new data and a retrained model differ from the current ones, beyond noise."""
