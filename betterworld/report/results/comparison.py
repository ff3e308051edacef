"""What the reports on a sweep and a search share: variants compared with the score in use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from betterworld.core.decisions.cautions import setbacks
from betterworld.core.decisions.choice import Option, judged, unchanged
from betterworld.core.decisions.headline import Estimate, Headline, headline
from betterworld.report import wording as w
from betterworld.report.account import (
    Account,
    Answer,
    Axis,
    Block,
    Cell,
    Grid,
    Plot,
    Row,
    Section,
    Terms,
)
from betterworld.report.topics import applicants, correction, record, selection
from betterworld.schemas.study import Study
from betterworld.schemas.study.variants import spelled
from betterworld.schemas.sweep import PRESENT, SweepManifest, VariantResult

_MOST_NUMBERS = 10
_NOTICEABLE = 0.005


@dataclass(frozen=True)
class TradeOff:
    """The impact ratio, cost and audit of one variant of a study, or of the score in use (0)."""

    number: int
    variant: VariantResult
    decisions: pl.DataFrame
    """Its rows of the table: none if it cannot be learned."""
    option: Option | None

    @property
    def name(self) -> str:
        changes = ", ".join(setting(key, value) for key, value in self.variant.changes.items())
        return f"variant {self.number} ({changes})" if self.number else "the present score"

    @property
    def is_off(self) -> bool:
        return bool(self.variant.certificate and self.variant.certificate.off)

    @property
    def is_worse(self) -> bool:
        """Whether the lowest impact ratio falls, or stays while a group meant to gain loses."""
        rise = self.option.ratio - self.option.before if self.option else 0
        return rise < -_NOTICEABLE or (rise < _NOTICEABLE and bool(len(setbacks(self.decisions))))

    def concerns(self) -> list[str]:
        """This variant's problems, as clauses worded alike for all variants, to be merged."""
        certificate, harmed = self.variant.certificate, self.option.harmed if self.option else ()
        applies = {
            "the correction cannot be learned": self.variant.refusal,
            "the test cannot be trusted": certificate and certificate.withheld,
            "the score is shown to be off for some cohorts": self.is_off,
            "no cohort is shown to be right": certificate and not certificate.certified,
            "the group is worse off than now": self.is_worse,
            f"the ratio of {w.names(harmed, 2)} is newly under 0.80": harmed,
            "the software gave a warning; see Messages": self.variant.warnings,
        }
        return [concern for concern, holds in applies.items() if holds]


def setting(key: str, value: Any) -> str:
    """Word one setting that a variant changes, such as "50% strength" or "cut-off 30%"."""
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
            return f"cut-off {100 * value:g}%" if 0 <= value <= 1 else f"cut-off {value:,.10g}"
        case "selection_parity":
            return f"scores shifted to aim at {value:g}"
        case "refit" | "drop":
            return "a new model" + (f" without {w.series(value)}" if key == "drop" else "")
    return f"setting {w.quoted(key)} at {w.short(spelled(value), 60)}"


def span(values: Sequence[float], spell: Callable[[float], str] = w.number) -> str:
    """Format the range of some values, as "3 to 5", or as "3" if both ends print alike."""
    return " to ".join(dict.fromkeys(map(spell, (min(values), max(values)))))


