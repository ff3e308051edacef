"""Refuse a named cohort that holds nobody, since it would vanish from the audit unremarked."""

from functools import partial

import numpy as np

from betterworld.core.arrays import Mask
from betterworld.core.cohorts import Cohorts, rule_error
from betterworld.schemas.handles import IngestStage
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import Part, parts


def require_members(work: Workspace, outcomes: IngestStage, named: dict[str, str]) -> None:
    """Raise an error if the filter rule of any user-named cohort matches no row of the table."""
    matched = work.map(partial(_matched, Cohorts(named=named)), parts(work, outcomes))
    for (name, rule), found in zip(named.items(), np.any(list(matched), axis=0), strict=True):
        if not found:
            raise rule_error(
                name,
                f'= "{rule[:200]}" matches no row. Check its numbers, and the spelling and '
                "capitals of its values, or remove it.",
            )


def _matched(cohorts: Cohorts, part: Part) -> Mask:
    return np.asarray((cohorts.encode(part.people(cohorts.columns)) == 0).any(axis=1))
