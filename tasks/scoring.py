"""Score new rows with a saved model. Nothing here imports Prefect, or runs a user's code."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betterworld.core.columns.values import Kind, numbers
from betterworld.core.errors import BetterworldWarning, DamageError, InputError, counted
from betterworld.core.model.explanation import explain as explanation_of
from betterworld.core.model.predictor import GivenScore
from betterworld.core.model.strangers import Strangers
from betterworld.schemas.model import SavedModel
from betterworld.schemas.study.data import Dialect
from betterworld.tasks.model_files import read_model
from betterworld.tasks.parts import part_rows
from betterworld.tasks.reading import conform, read_batches
from betterworld.tasks.sources import local_files, local_output
from betterworld.tasks.store import open_run
from betterworld.tasks.workspace import in_threads
from betterworld.tasks.writing import write_batches

_MOVES = pl.List(pl.Struct({"cohort": pl.String, "moved": pl.Float64}))


def load(path: str | Path) -> "Scorer":
    """The model of a store's current run, of one run, or in a copy of a run's `model` folder."""
    if not (Path(path) / "model.json").is_file():
        return Scorer(read_model(open_run(path).read))

    def read(name: str) -> bytes:
        file = Path(path) / Path(name).name
        if not file.is_file():
            raise DamageError(f"{file} is missing. Copy the whole model folder.")
        return file.read_bytes()

    return Scorer(read_model(read))


class Scorer:
    """A trained model. Get one from `betterworld.load`."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved, self._model = saved, saved.model
        self._kinds: dict[str, Kind | None] = {
            **({saved.id: None} if saved.id else {}),
            **saved.kinds,
        }

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `score` needs."""
        return tuple(self._kinds)

    def score(self, frame: Any, *, explain: bool = False) -> pl.DataFrame:
        """One row for each row of a polars or pandas frame, in order: the id if the study has
        one, `better_world_score`, `level` and `real_world_score`.

        With `explain`, also `base_score`, `correction` and `calibration`, which add up to the
        better-world score, and `patches`, which splits `calibration` by cohort.
        """
        people = conform(as_polars(frame), self._kinds, self._saved.dialect)
        rows = part_rows(len(self._kinds))
        batches = (people.slice(start, rows) for start in range(0, max(people.height, 1), rows))
        said: list[str] = []
        scores = pl.concat(self._scored(batches, explain, said))
        for warning in said:
            warnings.warn(warning, BetterworldWarning, stacklevel=2)
        return scores

    def _scored(
        self, batches: Iterator[pl.DataFrame], explain: bool, said: list[str]
    ) -> Iterator[pl.DataFrame]:
        strangers, base, improper = Strangers(self._model), self._model.real.base, 0

        def checked() -> Iterator[pl.DataFrame]:
            nonlocal improper
            for people in batches:
                strangers.add(people)
                if isinstance(base, GivenScore):
                    given = numbers(people.get_column(base.column))
                    improper += int(np.sum(~((given >= 0) & (given <= 1))))
                # Once one is found, the rest of the input is read only to count them.
                if not improper:
                    yield from people.iter_slices(20_000) if explain and len(people) else [people]

        yield from in_threads(lambda people: self._scores(people, explain), checked())
        if improper:
            raise InputError(
                f'Score column "{base.columns[0]}" is missing, NaN or outside 0 to 1 in '
                f"{counted(improper, 'row')}. It must be a probability, as in training: divide a "
                "percentage by 100, and fill or remove rows that have none."
            )
        said += strangers.warnings()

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
            ]
        if (name := self._saved.id) is not None:
            taken = name in (column.name for column in columns)
            columns.insert(0, people.get_column(name).alias(f"input_{name}" if taken else name))
        return pl.DataFrame(columns)


def score_file(
    store_or_run: str | Path,
    table: str | Path,
    out: str | Path,
    explain: bool = False,
    told: Dialect | None = None,
) -> tuple[int, list[str]]:
    """Stream a table through the model into a file. Returns the number of rows, and warnings."""
    scorer, said = load(store_or_run), list[str]()

    def batches() -> Iterator[pl.DataFrame]:
        with local_files(str(table)) as files:
            if any(file.resolve() == Path(out).resolve() for file in files):
                raise InputError(
                    f"{out} is the input, which the scores would replace. Change --out."
                )
            yield from read_batches(files, scorer._saved.dialect, scorer._kinds, said.append, told)

    with local_output(out) as path:
        scores = scorer._scored(batches(), explain, said)
        if explain and path.suffix.lower() != ".parquet":
            as_text = pl.col("patches").list.eval(pl.element().struct.json_encode()).list.join(",")
            scores = (s.with_columns(patches=pl.format("[{}]", as_text)) for s in scores)
        return write_batches(scores, path), said


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame
    try:
        return pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        # The library's own message can quote people's values.
        raise InputError(
            f"This {type(frame).__name__} is not a table with one type of value in each column. "
            "Pass a polars or pandas DataFrame, and cast any column of mixed values."
        ) from None
