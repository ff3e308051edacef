"""Sum up one run, stored or in progress, a part at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Coder
from betterworld.core.drift.changes import Estimate
from betterworld.core.drift.tally import Tally
from betterworld.core.groups import Groups
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.tasks.model_files import read_model
from betterworld.tasks.parts import CODEBOOK, Part
from betterworld.tasks.store.runs import StoredRun
from betterworld.tasks.workspace import Workspace, in_threads

_SAMPLED_ROWS = 100_000
_ROW_TABLES = ("outcomes.parquet", "partition.parquet")


@dataclass(frozen=True)
class Plan:
    groups: Groups
    coders: tuple[Coder, ...]
    seed: int
    models: tuple[Model, Model] | None = None


@dataclass(frozen=True)
class Profile:
    """`outcomes` on all rows and on `training` rows, by group. On a sample: each coder's `mix`,
    and in the holdout the `scores` of the two models and then the distance between them."""

    outcomes: Tally
    training: Tally
    mix: tuple[Tally, ...]
    scores: tuple[Tally, ...]

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(
            self.outcomes + other.outcomes,
            self.training + other.training,
            tuple(map(Tally.__add__, self.mix, other.mix)),
            tuple(map(Tally.__add__, self.scores, other.scores)),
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

    def profile(self, plan: Plan) -> Profile:
        def of_part(names: tuple[str, ...]) -> Profile:
            files = zip(_ROW_TABLES, map(self._read, names), strict=True)
            part = Part(dict(files), self.codebook.text_categories)
            return _profile(plan, part, _SAMPLED_ROWS / self.rows)

        tables = (sorted(n for n in self.files if n.split("/")[0] == t) for t in _ROW_TABLES)
        return reduce(Profile.__add__, in_threads(of_part, zip(*tables, strict=True)))

    def estimates(self, groups: Groups, training: Tally) -> dict[str, Estimate]:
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


def _profile(plan: Plan, part: Part, share: float) -> Profile:
    weight, repeats, outcome = map(part.floats, ("weight", "person_rows", "real_outcome"))
    group, size = (
        plan.groups.assign(part.people(plan.groups.columns, coded=True)),
        len(plan.groups.names),
    )
    held_out = part.held_out()
    kept = uniform(part.ints("person"), plan.seed, "gate") < share
    wanted = [*(c.column for c in plan.coders), *(c for m in plan.models or () for c in m.columns)]
    people = part.people(wanted, coded=True).filter(kept)
    mix = tuple(
        Tally.of(coder.encode(people), len(coder.names), weight[kept], repeats[kept], outcome[kept])
        for coder in plan.coders
    )
    scores: tuple[Tally, ...] = ()
    if plan.models:
        people, kept = people.filter(held_out[kept]), kept & held_out
        first, second = (model.predict(people).better for model in plan.models)
        scores = tuple(
            Tally.of(group[kept], size, weight[kept], repeats[kept], values)
            for values in (first, second, np.abs(second - first))
        )
    training = Tally.of(group, size, weight * ~held_out, repeats, outcome)
    return Profile(Tally.of(group, size, weight, repeats, outcome), training, mix, scores)
