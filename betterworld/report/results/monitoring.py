"""The account of a published model on later outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass

from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.results.base import Result, model_limits
from betterworld.report.topics import changes, correction
from betterworld.schemas.manifest import MonitorManifest


@dataclass(frozen=True)
class Month(Result):
    """One call of `monitor`."""

    manifest: MonitorManifest
    kind = "Monitoring report"

    def lead(self) -> str:
        return "This report changes nothing: a model in use stays in use."

    def done(self) -> str:
        outcome, day = correction.outcome(self.e.study), self.manifest.own_run.created[:10]
        tested = counted(self.e.summary()["rows"], "later row")
        return f"The score for {outcome} trained on {day} was tested on {tested}."

    def other_failure(self) -> str:
        return "These rows are unlike those that the model was trained on"

    def demands(self) -> Iterator[str]:
        if not self.e.certificate.off:
            yield from self.manifest.reasons

    def limits(self) -> list[str]:
        return model_limits(self.e, "Rely on it only for cohorts shown right." * self.e.failed)

    def advice(self) -> str:
        if self.e.failed:
            return "Check the new data. If it is sound, retrain, and consider suspending the model."
        ask = "Find the cause of the change." if any(changes.concerns(self.e)) else ""
        return w.sentences(ask, "Test it again when more outcomes arrive.")
