"""The certificate: the cohorts for which an audit shows a score to be calibrated, or not."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from betterworld.core.audit.verdict import with_off
from betterworld.core.cohorts import EVERYONE
from betterworld.core.disclosure import shown


@dataclass(frozen=True)
class Certificate:
    """The cohorts for which an audit shows a score to be calibrated, and those where it is off.

    It bounds each cohort's average error: the distance between score and true rate, averaged over
    the cohort's levels. Cohorts are listed from the largest down.
    """

    alpha: float
    beta: float
    certified: tuple[str, ...]
    """The judged cohorts that are shown to be within `alpha`."""
    off: tuple[str, ...]
    """Those shown to be off by more than `alpha`."""
    undecided: tuple[str, ...]
    """The other judged cohorts."""
    flagged: tuple[str, ...]
    """Cohorts of ten people or more that are off beyond chance, by however little."""
    certified_share: float | None
    """Every cohort with at least this share of the people is certified."""
    error_at_most: float
    """A bound for the worst judged cohort."""
    groups: dict[str, tuple[float, float]]
    """The least and the most that the average error can be in each of the correction's groups."""
    correction_error: float
    """How much of the bound for everyone is the learned correction's own error."""
    target_set_by: str | None
    """The groups whose rate is the target of a parity correction."""
    withheld: str | None
    """Why the audited rows can certify nothing, if that is so."""
    folds: int | None = None
    """With `data.folds`, all this is shown of the recipe: of that many models, each of which was
    trained without the rows that it scored. The model that ships learned from every row."""


def certificate_of(tables: Mapping[str, pl.DataFrame]) -> Certificate | None:
    """Build the certificate from an audit's tables. None for older tables with no bounds."""
    summary = tables["summary"].filter(world="better").row(0, named=True)
    if "error_at_most" not in summary:
        return None
    tables = shown(tables)
    cohorts = _largest_first(tables["cohorts"].filter(world="better"), "share")
    cohorts = with_off(cohorts, summary["alpha"])  # An earlier release did not store it.
    groups = tables["groups"].filter(pl.col("group") != EVERYONE, score="audited")
    bounds = _largest_first(groups, "rows").select("group", "error_at_least", "error_at_most")

    def names(*conditions: str | pl.Expr) -> tuple[str, ...]:
        return tuple(cohorts.filter(*conditions)["cohort"])

    return Certificate(
        alpha=summary["alpha"],
        beta=summary["beta"],
        certified=names("judged", "certified"),
        off=names("off"),
        undecided=names("judged", ~pl.col("certified"), ~pl.col("off")),
        flagged=names("flagged"),
        certified_share=summary["certified_share"],
        error_at_most=summary["error_at_most"],
        groups={name: (least, most) for name, least, most in bounds.iter_rows()},
        correction_error=cohorts["correction_error"][0] if cohorts.height else 0.0,
        target_set_by=summary["target_set_by"],
        withheld=summary["withheld"],
        folds=summary.get("folds"),
    )


def _largest_first(table: pl.DataFrame, size: str) -> pl.DataFrame:
    return table.sort(size, descending=True, maintain_order=True)
