"""Sum up one run, stored or in progress, a part at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Coder
from betterworld.core.drift.changes import Estimate
from betterworld.core.drift.weighted_sums import WeightedSums
from betterworld.core.groups import Groups
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.store.model_files import read_model
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import CODEBOOK, Part
from betterworld.threads import in_threads

_SAMPLED_ROWS = 100_000
_ROW_TABLES = ("outcomes.parquet", "partition.parquet")


@dataclass(frozen=True)
class ProfileRequest:
    groups: Groups
    coders: tuple[Coder, ...]
    seed: int
    models: tuple[Model, Model] | None = None


@dataclass(frozen=True)
class RunProfile:
    """`outcomes` on all rows and on `training` rows, by group. On a sample: each coder's `mix`,
    and in the holdout the `scores` of the two models and then the distance between them."""

    outcomes: WeightedSums
    training: WeightedSums
    mix: tuple[WeightedSums, ...]
    scores: tuple[WeightedSums, ...]

    def __add__(self, other: "RunProfile") -> "RunProfile":
        return RunProfile(
            self.outcomes + other.outcomes,
            self.training + other.training,
            tuple(map(WeightedSums.__add__, self.mix, other.mix)),
            tuple(map(WeightedSums.__add__, self.scores, other.scores)),
        )


@dataclass(frozen=True)
class Side:
    work: Workspace
    files: Mapping[str, str]
    rows: int
    stored: StoredRun | None = None

    @cached_property
    def codebook(self) -> Codebook:
        return CODEBOOK.validate_json(self._read("columns.json"))

    @cached_property
    def model(self) -> Model:
        return read_model(self._read).model

    def profile(self, request: ProfileRequest) -> RunProfile:
        def of_part(names: tuple[str, ...]) -> RunProfile:
            files = zip(_ROW_TABLES, map(self._read, names), strict=True)
            part = Part(dict(files), self.codebook.text_categories)
            return _profile(request, part, _SAMPLED_ROWS / self.rows)

        tables = (sorted(n for n in self.files if n.split("/")[0] == t) for t in _ROW_TABLES)
        return reduce(RunProfile.__add__, in_threads(of_part, zip(*tables, strict=True)))

    def estimates(self, groups: Groups, training: WeightedSums) -> dict[str, Estimate]:
        sizes = dict(zip(groups.names, training.sizes, strict=False))
        table = pl.read_parquet(self._read("parameters.parquet")).drop_nulls("value")
        each = table.group_by("group", "parameter", maintain_order=True)
        return {
            f"{parameter} of {group}": Estimate(
                float(rows["value"].to_numpy().mean()),
                rows["own_value"].drop_nulls().to_numpy(),
                sizes.get(group, training.size),
            )
            for (group, parameter), rows in each
        }

    def _read(self, name: str) -> bytes:
        """A file that the two runs share is at hand, and need not be fetched or hashed."""
        path = self.work.path(self.files[name])
        return self.stored.read(name) if self.stored and not path.exists() else path.read_bytes()


def _profile(request: ProfileRequest, part: Part, share: float) -> RunProfile:
    weight, repeats, outcome = map(part.floats, ("weight", "person_rows", "real_outcome"))
    group, size = (
        request.groups.assign(part.people(request.groups.columns, coded=True)),
        len(request.groups.names),
    )
    held_out = part.held_out()
    kept = uniform(part.ints("person"), request.seed, "gate") < share
    wanted = [
        *(c.column for c in request.coders),
        *(c for m in request.models or () for c in m.columns),
    ]
    people = part.people(wanted, coded=True).filter(kept)
    mix = tuple(
        WeightedSums.of(
            coder.encode(people), len(coder.names), weight[kept], repeats[kept], outcome[kept]
        )
        for coder in request.coders
    )
    scores: tuple[WeightedSums, ...] = ()
    if request.models:
        people, kept = people.filter(held_out[kept]), kept & held_out
        first, second = (model.predict(people).better for model in request.models)
        scores = tuple(
            WeightedSums.of(group[kept], size, weight[kept], repeats[kept], values)
            for values in (first, second, np.abs(second - first))
        )
    training = WeightedSums.of(group, size, weight * ~held_out, repeats, outcome)
    return RunProfile(WeightedSums.of(group, size, weight, repeats, outcome), training, mix, scores)
