"""Score new rows with a saved model. Nothing here imports Prefect, or runs a user's code."""

import warnings
from collections.abc import Collection
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betterworld.core.columns.profile import FEWEST_ROWS
from betterworld.core.columns.values import Kind
from betterworld.core.errors import BetterworldWarning, InputError
from betterworld.core.model.explanation import explain as explanation_of
from betterworld.core.model.input_checks import InputChecks
from betterworld.findings.changed_columns import scoring_warnings
from betterworld.schemas.model import SavedModel
from betterworld.store.model_files import open_model, read_model, write_model
from betterworld.tables.kinds import TYPES
from betterworld.tables.one_row import FrameReader
from betterworld.tables.part_size import part_rows
from betterworld.threads import in_threads

_MOVES = pl.List(pl.Struct({"cohort": pl.String, "moved": pl.Float64}))
_EXPLAINED_ROWS = 20_000


def load(path: str | Path) -> "Scorer":
    """Load a model for scoring, from a store's current run, one run, or a copied `model` folder."""
    saved, run = open_model(path)
    # One prediction builds every table and loads the trees, so the first person does not wait.
    blank = {name: pl.Series([None], dtype=TYPES[kind]) for name, kind in saved.kinds.items()}
    with np.errstate(invalid="ignore"):
        saved.model.predict(pl.DataFrame(blank or None, height=1))
    return Scorer(saved, run.id if run else None)


class Scorer:
    """A trained model that scores new rows. Get one from `betterworld.load`."""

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
        # A pickle holds the model's stored format, and so does not depend on our classes.
        return {"files": self._files, "run": self.run}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "files" in state:
            saved = read_model(state["files"].__getitem__)
        else:
            # Formats 1 and 2 pickled the classes. Validating gives them the fields added since.
            keys = {**vars(state["_saved"]), "dialect": vars(state["_saved"].dialect)}
            saved = SavedModel.model_validate(keys).completed()
        Scorer.__init__(self, saved, state.get("run"))

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return write_model(self._saved)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `score` needs."""
        return tuple(self._kinds)

    def score(
        self,
        frame: Any,
        *,
        explain: bool = False,
        reasons: int = 0,
        strict: bool = False,
        allow_changed: Collection[str] = (),
    ) -> pl.DataFrame:
        """Score a polars or pandas frame, or one person given as a mapping from column to value.

        The result has one row for each, in order: the id if the study has one,
        `better_world_score`, `level` and `real_world_score`.

        With `explain`, also `base_score`, `correction` and `calibration`, which add up to the
        better-world score, and `patches`, which splits `calibration` by cohort; and `reasons`,
        which splits the step from `typical_score` to `base_score` by feature. A blind
        selection parity adds `correction_reasons`, from `typical_correction` to `correction`.

        With `reasons`, also `adverse_reasons`, at most that many things that cost the person most
        against people who just pass the study's `[decision]`; and `protected_reasons`, every
        cohort or group column that cost them anything.

        A column that is plainly not what the model was trained on raises `InputError`, unless it
        is named in `allow_changed`. A lesser change gives a `BetterworldWarning`, or with `strict`
        the error too.
        """
        self._require_reasons(reasons)
        people = self._reader.read(frame)
        rows = part_rows(len(self._kinds))
        batches = (people.slice(start, rows) for start in range(0, max(people.height, 1), rows))
        checks, scores = InputChecks(), []
        # So few rows can differ from no profile, and one person should not wait for the comparison.
        compared = people.height >= FEWEST_ROWS
        checked = partial(self._checked_scores, explain, reasons, compared=compared)
        for found, scored in in_threads(checked, batches):
            checks.merge(found)
            scores += scored
        changes = checks.changes_in(self._model, self._saved.profiles, allow_changed, strict)
        for warning in scoring_warnings(changes, strict):
            warnings.warn(warning, BetterworldWarning, stacklevel=2)
        return pl.concat(scores)

    def _require_reasons(self, reasons: int) -> None:
        if isinstance(reasons, bool) or not isinstance(reasons, Integral) or reasons < 0:
            raise InputError("reasons is how many to list for each person. Give a number, like 4.")
        if reasons and self._saved.passing is None:
            raise InputError(
                "Reasons compare a person with those who just pass, and this model does not know "
                "who they are. Train it again, with a [decision] and on at least 20 people.",
                key="decision",
            )

    def _checked_scores(
        self, explain: bool, reasons: int, people: pl.DataFrame, compared: bool = True
    ) -> tuple[InputChecks, list[pl.DataFrame]]:
        """Check one batch's input and score it. No scores if its existing score is invalid."""
        checks = InputChecks.of(self._model, self._saved.profiles if compared else {}, people)
        # Explaining holds a number for each row and feature.
        sliced = (explain or reasons) and len(people)
        slices = people.iter_slices(_EXPLAINED_ROWS) if sliced else [people]
        scores = (self._scores(some, explain, reasons) for some in slices)
        return checks, [] if checks.improper else list(scores)

    def _scores(self, people: pl.DataFrame, explain: bool, reasons: int) -> pl.DataFrame:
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
            if split := parts.correction_reasons:
                typical = pl.Series("typical_correction", np.full(people.height, split.typical))
                columns += [typical, split.ranked().alias("correction_reasons")]
        if reasons and self._saved.passing:
            columns += self._saved.passing.listed(self._model, people, reasons)
        if (name := self._saved.id) is not None:
            taken = name in (column.name for column in columns)
            columns.insert(0, people.get_column(name).alias(f"input_{name}" if taken else name))
        return pl.DataFrame(columns)
