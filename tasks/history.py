"""Update a monitored model's history: its audit figures for each period and cohort."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from betterworld.core.audit.calibration import Standard
from betterworld.core.audit.verdict import with_off
from betterworld.core.cohorts import EVERYONE
from betterworld.core.decisions.headline import headline
from betterworld.core.drift.over_time import over_time
from betterworld.core.errors import InputError
from betterworld.core.periods import Period
from betterworld.schemas.history import History, table_hash
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.table import parquet
from betterworld.store.audit_folder import MANIFEST, read_history, swap_history
from betterworld.store.storage import storage_at

TABLES = ("summary", "cohorts", "groups", "decisions")
"""The tables of an audit from which a period's rows are made."""
Audited = Sequence[tuple[Period, pl.DataFrame]]
"""A table's periods, each with its rows."""
_DATED = re.compile(r"(from )?(\d{1,10}|\d{4}[-/. QW].*)")


def period_rows(
    read: Callable[[str], bytes], files: Mapping[str, str], **constants: object
) -> pl.DataFrame:
    """Build a period's history rows from its audit's files. Older audits lack some figures."""
    tables = {n: pl.read_parquet(read(f)) for n in TABLES if (f := f"audit/{n}.parquet") in files}
    cohorts = with_off(tables["cohorts"], tables["summary"]["alpha"][0])
    everyone = {name: constants.pop(name, None) for name in ("score_psi", "sketch")}
    figures = [
        cohorts.filter(world="better").with_columns(off_alone_by=pl.col("off_by") * pl.col("off")),
        cohorts.filter(world="real").select("cohort", recorded_rate="mean_label"),
        tables["groups"].filter(score="audited").select(cohort="group", auc="auc_real"),
    ]
    if decision := "decisions" in tables and headline(tables["decisions"]):
        groups = tables["decisions"].filter(score="audited").rename({"group": "cohort"})
        observed = groups.get_column("observed", default=groups["rows"]).replace(0, None)
        kept = pl.col("^(cohort|rows|people|selection_rate|impact_ratio)$")
        figures.append(groups.select(kept, value=pl.col("value") / observed))
        everyone["impact_ratio"] = decision.impact and decision.impact.ratio.value
    empty, first = History.empty(), pl.DataFrame([{"cohort": EVERYONE, **everyone}])
    rows = pl.concat([empty, first, *figures], how="diagonal_relaxed").select(empty.columns)
    # Each cohort takes each figure from the first table that has it.
    rows = rows.group_by("cohort", maintain_order=True).agg(pl.all().drop_nulls().first())
    filled = pl.coalesce("people", "rows"), pl.col("off").fill_null(False)
    rows = rows.with_columns(*filled, **{name: pl.lit(one) for name, one in constants.items()})
    return rows.drop_nulls("rows").select(empty.columns).cast(empty.schema)


def remember(
    out: str | Path | None, run: str, new: Audited, standard: Standard, sources: Mapping[str, str]
) -> tuple[pl.DataFrame, list[str]]:
    """Add a model's periods to the history in `out`. Returns its rows and the new period names."""
    while True:
        history = _stored(out, old := read_history(out))
        own, names = _merged(history.filter(run=run), new)
        own = over_time(own, standard)
        content = parquet(pl.concat([history.remove(run=run), own]), History)
        if out is None or swap_history(out, old, content, sources):
            return own, names


def _stored(out: str | Path | None, content: bytes | None) -> pl.DataFrame:
    """Parse a folder's monitoring history, or start one from an earlier release's last results."""
    if content is not None:
        with suppress(pl.exceptions.PolarsError, OSError):
            return pl.read_parquet(content, schema=History.empty().schema)
        raise InputError(f"history.parquet in {out} is damaged or foreign. Restore it, or move it.")
    if out is not None:
        with suppress(FileNotFoundError):
            read = storage_at(out).read
            if not (old := MonitorManifest.model_validate_json(read(MANIFEST))).periods:
                name = table_hash(old.inputs)
                return period_rows(read, old.files, run=old.run, period=name, table=name)
    return History.empty()


def _merged(history: pl.DataFrame, new: Audited) -> tuple[pl.DataFrame, list[str]]:
    """Insert new periods into one model's history. Returns it, and the names that they took.

    A period replaces the one of its name. With times, it replaces those whose middle it covers,
    if it has half as many outcomes: a week or a few late rows must not displace their month.
    """
    stored = {name: rows for (name,), rows in history.partition_by("period", as_dict=True).items()}
    names = []
    for period, rows in new:
        # The same table is no fresh evidence, even if an earlier call named it by its hash.
        gone = {period.name, rows["table"][0]}
        for name, old in stored.items():
            if period.first is not None and old["first"][0] is not None:
                covered = period.holds((old["first"][0] + old["last"][0]) / 2)
                if covered and 2 * _outcomes(rows) >= _outcomes(old):
                    gone.add(name)
                else:
                    gone.discard(name)
        name = period.name if period.name in gone else period.name_as_part
        stored = {key: old for key, old in stored.items() if key == name or key not in gone}
        stored[name] = rows.with_columns(period=pl.lit(name))
        names.append(name)
    # Names such as 2024-03 or 7 go in their own order, and any others in the order that they came.
    dated = sorted(filter(_DATED.fullmatch, stored), key=_numbers_in)
    order = [dated.pop(0) if _DATED.fullmatch(name) else name for name in stored]
    return pl.concat(stored[name] for name in order), names


def _outcomes(rows: pl.DataFrame) -> int:
    return max(rows.drop_nulls("bias")["rows"], default=0)


def _numbers_in(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
