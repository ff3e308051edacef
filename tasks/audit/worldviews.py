"""Build the audit table `worldviews`, which tests beliefs about bias against the data."""

from dataclasses import replace

import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.groups import Crossed, Groups
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.worldviews.beliefs import refutations
from betterworld.core.worldviews.evidence import evidence
from betterworld.core.worldviews.limits import Limits
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import Parity
from betterworld.schemas.table import parquet
from betterworld.schemas.worldviews import Worldviews

_SCORE_KEPT = "the existing score was left as it is, and may itself have read the group"


def worldview_tables(
    sample: Scored, groups: Groups, codebook: Codebook, study: Study, model: Model | None = None
) -> tuple[dict[str, bytes], list[Finding]]:
    """Test beliefs about bias in the data, even if none is stated. Returns Parquet and warnings."""
    stated, declared = study.worldview, study.transformation
    if isinstance(declared, Parity):
        # Its groups are crossed with `within`, whose strata are meant to differ.
        groups = Crossed(codebook.coders(declared.by))
    construct = stated.construct_columns if stated else ()
    if study.data.outcome in construct:
        raise InputError(
            f'worldview.construct_columns lists the outcome, "{study.data.outcome}", which would '
            "be tested against itself. Take it out.",
            key="worldview.construct_columns",
            column=study.data.outcome,
        )
    named = stated.observed_columns if stated else ()
    observed = named or tuple(name for name in codebook.features if name not in groups.columns)
    limits = stated.limits if stated else Limits()
    entries, warnings = evidence(
        sample, groups, codebook, construct, observed, limits, study.seed, model
    )
    if model and study.data.score:
        entries = [
            replace(entry, note=_SCORE_KEPT)
            if entry.measure == "direct_discrimination" and not entry.note
            else entry
            for entry in entries
        ]
    warnings += refutations(stated.belief, entries) if stated else []
    types = {name: column.dtype.type for name, column in Worldviews.to_schema().columns.items()}
    table = pl.DataFrame(
        {name: [getattr(entry, name) for entry in entries] for name in types}, schema=types
    )
    return {"worldviews": parquet(table, Worldviews)}, warnings
