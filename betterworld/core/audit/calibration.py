"""Audit calibration against recorded and corrected outcomes: overall, by cohort and score bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Mask
from betterworld.core.audit.average_error import error_at_most
from betterworld.core.audit.certificate import certified_share, cohort_bounds, group_bounds
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.dependence import Dependence
from betterworld.core.audit.flags import bias_chance, kuiper_chance
from betterworld.core.audit.intervals import bias_columns, label_totals, risk_left
from betterworld.core.audit.rarity import with_ratios
from betterworld.core.audit.residuals import Residuals
from betterworld.core.audit.sums import HEAVIEST, Sums
from betterworld.core.audit.verdict import BiasSizes, Tolerances, rows_needed, verdict, with_off
from betterworld.core.cohorts import Levels
from betterworld.core.disclosure import FEWEST_SHOWN, whole_people, whole_rows
from betterworld.core.holdout import WORLDS


@dataclass(frozen=True)
class Standard:
    """An audit's settings: calibration tolerance α, least cohort share γ, and error rate β."""

    alpha: float
    gamma: float
    beta: float
    withheld: str | None = None
    """Why these rows can certify nothing. Every upper bound is then 1."""
    dependence: Dependence | None = None
    """For flags and intervals. Without it a person's rows are taken to move together wholly."""
    off_over_time: Mapping[str, float] | None = None
    """The cohorts that a monitored model's history shows to be off, each with its error."""
    folds: int | None = None
    """How many models gave the scores, if they stand in for another that learned from every row."""
    gaps: Floats | None = None
    """With folds, each cohort's `fold_gaps`, which every upper bound on its error allows for."""

    def tolerance(self, bounds: Floats, errors: Floats) -> Floats:
        """Finalise upper `bounds` on the calibration tolerance met, given mean `errors`' bounds.

        A final model's worst score bins can be worse than its cross-validation folds'. So with
        folds, only what follows from the average error by Markov's inequality is claimed.
        """
        return self.upper(np.maximum(bounds, np.sqrt(errors)) if self.folds else bounds)

    def upper(self, bounds: Floats) -> Floats:
        """These upper bounds on error unchanged, or all 1 if the rows can certify nothing."""
        return np.ones_like(bounds) if self.withheld else bounds


def calibration_tables(
    sums: CohortSums, names: Sequence[str], levels: Levels, standard: Standard
) -> dict[str, pl.DataFrame]:
    """The audit's tables `summary`, `cohorts` and `cells`, for corrected, then recorded outcomes.

    A cell (a cohort's score bin) is judged by its mean score, so a true score never shows error.
    """
    worlds = [WorldAudit(sums, names, levels, standard, world).tables() for world in WORLDS]
    return {name: pl.concat(tables[name] for tables in worlds) for name in worlds[0]}


def group_errors(
    sums: CohortSums,
    names: Sequence[str],
    levels: Levels,
    standard: Standard,
    cohorts: pl.DataFrame,
) -> pl.DataFrame:
    """A table of lower and upper bounds on each group's mean better-world calibration error."""
    risk = risk_left(sums.cells, "better", standard.beta)
    gap = 0.0 if standard.gaps is None else standard.gaps[0]
    table = group_bounds(sums.groups, names, levels, cohorts.filter(world="better"), risk, gap)
    return table.with_columns(error_at_most=standard.upper(table["error_at_most"].to_numpy()))


