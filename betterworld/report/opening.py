"""The first screen of a run, an audit or a month of monitoring: the result, and what to do."""

from collections.abc import Iterator

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import counted
from betterworld.report import belief, changes, cohorts, correction, record, selection
from betterworld.report import wording as w
from betterworld.report.document import FirstScreen, Tone
from betterworld.report.evidence import Evidence
from betterworld.schemas.manifest import Description, Manifest, MonitorManifest

CORRECTED = "The standard is corrected outcomes, which the team chose and which did not happen"
NOT_A_FORECAST = "Never use a corrected score to forecast, price risk or set reserves."


def kind(manifest: Description) -> str:
    """Which command's report this is, in words."""
    if isinstance(manifest, MonitorManifest):
        return "Monitoring report"
    return "Training report" if isinstance(manifest, Manifest) else "Audit report"


def is_stopped(e: Evidence) -> bool:
    """Whether the run was held back, or the score failed."""
    if isinstance(e.manifest, Manifest):
        return not e.manifest.gate.passed
    return bool(e.certificate.off or _other_failures(e))


def _other_failures(e: Evidence) -> tuple[str, ...]:
    """Why a month of monitoring failed, if no cohort is off."""
    if isinstance(e.manifest, MonitorManifest) and not e.certificate.off:
        return e.manifest.reasons
    return ()


def status(e: Evidence) -> tuple[str, Tone]:
    """The first words of the heading and of the tab's title, and their colour."""
    stopped = is_stopped(e)
    if isinstance(e.manifest, Manifest):
        return ("Held back", "off") if stopped else ("Published", "plain")
    return ("Failed", "off") if stopped else ("No failure shown", "plain")


def headline(e: Evidence) -> str:
    """The rest of the heading: the main finding."""
    c, (counting, small) = e.certificate, cohorts.counts(e)
    of = f"of {counted(counting, 'cohort')}"
    if c.withheld or not counting:
        return "The test cannot show that the score is right"
    if c.off:
        return f"The score is shown to be off for {len(c.off):,} {of}"
    if _other_failures(e):
        return "These rows are unlike those that the model was trained on"
    if is_stopped(e):
        changed = any(changes.concerns(e))
        return "Too much has changed" if changed else "It misses a condition for publishing"
    right = f"{len(c.certified):,} {of}" if c.certified else "no cohort"
    if small and c.certified == (EVERYONE,):
        right = "people as a whole only"
    concerns = len(list(_concerns(e)))
    return f"Shown to be right for {right}" + f", with {counted(concerns, 'concern')}" * bool(
        concerns
    )


def lead(e: Evidence) -> str:
    """What the status means."""
    manifest = e.manifest
    if isinstance(manifest, MonitorManifest):
        return "This report changes nothing: a model in use stays in use."
    if not isinstance(manifest, Manifest):
        return "A score from elsewhere was tested. Nothing was trained or published."
    if manifest.gate.passed:
        return "Automatic checks let it be the current model. That is no sign-off."
    instead = (
        "the earlier model stays in use" if manifest.gate.compared_with else "no model is in use"
    )
    return f"The automatic checks kept this model from being published, and {instead}."


def answers(e: Evidence) -> FirstScreen:
    warnings = len(e.manifest.warnings)
    warned = f"The software gave {counted(warnings, 'warning')}; see Messages."
    return FirstScreen(
        done=_done(e),
        right_for=cohorts.answer(e),
        at_cutoff=selection.answer(e),
        wrong=[*_concerns(e), *([warned] if warnings else [])] or ["These tests found nothing."],
        limits=_limits(e),
        next_step=_next_step(e),
    )


def _done(e: Evidence) -> str:
    rows, data = e.summary()["rows"], e.study.data
    outcome, score = correction.outcome(e.study), w.quoted(data.score or "")
    if isinstance(e.manifest, Manifest):
        source = f" from the existing score {score}" if data.score else ""
        tested = counted(rows, "later row" if data.time else "unseen row")
        done = f"A score for {outcome} was trained{source}, and tested on {tested}."
    elif e.run:
        tested = counted(rows, "later row")
        done = f"The score for {outcome} trained on {e.run.created[:10]} was tested on {tested}."
    else:
        done = f"The column {score} was tested as a score for {outcome}, on {counted(rows, 'row')}."
    if not e.corrects:
        return f"{done} Outcomes were taken as recorded."
    declared = correction.declaration(e.study.transformation, e.certificate.target_set_by)
    return f"{done} {CORRECTED}: {declared}."


