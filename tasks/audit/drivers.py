"""Build the audit table `drivers`, which attributes score gaps between groups to columns."""

from betterworld.core.audit.drivers import driver_table
from betterworld.core.columns.codebook import Codebook
from betterworld.core.holdout import Scored
from betterworld.core.model.features import Feature
from betterworld.schemas.drivers import Drivers
from betterworld.schemas.study import Study
from betterworld.schemas.table import parquet
from betterworld.tasks.audit.examine import AuditSetup


def drivers_file(rows: Scored, setup: AuditSetup, codebook: Codebook, study: Study) -> bytes:
    """Attribute group score gaps to input columns, as Parquet. `rows` need not have outcomes."""
    decision, names, unread = setup.decision, codebook.features, set(study.model.blind)
    if study.data.score:
        # The group's own column would take the blame for every input that the table lacks.
        unread |= {study.data.score, *setup.groups.columns}
    else:
        names += study.cohort_columns
    features = tuple(Feature.of(n, codebook) for n in dict.fromkeys(names) if n not in unread)
    existing = decision.existing if decision.trained else None
    start = existing.probability(rows.people) if existing else rows.real_score
    table = driver_table(rows, start, features, decision.comparison) if len(rows) else None
    return parquet(Drivers.empty() if table is None else table, Drivers)
