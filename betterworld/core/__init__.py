"""The statistics: pure functions over arrays and frames."""
