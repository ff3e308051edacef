"""The wording of findings. The TOML files here hold the templates of each code."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import Template

from betterworld.core.errors import InputError
from betterworld.core.findings import Finding, Severity
from betterworld.core.templates import filled, input_error


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """For each code, `found` and either `cure` or, to keep it out of the message, `cure_aside`."""
    found = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        entries = tomllib.loads(file.read_text("utf-8"))
        shared = entries.pop("shared", {})  # text that a file's templates take in as $name
        for code, parts in entries.items():
            found[code] = {part: Template(t).safe_substitute(shared) for part, t in parts.items()}
    return found


def worded(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings with their messages and cures, in order and without repeats."""
    return tuple(dict.fromkeys(f if f.message else in_terms(f) for f in findings))


def in_terms(finding: Finding, terms: Mapping[str, str] | None = None) -> Finding:
    """Word one finding. `terms` has the caller's own words for the study file's keys."""
    values = finding.figures | {"subject": finding.subject}
    text = {part: filled(t, values, terms) for part, t in catalogue()[finding.code].items()}
    aside = text.pop("cure_aside", "")
    return replace(finding, message=" ".join(text.values()), cure=text.get("cure", aside))


def refusal_of(finding: Finding, key: str | None = None, column: str | None = None) -> InputError:
    """The error to raise for a finding that leaves no way to go on."""
    values = finding.figures | {"subject": finding.subject, "key": key, "column": column}
    return input_error(" ".join(catalogue()[finding.code].values()), **values)


def messages(findings: Iterable[Finding], severity: Severity = "warning") -> tuple[str, ...]:
    """The messages of the findings that have this severity."""
    return tuple(f.message for f in worded(findings) if f.severity == severity)
