"""Score new rows with a saved model. Nothing here imports Prefect, or runs a user's code."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betterworld.core.columns.changes import ColumnChanges
from betterworld.core.columns.values import Kind, numbers
from betterworld.core.errors import BetterworldWarning, InputError, counted
from betterworld.core.model.explanation import explain as explanation_of
from betterworld.core.model.unseen_values import UnseenValues
from betterworld.schemas.model import SavedModel
from betterworld.store.model_files import open_model
from betterworld.tables.kinds import TYPES
from betterworld.tables.one_row import FrameReader
from betterworld.tables.part_size import part_rows
from betterworld.threads import in_threads

_MOVES = pl.List(pl.Struct({"cohort": pl.String, "moved": pl.Float64}))


def load(path: str | Path) -> "Scorer":
    """The model of a store's current run, of one run, or in a copy of a run's `model` folder."""
    saved, run = open_model(path)
    # One prediction builds every table and loads the trees, so the first person does not wait.
    blank = {name: pl.Series([None], dtype=TYPES[kind]) for name, kind in saved.kinds.items()}
    with np.errstate(invalid="ignore"):
        saved.model.predict(pl.DataFrame(blank or None, height=1))
    return Scorer(saved, run.id if run else None)


class Scorer:
    """A trained model. Get one from `betterworld.load`."""

    run: str | None = None
    """The id of the model's run; None for a `model` folder that was copied out of it."""

    def __init__(self, saved: SavedModel, run: str | None = None) -> None:
        self.run = run
        self._saved, self._model = saved, saved.model
        self._kinds: dict[str, Kind | None] = {
            **({saved.id: None} if saved.id else {}),
            **saved.kinds,
        }
        self._reader = FrameReader(self._kinds, saved.dialect)

    def __getstate__(self) -> dict[str, Any]:
        return {"_saved": self._saved, "run": self.run}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Validating again gives a pickle from an earlier release the fields added since.
        saved = state["_saved"]
        keys = {**vars(saved), "dialect": vars(saved.dialect)}
        Scorer.__init__(self, SavedModel.model_validate(keys), state.get("run"))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `score` needs."""
        return tuple(self._kinds)

    def score(self, frame: Any, *, explain: bool = False, strict: bool = False) -> pl.DataFrame:
        """Score a polars or pandas frame, or one person given as a mapping from column to value.

        The result has one row for each, in order: the id if the study has one,
        `better_world_score`, `level` and `real_world_score`.

        With `explain`, also `base_score`, `correction` and `calibration`, which add up to the
        better-world score, and `patches`, which splits `calibration` by cohort; and `reasons`,
        which splits the step from `typical_score` to `base_score` by feature.

        A column that is not what the model was trained on gives a `BetterworldWarning`, or with
        `strict` an `InputError`.
        """
        people = self._reader.read(frame)
        rows = part_rows(len(self._kinds))
        batches = (people.slice(start, rows) for start in range(0, max(people.height, 1), rows))
        said: list[str] = []
        scores = pl.concat(self._scored(batches, explain, strict, said))
        for warning in said:
            warnings.warn(warning, BetterworldWarning, stacklevel=2)
        return scores

    def _scored(
        self, batches: Iterator[pl.DataFrame], explain: bool, strict: bool, said: list[str]
    ) -> Iterator[pl.DataFrame]:
        unseen, changes, profiles = UnseenValues(), ColumnChanges(), self._saved.profiles
        score, improper = self._model.real.given, 0

        def checked() -> Iterator[pl.DataFrame]:
            nonlocal improper
            for people in batches:
                unseen.merge(UnseenValues.of(self._model, people))
                changes.merge(ColumnChanges.of(profiles, people))
                if score:
                    given = numbers(people.get_column(score.column))
                    improper += int(np.sum(~((given >= 0) & (given <= 1))))
                # Once one is found, the rest of the input is read only to count them.
                if not improper:
                    yield from people.iter_slices(20_000) if explain and len(people) else [people]

        yield from in_threads(lambda people: self._scores(people, explain), checked())
        if score and improper:
            raise InputError(
                f'Score column "{score.column}" is missing, NaN or outside 0 to 1 in '
                f"{counted(improper, 'row')}. It must be a probability, as in training: divide a "
                "percentage by 100, and fill or remove rows that have none."
            )
        found = [*unseen.warnings(self._model), *changes.warnings(profiles, unseen.rows)]
        if strict and found:
            raise InputError("\n".join(["Strict scoring refuses rows unlike training's.", *found]))
        said += found

    def _scores(self, people: pl.DataFrame, explain: bool) -> pl.DataFrame:
        prediction, levels = self._model.predict(people), self._model.levels
        columns = [
            pl.Series("better_world_score", prediction.better),
            pl.Series("level", levels.values[levels.index(prediction.better)]),
            pl.Series("real_world_score", prediction.real),
        ]
        if explain:
            parts = explanation_of(self._model, people)
            moves = parts.moves.group_by("row", maintain_order=True).agg(
                pl.struct("cohort", "moved")
            )
            columns += [
                pl.Series("base_score", parts.base),
                pl.Series("correction", parts.correction),
                pl.Series("calibration", prediction.better - parts.base - parts.correction),
                moves.to_series(1).cast(_MOVES).alias("patches"),
                pl.Series("typical_score", np.full(people.height, parts.reasons.typical)),
                parts.reasons.ranked().alias("reasons"),
            ]
        if (name := self._saved.id) is not None:
            taken = name in (column.name for column in columns)
            columns.insert(0, people.get_column(name).alias(f"input_{name}" if taken else name))
        return pl.DataFrame(columns)
