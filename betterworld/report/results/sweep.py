"""The account of a sweep: each variant's impact ratio against its cost, with its certificate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from betterworld.core.decisions.cautions import setbacks
from betterworld.core.decisions.headline import Estimate, Headline, corrected_groups, headline
from betterworld.core.disclosure import shown_rows
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Account, Answer, Axis, Cell, Grid, Mark, Row, Section, Terms
from betterworld.report.evidence import protected_columns
from betterworld.report.topics import correction, record, selection
from betterworld.schemas.study import Study
from betterworld.schemas.study.variants import spelled
from betterworld.schemas.sweep import SweepManifest, VariantResult

_MOST_GROUP_ROWS = 60
_MOST_NUMBERS = 10


@dataclass(frozen=True)
class TradeOff:
    """All that a sweep found about one variant."""

    number: int
    variant: VariantResult
    decisions: pl.DataFrame
    """Its rows of the sweep's table: none if it cannot be learned."""
    headline: Headline | None

    @property
    def description(self) -> str:
        return ", ".join(_change(key, value) for key, value in self.variant.changes.items())

    @property
    def ratio(self) -> float | None:
        """The lowest impact ratio among the corrected groups."""
        return self.headline.impact.ratio.value if self.headline and self.headline.impact else None

    @property
    def ratio_before(self) -> float | None:
        before = self.headline.baseline_impact if self.headline else None
        return before.ratio.value if before else None

    @property
    def is_off(self) -> bool:
        return bool(self.variant.certificate and self.variant.certificate.off)

    def _is_worse(self) -> bool:
        """Whether its lowest ratio is below the baseline's, beyond chance."""
        impact = self.headline.impact if self.headline else None
        return bool(impact and impact.ratio.upper < (self.ratio_before or 0))

    def concerns(self) -> list[str]:
        """Clauses that are the same for every variant to which they apply."""
        certificate = self.variant.certificate
        low = self.ratio is not None and self.ratio < w.FOUR_FIFTHS
        applies = {
            "the correction cannot be learned": self.variant.refusal,
            "the test cannot be trusted": certificate and certificate.withheld,
            "the score is shown to be off for some cohorts": self.is_off,
            "no cohort is shown to be right": certificate and not certificate.certified,
            "an impact ratio is under 0.80": low,
            "the lowest ratio is worse than before": self._is_worse(),
            "a corrected group is selected less than before": setbacks(self.decisions).height,
            "the software gave a warning; see Messages": self.variant.warnings,
        }
        return [concern for concern, holds in applies.items() if holds]


def _change(key: str, value: Any) -> str:
    """The keys that are most often varied are put in words."""
    match key:
        case _ if value is None:
            return f"setting {w.quoted(key)} unset"
        case "transformation.strength":
            return f"{100 * value:g}% strength"
        case "model.blind":
            hidden = [value] if isinstance(value, str) else value
            return f"does not read {w.series(hidden)}" if hidden else "no column hidden"
        case "decision.share":
            return f"{100 * value:g}% selected"
        case "decision.threshold":
            return f"cut-off {100 * value:g}%"
    return f"setting {w.quoted(key)} at {w.short(spelled(value), 60)}"


def sweep_account(manifest: SweepManifest, table: pl.DataFrame) -> Account:
    """The account of a sweep, made from its manifest and its table alone."""
    table, study = shown_rows(table), Study.model_validate(manifest.study)
    own = ((variant, table.filter(variant=variant.name)) for variant in manifest.variants)
    found = [TradeOff(n, variant, rows, headline(rows)) for n, (variant, rows) in enumerate(own, 1)]
    sweep = _Sweep(manifest, study, found)
    ratios = [each.ratio for each in sweep.found if each.ratio is not None]
    reach = f", with lowest impact ratios of {_span(ratios, w.ratio)}" if ratios else ""
    refusals = [f"Variant {each.number}: {why}" for each in found if (why := each.variant.refusal)]
    messages = record.messages(refusals, manifest.warnings)
    sections = [trade_off := sweep.trade_off(), sweep.groups(), messages, sweep.record()]
    return Account(
        kind="Comparison of variants",
        subject=correction.outcome(sweep.study),
        created=manifest.created[:10],
        status="Nothing published",
        tone="plain",
        headline=f"A comparison of {counted(len(sweep.found), 'variant')}{reach}",
        lead=selection.IMPACT_RATIO,
        answers=sweep.answers(),
        sections=[section for section in sections if section],
        identity=record.data_identity(manifest),
        overview=next(trade_off.grids) if trade_off else None,
    )


