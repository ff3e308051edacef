"""Write the commented study file that `init` prints for a table."""

import json
import textwrap
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from betterworld.core.columns.roles import ColumnOverview, Roles, suggest_roles
from betterworld.core.errors import counted, listing
from betterworld.findings import messages
from betterworld.schemas.study.data import Dialect
from betterworld.store.scratch import scratch_folder
from betterworld.tables.hive import partition_columns
from betterworld.tables.overview import Overview
from betterworld.tables.sheet import Request
from betterworld.tables.sources import local_files
from betterworld.tables.table import TableReader


def study_template(location: str, dialect: Dialect, outcome: str | None) -> tuple[str, list[str]]:
    """The study as TOML, and the reader's warnings."""
    needed, notes = {outcome: "--outcome"} if outcome else {}, list[str]()
    with (
        local_files(location, notes.append) as files,
        scratch_folder() as folder,
    ):
        request = Request(dialect, needed, flags=True, listed=partition_columns(files))
        table = TableReader(files, request, folder)
        look = Overview(table)
    roles = suggest_roles(look.columns, outcome)
    path = location if "://" in location else str(Path(location).absolute())
    lines = [
        f"# A study of {counted(look.rows, 'row')}. Settle each line marked DECIDE, then run",
        "#   betterworld check STUDY",
        "#   betterworld run STUDY --out STORE",
        "seed = 0",
        "\n[data]",
        f"path = {_toml(path)}",
        *_saving(table, look),
        *_outcome(roles, look),
        *_columns(roles, look, request.listed),
        *_correction(roles, look),
        *_decision(),
    ]
    return "\n".join(lines) + "\n", [*notes, *messages([*table.findings(), *look.notes])]


def _saving(table: TableReader, look: Overview) -> Iterator[str]:
    first = table.sheets[0]
    keys = table.request.dialect.model_dump(exclude_defaults=True)
    if first.tab:
        keys["sheet"] = first.tab
    if not first.headed and "column_names" not in keys:
        yield from _comment(
            "The table has no header, so its columns are numbered. To name them, run init again "
            "with --column-names."
        )
        keys["column_names"] = first.columns
    for key, value in keys.items():
        yield _setting(key, value)
    # A counter or codes are settled by the keys that follow.
    unsettled = (c for c in look.columns if not (c.shows("row_counter") or c.shows("banded_codes")))
    doubts = {c.name: c.doubt for c in unsettled if c.doubt} | look.mixed
    worded = dict(zip(doubts, messages(doubts.values()), strict=True))
    for problem in (worded | look.problems).values():
        yield from _comment(f"DECIDE: {problem}")


def _outcome(roles: Roles, look: Overview) -> Iterator[str]:
    yield ""
    others = [c for c in look.columns if c.has(2, 3) and c is not roles.outcome]
    yield from _comment(f"DECIDE: the recorded outcome.{_candidates(others)}")
    yield _setting("outcome", roles.outcome.name if roles.outcome else "")
    counts = roles.outcome.values if roles.outcome else None
    ranked = sorted((counts or {}).items(), key=lambda seen: (-seen[1], seen[0]))
    found = listing(f"{_toml(value)} ({rows:,})" for value, rows in ranked)
    yield from _comment(
        "DECIDE: the value, or list of values, that is good for the person, and that the "
        f"correction makes likelier{found and ': '}{found}."
    )
    value = roles.favourable or (ranked[0][0] if ranked else "1")
    bare = roles.outcome is None or roles.outcome.whole or roles.outcome.kind == "boolean"
    line = f"favourable = {value if bare else _toml(value)}"
    if roles.favourable is None:
        yield "# Neither the column's name nor its values show which is good. A run needs this key."
    yield f"# {line}" if roles.favourable is None else line


