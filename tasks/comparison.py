"""Read the new run and the current one side by side, a part at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Coder
from betterworld.core.drift import changes
from betterworld.core.drift.changes import Change, Estimate
from betterworld.core.drift.tally import Tally
from betterworld.core.errors import listing
from betterworld.core.groups import Crossed, Groups
from betterworld.core.model import Model
from betterworld.core.randomness import uniform
from betterworld.schemas.study import Study
from betterworld.tasks.model_files import read_model
from betterworld.tasks.parts import CODEBOOK, Part
from betterworld.tasks.recipes import recipe_of, reported_groups
from betterworld.tasks.store.runs import StoredRun
from betterworld.tasks.workspace import Stage, Workspace, in_threads

_SAMPLED_ROWS = 100_000
_ROW_TABLES = ("outcomes.parquet", "partition.parquet")


def compare(
    work: Workspace, stages: Mapping[str, Stage], study: Study, stored: StoredRun
) -> tuple[list[Change], list[str]]:
    """Every comparison, and a warning if the two models cannot be compared."""
    files = {name: digest for stage in stages.values() for name, digest in stage.files.items()}
    current = _Run(
        work, stored.manifest.files, stored.manifest.stages["ingest"].facts["rows"], stored
    )
    new = _Run(work, files, stages["ingest"].facts["rows"])
    before, after, limits = current.codebook(), new.codebook(), study.gate
    alike = {
        n
        for n, c in before.columns.items()
        if n in after.columns and c.kind == after.columns[n].kind
    }

    groups = reported_groups(recipe_of(study), study.cohorts, after)
    groups = groups if alike.issuperset(groups.columns) else Crossed()
    # Dates move on by their nature. Both sides are cut where the current run cut.
    watched = (c for n, c in before.columns.items() if n in alike and n not in limits.ignore)
    coders = tuple(c.coder for c in watched if c.coder and c.kind != "date")
    models = (read_model(current.read).model, read_model(new.read).model)
    lacking = [name for name in models[0].columns if name not in alike]
    plan = _Plan(groups, coders, (), study.seed)
    old = current.survey(plan)
    fresh = new.survey(plan if lacking else replace(plan, models=models))

    mixes = {c.column: (old[f"mix {c.column}"], fresh[f"mix {c.column}"]) for c in coders}
    outcomes, names = (old["outcome"], fresh["outcome"]), groups.names
    edited = _unlocated(stored.manifest.study) != _unlocated(study.model_dump(mode="json"))
    found = [
        _audit_change(stored.manifest.stages["audit"].facts, stages["audit"].facts),
        changes.row_change(current.rows, new.rows, limits.max_rows_lost, limits.max_rows_gained),
        *(
            # A column may come or go because the study was edited, but not by itself.
            Change("column", name, name in before.columns, name in after.columns, 1, 0, limit)
            for name in {**before.columns, **after.columns}
            for limit in [None if edited or name in limits.ignore else 0]
            if name not in alike
        ),
        *changes.rate_changes(*outcomes, names, limits.max_rate_change),
        *changes.share_changes(*outcomes, names, limits.max_rows_lost),
        *changes.mix_changes(mixes, limits.max_mix_change),
        *changes.parameter_changes(
            current.estimates(names, old["training"]),
            new.estimates(names, fresh["training"]),
            limits.max_parameter_change,
        ),
    ]
    if lacking:
        return found, [
            f"The gate could not compare scores, because the current model needs {listing(lacking)}"
            " as it was when that model was trained."
        ]
    scores, training = (fresh["score 0"], fresh["score 1"]), (old["training"], fresh["training"])
    limit = limits.max_score_change
    return found + changes.score_changes(scores, fresh["movement"], training, names, limit), []


@dataclass(frozen=True)
class _Plan:
    groups: Groups
    coders: tuple[Coder, ...]
    models: tuple[Model, ...]
    seed: int


@dataclass(frozen=True)
class _Run:
    work: Workspace
    files: Mapping[str, str]
    rows: int
    stored: StoredRun | None = None

    def read(self, name: str) -> bytes:
        """A file that the two runs share is at hand, and need not be fetched or hashed."""
        path = self.work.path(self.files[name])
        return self.stored.read(name) if self.stored and not path.exists() else path.read_bytes()

    def codebook(self) -> Codebook:
        return CODEBOOK.validate_json(self.read("columns.json"))

    def survey(self, plan: _Plan) -> dict[str, Tally]:
        def tally(names: tuple[str, ...]) -> dict[str, Tally]:
            part = Part(dict(zip(_ROW_TABLES, map(self.read, names), strict=True)))
            return _tally(plan, part, _SAMPLED_ROWS / self.rows)

        tables = (sorted(n for n in self.files if n.split("/")[0] == t) for t in _ROW_TABLES)
        tallies = in_threads(tally, zip(*tables, strict=True))
        return reduce(lambda a, b: {key: a[key] + b[key] for key in a}, tallies)

    def estimates(self, names: tuple[str, ...], training: Tally) -> dict[str, Estimate]:
        sizes = dict(zip(names, training.sizes, strict=False))
        table = pl.read_parquet(self.read("parameters.parquet")).drop_nulls("value")
        return {
            f"{parameter} of {group}": Estimate(
                float(rows["value"].to_numpy().mean()),
                rows["own_value"].drop_nulls().to_numpy(),
                sizes.get(group, training.size),
            )
            for (group, parameter), rows in table.group_by(
                "group", "parameter", maintain_order=True
            )
        }


def _tally(plan: _Plan, part: Part, share: float) -> dict[str, Tally]:
    """Outcomes are counted on every row; columns and scores on a sample."""
    weight, repeats, outcome = map(part.floats, ("weight", "person_rows", "real_outcome"))
    group, size = plan.groups.assign(part.people(plan.groups.columns)), len(plan.groups.names)
    held_out = part.held_out()
    tallies = {
        "outcome": Tally.of(group, size, weight, repeats, outcome),
        "training": Tally.of(group, size, weight * ~held_out, repeats, outcome),
    }
    kept = uniform(part.ints("person"), plan.seed, "gate") < share
    wanted = [*(c.column for c in plan.coders), *(c for m in plan.models for c in m.columns)]
    people = part.people(dict.fromkeys(wanted)).filter(kept)
    for coder in plan.coders:
        tallies[f"mix {coder.column}"] = Tally.of(
            coder.encode(people), len(coder.names), weight[kept], repeats[kept], outcome[kept]
        )
    if plan.models:
        people, kept = people.filter(held_out[kept]), kept & held_out
        first, second = (model.predict(people).better for model in plan.models)
        moved = {"score 0": first, "score 1": second, "movement": np.abs(second - first)}
        for name, values in moved.items():
            tallies[name] = Tally.of(group[kept], size, weight[kept], repeats[kept], values)
    return tallies


def _audit_change(current: Mapping[str, float], new: Mapping[str, float]) -> Change:
    """For the record. It is the new run's own verdict that can hold it back."""
    before, after = current["alpha_refuted"], new["alpha_refuted"]
    return Change("audit", EVERYONE, before, after, abs(after - before), 0, None)


def _unlocated(study: Mapping[str, Mapping[str, object]]) -> dict[str, object]:
    return {**study, "data": {**study["data"], "path": None}, "gate": None}
