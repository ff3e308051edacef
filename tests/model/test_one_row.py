"""One person, however given, gets exactly the answer that they would get in a batch."""

from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betterworld
from betterworld.schemas.study.data import Dialect
from betterworld.tables.frames import conform
from betterworld.tables.one_row import FrameReader

MODELS = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*/models/*/model"))

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


@pytest.mark.parametrize("path", MODELS, ids=lambda p: f"{p.parents[2].name}-{p.parent.name}")
@pytest.mark.parametrize("floats", [pl.Float64, pl.Float32])
def test_each_way_of_giving_a_row_gives_the_batchs_very_bits(path, floats):
    model = betterworld.load(path)
    people = pl.read_parquet(path.parents[1] / "rows.parquet").cast({pl.Float64: floats})
    batch, in_pandas = model.score(people), people.to_pandas().astype({"group": "category"})
    for place in range(0, 20 if floats == pl.Float64 else 6):
        given = [people[place], in_pandas.iloc[[place]]]
        if floats == pl.Float64:
            given += [people.row(place, named=True), in_pandas.iloc[place]]
        for person in given:
            scored = model.score(person)
            assert (scored.schema, scored.rows()) == (batch.schema, [batch.row(place)])


VALUES = [
    *("a", " a ", "", "a\u200b", "e\u0301", "é", "n/k", "?", "1.5", "1,5", "yes", "2024-01-31"),
    *(0, 7, -1, 10**16, 1.5, 2.0, -1.0, float("nan"), float("inf"), True, None),
    *(date(2024, 1, 31), datetime(2024, 1, 31, 12), datetime(2024, 1, 31, 12, tzinfo=UTC)),
]


def outcome(read):
    try:
        return (frame := read()).schema, frame.rows()
    except betterworld.InputError as error:
        return str(error)


@pytest.mark.parametrize("kind", ["number", "text", "boolean", "date", None])
@pytest.mark.parametrize("missing", [None, ["n/k", -1, "2024-01-31"]])
def test_the_short_way_reads_any_value_as_the_whole_reader_does(kind, missing):
    kinds, dialect = {"v": kind}, Dialect(missing=missing)
    reader = FrameReader(kinds, dialect)
    for value in VALUES:
        in_pandas = pd.DataFrame({"v": [value], "unused": [[1]]})
        in_polars = pl.DataFrame({"v": [None if value != value else value]})
        for given, whole in (
            ({"v": value, "unused": [1, object()]}, in_polars),
            (in_polars, in_polars),
            (in_pandas, in_pandas),
        ):
            expected = outcome(lambda whole=whole: conform(whole, kinds, dialect))
            assert outcome(lambda given=given: reader.read(given)) == expected, value


def test_a_mapping_is_matched_by_loose_names_and_told_what_it_lacks():
    model = betterworld.load(MODELS[0].parents[1] / "id" / "model")
    person = {"person": "p", "old": np.float64(0.3), "group": np.str_("b")}
    loose = {name.upper(): value for name, value in person.items()}
    assert model.score(loose).equals(model.score(person))
    assert model.score({name: [value] * 2 for name, value in person.items()}).height == 2
    with pytest.raises(betterworld.InputError, match='no column "old"'):
        model.score({"person": "p", "group": "b"})
    with pytest.raises(betterworld.InputError, match='"group" has values that training did not'):
        model.score(person | {"group": "z"}, strict=True)
