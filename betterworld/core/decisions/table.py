"""The table `decisions`."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from betterworld.core.arrays import ratio
from betterworld.core.cohorts import EVERYONE
from betterworld.core.decisions.attributes import Attribute
from betterworld.core.decisions.candidates import OverAll
from betterworld.core.decisions.cutoffs import find_cutoffs
from betterworld.core.decisions.intervals import PEOPLE, VALUE, SelectionRates, change
from betterworld.core.decisions.rule import Rule, score_at
from betterworld.core.decisions.sums import DecisionSums, Selections
from betterworld.core.disclosure import whole_people
from betterworld.core.groups import Crossed

_EVERYONE = Attribute(Crossed(), (EVERYONE,))


def decision_table(
    over_all: OverAll,
    scores: Sequence[str],
    attributes: Sequence[Attribute],
    rule: Rule,
    risk: float,
) -> pl.DataFrame:
    """One row for each score and group that holds anybody. There must be some candidates.

    The first of several scores is the baseline. Each interval errs with probability `risk`.
    """
    cutoffs = find_cutoffs(over_all, scores, rule)
    summed = over_all(partial(DecisionSums.of, rule, cutoffs))
    baseline, divisions, tables = scores[0], (_EVERYONE, *attributes), []
    for score in scores:
        selections = [
            Selections.of(sums, len(attribute.groups.names), (cutoffs[score], cutoffs[baseline]))
            for attribute, sums in zip(divisions, summed.sums[score], strict=True)
        ]
        about = {
            "score": score,
            "rule": rule.kind,
            "select": rule.select,
            "cutoff": score_at(cutoffs[score].position),
        }
        for attribute, own in zip(divisions, selections, strict=True):
            figures = _selection(attribute, own, selections[0], risk)
            changes = _changes(own, selections[0], risk)
            if score not in summed.changed:
                nothing = pl.lit(0 if len(scores) > 1 else None, pl.Float64)
                changes = changes.with_columns(**dict.fromkeys(changes.columns, nothing))
            named = {name: pl.lit(value) for name, value in about.items()}
            tables.append(figures.hstack(changes).with_columns(**named))
    return pl.concat(tables).filter(pl.col("rows") > 0).fill_nan(None)


def _selection(
    attribute: Attribute, own: Selections, everyone: Selections, risk: float
) -> pl.DataFrame:
    """The columns that describe whom one score selects from an attribute's groups."""
    rates, selected, scale = SelectionRates.of(own, everyone), own.score.selected, _scale(everyone)
    reference, *impact = rates.impact(len(attribute.strata), risk)
    if attribute is _EVERYONE:
        reference, impact = np.full(1, -1), [np.full(1, np.nan)] * 3
    names = pl.Series(attribute.groups.names)
    return pl.DataFrame(
        {
            "attribute": np.repeat(attribute.strata, own.groups // len(attribute.strata)),
            "group": names,
            "rows": own.total("rows").astype(np.int64),
            "people": whole_people(own.total("people")),
            "correction": ratio(own.total("correction"), own.total("weight")).clip(-1, 1),
            "selected": scale * own.total("weight", selected),
            "selection_rate": rates.rate,
            **dict(zip(("selection_lower", "selection_upper"), rates.interval(risk), strict=True)),
            "reference": names.gather(pl.Series(reference).replace(-1, None)),
            **dict(zip(("impact_ratio", "impact_lower", "impact_upper"), impact, strict=True)),
            "unfavourable": scale * own.total("weight", selected * ~own.favourable),
            "value": scale * own.total("value", selected),
        }
    )


def _changes(own: Selections, everyone: Selections, risk: float) -> pl.DataFrame:
    """The columns that compare a score with the baseline.

    Ties are drawn by one lottery for both scores, so equal scores gain and lose nobody.
    """
    swapped = own.score.selected - own.baseline.selected
    net, net_error = change(own, everyone, PEOPLE, risk)
    value, value_error = change(own, everyone, VALUE, risk)
    if own is everyone and everyone.score.marginal.any():
        # A share fixes the number of places, so all gains and losses cancel.
        net = net_error = np.zeros(1)
    totals = {
        "gained": own.total("weight", np.maximum(swapped, 0)),
        "lost": own.total("weight", np.maximum(-swapped, 0)),
        "net_lower": net - net_error,
        "net_upper": net + net_error,
        "value_change": value,
        "value_lower": value - value_error,
        "value_upper": value + value_error,
    }
    return pl.DataFrame({name: _scale(everyone) * total for name, total in totals.items()})


def _scale(everyone: Selections) -> float:
    """One over the mean weight. Totals are multiplied by it, so that only proportions matter."""
    return float((everyone.total("rows") / everyone.total("weight"))[0])
