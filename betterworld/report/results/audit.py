"""The report on an external score. It leads with the score's errors on recorded outcomes."""

from collections.abc import Sequence

from betterworld.report import wording as w
from betterworld.report.account import Answer, Section, Tone
from betterworld.report.results.base import Result
from betterworld.report.topics import applicants, correction, errors, selection, skill


class Audit(Result):
    """Builds the report on an external score column that was given to `betterworld audit`."""

    kind = "Audit report"

    def status(self) -> tuple[str, Tone]:
        if not self.e.failed and skill.is_lacking(self.e):
            return "No skill", "off"
        return (
            ("Errors found", "off") if self.pictured() and not self.e.failed else super().status()
        )

    def headline(self) -> str:
        e, found = self.e, errors.clearest(self.e, "real")
        if skill.is_lacking(e):
            return f"{e.score_name} ranks people no better than chance"
        if found:
            return errors.finding(e, found[0])
        if e.failed and e.corrects:
            return f"{e.score_name} shows no error on recorded outcomes, but is off corrected ones"
        return super().headline()

    def lead(self) -> str:
        if not self.e.failed:
            return "Nothing was trained or published."
        against = f"{self.e.tolerance} points off {self.e.standard} outcomes"
        return f"It fails because some cohort is more than {against}."

    def done(self) -> str:
        e, rows = self.e, w.covered(self.e.summary())
        turn = f"To select, it is turned round: high means {correction.outcome(e.study)}."
        return w.sentences(
            f"{e.score_name} was tested on {rows}, as the chance of {errors.predicted(e)}.",
            turn if e.is_turned else "",
        )

    def answers(self) -> list[Answer]:
        return [errors.answer(self.e), *super().answers()]

    def sections(self) -> list[Section | None]:
        messages, *others = super().sections()
        return [messages, errors.section(self.e), *others]

    def all_clear(self) -> str:
        return "Nothing else." if self.status()[1] == "off" else super().all_clear()

    def pictured(self) -> Sequence[str]:
        return [found["cohort"] for found in errors.clearest(self.e, "real")]

    def limits(self) -> list[str]:
        return ["What it reads is not known. If it was built from these rows, they flatter it."]

    def advice(self) -> str:
        name, erring = self.e.score_name, self.pictured()
        if skill.is_lacking(self.e):
            return f"Do not decide with {name}. Check that it is the right column."
        if erring:
            mend = f"Have {name} recalibrated for {w.names(erring)}"
            if self.e.corrects and not (self.e.failed or errors.clearest(self.e, "better")):
                return f"{mend}, unless it is meant for corrected outcomes, which it fits."
            return f"{mend}, and audit it again."
        if self.e.failed and self.e.corrects:
            return f"If you accept the correction, train a corrected score from {name}."
        more = "with more rows" if self.e.certificate.undecided else "on later outcomes"
        return f"Audit {name} again {more}."


class SelectionAudit(Audit):
    """Builds the report on selection alone, for a score that is in points or has no outcomes."""

    def status(self) -> tuple[str, Tone]:
        return "Selection only", "plain"

    def headline(self) -> str:
        return f"Calibration is not judged, because {self.e.certificate.withheld}"

    def answers(self) -> list[Answer]:
        e = self.e
        wrong = [*selection.concerns(e), w.warned(len(e.manifest.warnings))]
        concerns = Answer("What is wrong", wrong, brief=3, listed=True)
        return [selection.answer(e, []), applicants.answer(e), concerns]
