"""The report on a published model on later rows: what changed, since when, and for whom."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import counted
from betterworld.core.findings import Finding
from betterworld.report import wording as w
from betterworld.report.account import Answer, Section
from betterworld.report.results.base import Result, model_limits
from betterworld.report.topics import changes, cohorts, correction, selection, trend
from betterworld.schemas.findings import findings_in
from betterworld.schemas.history import table_hash
from betterworld.schemas.manifest import MonitorManifest

_OF_INPUTS = ("mix", "psi", "score_psi", "group_share", "existing_auc")
"""The measures of drift that point at the table, and not at the model."""


@dataclass(frozen=True)
class Month(Result):
    """Builds the report on one call of `monitor`, which audits a model on later rows."""

    manifest: MonitorManifest
    kind = "Monitoring report"

    @property
    def failures(self) -> list[Finding]:
        return [f for f in findings_in(self.e.tables["findings"]) if f.severity == "failure"]

    @property
    def sets(self) -> list[Finding]:
        """The failure messages that name the sets of people behind the miscalibrated cohorts."""
        return [failure for failure in self.failures if failure.code == "people_off"]

    @property
    def followed(self) -> str:
        """The name of the cohort whose calibration error the report tracks over time."""
        furthest = self.e.summary()["furthest_off"] or EVERYONE
        return self.sets[0].figures["cohort"] if self.sets else furthest

    def headline(self) -> str:
        if sets := self.sets:
            who, since = w.names([str(one.subject) for one in sets]), sets[0].figures["since"]
            has_a_start = str(since) != table_hash(self.manifest.inputs)
            return f"The score is wrong for {who}" + f", probably since {since}" * has_a_start
        return super().headline() if self.e.summary()["rows"] else "No outcome has arrived yet"

    def other_failure(self) -> str:
        return "These rows are unlike those that the model was trained on"

    def lead(self) -> str:
        return f"{self.done()} This report does not take it out of use."

    def done(self) -> str:
        m, outcome = self.manifest, correction.outcome(self.e.study)
        span = " to ".join(dict.fromkeys([m.periods[0], m.periods[-1]]))
        rows, day = counted(m.ingest_facts.rows, "row"), m.own_run.created[:10]
        table = f"{w.quoted(PurePath(self.e.study.data.path).name)}, hash {table_hash(m.inputs)}"
        return f"Period {span}: {rows} of {table}. The score for {outcome} was trained on {day}."

    def answers(self) -> list[Answer]:
        e, wrong = self.e, [*self.concerns(), w.warned(len(self.manifest.warnings))]
        # Any cohort may hold some of those who are off, so none is then offered as right.
        lines = [one.message for one in self.sets]
        if lines and self.followed != self.sets[0].subject:
            lines.append(
                f"The figures above follow {w.quoted(self.followed)}, where it is clearest."
            )
        who = Answer("Who is off", lines, brief=3)
        return [
            trend.answer(e, self.manifest.latest, self.followed),
            who if e.failed or not e.summary()["rows"] else cohorts.answer(e),
            Answer("What is wrong", wrong, brief=3, listed=True),
            Answer("Limits on use", self.limits(), brief=0),
            Answer("Next step", [self.advice()]),
        ]

    def concerns(self) -> Iterator[str]:
        if self.e.summary()["rows"] and not self.sets:
            return super().concerns()
        return iter([*self.demands(), *changes.concerns(self.e), *selection.concerns(self.e)])

    def demands(self) -> Iterator[str]:
        return (f.message for f in self.failures if f.code not in ("people_off", "score_off"))

    def limits(self) -> list[str]:
        doubt = "Do not rely on it for those who are off, or for any cohort that includes them."
        limits = model_limits(self.e, doubt * bool(self.e.certificate.off))
        return limits if self.e.summary()["rows"] else limits[1:]

    def advice(self) -> str:
        e, past = self.e, self.e.tables["drift"].filter("exceeded")["measure"]
        if any(self.demands()) or (past.is_in(_OF_INPUTS).any() if e.failed else len(past)):
            return f"Look at the data: it is unlike training's.{' If sound, retrain.' * e.failed}"
        if not e.failed:
            return "Wait, and test it again when more outcomes arrive."
        if e.manifest.ingest_facts.awaits_outcomes:
            return "Retrain, unless the outcomes that are still blank could change this: then wait."
        return "Retrain on recent rows: the inputs look as before, but the outcomes differ."

    def sections(self) -> list[Section | None]:
        return [trend.section(self.e, self.manifest.latest, self.followed), *super().sections()]
