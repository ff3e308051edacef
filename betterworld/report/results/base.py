"""The base class of reports on one audited score. Each kind of result fills in the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Account, Answer, Section, Tone
from betterworld.report.evidence import Evidence
from betterworld.report.topics import (
    applicants,
    belief,
    changes,
    cohorts,
    correction,
    drivers,
    errors,
    record,
    selection,
    skill,
)


@dataclass(frozen=True)
class Result(ABC):
    """The base class that assembles the report on one audited score from the topic modules."""

    e: Evidence
    kind: ClassVar[str]
    statuses: ClassVar[tuple[str, str]] = "No failure shown", "Failed"

    def account(self) -> Account:
        e, (status, tone) = self.e, self.status()
        return Account(
            kind=self.kind,
            subject=correction.outcome(e.study),
            created=e.manifest.created[:10],
            status=status,
            tone=tone,
            headline=self.headline(),
            lead=self.lead(),
            answers=[answer for answer in self.answers() if answer.lines],
            sections=[section for section in self.sections() if section],
            identity=record.identity(e),
        )

    @abstractmethod
    def lead(self) -> str:
        """The sentence under the report's heading, which says what its status means."""

    @abstractmethod
    def done(self) -> str:
        """The report's sentence on which score was tested, and on which rows."""

    @abstractmethod
    def limits(self) -> list[str]:
        """The report's sentences on what the score may not be used for."""

    @abstractmethod
    def advice(self) -> str:
        """The next step that the report recommends, if the audit can be trusted."""

    def status(self) -> tuple[str, Tone]:
        """The status that opens the report's heading, such as "Failed", and its colour."""
        return self.statuses[self.e.failed], "off" if self.e.failed else "plain"

    def headline(self) -> str:
        """The audit's main conclusion, which follows the status in the report's heading."""
        c, (counting, small) = self.e.certificate, cohorts.counts(self.e)
        of = f"of {counted(counting, 'cohort')}"
        if c.withheld or not counting:
            return "The test cannot show that the score is right"
        if c.off:
            return f"The score is shown to be off for {len(c.off):,} {of}"
        if self.e.failed:
            return self.other_failure()
        if skill.is_lacking(self.e):
            return "The score shows no skill"
        if c.certified and self.e.is_coarse:
            return "The limit is too wide for so rare an outcome"
        right = f"{len(c.certified):,} {of}" if c.certified else "no cohort"
        if small and c.certified == (EVERYONE,):
            right = "people as a whole only"
        concerns = len(list(self.concerns()))
        return f"Shown to be right for {right}" + (
            f", with {counted(concerns, 'concern')}" if concerns else ""
        )

    def other_failure(self) -> str:
        """The report's headline for a failure that is not due to a miscalibrated cohort."""
        return "Too much has changed"

    def answers(self) -> list[Answer]:
        """The labelled items of the report's opening summary, in order."""
        e, warnings = self.e, len(self.e.manifest.warnings)
        wrong = [*self.concerns(), w.warned(warnings)]
        trusted = e.summary()["rows"] and not (e.certificate.withheld or e.learned.swamped)
        mend = "Mend the data, as Messages says, and run it again."
        return [
            Answer("What was done", [self.done(), correction.standard(e)], brief=0),
            cohorts.answer(e),
            skill.answer(e),
            selection.answer(e, self.pictured()),
            applicants.answer(e),
            belief.answer(e),
            record.answer(e),
            Answer(
                "What is wrong", wrong if any(wrong) else [self.all_clear()], brief=3, listed=True
            ),
            Answer("Limits on use", self.limits(), brief=0),
            Answer("Next step", [self.advice(), correction.further(e)] if trusted else [mend]),
        ]

    def all_clear(self) -> str:
        """The text under "What is wrong" when there is nothing to warn of."""
        return "These tests found nothing."

    def pictured(self) -> Sequence[str]:
        """The groups that the summary's chart of selection rates must include."""
        return []

    def demands(self) -> Iterator[str]:
        """Yield reasons for failure that no topic module reports. There are none by default."""
        yield from ()

    def concerns(self) -> Iterator[str]:
        """Yield the sentences under "What is wrong". Whatever made the result fail comes first."""
        e = self.e
        if withheld := e.certificate.withheld:
            yield f"The test cannot be trusted, because {withheld}."
        if e.learned.swamped:
            yield "A few rows or people carry nearly all of the table's weight."
        yield from self.demands()
        first, second = (cohorts, changes) if e.certificate.off else (changes, cohorts)
        for topic in first, second, errors, selection, correction, belief:
            yield from topic.concerns(e)

    def sections(self) -> list[Section | None]:
        """The report's detailed sections, in order, with None for any that does not apply."""
        e, topics = self.e, [cohorts, selection, correction, skill, applicants, belief]
        topics.insert(0 if any(changes.concerns(e)) else 2, changes)
        messages = record.messages(e.reasons, e.manifest.warnings)
        gaps = drivers.section(e.tables.get("drivers"), e.decision.impact if e.decision else None)
        return [messages, *(topic.section(e) for topic in topics), gaps, record.section(e)]


def model_limits(e: Evidence, use: str) -> list[str]:
    """The report's sentences that limit a trained model's use. `use` is the usual first one."""
    if not (e.failed or e.certificate.certified):
        use = "Do not decide with it, since it is shown right for nobody."
    return [use, correction.not_a_forecast(e)]
