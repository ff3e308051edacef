"""Wrap a user's own correction code, and validate what it returns at every call."""

import math
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.columns.values import as_text
from betterworld.core.disclosure import FEWEST_SHOWN
from betterworld.core.errors import InputError, counted, listing
from betterworld.core.fitting.stored_correction import KNOTS, chord_trees, curve_trees
from betterworld.core.groups import Groups, Selection
from betterworld.core.model.anchored import CurveTrees
from betterworld.core.model.chords import ChordTable, ChordTrees
from betterworld.core.model.features import Feature
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import (
    Correction,
    LearnsFrom,
    Members,
    Parameters,
    StoringContext,
)

_ROUNDING = 1e-6
"""How far outside [0, 1] an answer may be. Each step on a 32-bit column rounds by about 10⁻⁷."""
_NOT_THE_USERS = ("betterworld", "cloudpickle", "contextlib", "importlib", "pathlib")


class Custom(Correction):
    """A correction from user code: a function `(people, p)`, or a `Transformation` object."""

    is_custom = True
    most_learning_rows = None  # A custom learner may need any statistic, of all its rows at once.

    def __init__(self, name: str, code: Any, groups: Groups, columns: tuple[str, ...]) -> None:
        self.name, self.groups, self._columns = name, groups, columns
        self._code = self._guarded(code) if isinstance(code, type) else code
        if not (hasattr(self._code, "apply") or callable(self._code)):
            raise self.fault("is neither a function (people, p) nor an object with `apply`.")
        learns = hasattr(self._code, "learn")
        self.learns_from = getattr(self._code, "learns_from", "outcomes" if learns else "nothing")
        self.randomised = bool(getattr(self._code, "randomised", False))
        if self.learns_from not in get_args(LearnsFrom):
            raise self.fault('must set learns_from to "nothing", "outcomes" or "predictions".')
        if self.learns_from != "nothing" and not (learns and hasattr(self._code, "apply")):
            raise self.fault(f"learns from {self.learns_from}, so it needs `learn` and `apply`.")

    @property
    def columns(self) -> tuple[str, ...]:
        return self._columns

    def learn(self, members: Members, p: Floats, rng: np.random.Generator) -> Parameters:
        if self.learns_from == "nothing":
            return {}
        people, weight = members.people.clone(), members.weight.copy()
        learned = self._guarded(self._code.learn, people, p.copy(), weight, rng)
        try:
            parameters = {
                str(group): {str(name): float(value) for name, value in values.items()}
                for group, values in learned.items()
            }
        except (AttributeError, TypeError, ValueError):
            raise self.fault('must return {"group": {"parameter": number}} from `learn`.') from None
        if not all(math.isfinite(v) for values in parameters.values() for v in values.values()):
            raise self.fault(
                "learned a parameter that is NaN or infinite. Give `learn` an answer for a group "
                "that has no rows, or one outcome value, in an instantiation."
            )
        return parameters

    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        if not len(members):
            return p
        # Copies, because user code often edits its arguments in place.
        people = members.people.clone()
        if hasattr(self._code, "apply"):
            own = {group: dict(values) for group, values in parameters.items()}
            answer = self._guarded(self._code.apply, people, p.copy(), own, rng)
        else:
            answer = self._guarded(self._code, people, p.copy())
        return self._probabilities(answer, len(p))

    def stored(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> ChordTable | ChordTrees | None:
        """Approximate the code at p = 0 and 1 by trees. None if it reads a hidden column or id."""
        people, (low, high) = self._answers((0.0, 1.0), learned, context)
        if not context.applied_columns:
            lows, highs = ((float(end.mean()),) * 3 for end in (low, high))
            return ChordTable(Selection(), lows, highs, (True, True))
        features = _features(context)
        return None if features is None else chord_trees(features, people, low, high)

    def stored_bend(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> CurveTrees | None:
        if (features := _features(context)) is None:
            return None
        return curve_trees(features, *self._answers(KNOTS, learned, context))

    def _answers(
        self, points: Sequence[float], learned: Sequence[Parameters], context: StoringContext
    ) -> tuple[pl.DataFrame, Floats]:
        """The sampled people, and the mean corrected probability of each at each of `points`."""
        people, rng = as_text(context.sample.people), generator(context.seed, "stored coins")
        members = self.members(people)
        answers = [self.canonical(members, np.full(len(members), p), learned, rng) for p in points]
        if self.learns_from != "nothing":
            # What was learned from a few people would tell their outcomes.
            sizes = np.bincount(members.group, 1 / context.sample.person_rows)
            few = sizes[members.group] < FEWEST_SHOWN
            answers = [np.where(few, line.mean(), line) for line in answers]
        return people, np.array(answers)

    def _probabilities(self, answer: Any, rows: int) -> Floats:
        try:
            values = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            values = None
        if values is None or values.shape != (rows,) or isinstance(answer, Mapping):
            shape = f" of shape {values.shape}" if values is not None and values.ndim else ""
            raise self.fault(
                f"returned {type(answer).__name__}{shape} for {counted(rows, 'row')}. It must "
                "return one number for each row."
            )
        if outside := int(np.sum(~(np.abs(values - 0.5) <= 0.5 + _ROUNDING))):
            raise self.fault(
                f"returned {counted(outside, 'value')} outside [0, 1], or NaN, for "
                f"{counted(rows, 'row')}. It must return a probability for every p from 0 to 1."
            )
        return np.clip(values, 0, 1)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            # A logit of 0 or 1 on the way is harmless, and the answer itself is checked.
            with np.errstate(all="ignore"):
                return function(*arguments)
        except (Exception, SystemExit) as error:
            hint = ""
            if isinstance(error, pl.exceptions.ColumnNotFoundError):
                hint = (
                    f" It is given the columns {listing(self._columns, 20)}. Name any other in "
                    "data.features or cohorts.columns."
                )
            elif isinstance(error, KeyError) and hasattr(function, "__self__"):
                hint = " An instantiation may lack a group, so give its parameters a default."
            raise self.fault(f"raised {described(error)}{hint}") from error

    def fault(self, complaint: str) -> InputError:
        """Build the InputError that names the user's transformation and says `complaint`."""
        return InputError(
            f"The transformation {self.name} {complaint}", key="transformation.object"
        )


def _features(context: StoringContext) -> tuple[Feature, ...] | None:
    """The columns that custom code reads, as features. None if a model cannot read one of them."""
    columns = (context.codebook.columns[name] for name in context.applied_columns)
    if context.hides(context.applied_columns) or any(
        c.categorical and not c.coder for c in columns
    ):
        return None
    return tuple(Feature.of(name, context.codebook) for name in context.applied_columns)


def described(error: BaseException) -> str:
    """Describe an exception from user code in one line, as later lines may print people's rows."""
    lines = (
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).split(".")[0] not in _NOT_THE_USERS
    )
    place = f" at line {line}" if (line := next(lines, None)) else ""
    message = str(error).partition("\n")[0][:200].rstrip(".")
    return f"{type(error).__name__}{place}" + (f": {message}." if message else ".")
