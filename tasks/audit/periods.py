"""Build the audit table `periods`: the score's calibration within each period of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from betterworld.core.audit.calibration import Standard, calibration_tables
from betterworld.core.audit.cohort_sums import CohortSums
from betterworld.core.cohorts import EVERYONE, Cohorts, Levels
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Bands
from betterworld.core.groups import Crossed
from betterworld.core.holdout import Scored
from betterworld.core.periods import Periods
from betterworld.schemas.periods import ByPeriod
from betterworld.schemas.table import parquet
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part
from betterworld.tasks.times import sample_of_times


@dataclass(frozen=True)
class PeriodAudit:
    """Measures calibration by time period. Call `sums` on each batch, then `table` on the total."""

    cohorts: Cohorts
    names: tuple[str, ...]

    @classmethod
    def of(
        cls,
        work: Workspace,
        table: Sequence[Part],
        time: str | None,
        codebook: Codebook,
    ) -> "PeriodAudit | None":
        """Divide the audited rows' times into periods. None with no time column or no rows."""
        if time is None:
            return None
        sample = sample_of_times(work, table, time)
        if not len(sample.times):
            return None
        periods = Periods.covering(sample, codebook.columns[time].kind == "date")
        # The band before the first period holds nobody.
        bands = Bands(time, tuple(periods.starts.tolist()))
        return cls(Cohorts((bands,), depth=1), (EVERYONE, "earlier", *periods.names))

    def sums(self, batch: Scored, levels: Levels, drawn: bool) -> CohortSums:
        return CohortSums.of(batch, self.cohorts, levels, Crossed(), drawn)

    def table(self, sums: CohortSums, levels: Levels, standard: Standard) -> bytes:
        measured = standard.dependence and replace(standard.dependence, cohorts=self.cohorts)
        every = replace(standard, gamma=0, dependence=measured)
        cohorts = calibration_tables(sums, self.names, levels, every)["cohorts"]
        periods = cohorts.filter(pl.col("cohort") != EVERYONE).rename({"cohort": "period"})
        return parquet(periods.select(list(ByPeriod.to_schema().columns)), ByPeriod)