@dataclass(frozen=True)
class Comparison(ABC):
    """The base class of reports that compare variants of a study with the score in use."""

    manifest: SweepManifest
    table: pl.DataFrame
    kind: ClassVar[str]
    last_head: ClassVar[str]
    """The head of the table's column that `last_cell` fills."""

    @property
    @abstractmethod
    def ranked(self) -> list[TradeOff]:
        """The candidate scores that qualify to be chosen, by impact ratio and harm, best first."""

    @abstractmethod
    def last_cell(self, each: TradeOff) -> Cell: ...

    @abstractmethod
    def account(self) -> Account: ...

    @cached_property
    def study(self) -> Study:
        return Study.model_validate(self.manifest.study)

    @cached_property
    def found(self) -> list[TradeOff]:
        """Results for the score in use (the first learned variant's baseline), then variants."""
        variants = [VariantResult(PRESENT, {}, None), *self.manifest.variants]
        tables = [self.table.filter(variant=variant.name) for variant in variants[1:]]
        present = unchanged(next((rows for rows in tables if rows.height), self.table))
        fixed, guarded = present if self.has_one_present else None, self.study.cohort_columns
        return [
            TradeOff(number, variant, judged(rows), Option.of(rows, guarded, fixed))
            for number, (variant, rows) in enumerate(zip(variants, [present, *tables], strict=True))
        ]

    @cached_property
    def options(self) -> dict[int, Option]:
        """Each score's lowest impact ratio and cost, by variant number, where groups compare."""
        return {each.number: each.option for each in self.found if each.option}

    @cached_property
    def decision(self) -> Headline | None:
        return headline(self.found[0].decisions)

    def varies(self, *keys: str) -> bool:
        """Whether the variants change any of these study settings or sections, even in part."""
        varied = self.manifest.variants[0].changes
        return any(key.startswith(name) or name.startswith(key) for key in keys for name in varied)

    @property
    def has_one_present(self) -> bool:
        """Whether every variant is judged on the same rows and groups, by the same decision."""
        data = (
            f"data.{key}" for key in ("path", "outcome", "favourable", "holdout", "folds", "id")
        )
        groups = self.table.filter(pl.col("attribute") != pl.col("attribute").first())
        is_alike = groups.unique("variant", keep="first")["attribute"].n_unique() <= 1
        return is_alike and not self.varies("seed", "decision", "data.weight", "data.time", *data)

    @property
    def amounts(self) -> bool:
        return selection.has_amounts(self.study) or self.varies("decision.gain", "decision.loss")

    @property
    def cost_name(self) -> str:
        return selection.cost_name(self.study, self.amounts)

    def cost(self, change: Estimate) -> Estimate:
        """Restate a change in value as one in bad outcomes selected, if the study has no prices."""
        assert self.decision
        return selection.in_units(change, self.decision.select, self.amounts)

    def answers(self, goal: float) -> list[Answer]:
        """Summary items on the chosen variant (or else the nearest), its cost and the runner-up."""
        if not (self.decision and self.options):
            return [Answer("The choice", ["There are no groups whose selection can be compared."])]
        nearest = self.found[max(self.options, key=lambda number: self.options[number].ratio)]
        best, *others = self.ranked or [nearest]
        name, second = w.capital(best.name), "None: no other meets the rule."
        if not self.ranked:
            name = f"None meets the rule. The highest ratio is that of {best.name}"
        elif not best.number:
            name += self.why_kept(goal)
        for each in others[:1]:
            second = f"{w.capital(each.name)}: ratio {self._ratio(each).text}. {self._cost(each)}"
        drawn = selection.picture(best.decisions, [best.option.impact.group] if best.option else [])
        rule = selection.rule(self.decision, self.study)
        if self.varies("decision.share", "decision.threshold", "decision.select"):
            rule = "The cut-off differs by variant."
        return [
            Answer("The choice", [f"{name}.", self._impact(best), rule], brief=2, picture=drawn),
            Answer("Its cost", [self._cost(best)] * bool(self.ranked)),
            Answer("Runner-up", [second] * bool(self.ranked)),
            applicants.coverage(best.decisions, self.study),
        ]

    def why_kept(self, goal: float) -> str:
        """The clause that says why the present score is kept, if its ratio does not."""
        return ", because its gap could be chance" * (self.options[0].ratio < goal)

    def _ratio(self, each: TradeOff) -> Cell:
        if not each.option:
            return Cell(w.ABSENT)
        return selection.impact(**vars(each.option.impact.ratio), before=None)[0]

    def _impact(self, each: TradeOff) -> str:
        if not each.option:
            return ""
        impact, ratio = each.option.impact, self._ratio(each)
        now = f", against {w.ratio(each.option.before)} now" * bool(each.number)
        own = each.decisions.filter(score="audited", group=impact.group).row(0, named=True)
        both = f"weighted {w.ratio(own['impact_weighted'])}, linear {w.ratio(own['impact_linear'])}"
        return (
            f"Its lowest impact ratio is {ratio.text} ({ratio.note}), for {w.quoted(impact.group)}"
            f"{now}{f': the lower of two estimates ({both})' * bool(own['bracket'])}."
        )

    def _cost(self, each: TradeOff) -> str:
        if not (each.number and each.option):
            return "None: nothing changes."
        baseline = self.found[0] if self.has_one_present else each
        change = self.cost(each.option.change)
        return selection.cost_sentence(
            baseline.decisions, change, self.cost_name, self.amounts, True
        )

    def concerns(self, among: Sequence[TradeOff]) -> Iterator[str]:
        found: dict[str, list[str]] = {}
        for each in among:
            for concern in each.concerns():
                found.setdefault(concern, []).append(str(each.number))
        for concern, some in found.items():
            which = f"variant{'s' * (len(some) > 1)} {w.series(some, _MOST_NUMBERS)}"
            yield f"In {'every variant' if len(some) == len(self.found) - 1 else which}, {concern}."

    def frontier(self, goal: float, conclusion: str, notes: Sequence[str]) -> Section | None:
        """The report section that plots and lists each score's impact ratio against its cost."""
        if not (options := self.options):
            return None
        beaten = {n: [m for m in options if options[m].beats(options[n])] for n in options}
        rows = [self._row(each, beaten.get(each.number, [])) for each in self.found]
        points = {n: (one.ratio, self.cost(one.change).value) for n, one in options.items()}
        ratios, costs = zip(*points.values(), strict=True)
        name = f"Change in {self.cost_name}"
        plot = Plot(
            Axis.holding("Lowest impact ratio; the goal is dashed", ratios, goal),
            Axis.around(name, costs, 0),
            {str(number or "now"): point for number, point in points.items()},
            sorted(point for number, point in points.items() if not beaten[number]),
        )
        key = (
            "The line joins the scores that no other beats on both ratio and cost. The ranges "
            "say how much of a difference could be chance."
        )
        table = Grid(["Score", "Lowest ratio", name, self.last_head], rows)
        blocks: list[Block] = [plot, key, table, *notes, selection.ONLY_RECORDED]
        return Section("trade-off", "Impact against cost", conclusion, blocks)

    def _row(self, each: TradeOff, beaten_by: list[int]) -> Row:
        name = w.capital(each.name) if each.number else "Keep the present score"
        if not each.option:
            return Row(Cell(name, "cannot be learned" if each.variant.refusal else "too few rows"))
        places = dict(
            zip((one.number for one in self.ranked), ["chosen", "runner-up"], strict=False)
        )
        marks = [
            places.get(each.number),
            *(
                f"beaten by {self.found[number].name.partition(' (')[0]}"
                for number in beaten_by[:1]
            ),
            "leaves the group worse off" * each.is_worse,
        ]
        cells = [self._ratio(each), selection.amount(self.cost(each.option.change))]
        return Row(Cell(name, "; ".join(filter(None, marks))), [*cells, self.last_cell(each)])

    def assembled(
        self, status: str, finding: str, answers: list[Answer], sections: list[Section | None]
    ) -> Account:
        """Put the report together, adding the sections of messages and provenance at its end."""
        found, manifest = self.found, self.manifest
        refusals = [
            f"Variant {each.number}: {why}" for each in found if (why := each.variant.refusal)
        ]
        blocks: list[Block] = [
            Terms(record.provenance(manifest)),
            *record.method(self.study.calibration.beta),
        ]
        kept = "No model was kept or published. These are the settings before any was varied."
        last = (
            record.messages(refusals, manifest.warnings),
            Section("record", "The record", kept, blocks),
        )
        return Account(
            kind=self.kind,
            subject=correction.outcome(self.study),
            created=manifest.created[:10],
            status=status,
            tone="plain",
            headline=finding,
            lead=selection.IMPACT_RATIO,
            answers=[answer for answer in answers if answer.lines],
            sections=[section for section in (*sections, *last) if section],
            identity=record.data_identity(manifest),
            overview=next(sections[0].grids) if sections[0] else None,
        )
