"""Write the commented study file that `init` prints for a table. Its text is study.toml.jinja."""

import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from betterworld.core.columns.roles import ColumnOverview, suggest_roles
from betterworld.core.errors import counted, listing
from betterworld.core.text import as_toml
from betterworld.findings import messages
from betterworld.schemas.study.data import Dialect
from betterworld.store.scratch import scratch_folder
from betterworld.tables.hive import partition_columns
from betterworld.tables.overview import Overview
from betterworld.tables.sheet import Request
from betterworld.tables.sources import list_files, readable_files
from betterworld.tables.table import TableReader

_SMALL_TABLE = 50_000
"""Below this many rows, a holdout leaves many cohorts undecided, and folds take only seconds."""


def study_template(location: str, dialect: Dialect, outcome: str | None) -> tuple[str, list[str]]:
    """Inspect a table and draft a study file for it. Returns the TOML, and any warnings."""
    needed, notes = {outcome: "--outcome"} if outcome else {}, list[str]()
    with readable_files(list_files(location, notes.append)) as files, scratch_folder() as folder:
        request = Request(dialect, needed, flags=True, listed=partition_columns(files))
        table = TableReader(files, request, folder)
        overview = Overview(table)
    columns, roles = overview.columns, suggest_roles(overview.columns, outcome)
    not_features = _names([roles.outcome, roles.id, *roles.identifiers])
    codes = {*_names(roles.codes), *overview.mixed, *request.listed}.difference(not_features)
    others = [column for column in columns if column is not roles.outcome]
    settled, ranked = {*codes, *not_features}, _ranked(roles.outcome)

    templates = Environment(
        loader=PackageLoader("betterworld", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"toml": as_toml, "comment": _comment, "names": _names, "quoted": _quoted}
    study = templates.get_template("study.toml.jinja").render(
        setting=_setting,
        rows=counted(overview.rows, "row"),
        small=overview.rows < _SMALL_TABLE,
        path=location if "://" in location else str(Path(location).absolute()),
        dialect=dialect.model_dump(exclude_defaults=True),
        sheet=table.sheets[0],
        problems=_problems(overview),
        roles=roles,
        outcome_values=listing(f"{as_toml(value)} ({rows:,})" for value, rows in ranked),
        favourable=roles.favourable or (ranked[0][0] if ranked else "1"),
        unreadable=overview.unreadable,
        codes=sorted(codes),
        other_outcomes=[c for c in others if c.has(2, 3)],
        other_codes=[c for c in others if c.whole and c.has(3, 30) and c.name not in settled],
        other_groups=[c for c in others if c.has(2, 12) and c not in roles.groups],
    )
    return study, [*notes, *messages([*table.findings(), *overview.notes])]


def _problems(overview: Overview) -> Iterable[str]:
    """A message for each column that a run would warn of or refuse."""
    doubts = {
        column.name: column.doubt
        for column in overview.columns
        # A counter or codes are settled by the study's keys.
        if column.doubt and column.doubt.code not in ("row_counter", "banded_codes")
    } | overview.mixed
    return (dict(zip(doubts, messages(doubts.values()), strict=True)) | overview.problems).values()


def _ranked(outcome: ColumnOverview | None) -> list[tuple[str, int]]:
    """The outcome's values with their numbers of rows, the commonest first."""
    counts = (outcome and outcome.values) or Counter()
    return sorted(counts.items(), key=lambda seen: (-seen[1], seen[0]))


def _names(columns: Iterable[ColumnOverview | None]) -> list[str]:
    return [column.name for column in columns if column]


def _quoted(columns: Iterable[ColumnOverview]) -> str:
    return listing(map(as_toml, _names(columns)), 12)


def _comment(text: str) -> str:
    """Any text as lines of TOML comment."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return "\n".join(f"# {line}" for line in textwrap.wrap(printable, 98, break_on_hyphens=False))


def _setting(key: str, value: object) -> str:
    line = f"{key} = {as_toml(value)}"
    if len(line) > 100 and isinstance(value, list | tuple):
        return "\n".join([f"{key} = [", *(f"    {as_toml(item)}," for item in value), "]"])
    return line
