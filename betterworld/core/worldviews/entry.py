"""One row of the audit table `worldviews`: a tested claim about bias, or a measure behind one."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

SpaceName = Literal["construct", "observed", "outcome", "real_score", "better_score"]
Conclusion = Literal["supported", "refuted", "inconclusive", "assumed", "measured", "undefined"]

SPACES = get_args(SpaceName)
FINDINGS = get_args(Conclusion)
CLAIMS = ("wysiwyg", "structural_bias", "all_equal", "direct_discrimination", "non_discrimination")
PERCENTILES = {"p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9}
MEASURES = (
    *CLAIMS,
    *("distortion_max", "distortion_p95", "distortion_p50", "distortion_mean"),
    *("between", "within", "skew"),
    *("gap", "mean_gap", "adjusted_gap"),
    *("unit", "rows", "left_out", "mean"),
    *PERCENTILES,
)


@dataclass(frozen=True)
class Entry:
    """A tested worldview claim, or a statistic. `schemas/worldviews.py` describes the fields."""

    measure: str
    source: SpaceName
    target: SpaceName | None = None
    group: str | None = None
    reference: str | None = None
    value: float | None = None
    floor: float | None = None
    limit: float | None = None
    finding: Conclusion = "measured"
    exact: bool | None = None
    note: str | None = None

    @property
    def world(self) -> str | None:
        return {"real_score": "real", "better_score": "better"}.get(self.target or self.source)

    def undefined(self, why: str) -> "Entry":
        """A copy of this entry, marked as impossible to measure for the reason `why`."""
        return replace(self, finding="undefined", note=why)
