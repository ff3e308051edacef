"""Schemas of the audit tables on whom a score selects, and on how many have an outcome."""

from typing import Any

import pandera.polars as pa
import polars as pl

from betterworld.schemas import fields
from betterworld.schemas.table import Table


def _amount(description: str, least: float = -1e300, nullable: bool = True) -> Any:
    return pa.Field(in_range=(least, 1e300), nullable=nullable, description=description)


class Decisions(Table):
    """One row per score and group of the audited rows. The first score is the baseline; if it is
    the only one, the changes are null. `everyone` comes first, then the transformation's groups.
    Totals count each row by its weight over the mean weight. Each interval holds, by itself, with
    probability 1 − β. Selection covers every applicant; whatever needs an outcome covers only the
    `observed`. A person counts in a group that is a probability by that probability."""

    score: pl.String = pa.Field(
        isin=("existing", "real_world", "audited"),
        description="`existing` (`data.score`), `real_world` (the model before the correction) "
        "or `audited`.",
    )
    attribute: pl.String = pa.Field(description="The groups that are compared with each other.")
    group: pl.String = pa.Field(description="The group's name.")
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows in the group.")
    people: pl.Int64 = fields.people()
    correction: pl.Float64 = pa.Field(
        in_range=(-1, 1), description="Its better-world rate less its recorded rate."
    )
    rule: pl.String = pa.Field(
        isin=("threshold", "share", "stand-in"),
        description="`threshold`, `share`, or `stand-in` without `[decision]`.",
    )
    select: pl.String = pa.Field(isin=("highest", "lowest"), description="`decision.select`.")
    cutoff: pl.Float64 = _amount(
        "The threshold, or the last score that the share reaches, in its units.", nullable=False
    )
    selected: pl.Float64 = _amount("Rows selected.", 0, nullable=False)
    selection_rate: pl.Float64 = fields.share("Their share of the group.")
    selection_lower: pl.Float64 = fields.share("Lower end of its interval.")
    selection_upper: pl.Float64 = fields.share("Upper end.")
    reference: pl.String = pa.Field(
        nullable=True, description="The control group, or else the most selected of 30 or more."
    )
    impact_ratio: pl.Float64 = _amount("`selection_rate` over that of `reference`.", 0)
    impact_lower: pl.Float64 = _amount("Lower end of its interval.", 0)
    impact_upper: pl.Float64 = _amount("Upper end.", 0)
    gained: pl.Float64 = _amount("Rows that this score selects and the baseline does not.", 0)
    lost: pl.Float64 = _amount("Rows that the baseline selects and this score does not.", 0)
    net_lower: pl.Float64 = _amount("Lower end of the interval for `gained` − `lost`.")
    net_upper: pl.Float64 = _amount("Upper end.")
    unfavourable: pl.Float64 = _amount(
        "Rows selected whose recorded outcome was unfavourable.", 0, nullable=False
    )
    value: pl.Float64 = _amount(
        "The sum over those selected of `gain`, or of minus `loss`.", nullable=False
    )
    value_change: pl.Float64 = _amount("`value` less the baseline's.")
    value_lower: pl.Float64 = _amount("Lower end of the interval for `value_change`.")
    value_upper: pl.Float64 = _amount("Upper end.")
    observed: pl.Int64 = pa.Field(ge=0, description="Those of `rows` that have an outcome.")
    gained_unobserved: pl.Float64 = _amount("Those of `gained` that have none.", 0)
    false_positive_rate: pl.Float64 = fields.share(
        "The share of the negatives that is selected.", True
    )
    false_negative_rate: pl.Float64 = fields.share("The share of the positives that is not.", True)
    precision: pl.Float64 = fields.share("The share of those selected who are positives.", True)
    smd: pl.Float64 = _amount("Mean score less `reference`'s, in pooled standard deviations.")
    gini: pl.Float64 = _amount("2 × AUC − 1.", -1)
    ks: pl.Float64 = fields.share("The largest gap between the two outcomes' distributions.", True)
    calibration_slope: pl.Float64 = _amount("Of recorded outcomes on the logit. Null for points.")
    brier: pl.Float64 = _amount("Mean squared error on recorded outcomes. Null for points.", 0)
    linear_rate: pl.Float64 = _amount("For proxies, the linear estimate of `selection_rate`.")
    impact_linear: pl.Float64 = _amount("`linear_rate` over that of `reference`.")
    linear_lower: pl.Float64 = _amount("Lower end of its interval.")
    linear_upper: pl.Float64 = _amount("Upper end.")
    bracket: pl.String = pa.Field(
        isin=("assumed", "shown", "unsure", "refuted", "miscalibrated", "too weak"),
        nullable=True,
        description="Whether the true ratio lies between the two estimates: `assumed`, `shown`, "
        "`unsure` or `refuted`; or the proxy is `miscalibrated` or `too weak`.",
    )
    bracket_lower: pl.Float64 = _amount("If `assumed` or `shown`, the lower of the lower ends.")
    bracket_upper: pl.Float64 = _amount("The higher of the upper ends.")
    proxy_level: pl.Float64 = _amount("Where the group is known: its members over those expected.")
    proxy_slope: pl.Float64 = _amount("Likewise, the slope of membership on its probability.")


class Coverage(Table):
    """One row per group of `decisions` and tenth of the audited score. It is written only if some
    rows have no outcome."""

    attribute: pl.String = pa.Field(description="As in `decisions`.")
    group: pl.String = pa.Field(description="The group's name.")
    tenth: pl.Int64 = pa.Field(in_range=(1, 10), description="Of everyone, from the worst scores.")
    rows: pl.Int64 = pa.Field(ge=1, description="Audited rows.")
    people: pl.Int64 = fields.people()
    observed: pl.Int64 = pa.Field(ge=0, description="Those of `rows` that have an outcome.")
    supported: pl.Boolean = pa.Field(description="Whether 5% of them and 30, or all, have one.")
