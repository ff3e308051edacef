"""The report on a newly trained model: by itself, or as a stored run, published or held back."""

from collections.abc import Iterator
from dataclasses import dataclass

from betterworld.report import wording as w
from betterworld.report.results.base import Result, model_limits
from betterworld.report.topics import changes, cohorts, correction
from betterworld.schemas.manifest import Manifest


class Fit(Result):
    """Builds the report on a model that was trained and audited, but not stored or published."""

    kind = "Training report"
    statuses = "Trained", "Failed"

    def lead(self) -> str:
        return "Nothing was published."

    def headline(self) -> str:
        c = self.e.certificate
        of_recipe = c.folds and (c.off or not self.e.failed)
        return super().headline() + " (a test of the recipe)" * bool(of_recipe)

    def done(self) -> str:
        e, data = self.e, self.e.study.data
        source = f" from {w.quoted(data.score)}" if data.score else ""
        tested = w.covered(e.summary(), "later row" if data.time else "unseen row")
        if data.folds:
            tested = f"{w.covered(e.summary())}, each by a model trained on the other folds"
        outcome = correction.outcome(e.study)
        return f"A score for {outcome} was trained{source}, and tested on {tested}."

    def limits(self) -> list[str]:
        return model_limits(self.e, "Do not use this model." if self.e.failed else "")

    def advice(self) -> str:
        e, (counting, small) = self.e, cohorts.counts(self.e)
        if e.certificate.off:
            cure = "Find the cause"
            if e.study.model.blind and e.corrects:
                cure = "Weaken the correction or let the model read what is hidden"
            return f"Do not sign off. {cure}, and train again."
        asks = {
            "the real cut-off": e.decision and e.decision.rule == "stand-in",
            "a run that lists the subgroups": e.tables["discovered"].height,
            "larger groups": small > counting,
            "more rows": e.certificate.undecided,
            "answers to the warnings": e.manifest.warnings,
        }
        wanted = w.series([ask for ask, applies in asks.items() if applies], len(asks))
        judge = "judge the correction, and " * e.corrects
        return f"Before signing, {judge}ask for {wanted or 'a test on later outcomes'}."


@dataclass(frozen=True)
class Run(Fit):
    """Builds the report on a stored training run, which was published or held back."""

    manifest: Manifest
    statuses = "Published", "Held back"

    def lead(self) -> str:
        if self.manifest.gate.passed:
            return "Passing the automatic checks is no sign-off."
        instead = "the earlier model stays" if self.manifest.gate.compared_with else "no model is"
        return f"It failed the automatic checks, and {instead} in use."

    def other_failure(self) -> str:
        changed = any(changes.concerns(self.e))
        return "Too much has changed" if changed else "It misses a condition for publishing"

    def demands(self) -> Iterator[str]:
        """Yield each proof of calibration that the study requires for publishing and is lacking."""
        if not self.e.failed or self.e.certificate.off:
            return
        gate, missed = self.e.study.gate, self.manifest.audit_facts.largest_uncertified
        if gate.require_pass and self.manifest.verdict != "pass":
            yield "The study demands proof for nearly every score in every cohort. It is lacking."
        if missed and gate.certify_share and missed.share >= gate.certify_share:
            yield (
                f"The study demands that every cohort with {100 * gate.certify_share:g}% of people "
                f"is shown right, and {w.quoted(missed.name)} is not."
            )

    def advice(self) -> str:
        if not self.e.failed or self.e.certificate.off:
            return super().advice()
        if any(changes.concerns(self.e)):
            return (
                "Find the cause of the change. If the data is at fault, mend it and run again; if "
                "the change is real, publish this run by hand."
            )
        return "Meet the condition in Messages, with more rows if need be, and run again."
