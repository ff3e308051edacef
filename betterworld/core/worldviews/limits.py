"""Default thresholds for the worldview tests, and the most columns that they may use."""

from dataclasses import dataclass

MOST_COLUMNS = 40
"""In one space."""


@dataclass(frozen=True)
class Limits:
    distortion: float = 0.5
    """ε of Assumption 6, in mean within-group distances."""
    skew: float = 0.1
    """t of Definitions 5 and 7."""
    gap: float = 0.1
    """The largest gap between groups that counts as none, in mean within-group distances."""
