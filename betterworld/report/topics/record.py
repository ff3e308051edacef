"""The report's sections of record: warnings as given, the model's inputs, hashes and settings."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import polars as pl

from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import (
    Answer,
    Axis,
    Block,
    Cell,
    Conclusion,
    Grid,
    Mark,
    Quotes,
    Row,
    Section,
    Terms,
)
from betterworld.report.evidence import Evidence, protected_columns
from betterworld.schemas.facts import FitFacts
from betterworld.schemas.manifest import Description, Manifest
from betterworld.schemas.sweep import SweepManifest

_MOST_MESSAGES = 20
_MOST_FILES = 10
_MOST_SETTINGS = 150
_MOST_INPUTS = 1_000
_JARGON = {
    r"\w\.[a-z_]{2}|\[\w+\]": "a name with a dot or in brackets is a setting of the study",
    "held-out|holdout": "held-out rows, or the holdout, are those kept back for the test",
    r"\bgate\b": "the gate is the automatic checks before publishing",
    "alpha": "alpha is the error allowed, with 0.05 for 5 points",
    r"\bmu\b": "mu is the error allowed in learning the correction",
    "blind": "a blind model has columns hidden from it",
    "sweep": "a sweep is a comparison of variants",
    "better-world": "better-world means corrected",
    "real-world": "real-world means uncorrected",
    "certif": "certified means shown to be right",
    "construct": "the construct is what really matters",
    "bias|skew": "bias and skew are steady errors in measurement",
    r"\bprob(e|ing)": "probing is a trial on simulated data",
    r"\blevel": "a level is a narrow band of scores",
}


def messages(reasons: Sequence[str], warnings: Sequence[str]) -> Section | None:
    """The report section that quotes reasons for failure and warnings, and explains their terms."""
    if not (every := [*reasons, *warnings]):
        return None
    shown = every[:_MOST_MESSAGES]
    meanings = [text for term, text in _JARGON.items() if re.search(term, " ".join(shown), re.I)]
    given = [counted(len(reasons), "reason") + " to stop"] * bool(reasons)
    given += [counted(len(warnings), "warning")] * bool(warnings)
    blocks: list[Block] = [
        f"Terms used below: {'; '.join(meanings)}." if meanings else "",
        Quotes(shown),
        w.omitted(len(every) - len(shown), "message", "manifest.json"),
    ]
    conclusion = f"The software gave the model's team {w.series(given)}."
    return Section("messages", "Messages", conclusion, blocks)


def protected_inputs(e: Evidence) -> list[str]:
    """The protected columns that the score is known to read."""
    read = e.fit.columns if e.fit and e.fit.columns else ()
    return [column for column in protected_columns(e.study) if column in read]


def answer(e: Evidence) -> Answer:
    """The summary lines on which protected columns the model reads, and what constraints cost."""
    read = w.series(protected_inputs(e), 8)
    unlawful = f"It reads {read}, so deciding with it may be unlawful."
    cost = e.tables["findings"].filter(code="constraint_cost")["message"]
    lines = [unlawful if read else "It reads no cohort or group column.", *cost]
    return Answer("The model", lines if e.fit and e.fit.columns is not None else [], brief=2)


def identity(e: Evidence) -> dict[str, str]:
    """The run id and SHA-256 hashes that tie a report to its model or, with none, to its data."""
    if not e.fit:
        return data_identity(e.manifest)
    run = {"Run": e.training.run} if isinstance(e.training, Manifest) else {}
    later = {} if e.training is e.manifest else data_identity(e.manifest)
    return run | {"Model SHA-256": e.training.files["model/model.json"]} | later


def data_identity(manifest: Description | SweepManifest) -> dict[str, str]:
    """The input's SHA-256 as a labelled entry for a report; empty unless the input is one file."""
    return (
        {"Data SHA-256": next(iter(manifest.inputs.values()))} if len(manifest.inputs) == 1 else {}
    )


