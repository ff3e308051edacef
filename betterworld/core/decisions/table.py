"""Build the tables `decisions` (whom each score selects) and `coverage` (who has outcomes)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.cohorts import EVERYONE
from betterworld.core.columns.values import Value
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import OverAll
from betterworld.core.decisions.cutoffs import find_cutoffs
from betterworld.core.decisions.intervals import PEOPLE, VALUE, SelectionRates, change
from betterworld.core.decisions.linear import MOST_GROUPS, Regression
from betterworld.core.decisions.performance import Performance
from betterworld.core.decisions.repeats import interval_discounts
from betterworld.core.decisions.rule import Rule, score_at
from betterworld.core.decisions.sums import DecisionSums, Selections, standing_of
from betterworld.core.disclosure import whole_people, whole_rows
from betterworld.core.groups import Crossed
from betterworld.core.model.predictor import GivenScore
from betterworld.core.proxies import Proxy

_EVERYONE = Attribute(Crossed(), (EVERYONE,))


@dataclass(frozen=True)
class Comparison:
    """The scores, groups and selection rule to compare. The first score is the baseline."""

    scores: Sequence[str]
    attributes: Sequence[Attribute]
    rule: Rule
    reference: Mapping[str, Value] = field(default_factory=dict)
    """The control group, for each column that has one."""
    points: Mapping[str, GivenScore] = field(default_factory=dict)
    """The scores that were given in points, by name."""
    proxies: Sequence[Proxy] = ()
    by_person: bool = False
    """Whether the candidates name their people, so that what repeats cost can be measured."""
    stated: float | None = None
    """The threshold as the study gives it, which may be in points."""

    def tables(self, over_all: OverAll, risk: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Tabulate selection by score and group, and known outcomes by decile of the last score.

        These are `decisions` and `coverage`. Rows are needed. Each interval has error rate `risk`.
        """
        rule, baseline, divisions = self.rule, self.scores[0], (_EVERYONE, *self.attributes)
        cutoffs = find_cutoffs(over_all, self.scores, rule)
        summed = over_all(partial(DecisionSums.of, rule, cutoffs))
        sizes, tables = [len(attribute.groups.names) for attribute in divisions], []
        discounts = {score: [np.ones((3, size)) for size in sizes] for score in cutoffs}
        if self.by_person:
            rows = summed.sums[baseline][0]["rows"].sum()
            discounts = interval_discounts(over_all, rule, cutoffs, sizes, rows)
        for score, cutoff in cutoffs.items():
            given, covered = self.points.get(score), []
            units: Callable[[Floats], Floats] = given.points_at if given else np.asarray
            selections = [
                Selections.of(sums, size, (cutoff, cutoffs[baseline]))
                for size, sums in zip(sizes, summed.sums[score], strict=True)
            ]
            everyone, binned = selections[0], Performance.of(over_all, score, sizes, units)
            at = score_at(cutoff.position)
            if given:
                in_points = round(float(f"{given.sign * units(np.array(at)):.9g}"), 9)
                at = in_points if self.stated is None else float(self.stated)
            about = {"score": score, "rule": rule.kind, "select": rule.select, "cutoff": at}
            for place, (attribute, own) in enumerate(zip(divisions, selections, strict=True)):
                kept = own.total("weight") >= attribute.least_share * everyone.total("weight")
                controls = attribute.controls(self.reference) & kept & (place > 0)
                rates = SelectionRates.of(own, everyone, discounts[score][place][0])
                reference, *impact = rates.impact(len(attribute.strata), controls, risk)
                table = _selection(attribute, own, everyone, rates, reference, impact, risk)
                changes = _changes(own, everyone, risk, discounts[score][place][1:])
                if score not in summed.changed:
                    nothing = pl.lit(0 if len(cutoffs) > 1 else None, pl.Float64)
                    changes = changes.with_columns(**dict.fromkeys(changes.columns, nothing))
                figures = binned[place].columns(reference, not given) | _errors(own, rule)
                proxies = [each for each in self.proxies if each.name in attribute.groups.columns]
                if proxies and own.groups <= MOST_GROUPS:
                    fit = Regression(
                        place - 1, own.groups, partial(standing_of, rule, score, cutoff)
                    )
                    checked = all(proxy.known for proxy in proxies)
                    figures |= fit.columns(over_all, reference, impact[0], checked, risk)
                named = {name: pl.lit(value) for name, value in about.items()}
                tables.append(table.hstack(changes).with_columns(**named, **figures).filter(kept))
                names = table.select("attribute", "group")
                covered.append(binned[place].coverage(binned[0], names).filter(kept.repeat(10)))
        decisions = pl.concat(tables, how="diagonal").filter(pl.col("rows") > 0).fill_nan(None)
        return _with_bracket(decisions), pl.concat(covered).filter(pl.col("rows") > 0)


