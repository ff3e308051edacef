"""The defaults and bounds that a study's worldview shares with the statistics."""

DISTORTION_LIMIT = 0.5
"""ε of Assumption 6, in mean within-group distances."""
SKEW_LIMIT = 0.1
"""t of Definitions 5, 7 and 8."""
MOST_COLUMNS = 40
"""In one space."""
