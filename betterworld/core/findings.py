"""A finding: something that the user should know about their data, their study or their model."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Severity = Literal["note", "warning", "failure"]


@dataclass(frozen=True)
class Finding:
    """One warning, note or reason for failure, as data. Make one with `Finding.of`."""

    code: str
    """Its kind, such as "blank_ids". Codes are stable, whereas wording may change."""
    subject: str | None = None
    """The column, group, cohort or file that it is about, if there is one."""
    figures: dict[str, Any] = field(default_factory=dict, hash=False)
    """The numbers and names behind its message, as plain JSON values."""
    severity: Severity = "warning"
    """A failure holds a run back, or fails `monitor`. A note is not among the warnings."""
    message: str = ""
    """What was found, followed by the cure. `betterworld.findings.worded` fills in both."""
    cure: str = ""

    @classmethod
    def of(cls, code: str, subject: str | None = None, /, **figures: Any) -> "Finding":
        """Make a warning from a code and figures (numpy's too). Its message is added later."""
        return cls(code, subject, json.loads(json.dumps(figures, default=lambda a: a.tolist())))

    def at(self, severity: Severity) -> "Finding":
        """The same finding, with another severity."""
        return replace(self, severity=severity)
