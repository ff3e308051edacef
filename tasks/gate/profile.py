"""Sum up one run, stored or in progress, a part at a time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Coder
from betterworld.core.drift.changes import Parameter
from betterworld.core.drift.skill import Measured, Predictions, measured
from betterworld.core.drift.weighted_sums import WeightedSums
from betterworld.core.groups import Groups
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.store.anchor import PROFILE
from betterworld.store.files import AnyPath
from betterworld.store.model_files import read_model
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import CODEBOOK, Part

_SAMPLED_ROWS = 100_000
_ROW_TABLES = ("outcomes.parquet", "partition.parquet")
_Reader = Callable[[], bytes]


@dataclass(frozen=True)
class ProfileRequest:
    """How two runs are to be summed up, so that their profiles can be compared."""

    groups: Groups
    coders: tuple[Coder, ...]
    """The columns whose mix is compared."""
    seed: int
    rival: Model | None = None
    """Another run's model, to score the same held-out rows as this run's own."""


@dataclass(frozen=True)
class RunProfile:
    """What is compared of a run. It holds nobody's row, and so can outlive the run.

    All but `outcomes` and `training` come from a sample of its people.
    """

    groups: Groups
    outcomes: WeightedSums
    """By group, on all rows."""
    training: WeightedSums
    """Likewise, on the training rows."""
    mix: dict[str, WeightedSums]
    """By code, for each column."""
    scores: tuple[WeightedSums, ...]
    """By group, in the holdout: the run's better-world score and then, if there is a rival, its
    score and the distance between the two."""
    skill: dict[str, dict[str, Measured]]
    """By measure and group."""

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), default=np.ndarray.tolist).encode()

    @classmethod
    def from_json(cls, content: bytes) -> "RunProfile":
        def sums(lists: Mapping[str, list[float]]) -> WeightedSums:
            return WeightedSums(**{name: np.array(values) for name, values in lists.items()})

        keys = json.loads(content)
        return cls(
            TypeAdapter(Groups).validate_python(keys["groups"]),
            sums(keys["outcomes"]),
            sums(keys["training"]),
            {column: sums(lists) for column, lists in keys["mix"].items()},
            tuple(map(sums, keys["scores"])),
            TypeAdapter(dict[str, dict[str, Measured]]).validate_python(keys["skill"]),
        )


@dataclass(frozen=True)
class _PartProfile:
    """The sums of `RunProfile` for some parts, and the sampled scores that its skill needs."""

    outcomes: WeightedSums
    training: WeightedSums
    mix: tuple[WeightedSums, ...]
    scores: tuple[WeightedSums, ...]
    held_out: list[Predictions]
    """The real-world score, in the holdout."""
    existing: list[Predictions]
    """`data.score`, if there is one. The run did not fit it, so every row can judge it."""

    def __add__(self, other: "_PartProfile") -> "_PartProfile":
        return _PartProfile(
            self.outcomes + other.outcomes,
            self.training + other.training,
            tuple(map(WeightedSums.__add__, self.mix, other.mix)),
            tuple(map(WeightedSums.__add__, self.scores, other.scores)),
            self.held_out + other.held_out,
            self.existing + other.existing,
        )

    def finished(self, request: ProfileRequest) -> RunProfile:
        samples = {"auc": self.held_out, "log_loss": self.held_out, "existing_auc": self.existing}
        skill = {
            measure: measured(measure, Predictions.concat(sample), request.groups.names)
            for measure, sample in samples.items()
            if sample
        }
        mix = {coder.column: sums for coder, sums in zip(request.coders, self.mix, strict=True)}
        return RunProfile(request.groups, self.outcomes, self.training, mix, self.scores, skill)


@dataclass(frozen=True)
class Side:
    """One of the two runs in a comparison: its files, in the workspace or in the store."""

    work: Workspace
    files: Mapping[str, str]
    rows: int
    stored: StoredRun | None = None

    @classmethod
    def of(cls, work: Workspace, stored: StoredRun) -> "Side":
        return cls(work, stored.manifest.files, stored.manifest.ingest_facts.rows, stored)

    @cached_property
    def codebook(self) -> Codebook:
        return CODEBOOK.validate_json(self._read("columns.json"))

    @cached_property
    def model(self) -> Model:
        return read_model(self._read).model

    @cached_property
    def saved_profile(self) -> RunProfile | None:
        """What stands in for the rows of an anchor that was pruned."""
        return RunProfile.from_json(self._read(PROFILE)) if PROFILE in self.files else None

    def profile(self, request: ProfileRequest) -> RunProfile:
        summed = partial(_profile, request, self.model, _SAMPLED_ROWS / self.rows)
        tables = (sorted(n for n in self.files if n.split("/")[0] == t) for t in _ROW_TABLES)
        parts = [[self._reader(name) for name in names] for names in zip(*tables, strict=True)]
        of_part = partial(_on_part, summed, self.codebook.text_categories)
        return self.work.near_files().total(of_part, parts).finished(request)

    def estimates(self, groups: Groups, training: WeightedSums) -> dict[str, Parameter]:
        """Each learned parameter, by a name such as "lift of sex = Female"."""
        sizes = dict(zip(groups.names, training.sizes, strict=False))
        table = pl.read_parquet(self._read("parameters.parquet")).drop_nulls("value")
        each = table.group_by("group", "parameter", maintain_order=True)
        return {
            f"{parameter} of {group}": Parameter(
                float(rows["value"].to_numpy().mean()),
                rows["own_value"].drop_nulls().to_numpy(),
                sizes.get(group, training.size),
            )
            for (group, parameter), rows in each
        }

    def _read(self, name: str) -> bytes:
        return self._reader(name)()

    def _reader(self, name: str) -> _Reader:
        stored = self.stored.reader(name) if self.stored else None
        return partial(_read_nearest, self.work.path(self.files[name]), stored)


def _read_nearest(path: AnyPath, stored: _Reader | None) -> bytes:
    """Read a file, from the workspace if the two runs share it, and else from the store."""
    return stored() if stored and not path.exists() else path.read_bytes()


def _on_part(
    summed: Callable[[Part], _PartProfile], categories: frozenset[str], files: list[_Reader]
) -> _PartProfile:
    return summed(Part({n: read() for n, read in zip(_ROW_TABLES, files, strict=True)}, categories))


def _profile(request: ProfileRequest, model: Model, share: float, part: Part) -> _PartProfile:
    weight, repeats, outcome = map(part.floats, ("weight", "person_rows", "real_outcome"))
    groups, person, held_out = request.groups, part.ints("person"), part.held_out()
    group, size = groups.assign(part.people(groups.columns, coded=True)), len(groups.names)
    sampled = (uniform(person, request.seed, "gate") < share) & (weight > 0)
    scored = sampled & held_out

    rival_columns = request.rival.columns if request.rival else ()
    wanted = [*(coder.column for coder in request.coders), *model.columns, *rival_columns]
    people = part.people(wanted, coded=True).filter(sampled)
    in_sample = weight[sampled], repeats[sampled], outcome[sampled]
    mix = [WeightedSums.of(c.encode(people), len(c.names), *in_sample) for c in request.coders]

    people = people.filter(held_out[sampled])
    prediction = model.predict(people)
    scores = [prediction.better]
    if request.rival:
        theirs = request.rival.predict(people).better
        scores += [theirs, np.abs(theirs - prediction.better)]

    def judged(rows: Mask, score: Floats) -> Predictions:
        return Predictions(person[rows], group[rows], weight[rows], outcome[rows], score)

    given = part.floats("score")[sampled]
    return _PartProfile(
        outcomes=WeightedSums.of(group, size, weight, repeats, outcome),
        training=WeightedSums.of(group, size, weight * ~held_out, repeats, outcome),
        mix=tuple(mix),
        scores=tuple(
            WeightedSums.of(group[scored], size, weight[scored], repeats[scored], values)
            for values in scores
        ),
        held_out=[judged(scored, prediction.real)],
        existing=[] if np.isnan(given).all() else [judged(sampled, given)],
    )
