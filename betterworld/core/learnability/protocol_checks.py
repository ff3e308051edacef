"""Check that custom correction code obeys Definitions 4 and 5, and find the columns it reads.

The pipeline calls the code batch by batch, with many sets of parameters, so code that breaks the
protocol would be misapplied without any sign.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats
from betterworld.core.errors import InputError
from betterworld.core.learnability.finding import TOLERANCE, ProbeResult, Witness
from betterworld.core.learnability.worlds import Laboratory
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import Members, Parameters

_SIGMAS = 6


def protocol_violation(lab: Laboratory) -> str | None:
    """Say how custom code is unrepeatable, stateful or reads other rows, for an error; or None."""
    correction, members = lab.correction, lab.members
    p = generator(lab.seed, "conduct").random(len(members))
    parameters = _learned(lab, lab.crowd[0], 0)

    def ask(among: Members = members, at: Floats = p, toss: int = 0) -> Floats:
        return correction.apply(among, at, parameters, generator(lab.seed, "coins", toss))

    answer = ask()
    if _differ(answer, ask()) or _differ_in(parameters, _learned(lab, lab.crowd[0], 0)):
        return (
            "gives different answers to the same question. Take every random number from the "
            "`rng` that an object's `learn` and `apply` are given, and set `randomised = True` "
            "if `apply` uses it."
        )
    _learned(lab, lab.crowd[0], 1)
    if _differ(answer, ask()):
        return (
            "remembers what it last learned. Return the parameters from `learn`, and have "
            "`apply` read only those that it is given."
        )
    if correction.randomised:
        # Coins may be used up differently, so only the mean answer can be compared.
        crowd, _, copy = lab.crowd
        watched = copy % 2 == 0
        low, high = (ask(crowd, np.where(watched, 0.5, rest))[watched] for rest in (0.1, 0.9))
        leans = abs(low.mean() - high.mean()) > _SIGMAS * np.sqrt(0.5 / len(low))
    elif _differ(answer, ask(toss=1)):
        return "tosses coins in `apply` without saying so. Set `randomised = True`."
    else:
        order, third = np.argsort(p, kind="stable"), len(p) // 3 + 1
        subsets = order[:third], order[::-1][:third], order[:: len(p) // 7 + 1]
        leans = any(_differ(answer[rows], ask(members.take(rows), p[rows])) for rows in subsets)
    if leans:
        return (
            "gives a person an answer that depends on other rows, but it is called on one part "
            "of the table at a time. Make it an object whose `learn` returns statistics such as "
            "p.mean() as parameters, and whose `apply` uses them."
        )
    return None


@dataclass(frozen=True)
class ColumnsRead:
    """The columns without which custom code fails, or answers differently."""

    in_all: tuple[str, ...] = ()
    """In `learn` or in `apply`."""
    in_apply: tuple[str, ...] = ()
    """In `apply`, given its parameters. A model must read these to apply the correction."""


def columns_read(lab: Laboratory) -> ColumnsRead:
    """Find the columns that custom code depends on, by hiding half of them at a time."""
    p, crowd = generator(lab.seed, "conduct").random(len(lab.members)), lab.crowd[0]
    usual = _learned(lab, crowd, 0)

    def ask(hidden: Sequence[str], learn_again: bool) -> Floats:
        parameters = _learned(lab, _without(crowd, hidden), 0) if learn_again else usual
        members = _without(lab.members, hidden)
        return lab.correction.apply(members, p, parameters, generator(0, "coins"))

    def among(columns: tuple[str, ...], learn_again: bool) -> tuple[str, ...]:
        with suppress(InputError):
            if not columns or not _differ(answer, ask(columns, learn_again)):
                return ()
        if not (half := len(columns) // 2):
            return columns
        return among(columns[:half], learn_again) + among(columns[half:], learn_again)

    answer = ask((), learn_again=False)
    in_all = among(tuple(lab.members.people.columns), learn_again=True)
    return ColumnsRead(in_all, among(in_all, learn_again=False))


def whole_table_gap(lab: Laboratory) -> ProbeResult | None:
    """Try to show that code which reads other rows is unlearnable, on whole simulated tables.

    None unless some people's mean result differs widely between probabilities and drawn outcomes.
    """
    crowd, person, copy = lab.crowd
    rng, results = generator(lab.seed, "whole table"), []
    for world in lab.worlds:
        p = world.probabilities(person, copy)
        chance = lab.correction.apply(crowd, p, {}, rng)
        certain = lab.correction.apply(crowd, np.where(rng.random(len(p)) < p, 1.0, 0.0), {}, rng)
        cell = (crowd.group * 2 + world.inside[person]) * 11 + (p * 10).astype(np.int64)
        rows = np.maximum(np.bincount(cell), 1)
        means = [np.bincount(cell, values) / rows for values in (p, chance, certain)]
        # Hoeffding: a difference of two probabilities has a spread of at most 1, and given p, ½.
        margins = _SIGMAS * 0.5 / np.sqrt(rows)
        worst = (np.abs(means[1] - means[2]) - margins).argmax()
        at, first, second = (float(mean[worst]) for mean in means)
        if abs(first - second) - margins[worst] > TOLERANCE:
            group = lab.correction.groups.names[worst // 22]
            witness = Witness(group, round(at, 2), first, second, str(world))
            results.append(ProbeResult("no", witness, float(margins[worst]), 1.0))
    return max(results, key=lambda each: each.gap, default=None)


def _learned(lab: Laboratory, crowd: Members, variant: int) -> Parameters:
    """Run the correction's learner on simulated outcomes, with a random rate for each person."""
    _, person, copy = lab.crowd
    rng = generator(lab.seed, "conduct", variant)
    rate = rng.integers(2, 9, len(lab.members)) + 9 * ((lab.members.group + variant) % 2)
    return lab.correction.learn(crowd, np.where(copy < rate[person], 1.0, 0.0), rng)


def _without(members: Members, hidden: Sequence[str]) -> Members:
    kept = [column for column in members.people if column.name not in hidden]
    return replace(members, people=pl.DataFrame(kept or None, height=len(members)))


def _differ(one: Floats, other: Floats) -> bool:
    return bool(np.abs(one - other).max() > 1e-6)


def _differ_in(one: Parameters, other: Parameters) -> bool:
    first, second = (
        {(group, name): value for group in learned for name, value in learned[group].items()}
        for learned in (one, other)
    )
    return first.keys() != second.keys() or not np.allclose(
        list(first.values()), [second[key] for key in first]
    )
