"""A sweep's page: each variant's impact ratio against its cost, with its certificate."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from betterworld.core.decisions.headline import Estimate, Headline, corrected_groups, headline
from betterworld.report.charts import Scale
from betterworld.report.page import templates
from betterworld.report.wording import LEAST_ROWS_SHOWN
from betterworld.schemas.sweep import SweepManifest, VariantResult

_MOST_GROUPS = 12


@dataclass(frozen=True)
class TradeOff:
    """All that a sweep found about one variant."""

    variant: VariantResult
    decisions: pl.DataFrame
    """Its rows of the sweep's table: none if it cannot be learned."""
    headline: Headline | None

    @property
    def groups(self) -> pl.DataFrame:
        """The audited score's rows for the corrected groups, with `baseline_rate` added."""
        first = self.decisions.filter(pl.col("score") == pl.col("score").first())
        audited = self.decisions.filter(score="audited")
        return corrected_groups(audited.with_columns(baseline_rate=first["selection_rate"]))


def trade_offs(variants: Iterable[VariantResult], table: pl.DataFrame) -> list[TradeOff]:
    """One for each variant, in the order given."""
    own = ((variant, table.filter(variant=variant.name)) for variant in variants)
    return [TradeOff(variant, rows, headline(rows)) for variant, rows in own]


def render_sweep(manifest: SweepManifest, table: pl.DataFrame) -> str:
    """One offline page, made from the manifest and the table alone."""
    found = trade_offs(manifest.variants, table)
    points: dict[int, tuple[Estimate, Estimate]] = {
        number: (figures.impact.ratio, figures.value_change)
        for number, figures in enumerate((each.headline for each in found), 1)
        if figures and figures.impact and figures.value_change
    }
    page = templates().get_template("sweep.html")
    return page.render(
        manifest=manifest,
        trade_offs=found,
        points=points,
        across=Scale.around(ratio.upper for ratio, _ in points.values()),
        up=Scale.around(end for _, value in points.values() for end in (value.lower, value.upper)),
        most_groups=_MOST_GROUPS,
        least_rows=LEAST_ROWS_SHOWN,
    )