def _columns(roles: Roles, look: Overview, in_folders: Collection[str]) -> Iterator[str]:
    yield ""
    if roles.id:
        yield "# One person's rows stay together, and this column comes back with the scores."
        yield _setting("id", roles.id.name)
    yield from _comment(
        "DECIDE: all other columns are features. Leave out any that is not known when the "
        "decision is made, or that only names a row."
    )
    yield _setting("ignore", [*_names(roles.identifiers), *look.unreadable])
    apart = _names([roles.outcome, roles.id, *roles.identifiers])
    codes = sorted({*_names(roles.codes), *look.mixed, *in_folders}.difference(apart))
    few = [c for c in look.columns if c.whole and c.has(3, 30) and c.name not in codes + apart]
    also = f" These have few values too: {_quoted(few)}." if few else ""
    yield from _comment(f"DECIDE: numbers that are really codes, with no order.{also}")
    yield _setting("categorical", codes)
    if roles.weight:
        yield f"# weight = {_toml(roles.weight.name)}  # if this is a sampling weight"
    if roles.score:
        yield f"# score = {_toml(roles.score.name)}  # to start from this probability"
        yield '# score_is = "unfavourable"  # if it is of the bad outcome, such as default'


def _correction(roles: Roles, look: Overview) -> Iterator[str]:
    group = roles.groups[0] if roles.groups else None
    yield "\n[transformation]"
    yield "# DECIDE: the better world. Choose a kind by what you want of it."
    yield 'kind = "statistical_parity"  # groups have one mean score; selection changes little'
    yield '# kind = "distribution_parity"  # groups are selected alike at every cut-off'
    yield '# kind = "selection_parity"  # the least change that meets `ratio` at your [decision]'
    yield "# ratio = 0.9  # for that kind only, which also works with the group in model.blind"
    yield '# kind = "identity"  # corrects nothing, and takes no other key'
    few = [c for c in look.columns if c.has(2, 12) and c not in (*roles.groups, roles.outcome)]
    others = _candidates([*roles.groups[1:], *few])
    yield from _comment(f"DECIDE: the columns that define the groups.{others}")
    yield _setting("by", _names([group]))
    yield "\n[cohorts]"
    yield "# Scores are calibrated on each value of these columns, and on each pair of values."
    yield _setting("columns", _names(roles.groups[:4]))
    yield "\n[model]"
    yield "# DECIDE: scoring reads the cohort and group columns, which may be unlawful, unless they"
    yield "# are blind. A blind model may lose much of the correction."
    yield f"# blind = {_toml(_names(roles.groups[:4]))}"
    yield "# With data.score, also learn what it missed. Scoring then needs the features too."
    yield "refine = true"


def _decision() -> Iterator[str]:
    yield ""
    yield from _comment(
        "DECIDE: whom the score selects, to see who gains and who loses. The correction lifts a "
        "group's chance of the favourable outcome. If you select the lowest scores, as a programme "
        "for the least healthy does, that LOWERS the group's priority. To raise it, make the need "
        "that you serve the favourable outcome, and select the highest."
    )
    yield "# [decision]"
    yield "# share = 0.7  # or threshold = 0.8, on the probability of the favourable outcome"
    yield '# select = "highest"  # or "lowest"'
    yield "# gain = 0.15  # a number or a column: the worth of selecting a favourable outcome"
    yield "# loss = 1  # likewise, the cost of selecting an unfavourable one"


def _candidates(columns: list[ColumnOverview]) -> str:
    return f" Consider also {_quoted(columns)}." if columns else ""


def _names(columns: Iterable[ColumnOverview | None]) -> list[str]:
    return [column.name for column in columns if column]


def _quoted(columns: Iterable[ColumnOverview]) -> str:
    return listing(map(_toml, _names(columns)), 12)


def _comment(text: str) -> list[str]:
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return [f"# {line}" for line in textwrap.wrap(printable, 98, break_on_hyphens=False)]


def _setting(key: str, value: object) -> str:
    line = f"{key} = {_toml(value)}"
    if len(line) > 100 and isinstance(value, list | tuple):
        return "\n".join([f"{key} = [", *(f"    {_toml(item)}," for item in value), "]"])
    return line


def _toml(value: object) -> str:
    """A value as TOML. JSON's strings, numbers and lists are valid TOML once all is printable."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