def _selection(
    attribute: Attribute,
    own: Selections,
    everyone: Selections,
    rates: SelectionRates,
    reference: Ints,
    impact: Sequence[Floats],
    risk: float,
) -> pl.DataFrame:
    """The columns that describe whom one score selects from an attribute's groups."""
    selected, scale = own.score.selected, _scale(everyone)
    names = pl.Series(attribute.groups.names)
    return pl.DataFrame(
        {
            "attribute": np.repeat(attribute.strata, own.groups // len(attribute.strata)),
            "group": names,
            "rows": whole_rows(own.total("rows")),
            "people": whole_people(own.total("people")),
            "correction": ratio(own.total("correction"), own.total("observed weight")).clip(-1, 1),
            "selected": scale * own.total("weight", selected),
            "selection_rate": rates.rate,
            **dict(zip(("selection_lower", "selection_upper"), rates.interval(risk), strict=True)),
            "reference": names.gather(pl.Series(reference).replace(-1, None)),
            **dict(zip(("impact_ratio", "impact_lower", "impact_upper"), impact, strict=True)),
            "unfavourable": scale * own.total("observed weight", selected * ~own.favourable),
            "value": scale * own.total("value", selected),
            "observed": whole_rows(own.total("observed")),
        }
    )


def _errors(own: Selections, rule: Rule) -> dict[str, Floats]:
    """The rates of error at the cut-off. A positive is the outcome that the rule selects for."""
    selected, positive = own.score.selected, own.favourable == (rule.select == "highest")

    def share(part: Floats, of: Floats) -> Floats:
        totals = own.total("observed weight", part * of), own.total("observed weight", of)
        return ratio(*totals, np.nan).clip(0, 1)

    return {
        "false_positive_rate": share(selected, 1.0 - positive),
        "false_negative_rate": share(1 - selected, 1.0 * positive),
        "precision": share(1.0 * positive, selected),
    }


def _with_bracket(decisions: pl.DataFrame) -> pl.DataFrame:
    """Add the span of a proxy's two intervals for an impact ratio, unless checks refute it."""
    if "bracket" not in decisions.columns:
        return decisions
    compared = pl.col("group") != pl.col("reference")
    claimed = pl.when(compared, pl.col("bracket").is_in(["assumed", "shown"]))
    return decisions.with_columns(
        bracket=pl.when(compared).then("bracket"),
        bracket_lower=claimed.then(pl.min_horizontal("impact_lower", "linear_lower").clip(0)),
        bracket_upper=claimed.then(pl.max_horizontal("impact_upper", "linear_upper")),
    )


def _changes(own: Selections, everyone: Selections, risk: float, discounts: Floats) -> pl.DataFrame:
    """The columns that compare a score with the baseline.

    Ties are drawn by one lottery for both scores, so equal scores gain and lose nobody.
    """
    swapped = own.score.selected - own.baseline.selected
    newly = np.maximum(swapped, 0)
    gained = own.total("weight", newly)
    net, net_error = change(own, everyone, PEOPLE, risk)
    value, value_error = change(own, everyone, VALUE, risk)
    net_error, value_error = np.sqrt(discounts) * [net_error, value_error]
    if own is everyone and everyone.score.marginal.any():
        # A share fixes the number of places, so all gains and losses cancel.
        net = net_error = np.zeros(1)
    totals = {
        "gained": gained,
        "lost": own.total("weight", np.maximum(-swapped, 0)),
        "net_lower": net - net_error,
        "net_upper": net + net_error,
        "value_change": value,
        "value_lower": value - value_error,
        "value_upper": value + value_error,
        "gained_unobserved": (gained - own.total("observed weight", newly)).clip(0),
    }
    return pl.DataFrame({name: _scale(everyone) * total for name, total in totals.items()})


def _scale(everyone: Selections) -> float:
    """One over the mean weight. Totals are multiplied by it, so that only proportions matter."""
    return float((everyone.total("rows") / everyone.total("weight"))[0])
