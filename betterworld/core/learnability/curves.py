"""Trace a fixed correction as a curve in the probability p. It is learnable if that is straight."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.learnability.finding import TOLERANCE, ProbeResult, Witness
from betterworld.core.randomness import generator
from betterworld.core.transformations.protocol import Correction, Members, Parameters

_STEP = 0.005
_NEAR_AN_END = np.array([1e-6, 1e-4, 1e-3])
GRID = np.sort(np.concatenate([np.arange(201) / 200, _NEAR_AN_END, 1 - _NEAR_AN_END]))
_SCATTERED_POINTS = 24


@dataclass(frozen=True)
class Curves:
    """The distinct curves of a correction over the probabilities GRID, and each person's index."""

    values: Floats
    place: Ints


def curves_of(
    correction: Correction, members: Members, parameters: Parameters, read: Iterable[str], seed: int
) -> Curves:
    """Evaluate each person's correction on GRID; custom code once per distinct row of `read`."""
    asked, place = correction.representatives(members)
    if correction.is_custom and not correction.randomised:
        seen = [members.people.get_column(column) for column in read]
        alike = pl.DataFrame(seen).hash_rows().to_numpy() if seen else np.zeros(len(members))
        _, first, place = np.unique(alike, return_index=True, return_inverse=True)
        asked = members.take(first)
    values = _answers(correction, asked, np.tile(GRID, (len(asked), 1)), parameters, seed)
    mixture = np.einsum("ij,j", values, generator(0, "mixture").random(len(GRID)))
    _, first, same = np.unique(mixture, return_index=True, return_inverse=True)
    return Curves(values[first], same[place])


def widest_bend(correction: Correction, members: Members, seed: int) -> ProbeResult:
    """Test a correction for linearity in p, by its largest gap from the line joining its ends."""
    # Points off the grid too, for a ripple that happens to share its spacing.
    scattered = generator(seed, "scatter").random((len(members), _SCATTERED_POINTS)).round(4)
    p = np.hstack([np.tile(GRID, (len(members), 1)), scattered])
    answers = _answers(correction, members, p, {}, seed)
    low, high = answers[:, :1], answers[:, len(GRID) - 1 : len(GRID)]
    gaps = np.abs(answers - low - (high - low) * p).round(12)
    person, point = np.unravel_index(gaps.argmax(), gaps.shape)

    around = p[person, point] + np.linspace(-_STEP, _STEP, 101)
    near = np.append(p[person, point], around.clip(0, 1).round(4))
    copies = members.take(np.full(len(near), person))
    curve = correction.apply(copies, near, {}, generator(seed, "coins"))
    chord = low[person] + (high[person] - low[person]) * near
    gaps = np.abs(curve - chord).round(12)
    worst = gaps.argmax()
    group = correction.groups.names[members.group[person]]
    return ProbeResult(
        "no" if gaps[worst] > TOLERANCE else "yes",
        Witness(group, float(near[worst]), float(curve[worst]), float(chord[worst])),
        move=float(np.abs(answers - p).max()),
    )


def _answers(
    correction: Correction, members: Members, p: Floats, parameters: Parameters, seed: int
) -> Floats:
    """Evaluate the correction at each column of `p`, reusing one random seed to get true curves."""
    return np.column_stack(
        [correction.expected(members, at, parameters, generator(seed, "coins")) for at in p.T]
    )
