"""Definitions 2 and 3 in both worlds: the tables `summary`, `cohorts` and `cells`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from betterworld.core.arrays import sums_by
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.audit.flags import bias_chance, kuiper_chance
from betterworld.core.audit.intervals import bias_columns, large_sample_noise
from betterworld.core.audit.sums import Sums
from betterworld.core.audit.verdict import Errors, Evidence, verdict
from betterworld.core.cohorts import Levels
from betterworld.core.holdout import WORLDS


@dataclass(frozen=True)
class Standard:
    """The tolerance α, the least share γ of a cohort that is judged, and the risk β."""

    alpha: float
    gamma: float
    beta: float
    label_error: float = 0
    """The standard error that better-world labels share and the score does not. Flags allow it."""


def calibration_tables(
    tally: CohortSums, names: Sequence[str], levels: Levels, standard: Standard
) -> dict[str, pl.DataFrame]:
    """A cell's error is measured from its mean score, so a true score has none at any precision.

    Cohorts and cells get half of β each, once for the intervals and once for the flags.
    """
    worlds = [_world_tables(tally, names, levels, standard, world) for world in WORLDS]
    return {name: pl.concat(tables[name] for tables in worlds) for name in worlds[0]}


def _world_tables(
    tally: CohortSums, names: Sequence[str], levels: Levels, standard: Standard, world: str
) -> dict[str, pl.DataFrame]:
    cells, risk = tally.cells, standard.beta / 2
    number, level = np.divmod(cells.keys, levels.count)
    cohorts = Sums.of(number, cells.columns)
    owner = np.searchsorted(cohorts.keys, number)
    name = pl.Series(names, dtype=pl.String).gather(cohorts.keys)

    cell_share = np.minimum(cells["weight"] / cohorts["weight"][owner], 1)
    cohort_share = np.minimum(cohorts["weight"] / cohorts["weight"][:1], 1)
    by_cell, by_cohort = bias_columns(cells, world, risk), bias_columns(cohorts, world, risk)
    evidence = Evidence(
        Errors.of(by_cohort, large_sample_noise(cohorts, risk)),
        Errors.of(by_cell, large_sample_noise(cells, risk)),
        owner,
        cell_share,
    )
    shared = standard.label_error if world == "better" else 0
    cell_flagged = bias_chance(cells, world, tally.repeated, shared) * len(cells) <= risk
    cohort_flagged = kuiper_chance(tally, cohorts, world, shared) * len(cohorts) <= risk
    cohort_flagged[owner[cell_flagged]] = True
    error = sums_by(owner, cell_share * np.abs(by_cell["bias"]), len(cohorts))

    cohort_table = pl.DataFrame(
        {
            "cohort": name,
            "rows": cohorts["rows"].astype(np.int64),
            "share": cohort_share,
            "judged": cohort_share >= standard.gamma,
            **by_cohort,
            "calibration_error": np.minimum(error, 1),
            "alpha_refuted": evidence.refuted(),
            "alpha_certified": evidence.certified(),
            "flagged": cohort_flagged,
        }
    )
    cell_table = pl.DataFrame(
        {
            "cohort": name.gather(owner),
            "level": levels.values[level],
            "rows": cells["rows"].astype(np.int64),
            "share": cell_share,
            **by_cell,
            "flagged": cell_flagged,
        }
    )
    tables = {
        "summary": _summary(cohort_table, evidence, standard.alpha),
        "cohorts": cohort_table,
        "cells": cell_table,
    }
    return {
        key: table.with_columns(world=pl.lit(world)).select("world", *table.columns)
        for key, table in tables.items()
    }


def _summary(cohorts: pl.DataFrame, evidence: Evidence, alpha: float) -> pl.DataFrame:
    judged, evidence = cohorts.filter("judged"), evidence[cohorts["judged"].to_numpy()]
    rows = cohorts["rows"][0] if cohorts.height else 0
    nothing_known = 0.0 if rows else 1.0
    refuted, certified = evidence.refuted(), evidence.certified()
    outcome = verdict(refuted.max(initial=0), certified.max(initial=nothing_known), alpha)
    deciding = refuted if outcome == "fail" else certified
    row = {
        "verdict": outcome,
        "alpha": alpha,
        "alpha_refuted": refuted.max(initial=0),
        "alpha_certified": certified.max(initial=nothing_known),
        "bias_refuted": evidence.cohorts.least.max(initial=0),
        "bias_certified": evidence.cohorts.most.max(initial=nothing_known),
        "rows": rows,
        "rows_needed": evidence.rows_needed(rows, alpha) if outcome == "inconclusive" else None,
        "cohorts": cohorts.height,
        "cohorts_judged": judged.height,
        "cohorts_flagged": cohorts["flagged"].sum(),
        "worst_cohort": judged["cohort"][int(deciding.argmax())] if rows else None,
    }
    return pl.DataFrame([row]).cast({"rows_needed": pl.Int64, "worst_cohort": pl.String})
