"""The report on a sweep over study settings: the best variant, and each setting's effect."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from betterworld.core.decisions.choice import Option, ranking
from betterworld.core.decisions.headline import corrected_groups
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Account, Answer, Cell, Grid, Row, Section
from betterworld.report.evidence import protected_columns
from betterworld.report.results.comparison import Comparison, TradeOff, setting, span
from betterworld.report.topics import correction, selection
from betterworld.schemas.sweep import SweepManifest

_MOST_GROUP_ROWS, _MOST_VALUES = 60, 10
_RULE = (
    "The rule keeps the present score if it reaches 0.80. Otherwise it takes the variant of "
    "highest value that does, leaving out any that takes another group newly under 0.80, or is "
    "shown to be wrong (off) for a cohort."
)


def sweep_account(manifest: SweepManifest, table: pl.DataFrame) -> Account:
    """Build the report that compares a sweep's variants, from its manifest and its table alone."""
    return _Sweep(manifest, table).account()


class _Sweep(Comparison):
    kind, last_head = "Comparison of variants", "Cohorts right"

    @cached_property
    def ranked(self) -> list[TradeOff]:
        sound = [None if each.is_off else each.option for each in self.found]
        return [self.found[number] for number in ranking(sound, w.FOUR_FIFTHS)]

    def last_cell(self, each: TradeOff) -> Cell:
        if not (c := each.variant.certificate):
            return Cell(w.ABSENT)
        return Cell(w.number(len(c.certified)), f"{len(c.off):,} off" if c.off else "")

    @property
    def _corrects(self) -> bool:
        return self.study.transformation.kind != "identity" or self.varies("transformation.kind")

    def account(self) -> Account:
        protected, variants = w.series(protected_columns(self.study), 8), self.found[1:]
        limits = [
            "The best of many is partly luck.",
            f"{correction.NOT_A_FORECAST}." * self._corrects,
            f"Deciding with one that reads {protected} may be unlawful." * bool(protected),
        ]
        recipe = w.RECIPE * any(c.folds for each in variants if (c := each.variant.certificate))
        wrong = list(self.concerns(variants)) or ["These tests found nothing."]
        answers = [
            Answer("What was done", [self._done(), self._right_for(), recipe], brief=0),
            *self.answers(w.FOUR_FIFTHS),
            Answer("What is wrong", wrong, brief=3, listed=True),
            Answer("Limits on use", limits, brief=0),
            Answer("Next step", ["Train the variant that you choose by itself."]),
        ]
        ratios = [option.ratio for number, option in self.options.items() if number]
        reach = f", with lowest impact ratios of {span(ratios, w.ratio)}" if ratios else ""
        frontier = self.frontier(w.FOUR_FIFTHS, _RULE, [*self._effects(), self._present()])
        finding = f"A comparison of {counted(len(variants), 'variant')}{reach}"
        return self.assembled("Nothing published", finding, answers, [frontier, self._groups()])

    def _done(self) -> str:
        rows = span(self.table.unique("variant", keep="first")["rows"].to_list() or [0])
        return f"Each score for {correction.outcome(self.study)} was tested on {rows} unseen rows."

    def _right_for(self) -> str:
        every = [c for each in self.found if (c := each.variant.certificate)]
        tolerance = span([100 * c.alpha for c in every], "{:g}".format)
        counting = span([len(c.certified) + len(c.off) + len(c.undecided) for c in every])
        return (
            f"It is shown right for {span([len(c.certified) for c in every])} of {counting} "
            f"cohorts (sets of people), to within {tolerance} percentage points of "
            f"{'its corrected' if self._corrects else 'recorded'} outcomes."
        )

    def _present(self) -> str:
        """A paragraph on which score is the baseline, and how the variants correct it."""
        declared, how = self.study.transformation, "Unless a variant changes the correction"
        if self.varies("transformation.strength") and hasattr(declared, "strength"):
            declared, how = declared.model_copy(update={"strength": 1}), "At full strength"
        name = self.study.data.score
        own = f"the first variant's {'uncorrected score' if self._corrects else 'base model'}"
        return w.sentences(
            f"The present score is {w.quoted(name) if name else own}.",
            "A change has no range where a variant starts from another model." * (not name)
            if self.has_one_present
            else "Each variant is compared with the present score under its own settings.",
            f"{correction.CORRECTED}. {how}, {correction.declaration(declared)}." * self._corrects,
        )

    def _effects(self) -> Iterator[str]:
        """Yield a sentence for each varied setting: the impact ratios and costs at each value."""
        for key in self.found[1].variant.changes:
            by_value: dict[str, list[Option]] = {}
            for number, option in self.options.items():
                if number:
                    value = setting(key, self.found[number].variant.changes[key])
                    by_value.setdefault(value, []).append(option)
            clauses = [
                f"with {w.quoted(value)}, {span([one.ratio for one in some], w.ratio)} (change "
                f"{span([self.cost(one.change).value for one in some], selection.signed)})"
                for value, some in list(by_value.items())[:_MOST_VALUES]
            ]
            yield f"The lowest ratio is: {'; '.join(clauses)}."

    def _groups(self) -> Section | None:
        """The report section on who gains and loses: the groups that each variant moves most."""
        most, rows, left, gains = max(_MOST_GROUP_ROWS // len(self.found), 2), [], 0, []
        for each in self.found[1:]:
            every = selection.compared(each.decisions)
            groups = corrected_groups(every)
            shown = groups.filter(selection.MOVED.rank("ordinal", descending=True) <= most)
            left += every.slice(1).height - shown.height
            gains += every["gained"][:1].to_list()
            rows += [Row(Cell(w.capital(each.name)))] if shown.height else []
            rows += [Row(Cell(one["group"]), selection.moves(one)) for one in shown.to_dicts()]
        if not rows:
            return None
        omitted = w.omitted(left, "further line", "sweep.parquet", ", for other groups")
        table = Grid(["Group", *selection.MOVES], rows, omitted=omitted)
        conclusion = (
            f"By variant, {span(gains)} rows gain a place against the score it starts from."
        )
        return Section("selection", "Who gains and who loses", conclusion, [table])