def _concerns(e: Evidence) -> Iterator[str]:
    """Whatever stopped the run comes first."""
    if withheld := e.certificate.withheld:
        yield f"The test cannot be trusted, because {withheld}."
    if e.learned.swamped:
        yield "A few rows or people carry nearly all of the table's weight."
    yield from _other_failures(e)
    yield from _unmet_demands(e)
    first, second = (cohorts, changes) if e.certificate.off else (changes, cohorts)
    for topic in first, second, selection, correction, belief:
        yield from topic.concerns(e)
    yield from cohorts.doubts(e)


def _unmet_demands(e: Evidence) -> Iterator[str]:
    """The proof that a study may demand before a run is published."""
    if not (isinstance(e.manifest, Manifest) and is_stopped(e)) or e.certificate.off:
        return
    gate, missed = e.study.gate, e.manifest.audit_facts.largest_uncertified
    if gate.require_pass and e.manifest.verdict != "pass":
        yield "The study demands proof for nearly every score in every cohort, and it is lacking."
    if missed and gate.certify_share and missed.share >= gate.certify_share:
        yield (
            f"The study demands that every cohort with {100 * gate.certify_share:g}% of people is "
            f"shown right, and {w.quoted(missed.name)} is not."
        )


def _limits(e: Evidence) -> str:
    never = NOT_A_FORECAST if e.corrects else "It is no evidence that a decision is lawful."
    if not e.run:
        use = f"Do not use it as a score for {e.standard} outcomes." if is_stopped(e) else never
        return (
            f"{use} What it reads is not known. If it was built from these rows, it looks better "
            "here than it is."
        )
    if not (is_stopped(e) or e.certificate.certified):
        use = "Do not decide with it, since it is shown right for nobody."
    elif not is_stopped(e):
        use = "Until sign-off, use it only for study."
    elif isinstance(e.manifest, MonitorManifest):
        use = "Rely on it only for cohorts shown right."
    else:
        use = "Do not use this model."
    read = w.series(record.protected_inputs(e), 8)
    return w.sentences(
        use, never, read and f"It reads {read}, so deciding with it may be unlawful."
    )


def _next_step(e: Evidence) -> str:
    if e.certificate.withheld or e.learned.swamped or not e.summary()["rows"]:
        return "Have the team mend the data, as Messages says, and run it again."
    if not is_stopped(e):
        return _next_step_in_use(e)
    if isinstance(e.manifest, MonitorManifest):
        return (
            "Have the team check the new data. If it is sound, retrain the model, and decide "
            "whether to suspend it until then."
        )
    if not e.run:
        return "Send it back to its owner, or have a corrected score trained from it and tested."
    if e.certificate.off:
        cure = "find the cause"
        if e.study.model.blind and e.corrects:
            cure = "weaken the correction or let the model read what is hidden"
        return f"Do not sign off. Have the team {cure}, and run it again."
    if any(changes.concerns(e)):
        return (
            "Have the team explain the change. If the data is at fault, mend it and run again; if "
            "the change is real, a person can publish this run by hand."
        )
    return "Have the team meet the condition in Messages, with more rows if need be, and run again."


def _next_step_in_use(e: Evidence) -> str:
    if isinstance(e.manifest, MonitorManifest):
        ask = "Have the team explain what has changed." if any(changes.concerns(e)) else ""
        return w.sentences(ask, "Test it again when more outcomes arrive.")
    counting, small = cohorts.counts(e)
    asks = {
        "the real cut-off": e.decision and e.decision.rule == "stand-in",
        "a run that lists the subgroups": e.tables["discovered"].height,
        "larger groups": small > counting,
        "more rows": e.certificate.undecided,
        "answers to the warnings": e.manifest.warnings,
    }
    wanted = w.series([ask for ask, applies in asks.items() if applies], len(asks))
    return w.sentences(
        "Decide if you accept the correction, which no test can justify." if e.corrects else "",
        f"Before you sign, ask for {wanted}." if wanted else "Have it tested on later outcomes.",
    )