class WorldAudit:
    """The calibration audit against either recorded or corrected outcomes. Cohorts and their score
    bins get half of the error rate each, once for the intervals and once for the tests."""

    def __init__(
        self, sums: CohortSums, names: Sequence[str], levels: Levels, standard: Standard, world: str
    ) -> None:
        self.sums, self.levels, self.standard, self.world = sums, levels, standard, world
        self.risk = risk_left(sums.cells, world, standard.beta)
        self.cells = Residuals.of(sums.cells, levels, world)
        self.totals = Sums.of(self.cells.cohort, sums.cells.columns)
        self.names = pl.Series(names, dtype=pl.String).gather(self.totals.keys)
        self.share = np.minimum(self.totals["weight"] / self.totals["weight"][:1], 1)
        self.people = whole_people(self.totals["people"])
        self.judged = (self.share >= standard.gamma) & (self.people >= FEWEST_SHOWN)
        keys = self.totals.keys
        self.gap = np.zeros(len(keys)) if standard.gaps is None else standard.gaps[keys]
        self.cell_bias = bias_columns(sums.cells, world, self.risk / 2)
        self.cohort_bias = bias_columns(self.totals, world, self.risk / 2)
        self.cell_sizes = BiasSizes.of(self.cell_bias)
        self.cohort_sizes = BiasSizes.of(self.cohort_bias)
        self.tolerances = Tolerances.of(
            self.cohort_sizes, self.cell_sizes, self.cells, self.judged, standard.alpha, self.risk
        )
        # The verdict and the certificate keep the worst case. Only what is below is measured.
        self.measured_cells, self.measured_totals = sums.cells, self.totals
        if dependence := standard.dependence:
            self.measured_cells = dependence.discounted(sums.cells, levels, world)
            self.measured_totals = dependence.discounted(self.totals, Levels(1), world)
            self.cell_bias = bias_columns(self.measured_cells, world, self.risk / 2)
            self.cohort_bias = bias_columns(self.measured_totals, world, self.risk / 2)

    def tables(self) -> dict[str, pl.DataFrame]:
        """The audit's tables: `summary`, `cohorts`, and `cells` (by cohort and score bin)."""
        earlier = self.standard.off_over_time if self.world == "better" else None
        cohorts = with_ratios(with_off(self._cohort_table(), self.standard.alpha, earlier))
        cohorts = cohorts.with_columns(pl.col("certified") & ~pl.col("off"))
        tables = {
            "summary": self._summary(cohorts),
            "cohorts": cohorts,
            "cells": self._cell_table(),
        }
        return {
            key: table.with_columns(world=pl.lit(self.world)).select("world", *table.columns)
            for key, table in tables.items()
        }

    @cached_property
    def _cell_flags(self) -> Mask:
        chance = bias_chance(self.measured_cells, self.world, self.sums.repeated)
        return chance * len(chance) <= self.risk / 2

    def _cell_table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "cohort": self.names.gather(np.searchsorted(self.totals.keys, self.cells.cohort)),
                "level": self.levels.values[self.sums.cells.keys % self.levels.count],
                "rows": np.maximum(whole_rows(self.sums.cells["rows"]), 1),
                "people": whole_people(self.sums.cells["people"]),
                "share": self.cells.share,
                **self.cell_bias,
                "flagged": self._cell_flags,
            }
        )

    def _cohort_table(self) -> pl.DataFrame:
        cells, totals, standard = self.cells, self.totals, self.standard
        chance = kuiper_chance(self.sums, self.measured_totals, self.world)
        flagged = chance * len(totals) <= self.risk / 2
        means = Residuals.of(totals, Levels(1), self.world)
        least, most = cohort_bounds(cells, means, self.judged, standard.alpha, self.risk, self.gap)
        most, refuted = standard.upper(most), self.tolerances.refuted
        observed = cells.total(cells.share * np.abs(self.cell_bias["bias"]))
        unsure = np.abs(np.array(label_totals(totals, self.world)) - totals[self.world]).max(axis=0)
        # Where weights depend on outcomes, α times the weight varies too.
        spread = np.sqrt(means.squares) + standard.alpha * np.sqrt(means.swing) / 2
        return pl.DataFrame(
            {
                "cohort": self.names,
                "rows": np.maximum(whole_rows(totals["rows"]), 1),
                "people": self.people,
                "share": self.share,
                "judged": self.judged,
                **self.cohort_bias,
                "calibration_error": np.minimum(observed, 1),
                "alpha_refuted": refuted,
                "alpha_certified": standard.tolerance(self.tolerances.certified, most),
                "flagged": flagged | (cells.total(self._cell_flags) > 0),
                "error_at_least": least,
                "error_at_most": most,
                "certified": (most <= standard.alpha) & (refuted <= standard.alpha),
                "correction_error": np.minimum(unsure / totals["weight"], 1),
                "effective_rows": totals["weight"] / totals[HEAVIEST],
                "mean_square": spread**2 / totals["weight"] / totals[HEAVIEST],
            }
        )

    def _summary(self, cohorts: pl.DataFrame) -> pl.DataFrame:
        standard, judged, names = self.standard, self.judged, self.names.filter(self.judged)
        rows = cohorts["rows"][0] if cohorts.height else 0

        def worst(bounds: Floats) -> float:
            return float(standard.upper(bounds).max()) if len(names) else 1.0

        # Only the cohort whose true error is largest needs covering, so the risk is not divided.
        errors = np.minimum(error_at_most(self.cells, self.risk) + self.gap, 1)[judged]
        refuted = self.tolerances.refuted[judged]
        certified = standard.tolerance(self.tolerances.worst_case[judged], errors)
        outcome = verdict(refuted.max(initial=0), worst(certified), standard.alpha)
        deciding = refuted if outcome == "fail" else certified
        undecided = (
            outcome == "inconclusive" and len(names) and not (standard.withheld or standard.folds)
        )
        off = cohorts.filter("off").sort("off_by", descending=True, maintain_order=True)
        row = {
            "verdict": outcome,
            "alpha": standard.alpha,
            "alpha_refuted": refuted.max(initial=0),
            "alpha_certified": worst(certified),
            "bias_refuted": self.cohort_sizes.least[judged].max(initial=0),
            "bias_certified": worst(self.cohort_sizes.most[judged]),
            "rows": rows,
            "people": self.people[:1].sum(),
            "rows_needed": self._rows_needed(rows) if undecided else None,
            "cohorts": cohorts.height,
            "cohorts_judged": cohorts["judged"].sum(),
            "cohorts_flagged": cohorts["flagged"].sum(),
            "worst_cohort": names[int(deciding.argmax())] if len(names) else None,
            "beta": standard.beta,
            "cohorts_certified": cohorts.filter("judged")["certified"].sum(),
            "certified_share": certified_share(self.share, cohorts["certified"].to_numpy()),
            "error_at_most": worst(errors),
            "least_certain_cohort": names[int(errors.argmax())] if len(names) else None,
            "withheld": standard.withheld,
            "target_set_by": None,  # The stage knows it.
            "folds": standard.folds,
            "cohorts_off": off.height,
            "furthest_off": off["cohort"].first(),
            "off_by": off["off_by"].first(),
        }
        texts = "worst_cohort", "least_certain_cohort", "withheld", "furthest_off"
        numbers = {"rows_needed": pl.Int64, "certified_share": pl.Float64, "off_by": pl.Float64}
        types = {**numbers, "folds": pl.Int64, **dict.fromkeys(texts, pl.String)}
        return pl.DataFrame([row], schema_overrides=types)

    def _rows_needed(self, rows: int) -> int | None:
        sizes, kept = self.cohort_sizes, np.repeat(self.judged, self.cells.sizes)
        means = replace(sizes, least=sizes.least[self.judged], most=sizes.most[self.judged])
        known = self.cell_sizes.least[kept]
        return rows_needed(means, self.cells[kept], known, rows, self.standard.alpha, self.risk)
