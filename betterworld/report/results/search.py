"""The report on a search for a less discriminatory alternative: what was tried and chosen."""

from dataclasses import dataclass

import polars as pl

from betterworld.core.decisions.choice import Option
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Account, Answer, Cell, Section, Terms
from betterworld.report.evidence import protected_columns
from betterworld.report.results.comparison import Comparison, TradeOff, span
from betterworld.report.topics import correction, drivers, selection
from betterworld.schemas.sweep import Choice, SweepManifest

_NOT_SEARCHED = (
    "Other cut-offs, outcomes, data and kinds of model or correction; other sets of columns; and "
    "gaps between the groups of any other column."
)


def search_account(manifest: SweepManifest, table: pl.DataFrame, gaps: pl.DataFrame) -> Account:
    """Build the report on a search for a less discriminatory alternative from stored results."""
    assert manifest.choice
    return _Search(manifest, table, manifest.choice, gaps).account()


@dataclass(frozen=True)
class _Search(Comparison):
    choice: Choice
    gaps: pl.DataFrame
    kind, last_head = "Search for an alternative", "On the choosing rows: ratio"

    @property
    def ranked(self) -> list[TradeOff]:
        return [self.found[number] for number in self.choice.ranking]

    def last_cell(self, each: TradeOff) -> Cell:
        if not (one := self.choice.options[each.number]):
            return Cell(w.ABSENT)
        cost = f"change {selection.signed(self.cost(one.change).value)}"
        return Cell(w.ratio(one.ratio), f"{cost}{'; harms a group' * bool(one.harmed)}")

    def why_kept(self, goal: float) -> str:
        present = self.choice.options[0]
        why = (
            "it reached the goal"
            if present and present.ratio >= goal
            else "chance could explain its gap"
        )
        return f", because on the choosing rows {why}"

    def account(self) -> Account:
        goal, present, chosen = self.choice.ratio, self.choice.options[0], self.ranked[:1]
        assert present
        status, finding, advice = self._outcome()
        changed = [each for each in chosen if each.number]
        read = [n for n in protected_columns(self.study) if n not in self.study.model.blind]
        shifts = any("selection_parity" in each.variant.changes for each in changed)
        limits = [
            "This is no legal finding, and a wider search might do better.",
            f"{correction.NOT_A_FORECAST}. The groups set its shifts, which may be unlawful."
            * shifts,
            f"Deciding with one that reads {w.series(read, 8)} may be unlawful." * bool(read),
        ]
        done = (
            f"{counted(len(self.found) - 1, 'variant')} were tried against {self._present}. "
            "Half of the unseen rows made the choice, and the figures come from the other "
            f"{self.table['rows'][0]:,}."
        )
        wrong = [*self.concerns(changed), *self._other_gap(present)]
        answers = [
            Answer("What was done", [done, w.RECIPE * bool(self.study.data.folds)], brief=0),
            *self.answers(goal),
            Answer("What is wrong", wrong or ["These tests found nothing."], brief=2, listed=True),
            Answer("Limits on use", limits, brief=0),
            Answer("Next step", [advice]),
        ]
        rule = (
            f"The rule keeps the present score if it reaches {goal:g}, or its gap could be chance. "
            "Otherwise it takes the variant of highest value that does reach it, and takes no "
            "other group newly under 0.80."
        )
        luck = "The rule saw only the last column. On the confirming rows the order may differ."
        sections = [
            self.frontier(goal, rule, [luck]),
            self._groups((chosen or self.found)[0]),
            drivers.section(self.gaps, present.impact, self._dropping()),
            self._scope(present),
        ]
        return self.assembled(status, finding, answers, sections)

    @property
    def _present(self) -> str:
        name = self.study.data.score
        return f"the present score, {w.quoted(name) if name else 'an uncorrected model'}"

    def _outcome(self) -> tuple[str, str, str]:
        """The search's status, headline and next step. Success needs rows unused in choosing."""
        goal = f"an impact ratio of {self.choice.ratio:g}"
        if not self.ranked:
            advice = "File this record. Weigh the variants below, or widen the search."
            return "None chosen", f"No variant reached {goal} without harm to another group", advice
        best = self.ranked[0]
        status = f"Variant {best.number} chosen" if best.number else "Present score kept"
        if not best.option or best.option.ratio < self.choice.ratio:
            more = f"Search again, with more rows{' or a higher ratio' * bool(best.number)}."
            return status, f"The confirming rows do not show that it reaches {goal}", more
        is_sure = best.option.impact.ratio.lower >= self.choice.ratio
        how = "beyond chance" if is_sure else "by its estimate, but not beyond chance"
        advice = "Sign and file this record" + ", then run chosen.toml" * bool(best.number)
        return status, f"It reaches {goal} {how}", f"{advice}."

    def _other_gap(self, present: Option) -> list[str]:
        """A warning if the chosen score leaves a clearly low impact ratio in another column."""
        own = (self.ranked or self.found)[0].decisions.filter(score="audited")
        others = set(self.study.cohort_columns) - {present.impact.attribute}
        low = own.filter(pl.col("attribute").is_in(others), pl.col("impact_upper") < w.FOUR_FIFTHS)
        return [
            f"In another column, {w.quoted(group)} keeps an impact ratio of {w.ratio(ratio)}."
            for ratio, group in sorted(low["impact_ratio", "group"].rows())[:1]
        ]

    def _groups(self, each: TradeOff) -> Section | None:
        if not (groups := selection.compared(each.decisions)).height:
            return None
        gained, lost = map(w.number, groups["gained", "lost"].row(0))
        conclusion = f"With {each.name}, {gained} rows gain a place and {lost} lose one."
        is_single = ~pl.col("attribute").str.contains(" & ", literal=True)
        groups = groups.filter(is_single | (pl.col("attribute") == groups["attribute"][1:].first()))
        lowest = each.option.impact if each.option else None
        table = selection.group_table(groups, lowest, "search.parquet")
        return Section("selection", "Who gains and who loses", conclusion, [table])

    def _dropping(self) -> str:
        found = [e.option for e in self.found if e.option and "drop" in e.variant.changes]
        said = "This is for the present score, on the choosing rows."
        if not found:
            return f"{said} No column that could be dropped carries a tenth of the gap."
        return (
            f"{said} Dropping its main columns gives a lowest ratio of "
            f"{span([one.ratio for one in found], w.ratio)}, against {w.ratio(found[0].before)}."
        )

    def _scope(self, present: Option) -> Section:
        study = self.study
        entries = {
            "Searched": f"Keeping {self._present}; shifting its scores by group, or by the "
            "predicted group where that is hidden; and new models without the gap's main columns.",
            "Hidden from every variant": w.series(study.model.blind, 20) or "No column.",
            "Checked for harm, each alone": w.series(study.cohort_columns, 20),
            "Not searched": _NOT_SEARCHED,
            "Value": "Without amounts in the study, a count of failures or, where that would "
            "mislead, amounts that break even at the cut-off. Rows with no outcome add nothing.",
        }
        conclusion = f"The search was for the gap by {w.short(present.impact.attribute)}."
        return Section("scope", "What was searched", conclusion, [Terms(entries)])
