"""Refuse a table that was read without fault, but whose rows do not suit the study."""

from betterworld.core.errors import InputError, counted
from betterworld.schemas.handles import IngestStage, PartitionStage
from betterworld.schemas.study import Study
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit.decisions import require_amounts
from betterworld.tasks.parts import parts
from betterworld.tasks.times import require_times

FEWEST_ROWS = 20


def require_usable_columns(work: Workspace, outcomes: IngestStage, study: Study) -> None:
    """Refuse gaps in the columns of amounts and of times, and a score that is kept blind."""
    if (score := study.data.score) in study.model.blind:
        raise InputError(
            f'model.blind names "{score}", which is data.score. Remove one.',
            key="model.blind",
            column=score,
        )
    if study.decision:
        require_amounts(work, outcomes, study.decision)
    if study.data.time:
        require_times(work, parts(work, outcomes), study.data.time)


def require_training_rows(outcomes: IngestStage, partition: PartitionStage) -> None:
    """Refuse what only training cannot work with. An audit takes a table of any size."""
    split = partition.facts
    # The estimator holds nothing out, and like its peers takes a table of any size.
    if split.holdout and outcomes.facts.rows < FEWEST_ROWS:
        raise InputError(
            f"The table has {counted(outcomes.facts.rows, 'row')}, and learning needs at least "
            f"{FEWEST_ROWS}. Check data.path.",
            key="data.path",
        )
    if (split.holdout and not split.holdout_rows) or split.train_people < 2:
        raise InputError(
            f"With data.holdout = {split.holdout:g}, {split.train_people:,} of {split.people:,} "
            "people would be left for training. Change it, bring more rows, or check that data.id "
            "names a person.",
            key="data.holdout",
        )