def _span(values: Sequence[float], spell: Callable[[float], str] = w.number) -> str:
    return " to ".join(dict.fromkeys(map(spell, (min(values), max(values)))))


def _numbers(some: Sequence[TradeOff]) -> str:
    numbers = w.series([str(each.number) for each in some], _MOST_NUMBERS, "the tables below")
    return f"variant{'s' * (len(some) > 1)} {numbers}"


def _name(each: TradeOff) -> Cell:
    return Cell(f"Variant {each.number}: {each.description}")


@dataclass(frozen=True)
class _Sweep:
    """Words a sweep's results, a part of the page at a time."""

    manifest: SweepManifest
    study: Study
    found: list[TradeOff]

    def _varies(self, *keys: str) -> bool:
        """Whether any of these keys is varied, by itself or with its whole section."""
        return any(
            key.startswith(varied) for key in keys for varied in self.found[0].variant.changes
        )

    @property
    def _amounts(self) -> bool:
        return selection.has_amounts(self.study) or self._varies("decision.gain", "decision.loss")

    @property
    def _decisions(self) -> list[Headline]:
        return [each.headline for each in self.found if each.headline]

    def _cost(self, each: TradeOff) -> Estimate | None:
        return selection.cost(each.headline, self._amounts) if each.headline else None

    @property
    def _corrects(self) -> bool:
        return self.study.transformation.kind != "identity" or self._varies("transformation.kind")

    def answers(self) -> list[Answer]:
        protected, (best, picture) = w.series(protected_columns(self.study), 8), self._best()
        limits = [
            f"{correction.NOT_A_FORECAST}." if self._corrects else "",
            f"Deciding with one that reads {protected} may be unlawful." if protected else "",
        ]
        wrong = list(self._concerns()) or ["These tests found nothing."]
        advice = "Weigh impact ratio against cost. Train the variant that you choose by itself."
        return [
            Answer("What was done", [self._done()], brief=0),
            Answer("Shown right for", [self._right_for()]),
            Answer("At the cut-off", [self._rule(), best], brief=2, picture=picture),
            Answer("What is wrong", wrong, brief=3, listed=True),
            Answer("Limits on use", ["Use this page to choose a variant.", *limits], brief=0),
            Answer("Next step", [advice]),
        ]

    def _done(self) -> str:
        declared, tested = self.study.transformation, self._decisions
        if self._varies("transformation.strength") and hasattr(declared, "strength"):
            declared, how = declared.model_copy(update={"strength": 1}), "At full strength"
        else:
            how = "Unless a variant changes the correction"
        rows = _span([decision.rows for decision in tested] or [0])
        return w.sentences(
            f"A score for {correction.outcome(self.study)} was trained in each variant, and tested "
            f"on {rows} unseen rows.",
            f"{correction.CORRECTED}. {how}, {correction.declaration(declared)}." * self._corrects,
        )

    def _right_for(self) -> str:
        every = [c for each in self.found if (c := each.variant.certificate)]
        tolerance = _span([100 * c.alpha for c in every], "{:g}".format)
        counting = _span([len(c.certified) + len(c.off) + len(c.undecided) for c in every])
        return (
            f"{_span([len(c.certified) for c in every])} of {counting} cohorts (sets of people), "
            f"by variant, to within {tolerance} percentage points of "
            f"{'its corrected' if self._corrects else 'recorded'} outcomes."
        )

    def _rule(self) -> str:
        if self._varies("decision.share", "decision.threshold", "decision.select"):
            return "The cut-off differs by variant."
        return selection.rule(self._decisions[0]) if self._decisions else ""

    def _baseline(self) -> str:
        existing = all(decision.baseline == "existing" for decision in self._decisions)
        own = "own uncorrected score" if self._corrects else "base model"
        return "the existing score" if existing else f"the variant's {own}"

    def _best(self) -> tuple[str, Grid]:
        """The variant whose lowest ratio is highest, and a picture of whom it selects."""
        sound = [each for each in self.found if not each.is_off]
        best = max(sound, key=lambda each: each.ratio or 0, default=None)
        if not (best and (d := best.headline) and d.impact and (change := self._cost(best))):
            return "No variant has both an impact ratio and no cohort off.", Grid([], [])
        name = selection.cost_name(self.study, self._amounts)
        return (
            f"Of those with no cohort off, variant {best.number} ({best.description}) has the best "
            f"lowest ratio by {d.impact.attribute}: {w.ratio(best.ratio)}, for "
            f"{w.quoted(d.impact.group)}, against {w.ratio(best.ratio_before)} with "
            f"{self._baseline()}. "
            + selection.cost_sentence(best.decisions, change, name, self._amounts)
        ), selection.picture(best.decisions, [d.impact.group])

    def _concerns(self) -> Iterator[str]:
        found: dict[str, list[TradeOff]] = {}
        for each in self.found:
            for concern in each.concerns():
                found.setdefault(concern, []).append(each)
        for concern, some in found.items():
            which = "every variant" if len(some) == len(self.found) else _numbers(some)
            yield f"In {which}, {concern}."

    def trade_off(self) -> Section | None:
        rows, ends = [], list[float]()
        for each in self.found:
            decision, change, c = each.headline, self._cost(each), each.variant.certificate
            if not (decision and change and c):
                why = "cannot be learned" if each.variant.refusal else "no rows to test"
                rows.append(Row(Cell(_name(each).text, why)))
                continue
            ratio, mark = Cell(w.ABSENT), Mark()
            if impact := decision.impact:
                ratio, mark = selection.impact(**vars(impact.ratio), before=each.ratio_before)
            note = f"lowest: {impact.group}" if impact else ""
            right = Cell(w.number(len(c.certified)), f"{len(c.off):,} off" if c.off else "")
            cells = [Cell(w.ratio(each.ratio_before)), ratio, selection.amount(change), right]
            rows.append(Row(Cell(_name(each).text, note), cells, [mark, Mark(**vars(change))]))
            ends += [change.lower, change.upper]
        if not ends:
            return None
        name = f"Change in {selection.cost_name(self.study, self._amounts)}"
        axes = [selection.ratio_axis(True), Axis.around("That change", ends, 0)]
        heads = "Variant", "Lowest ratio before", "Lowest ratio after", name, "Cohorts right"
        key = f"Before is {self._baseline()}. {selection.ONLY_RECORDED}"
        blocks = key, Grid(heads, rows, axes), "The cohorts are named in manifest.json."
        return Section("trade-off", "Impact against cost", self._cheapest(), blocks)

    def _cheapest(self) -> str:
        reaching = [
            each for each in self.found if (each.ratio or 0) >= w.FOUR_FIFTHS and not each.is_off
        ]
        if not reaching:
            return "No variant reaches a ratio of 0.80 with no cohort off."
        best = max(reaching, key=lambda each: each.decisions.filter(score="audited")["value"][0])
        named = f"variant {best.number} ({best.description})"
        if len(reaching) == 1:
            return f"Only {named} reaches a ratio of 0.80 with no cohort off."
        return (
            f"{len(reaching):,} variants reach a ratio of 0.80 with no cohort off. The least "
            f"costly of them on these rows is {named}."
        )

    def groups(self) -> Section | None:
        """Each variant gets the same number of rows, for the groups that it moves most."""
        most, rows, left = max(_MOST_GROUP_ROWS // len(self.found), 2), [], 0
        for each in self.found:
            every = selection.compared(each.decisions)
            groups = corrected_groups(every)
            shown = groups.filter(selection.MOVED.rank("ordinal", descending=True) <= most)
            left += every.slice(1).height - shown.height
            rows += [Row(_name(each))] if shown.height else []
            rows += [Row(Cell(one["group"]), selection.moves(one)) for one in shown.to_dicts()]
        if not rows:
            return None
        gained = _span([decision.gained or 0 for decision in self._decisions])
        omitted = w.omitted(left, "further line", "sweep.parquet", ", for other groups")
        table = Grid(["Group", *selection.MOVES], rows, omitted=omitted)
        conclusion = f"By variant, {gained} rows gain a place against {self._baseline()}."
        return Section("selection", "Who gains and who loses", conclusion, [table])

    def record(self) -> Section:
        varied = w.series(list(self.found[0].variant.changes), _MOST_NUMBERS, "manifest.json")
        entries = record.provenance(self.manifest) | {"Settings varied": varied}
        blocks = [Terms(entries), *record.method(self.study.calibration.beta)]
        conclusion = "No model was kept. These are the settings before any was varied."
        return Section("record", "The record", conclusion, blocks)
