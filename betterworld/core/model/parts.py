"""What the parts of a model read."""

from betterworld.core.model import Model
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.predictor import LearnedScore, Predictor
from betterworld.core.model.typical import Typical


def group_columns(model: Model) -> tuple[str, ...]:
    """The user's columns that define the groups of a correction that is stored by group."""
    return model.correction.columns if isinstance(model.correction, ChordTable) else ()


def learners(model: Model) -> list[LearnedScore | ChordTrees]:
    """The parts that were learned from features."""
    own = model.correction.base if isinstance(model.correction, Predictor) else model.correction
    return [p for p in (model.real.base, own) if isinstance(p, LearnedScore | ChordTrees)]


def typical_of(model: Model) -> Typical:
    """The value that every part reads for a blank, in the columns that have one."""
    return tuple({n: v for part in learners(model)[::-1] for n, v in part.typical}.items())
