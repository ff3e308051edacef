"""What a score does to each group: its rates, its accuracy, and whom a threshold selects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logit, ndtri

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.audit.intervals import kl_interval
from betterworld.core.audit.sums import Sums, grid_size, running, starts
from betterworld.core.cohorts import EVERYONE
from betterworld.core.columns.coders import UNSEEN
from betterworld.core.disclosure import whole_people, whole_rows
from betterworld.core.groups import Groups
from betterworld.core.holdout import WORLDS, Scored
from betterworld.core.sampling.weighting import weight_growth

THRESHOLDS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
FEW_PEOPLE = 30
"""A smaller group is never the one that others are compared with."""

_STEPS = len(THRESHOLDS) + 1
_FINEST = 65_536
_LOGITS = (-750, 38)
"""Just beyond the logits of the floats that are nearest to 0 and to 1."""
_LEAST_MOVE = 0.005
_CERTAINTY = 1e-15


@dataclass(frozen=True)
class GroupSums:
    """One score's sums by group: `steps` by thresholds reached, and `ranks` by fine score bin.

    They cover the rows with an outcome. `applicants` is like `steps`, and covers all rows.
    """

    steps: Sums
    ranks: Sums
    bins: int
    applicants: Sums

    @classmethod
    def of(cls, batch: Scored, score: Floats, groups: Groups) -> "GroupSums":
        group, bins = groups.assign(batch.people), grid_size(len(groups.names), _FINEST)
        weight, bounded = batch.weight, np.clip(score, _CERTAINTY, 1 - _CERTAINTY)
        if_good, if_bad = -np.log(bounded), -np.log1p(-bounded)
        labels = {"weight": weight} | {world: weight * batch.label(world) for world in WORLDS}
        terms = {
            **labels,
            **{f"{w}_loss": labels[w] * if_good + (weight - labels[w]) * if_bad for w in WORLDS},
            "rows": batch.rows,
            "people": 1 / batch.person_rows,
            "squares": batch.person_rows * weight**2 * weight_growth(weight, batch.other_weight),
            "score": weight * score,
        }
        reached = np.searchsorted(THRESHOLDS, score, side="right")
        applicants = Sums.of(group * _STEPS + reached, {n: terms[n] for n in ("weight", "squares")})
        group = group if batch.observed is None else np.where(batch.observed, group, UNSEEN)
        steps = Sums.of(group * _STEPS + reached, terms)
        return cls(steps, Sums.of(group * bins + rank_bin(score, bins), labels), bins, applicants)

    def __add__(self, other: "GroupSums") -> "GroupSums":
        applicants = self.applicants + other.applicants
        return GroupSums(self.steps + other.steps, self.ranks + other.ranks, self.bins, applicants)


def group_table(
    audited: GroupSums, real_world: GroupSums | None, names: Sequence[str], beta: float
) -> pl.DataFrame:
    """Tabulate group rates, accuracy and selection. Intervals are joint per score and threshold."""
    tallies = {"audited": audited} | ({"real_world": real_world} if real_world else {})
    steps = {name: _with_everyone(tally.steps, _STEPS) for name, tally in tallies.items()}
    totals = {name: Sums.of(s.keys // _STEPS, s.columns) for name, s in steps.items()}
    spelled = pl.Series([EVERYONE, *names])
    tables = []
    for name, tally in tallies.items():
        total, ranks = totals[name], _with_everyone(tally.ranks, tally.bins)
        by_group = pl.DataFrame(
            {
                "score": pl.Series([name] * len(total), dtype=pl.String),
                "group": spelled.gather(total.keys),
                "rows": np.maximum(whole_rows(total["rows"]), 1),
                "people": whole_people(total["people"]),
                "real_rate": total.mean("real"),
                "better_rate": total.mean("better"),
                "mean_score": total.mean("score"),
                **{f"log_loss_{w}": total[f"{w}_loss"] / total["weight"] for w in WORLDS[::-1]},
                **{f"auc_{w}": _auc(ranks, tally.bins, w) for w in WORLDS[::-1]},
                "survived": _survived(
                    total, totals.get("real_world") if name == "audited" else None
                ),
            }
        )
        repeated = by_group[np.repeat(np.arange(len(total)), len(THRESHOLDS))]
        tables.append(
            repeated.hstack(_selection(_with_everyone(tally.applicants, _STEPS), total.keys, beta))
        )
    # A lone group that is itself everyone would stand twice.
    table = pl.concat(tables).fill_nan(None)
    return table.unique(["score", "group", "threshold"], keep="first", maintain_order=True)


def skill_columns(
    audited: GroupSums, existing: GroupSums | None, names: Sequence[str], beta: float
) -> pl.DataFrame:
    """By `group`: how far chance alone lifts an AUC, and the existing score's mean and AUC."""
    sums = existing or audited
    steps, ranks = _with_everyone(sums.steps, _STEPS), _with_everyone(sums.ranks, sums.bins)
    total = Sums.of(steps.keys // _STEPS, steps.columns)
    people, rate = total["weight"] ** 2 / total["squares"], total.mean("real")
    # The Mann-Whitney statistic's variance when the score and the outcome are independent.
    variance = ratio(people + 1, 12 * people**2 * rate * (1 - rate).clip(0), np.nan)
    absent = np.full(len(total), np.nan)
    columns = {
        "group": pl.Series([EVERYONE, *names]).gather(total.keys),
        "auc_noise": -ndtri(beta / 2) * np.sqrt(variance),
        "existing_mean": total.mean("score") if existing else absent,
        "existing_auc": _auc(ranks, sums.bins, "real") if existing else absent,
    }
    return pl.DataFrame(columns).fill_nan(None).unique("group", keep="first", maintain_order=True)


def rank_bin(score: Floats, bins: int) -> Ints:
    """Each score's bin, on a logit-like scale that keeps 10⁻³⁰ from 10⁻³¹, and likewise near 1."""
    low, high = np.arcsinh(_LOGITS)
    place = (np.arcsinh(logit(score).clip(*_LOGITS)) - low) / (high - low)
    return np.asarray(np.minimum((place * bins).astype(np.int64), bins - 1))


def _with_everyone(sums: Sums, width: int) -> Sums:
    everyone = Sums.of(sums.keys % width, sums.columns)
    return Sums.stacked([everyone, Sums(sums.keys + width, sums.columns)])


def _auc(ranks: Sums, bins: int, world: str) -> Floats:
    """Each group's AUC. A fractional label counts as part of each outcome, and scores that share
    a bin are tied."""
    owner: Ints = ranks.keys // bins
    good, bad = ranks[world], np.maximum(ranks["weight"] - ranks[world], 0)
    wins = good * (running(owner, bad) - bad / 2)
    won, goods, bads = (np.add.reduceat(values, starts(owner)) for values in (wins, good, bad))
    return np.clip(ratio(won, goods * bads, np.nan), 0, 1)


def _survived(audited: Sums, real_world: Sums | None) -> Floats:
    """Each group's move in mean score, as a share of the move that the correction asks for.

    Moves are measured against everyone's, since a blind score can lift all groups alike.
    """
    if real_world is None:
        return np.full(len(audited), np.nan)
    asked = audited.mean("better") - audited.mean("real")
    made = audited.mean("score") - real_world.mean("score")
    asked, made = asked - asked[:1], made - made[:1]
    return made / np.where(np.abs(asked) >= _LEAST_MOVE, asked, np.nan)


def _selection(steps: Sums, listed: Ints, beta: float) -> pl.DataFrame:
    """The `listed` groups' selection rates by threshold, and ratios to the highest group's."""
    total = Sums.of(steps.keys // _STEPS, steps.columns)
    weight = np.zeros((len(total), _STEPS))
    weight[np.searchsorted(total.keys, steps.keys // _STEPS), steps.keys % _STEPS] = steps["weight"]
    at_least = np.cumsum(weight[:, ::-1], axis=1)[:, ::-1]
    rate = at_least[:, 1:] / at_least[:, :1]
    people = (total["weight"] ** 2 / total["squares"])[:, None]
    lower, upper = kl_interval(rate, people, beta / max(len(total), 1))
    few = np.broadcast_to(people < FEW_PEOPLE - 1e-9, rate.shape)
    compared = ~few & (total.keys > 0)[:, None]
    best, best_lower, best_upper = (
        np.max(values, axis=0, where=compared, initial=0) for values in (rate, lower, upper)
    )
    unmatched = np.broadcast_to(best == 0, rate.shape)
    # A group that is among those compared cannot be above the highest of them.
    ceiling = np.where(compared, 1.0, np.nan)
    columns = {
        "threshold": np.broadcast_to(THRESHOLDS, rate.shape),
        "selection_rate": rate,
        "selection_lower": lower,
        "selection_upper": upper,
        "impact_ratio": ratio(rate, best, np.nan),
        "impact_lower": np.where(unmatched, np.nan, ratio(lower, best_upper)),
        "impact_upper": np.where(
            unmatched, np.nan, np.fmin(ratio(upper, best_lower, np.nan), ceiling)
        ),
        "status": np.select(
            [unmatched, few, rate == 0], ["no reference", "few rows", "none selected"], "ok"
        ),
    }
    kept = np.isin(total.keys, listed)
    return pl.DataFrame({name: values[kept].ravel() for name, values in columns.items()})
