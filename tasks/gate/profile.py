"""Compute the summary statistics by which two runs are compared for drift, a file at a time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from betterworld.core.arrays import Floats, Ints, Mask
from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Bands, Coder
from betterworld.core.drift.changes import Parameter
from betterworld.core.drift.skill import Measured, Predictions, measured
from betterworld.core.drift.weighted_sums import WeightedSums
from betterworld.core.groups import Crossed, Groups
from betterworld.core.model import Model, Prediction
from betterworld.core.randomness import uniform
from betterworld.core.sampling.weighting import Weighting
from betterworld.core.transformations.protocol import KNOT
from betterworld.schemas.handles import SCORES
from betterworld.schemas.model import SavedModel
from betterworld.store.milestone import PROFILE
from betterworld.store.model_files import read_model
from betterworld.store.runs import StoredRun
from betterworld.store.workspace import Workspace
from betterworld.tasks.gate.rescoring import Rescored
from betterworld.tasks.parts import CODEBOOK, Part

_SAMPLED_ROWS = 100_000
_ROW_TABLES = ("outcomes.parquet", "partition.parquet", SCORES)
R = TypeVar("R")


@dataclass(frozen=True)
class ProfileRequest:
    """The groups, columns and seed by which to summarise two runs, so that they can be compared."""

    groups: Groups
    coders: tuple[Coder, ...]
    """The columns whose mix is compared."""
    seed: int
    rival: Model | Rescored | None = None
    """Another run's model, or its scores, for the same held-out rows as this run's own."""


@dataclass(frozen=True)
class RunProfile:
    """A run's summary statistics for drift checks. It holds nobody's row, so may outlive the run.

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
    rival_skill: dict[str, dict[str, Measured]] = field(default_factory=dict)
    """Likewise, of the rival on the same rows."""

    def without_groups(self) -> "RunProfile":
        """A copy whose outcome and training sums are pooled over all groups."""
        outcomes, training = (
            WeightedSums(*(np.array([values.sum(), 0]) for values in astuple(sums)))
            for sums in (self.outcomes, self.training)
        )
        return replace(self, groups=Crossed(), outcomes=outcomes, training=training)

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
    """Partial sums toward a `RunProfile` from some files, with sampled scores to measure AUC."""

    outcomes: WeightedSums
    training: WeightedSums
    mix: tuple[WeightedSums, ...]
    scores: tuple[WeightedSums, ...]
    held_out: list[Predictions]
    """The real-world score, in the holdout."""
    existing: list[Predictions]
    """`data.score`, if there is one. The run did not fit it, so every row can judge it."""
    rival: list[Predictions]
    """The rival's real-world score, in the holdout."""

    def __add__(self, other: "_PartProfile") -> "_PartProfile":
        return _PartProfile(
            self.outcomes + other.outcomes,
            self.training + other.training,
            tuple(map(WeightedSums.__add__, self.mix, other.mix)),
            tuple(map(WeightedSums.__add__, self.scores, other.scores)),
            self.held_out + other.held_out,
            self.existing + other.existing,
            self.rival + other.rival,
        )

    def finished(self, request: ProfileRequest) -> RunProfile:
        def skill(**samples: list[Predictions]) -> dict[str, dict[str, Measured]]:
            return {
                measure: measured(measure, Predictions.concat(sample), request.groups.names)
                for measure, sample in samples.items()
                if sample
            }

        own = skill(auc=self.held_out, log_loss=self.held_out, existing_auc=self.existing)
        mix = {coder.column: sums for coder, sums in zip(request.coders, self.mix, strict=True)}
        rival = skill(auc=self.rival, log_loss=self.rival)
        return RunProfile(
            request.groups, self.outcomes, self.training, mix, self.scores, own, rival
        )


