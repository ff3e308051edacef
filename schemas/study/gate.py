"""The `[gate]` section: how far a new run may differ from the current one and be published."""

from typing import Annotated

from pydantic import Field

from betterworld.schemas.study.section import Names, Probability, Section

Limit = Annotated[float, Field(ge=0)]


class Gate(Section):
    require_pass: bool = False
    certify_share: Annotated[float, Field(gt=0, le=1)] | None = None
    expected_leaks: Names = ()
    compare: bool = True
    max_rows_lost: Probability = 0.3
    max_rows_gained: Limit = 2.0
    max_rate_change: Probability = 0.03
    max_mix_change: Probability = 0.15
    max_parameter_change: Limit = 0.1
    max_score_change: Probability = 0.05
    max_auc_change: Probability = 0.02
    ignore: Names = ()
