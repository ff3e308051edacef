"""The interface of corrections, after the paper's transformations (Definitions 4 and 5)."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, Mask, sums_by
from betterworld.core.columns.codebook import Codebook
from betterworld.core.findings import Finding
from betterworld.core.fitting.examples import Batch
from betterworld.core.groups import Groups
from betterworld.core.model.chords import StoredCorrection
from betterworld.core.model.membership import GroupPredictor
from betterworld.core.randomness import generator

LearnsFrom = Literal["nothing", "outcomes", "predictions"]
Parameters = Mapping[str, Mapping[str, float]]
"""π: for each group's name, its parameters by name."""

KNOT = "knot_"
"""Starts the name of a parameter that is one point of a curve. Two runs' points do not pair up."""
COIN_DRAWS = 32
MOST_SETS = 32
"""So many instantiations show the spread between them well enough."""
MOST_FOLDS = 20
"""Leaving out each of ℓ parts would read a learner's rows ℓ times. Past this many, instantiation i
is left out together with the others that equal it modulo this."""


class Transformation(Protocol):
    """The interface of a user's correction, which need not inherit it. Beside `apply` it may have:

    - `learn(people, p, weight, rng)`, the learner L, which returns the parameters as
      `{"group": {"name": number}}` and keeps nothing on the object;
    - `learns_from`: "outcomes", the default if there is a `learn`, or "predictions" if `learn`
      is meant to see probabilities;
    - `randomised = True`, if `apply` tosses coins.

    Every random number must come from `rng`.
    """

    def apply(
        self, people: pl.DataFrame, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """Correct the probabilities p (the map τ). Each may depend only on its own row and p."""


@dataclass(frozen=True)
class Members:
    """Some people's columns, with each person's group and weight."""

    people: pl.DataFrame
    group: Ints
    weight: Floats
    anchor: Floats | None = None
    """Each person's fixed real-world score. Without it, an anchored τ is anchored at p itself."""
    membership: Floats | None = None
    """Each person's predicted chance of each group, if the correction may not read the group."""

    def __len__(self) -> int:
        return len(self.group)

    @property
    def anchors(self) -> Floats:
        """Each person's fixed real-world score, `anchor`, asserted to be present."""
        assert self.anchor is not None
        return self.anchor

    def take(self, rows: Ints | Mask) -> "Members":
        places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        arrays = {name: a[places] for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        return Members(self.people[places], **arrays)


@dataclass(frozen=True)
class Learned:
    """Parameters for each training split (instantiation): from it alone, and from all the others.

    The first are independent, as the paper has them. The second keep the whole table's accuracy
    however many splits ℓ there are. With ℓ = 1 there are no others, and the two are the same.
    """

    own: Sequence[Parameters]
    others: Sequence[Parameters]
    shared: bool = False
    """Whether `others` repeats one set, which read no outcome and so may make every label."""
    findings: Sequence[Finding] = ()

    def used(self, drawn: bool) -> Sequence[Parameters]:
        """The parameter sets that make corrected labels, which differ if those are `drawn` 0/1."""
        return self.own if drawn and not self.shared else self.others


class Training(Protocol):
    """The training rows, in the forms that a correction may ask for in order to learn."""

    @property
    def sums(self) -> Floats:
        """The weighted sums of `Moments`, for each split of the training rows and each group."""

    @property
    def present(self) -> Mask:
        """Which groups hold anybody."""

    def rows(self, most: int | None) -> tuple[Members, Floats, Ints]:
        """Sample about `most` rows, or all: their people, outcomes and data-split numbers.

        An anchored correction that learns from predictions gets real-world scores, not outcomes.
        """


@dataclass(frozen=True)
class Review:
    """A correction's diagnostics of its training rows: warnings, target groups and shortfall."""

    findings: Sequence[Finding] = ()
    """A failure among them holds a run back."""
    target_setters: Sequence[str] = ()
    """The groups whose rate the others are moved toward."""
    shortfall: Finding | None = None
    """Why the correction would be missing for many people, if so."""


@dataclass(frozen=True)
class StoringContext:
    """The sample and column facts that a correction needs to be saved as data in a model."""

    sample: Batch
    """Some training rows."""
    codebook: Codebook
    blind: Collection[str]
    """The columns that scoring must not read."""
    applied_columns: Sequence[str]
    """The columns that custom code was seen to read."""
    seed: int

    def hides(self, columns: Iterable[str]) -> bool:
        """Whether any of these columns is blind, so that scoring must not read it."""
        return any(column in self.blind for column in columns)

    def mass(self, groups: Groups) -> Floats:
        """The sample's weight in each group."""
        return sums_by(groups.assign(self.sample.people), self.sample.weight, len(groups.names))


class Correction(ABC):
    """The base class of corrections, which map real-world probabilities to better-world ones.

    A subclass that is declared with `kind="name"` is the one built for that kind of study. It
    must say what it does, in `apply`. The other methods say how it learns and how a model stores
    it, and have defaults that suit a correction which treats each person differently.
    """

    kinds: ClassVar[dict[str, type["Correction"]]] = {}
    by_group: ClassVar[bool] = False
    """Whether it treats everyone in a group alike."""
    anchored: ClassVar[bool] = False
    """Whether it needs each person's real-world score. See `anchored.py`."""
    is_custom = False
    """Whether it is the user's code, which may be slow, and is given text columns as text."""
    most_learning_rows: ClassVar[int | None] = 200_000

    groups: Groups
    learns_from: LearnsFrom = "nothing"
    randomised: bool = False
    group_predictor: GroupPredictor | None = None
    """What stands in for the groups, for a correction that works without reading them."""

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind:
            Correction.kinds[kind] = cls

    @property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that this correction reads."""
        predictor = self.group_predictor
        return (*self.groups.columns, *(predictor.columns if predictor else ()))

    @property
    def probed(self) -> "Correction | None":
        """The correction to test for nonlinearity in p, or None if it is linear by construction."""
        return self

    def members(
        self, people: pl.DataFrame, weight: Floats | None = None, anchor: Floats | None = None
    ) -> Members:
        """Assign people to their groups."""
        weight = np.ones(people.height) if weight is None else weight
        membership = self.group_predictor.predict(people) if self.group_predictor else None
        return Members(people, self.groups.assign(people), weight, anchor, membership)

    def representatives(self, members: Members) -> tuple[Members, Ints]:
        """The fewest people on whom to evaluate the correction, and each person's stand-in."""
        return members, np.arange(len(members))

    def learn(self, members: Members, p: Floats, rng: np.random.Generator) -> Parameters:
        """Learn one set of parameters from these people and their probabilities (the learner L)."""
        return {}

    def learn_each(self, training: Training, count: int, seed: int) -> Learned:
        """Learn parameters from each of `count` splits of the training rows, and from the rest.

        A learner that asks for predictions gets outcomes too, as the fictitious p** (step 1d).
        """
        members, outcome, instantiation = training.rows(self.most_learning_rows)

        def on(rows: Mask, purpose: str, place: int) -> Parameters:
            return self.learn(members.take(rows), outcome[rows], generator(seed, purpose, place))

        own = [on(instantiation == i, "own", i) for i in range(count)]
        if count == 1:
            return Learned(own, own)
        fold = instantiation % MOST_FOLDS
        others = [on(fold != i, "others", i) for i in range(min(count, MOST_FOLDS))]
        return Learned(own, [others[i % MOST_FOLDS] for i in range(count)])

    def distinct_fits(self, others: Sequence[Parameters]) -> Sequence[Parameters]:
        """The leave-one-split-out parameter sets without repeats. Split i uses set i mod len."""
        return others[:MOST_FOLDS]

    def review(self, training: Training, gamma: float) -> Review:
        """Check that the training rows sufficed to learn from. A share `gamma` counts as many."""
        return Review()

    def known_groups(self, parameters: Parameters) -> Mask:
        """Which groups these parameters can correct, as training held some of their people."""
        by_name = parameters and not self.is_custom
        return np.array([not by_name or name in parameters for name in self.groups.names])

    def lookup(self, parameters: Parameters, name: str, default: float) -> Floats:
        """An array of one named parameter's value for each group, with `default` where absent."""
        return np.array([parameters.get(g, {}).get(name, default) for g in self.groups.names])

    def stored(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> StoredCorrection | None:
        """Turn the correction into data that a model can apply without this code.

        None means that it cannot, and the model then learns it from the better-world samples.
        """
        return None

    def stored_bend(
        self, learned: Sequence[Parameters], context: StoringContext
    ) -> StoredCorrection | None:
        """Like `stored`, but keeps τ's whole nonlinear curve, for use with `anchored = true`."""
        return None

    @abstractmethod
    def apply(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """The corrected probabilities τ_π(x, p), with one random draw if τ is randomised."""

    def expected(
        self, members: Members, p: Floats, parameters: Parameters, rng: np.random.Generator
    ) -> Floats:
        """The corrected probabilities τ_π(x, p), averaged over draws if τ is randomised."""
        draws = COIN_DRAWS if self.randomised else 1
        answers = (self.apply(members, p, parameters, rng) for _ in range(draws))
        return sum(answers, np.zeros(len(members))) / draws

    def canonical(
        self, members: Members, p: Floats, learned: Sequence[Parameters], rng: np.random.Generator
    ) -> Floats:
        """Corrected probabilities, averaged over parameter sets and randomness (Definition 6)."""
        answers = (self.expected(members, p, parameters, rng) for parameters in learned)
        return sum(answers, np.zeros(len(members))) / len(learned)

    def ends(
        self, members: Members, learned: Sequence[Parameters], rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each person's mean corrected value at p = 0 and p = 1: all that Algorithm 1 sees of τ."""
        asked, place = self.representatives(members)
        low, high = (
            self.canonical(asked, np.full(len(asked), end), learned, rng)[place]
            for end in (0.0, 1.0)
        )
        return low, high