@dataclass(frozen=True)
class Side:
    """One of the two runs in a comparison: its files, in the workspace or in the store."""

    work: Workspace
    files: Mapping[str, str]
    rows: int
    weighting: Weighting | None = None
    stored: StoredRun | None = None

    @classmethod
    def of(cls, work: Workspace, stored: StoredRun) -> "Side":
        facts = stored.manifest.ingest_facts
        return cls(work, stored.manifest.files, facts.rows, facts.weighting, stored)

    @cached_property
    def codebook(self) -> Codebook:
        return CODEBOOK.validate_json(self._read("columns.json"))

    @cached_property
    def saved_model(self) -> SavedModel:
        return read_model(self._read)

    @property
    def model(self) -> Model:
        return self.saved_model.model

    @cached_property
    def saved_profile(self) -> RunProfile | None:
        """The summary saved in place of a reference run's deleted rows; None if there is none."""
        return RunProfile.from_json(self._read(PROFILE)) if PROFILE in self.files else None

    def profile(self, request: ProfileRequest) -> RunProfile:
        summed = partial(_profile, request, self.model, _SAMPLED_ROWS / self.rows)
        return self.total(summed).finished(request)

    def scored_rows(self, seed: int) -> Ints:
        """The positions of the sampled audited rows on which two models' scores are compared."""
        sample = partial(_sample, seed, _SAMPLED_ROWS / self.rows)
        return np.concatenate(self.total(lambda part: [part.ints("row")[sample(part)[1]]]))

    def estimates(self, groups: Groups, training: WeightedSums) -> dict[str, Parameter]:
        """The correction's learned parameters, by names such as "lift of sex = Female"."""
        sizes = dict(zip(groups.names, training.sizes, strict=False))
        table = pl.read_parquet(self._read("parameters.parquet")).drop_nulls("value")
        table = table.filter(~pl.col("parameter").str.starts_with(KNOT))
        table = table.with_columns(pl.col("group").replace(self._matching_names(groups)))
        each = table.group_by("group", "parameter", maintain_order=True)
        return {
            f"{parameter} of {group}": Parameter(
                float(rows["value"].to_numpy().mean()),
                rows["own_value"].drop_nulls().to_numpy(),
                sizes.get(group, training.size),
            )
            for (group, parameter), rows in each
        }

    def _matching_names(self, groups: Groups) -> dict[str, str]:
        """Map this run's group names to those of `groups`. Each run bins a numeric column at its
        own quantiles, so bins are matched by their order."""
        if not isinstance(groups, Crossed):
            return {}
        own = [self.codebook.columns[other.column].coder or other for other in groups.coders]
        matched = (
            other if isinstance(other, Bands) and len(other.names) == len(coder.names) else coder
            for coder, other in zip(own, groups.coders, strict=True)
        )
        return dict(zip(Crossed(tuple(own)).names, Crossed(tuple(matched)).names, strict=True))

    def total(self, function: Callable[[Part], R]) -> R:
        """Apply a function to each of the run's files of rows, and add up the results."""
        names = {t: sorted(n for n in self.files if n.split("/")[0] == t) for t in _ROW_TABLES}
        parts = [
            {table: self._reader(found[place]) for table, found in names.items() if found}
            for place in range(len(names["outcomes.parquet"]))
        ]
        categories, weighting = self.codebook.text_categories, self.weighting

        def of_part(files: Mapping[str, Callable[[], bytes]]) -> R:
            contents = {table: read() for table, read in files.items()}
            return function(Part(contents, categories, weighting))

        return self.work.near_files().total(of_part, parts)

    def _read(self, name: str) -> bytes:
        return self._reader(name)()

    def _reader(self, name: str) -> Callable[[], bytes]:
        """Return a function that reads a file: from the workspace if there, else the store."""
        path, stored = self.work.path(self.files[name]), self.stored and self.stored.reader(name)
        return lambda: stored() if stored and not path.exists() else path.read_bytes()


def _sample(seed: int, share: float, part: Part) -> tuple[Mask, Mask]:
    """Two masks: the rows sampled for drift checks, and those of them that the audit covers."""
    sampled = (uniform(part.ints("person"), seed, "gate") < share) & (part.floats("weight") > 0)
    return sampled, sampled & (part.numbers("audited") if part.has("audited") else part.held_out())


def _predictions(scorer: Model | Rescored, part: Part, rows: Mask) -> Prediction:
    if isinstance(scorer, Rescored):
        return scorer.of(part.ints("row")[rows])
    return scorer.predict(part.people(scorer.columns, coded=True).filter(rows))


def _profile(request: ProfileRequest, model: Model, share: float, part: Part) -> _PartProfile:
    weight, outcome = map(part.floats, ("weight", "real_outcome"))
    repeats = part.design_effect()
    groups, person, held_out = request.groups, part.ints("person"), part.held_out()
    group, size = groups.assign(part.people(groups.columns, coded=True)), len(groups.names)
    sampled, scored = _sample(request.seed, share, part)

    people = part.people((coder.column for coder in request.coders), coded=True).filter(sampled)
    in_sample = weight[sampled], repeats[sampled], outcome[sampled]
    mix = [WeightedSums.of(c.encode(people), len(c.names), *in_sample) for c in request.coders]

    if part.has("better_world_score"):
        stored = part.scores()
        own = Prediction(stored.better[scored], stored.real[scored])
        if part.numbers("fold")[scored].any():
            # Skill is the folds' to show, but the scores that move are those of the model itself.
            own = Prediction(_predictions(model, part, scored).better, own.real)
    else:  # Earlier releases stored no scores.
        own = _predictions(model, part, scored)
    rival = own if request.rival == model else None
    if request.rival and not rival:
        rival = _predictions(request.rival, part, scored)
    scores = [own.better, *([rival.better, np.abs(rival.better - own.better)] if rival else [])]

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
        held_out=[judged(scored, own.real)],
        existing=[] if np.isnan(given).all() else [judged(sampled, given)],
        rival=[judged(scored, rival.real)] if rival else [],
    )
