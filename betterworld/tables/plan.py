"""From a study's `[data]` section to the columns to read, and the type of each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from betterworld.core.columns.values import Kind, kind_of
from betterworld.core.errors import InputError, suggestion
from betterworld.core.findings import Finding
from betterworld.core.templates import input_error
from betterworld.schemas.study.data import Data, Dialect
from betterworld.store.files import AnyPath
from betterworld.tables.cell_counts import CellCounts
from betterworld.tables.conventions import Conventions
from betterworld.tables.conversion import Converter
from betterworld.tables.kinds import TYPES, decide_type
from betterworld.tables.sheet import Request, loose_name
from betterworld.tables.table import TableReader
from betterworld.tables.times import are_dates


@dataclass(frozen=True)
class AsTrained:
    """The column types and format settings of a training table, for reading later ones alike."""

    kinds: dict[str, Kind]
    remembered: tuple[str, ...]
    """The keys of the dialect that come from that table, and so yield to what this one shows."""
    all_observed: bool = False
    """Whether every row of that table had an outcome."""


@dataclass(frozen=True)
class ReadingPlan:
    """The columns to read for a study, and all that is needed to convert them."""

    table: TableReader
    features: list[str]
    kept: list[str]
    """The features, the mentioned columns, the id, the score and the time."""
    categorical: list[str]
    types: dict[str, pl.DataType]
    converter: Converter
    dialect: Dialect
    """The study's keys, with those that the table settled."""
    warnings: dict[str, Finding]
    """By column."""


def plan_reading(
    files: Sequence[AnyPath],
    data: Data,
    mentioned: Mapping[str, str],
    hidden: Collection[str],
    folder: Path,
    trained: AsTrained | None = None,
) -> ReadingPlan:
    """Open a study's table and choose its columns and their types, scanning any untyped files."""
    mentioned = {name: key for name, key in mentioned.items() if name not in data.proxies}
    mentioned, hidden = mentioned | data.proxy_columns, {*hidden, *data.proxy_columns}
    roles = _roles(data, mentioned)
    needed = {**mentioned, **dict.fromkeys(data.features or (), "data.features"), **roles}
    request = Request(data, needed, listed=(*data.categorical, *data.ignore))
    if trained:
        request = replace(request, remembered=frozenset(trained.remembered), flags=True)
    try:
        table = TableReader(files, request, folder)
    except InputError as error:
        if not (data.unobserved and (error.key, error.column) == ("data.outcome", data.outcome)):
            raise
        # A table that has no outcomes may lack the column, but then all of its files must.
        del needed[data.outcome], roles[data.outcome]
        table = TableReader(files, request, folder)
        if any(loose_name(data.outcome) in map(loose_name, s.columns) for s in table.sheets):
            raise
    ignored, categorical = (_listed(table, data, key) for key in ("ignore", "categorical"))
    if isinstance(data.missing, dict) and not trained:
        _listed(table, data, "missing")
    if data.features is None:
        named = [name for name in mentioned if name not in roles and name not in hidden]
        # Sorted, so that the order of the file's columns cannot change the model.
        others = table.other_columns([*data.ignore, *data.proxies])
        offered = sorted([*named, *others], key=loose_name)
    else:
        offered = list(data.features)
    features = [name for name in offered if loose_name(name) not in ignored]
    kept = list(
        dict.fromkeys([*features, *mentioned, *filter(None, [data.id, data.score, data.time])])
    )
    codes = [name for name in kept if loose_name(name) in categorical]

    names = list(dict.fromkeys([*kept, *roles]))
    declared = table.declared(names)
    all_counts = table.cell_counts(names)
    types: dict[str, pl.DataType] = {}
    warnings: dict[str, Finding] = {}
    for name in names:
        if name in (data.weight, data.score) or mentioned.get(name, "").startswith("data.proxies"):
            types[name] = pl.Float64()
        elif name == data.id:
            types[name] = _id_type(all_counts[name], declared[name])
        elif name == data.outcome and name not in kept:
            types[name] = _outcome_type(declared[name], len(table.sheets))
        else:
            types[name], warning = decide_type(
                name, all_counts[name], declared[name], codes, mentioned
            )
            warnings |= {name: warning} if warning else {}
        if mentioned.get(name) == "data.score" and types[name] == pl.Float32:
            types[name] = pl.Float64()
        if name == data.time and not _is_in_order(table, name, types[name], data.date_format):
            types[name] = TYPES["date"]
            warnings.pop(name, None)
        if trained and (kind := trained.kinds.get(name)) and kind != kind_of(types[name]):
            types[name] = TYPES[kind]

    conventions = Conventions(request, lambda: all_counts, table.plain)
    stated = data.model_dump(include=set(Dialect.model_fields), exclude_none=True)
    dialect = Dialect(**{**conventions.settled(), **stated})
    converter = Converter(types, request, conventions)
    return ReadingPlan(table, features, kept, codes, types, converter, dialect, warnings)


def _roles(data: Data, mentioned: Mapping[str, str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for key in ("outcome", "id", "weight", "score", "time"):
        name = getattr(data, key)
        if name is not None and roles.setdefault(name, f"data.{key}") != f"data.{key}":
            raise input_error(
                '"{column}" is both {role:term} and {key:term}. Change one.',
                column=name,
                role=roles[name],
                key=f"data.{key}",
            )
    uses = {n: key for n, key in mentioned.items() if key not in ("model.blind", "[worldview]")}
    uses |= dict.fromkeys(data.features or (), "data.features")
    for name, why in (
        (data.outcome, "is what the score predicts"),
        (data.id, "only names people"),
        (data.time, "only orders the rows"),
    ):
        if name is not None and name in uses:
            template = '"{column}" is {role:term}, which {why}. Take it out of {key:term}.'
            raise input_error(template, column=name, role=roles[name], why=why, key=uses[name])
    return roles


def _listed(table: TableReader, data: Data, key: str) -> set[str]:
    """The normalised column names that `data.<key>` lists. One not in the table is refused."""
    columns = [name for sheet in table.sheets for name in sheet.columns]
    known = set(map(loose_name, columns))
    for name in getattr(data, key):
        if loose_name(name) not in known:
            hint = suggestion(name, columns) or " Take it out."
            template = '{key:term} lists "{column}", which is not in <the table>.{hint}'
            raise input_error(template, key=f"data.{key}", column=name, hint=hint)
    return set(map(loose_name, getattr(data, key)))


def _is_in_order(table: TableReader, time: str, dtype: pl.DataType, form: str | None) -> bool:
    """Whether the time column sorts in time order as typed. If not, it must be parsed as dates."""
    if kind_of(dtype) == "number":
        return not are_dates(table.cell_counts([time], typed=True)[time].numbers, form)
    return kind_of(dtype) == "date"


def _id_type(cell_counts: CellCounts, declared: list[pl.DataType]) -> pl.DataType:
    """The id column's type: integer if every id is, so that all file formats split people alike."""
    odd = ("text", "date", "boolean", "marker", "code", "fraction")
    fits = all(dtype.is_integer() and dtype != pl.UInt64 for dtype in declared)
    return pl.Int64() if fits and not any(cell_counts.cells[kind] for kind in odd) else pl.String()


def _outcome_type(declared: list[pl.DataType], files: int) -> pl.DataType:
    """The type for outcomes: text, unless every file declares booleans or integers."""
    if len(declared) == files and all(dtype == pl.Boolean for dtype in declared):
        return pl.Boolean()
    whole = len(declared) == files and all(dtype.is_integer() for dtype in declared)
    return pl.Int64() if whole else pl.String()
