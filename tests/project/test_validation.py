"""The quick check before a table is written accepts just what pandera accepts."""

import math

import pandera.polars as pa
import polars as pl
import pytest

from betterworld import BetterworldError
from betterworld.schemas.table import Table, parquet, plainly_valid, validated
from docs.build_artifacts import TABLES

EDGES = [None, math.nan, -math.inf, -0.5, 0.0, 0.5, 1.0, 1.5, math.inf]


def table_with(**rule):
    class One(Table):
        name: pl.String = pa.Field(isin=("a", "b"))
        value: pl.Float64 = pa.Field(**rule)

    return One


def accepts(check, frame, table):
    try:
        check(frame, table)
    except BetterworldError:
        return False
    return True


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize(
    "rule", [{"ge": 0}, {"le": 1}, {"gt": 0, "lt": 1}, {"in_range": (0, 1)}, {"isin": (0.5, 1.0)}]
)
def test_it_agrees_with_pandera_at_every_edge(rule, nullable):
    table = table_with(nullable=nullable, **rule)
    for value in EDGES:
        frame = pl.DataFrame({"name": ["a", "b"], "value": [0.5, value]})
        expected = accepts(validated, frame, table)
        assert plainly_valid(frame, table) == accepts(parquet, frame, table) == expected, value


def test_wrong_names_types_order_and_text_are_never_written():
    table, good = table_with(), pl.DataFrame({"name": ["a"], "value": [0.5]})
    assert plainly_valid(good, table)
    for bad in (
        good.drop("value"),
        good.with_columns(more=1),
        good.select("value", "name"),
        good.cast({"value": pl.Float32}),
        good.with_columns(name=pl.lit("c")),
        good.with_columns(name=pl.lit(None, pl.String)),
    ):
        assert not accepts(parquet, bad, table)


@pytest.mark.parametrize("rule", [{"ne": 0.5}, {"unique": True}])
def test_a_rule_of_another_kind_is_left_to_pandera(rule):
    frame = pl.DataFrame({"name": ["a", "b"], "value": [0.5, 0.5]})
    assert not accepts(parquet, frame, table_with(**rule))


def test_every_stored_table_has_the_quick_check():
    assert [name for name, table in TABLES.items() if not plainly_valid(table.empty(), table)] == []
