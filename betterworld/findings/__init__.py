"""Turn findings (coded notes, warnings and failures) into messages, by the TOML templates here."""

import tomllib
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from betterworld.core.errors import InputError
from betterworld.core.findings import Finding, Severity
from betterworld.core.templates import filled, input_error


@cache
def catalogue() -> dict[str, dict[str, str]]:
    """Load the message templates by code: `found`, and `cure` or (shown apart) `cure_aside`."""
    found = {}
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        entries = tomllib.loads(file.read_text("utf-8"))
        shared = entries.pop("shared", {})  # text that a file's templates take in as $name
        for code, parts in entries.items():
            found[code] = {part: Template(t).safe_substitute(shared) for part, t in parts.items()}
    return found


def worded(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Fill in each finding's message and suggested cure, keeping order and dropping repeats."""
    return tuple(dict.fromkeys(f if f.message else _worded(f) for f in findings))


def template_of(finding: Finding) -> tuple[str, dict[str, Any]]:
    """The template of a finding's message, and the values that fill it."""
    parts = catalogue()[finding.code]
    template = f"{parts['found']} {parts.get('cure', '')}".strip()
    return template, finding.figures | {"subject": finding.subject}


def refusal_of(finding: Finding, key: str | None = None, column: str | None = None) -> InputError:
    """Build the InputError, with the finding's message, for a problem that stops the work."""
    template, values = template_of(finding)
    return input_error(template, **values | {"key": key, "column": column})


def _worded(finding: Finding) -> Finding:
    (template, values), parts = template_of(finding), catalogue()[finding.code]
    cure = filled(parts.get("cure") or parts.get("cure_aside", ""), values)
    return replace(finding, message=filled(template, values).strip(), cure=cure)


def messages(findings: Iterable[Finding], severity: Severity = "warning") -> tuple[str, ...]:
    """The messages of the findings that have this severity."""
    return tuple(f.message for f in worded(findings) if f.severity == severity)