def section(e: Evidence) -> Section:
    rows = [f"{e.manifest.ingest_facts.rows:,} read", f"{e.summary()['rows']:,} tested"]
    if e.fit and e.training is e.manifest:
        rows.insert(1, f"{e.manifest.stages['partition'].facts['train_rows']:,} trained on")
    entries, note = {"Rows": "; ".join(rows)}, ""
    if e.fit:
        entries |= {"Run": e.training.run} if isinstance(e.training, Manifest) else {}
        entries["Model"] = _model_type(e.fit)
        files = {name: sha for name, sha in e.training.files.items() if name.startswith("model/")}
        entries["Its files, with SHA-256"] = _hashes(files)
    if not e.fit:
        conclusion = "The score came from elsewhere, so what it reads is not known."
    elif e.fit.columns is None:
        conclusion = "The model's run did not record its inputs; they are in its model/model.json."
    else:
        read = protected_inputs(e)
        unread = [column for column in protected_columns(e.study) if column not in read]
        conclusion = (
            f"The model reads {counted(len(e.fit.columns), 'column')}, with "
            f"{w.series(read, 8) or 'none that is protected'} among them."
        )
        lists = {
            "Inputs": e.fit.columns,
            "Protected, and read": read,
            "Protected, and not read": unread,
        }
        for name, columns in lists.items():
            entries[name] = w.series(columns, _MOST_INPUTS, "manifest.json") or "none"
        note = (
            "Protected here means that the study compares people by it. Other inputs may be "
            "protected in law, or stand in for those that are."
        )
    terms = Terms(entries | provenance(e.manifest))
    blocks = [terms, note, *_features(e), *method(e.certificate.beta)]
    return Section("record", "The record", conclusion, blocks)


def _features(e: Evidence) -> Iterator[Block]:
    """Yield report tables of each input's importance, and the effects of the top three by value."""
    if (table := e.tables.get("features")) is None or table.is_empty():
        return
    each = table.unique("feature", keep="first", maintain_order=True)
    common = pl.col("rows").rank("ordinal", descending=True).over("feature") <= 12
    shapes = table.filter(common, pl.col("feature").is_in(each["feature"][:3].to_list()))
    yield "How far an input moves a score from another person's value (audit/features.parquet):"
    for heads, shown, figures in (
        (["Input", "Average distance"], each[:12], ["feature", "importance"]),
        (["Value of a main input", "Average move"], shapes, ["value", "moved"]),
    ):
        rows = [Row(Cell(n), [Cell(w.points(v, ""))], [Mark(v)]) for n, v in shown[figures].rows()]
        yield Grid(heads, rows, [Axis.around("Points", shown[figures[1]], 0, 100)])


def _model_type(fit: FitFacts) -> str:
    start = "The existing score" if fit.start == "score" else "An additive logistic model"
    trees = " with boosted trees" if fit.trees else ""
    terms = counted(fit.cohort_effects, "cohort term"), counted(fit.patches, "final adjustment")
    how = "learned by a second model" if fit.correction == "labels" else "applied as a formula"
    return f"{start}{trees}, then {w.series(terms)}. The correction is {how}."


def provenance(manifest: Description | SweepManifest) -> dict[str, str]:
    """Labelled report entries for the data files' hashes, the settings and software versions."""
    settings = list(_settings(manifest.study))
    left = w.omitted(len(settings[_MOST_SETTINGS:]), "setting", "manifest.json")
    return {
        "Data, with SHA-256": _hashes(manifest.inputs),
        "Settings, as the study file names them": f"{'; '.join(settings[:_MOST_SETTINGS])}. {left}",
        "Software": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
    }


def _hashes(files: Mapping[str, str]) -> str:
    """Format the first few files as "name: hash" lines, and say how many more there are."""
    lines = [f"{w.short(name, 300)}: {files[name]}" for name in islice(files, _MOST_FILES)]
    return "\n".join([*lines, w.omitted(len(files) - len(lines), "file", "manifest.json")]).strip()


def _settings(keys: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{key}.")
        elif value not in (None, []):
            written = f"{prefix}{key} = {json.dumps(value, ensure_ascii=False)}"
            yield written if len(written) <= 300 else f"{w.short(written, 300)} (see manifest.json)"


def method(beta: float) -> list[Block]:
    """The report's closing paragraph, which defines its terms and its intervals' confidence."""
    return [
        Conclusion(f"Ranges hold with {100 - 100 * beta:g}% confidence."),
        "The study is the file of settings that the model's team wrote, and a row is one case in "
        "its table. A score is a chance of the favourable outcome. It is right for a cohort if, "
        "among its people who score about 30%, about 30% have that outcome, and so on for every "
        "score; this says nothing about one person. The ranges of errors hold all together, and "
        "those of selection one at a time. The files that this page names lie beside it.",
    ]
