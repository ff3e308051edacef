"""Search for a counterexample to the learnability of a learned or randomised correction.

It screens widely, then retests the suspects. The verdict rests on the last round alone, whose
random draws are fresh, so the width of the search costs no false refusals.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from betterworld.core.arrays import Floats, Ints
from betterworld.core.learnability.finding import TOLERANCE, Learnable, ProbeResult, Witness
from betterworld.core.learnability.worlds import Laboratory, World
from betterworld.core.randomness import generator

RISK = 0.001
"""The chance that coins alone get a robust correction refused."""
_DEEP_WORLDS = 3
_DEEP_CELLS = 60_000
_FINAL_WORLDS = 3
_FINALISTS = 4
_REPEATS = 30
_COPIES = 4_096
_NUDGES = np.array([0, -0.003, 0.003, -0.006, 0.006])
_FRESH = 1_000
"""Repeats of the last round are numbered from here."""


@dataclass(frozen=True)
class _Suspects:
    world: World
    person: Ints
    p: Floats
    gap: float = 0.0


def search(lab: Laboratory) -> ProbeResult:
    """Test learnability in simulated worlds: is τ_π(x, p) = (1 − p) τ_π′(x, 0) + p τ_π′(x, 1)?"""
    worlds = lab.worlds[: 1 if lab.correction.learns_from == "nothing" else None]
    deep = [world for world in worlds if world.continuous][:_DEEP_WORLDS]
    screened = [_screened(lab, world, world in deep) for world in worlds]
    ranked = sorted((suspects for suspects, _ in screened), key=lambda s: -round(s.gap, 9))
    results = [_tried(lab, s) for s in ranked[: _FINAL_WORLDS if ranked[0].gap > 1e-9 else 1]]
    gravity = ("yes", "unsure", "no").index
    worst = max(results, key=lambda found: (gravity(found.learnable), round(found.gap, 9)))
    return replace(worst, move=max(move for _, move in screened))


def _screened(lab: Laboratory, world: World, deep: bool) -> tuple[_Suspects, float]:
    """Find the people and p that look least learnable in a world, and the largest change to a p."""
    people, coins = len(lab.members), lab.correction.randomised
    person = np.arange(max(_DEEP_CELLS if deep else 2_000, 2 * people)) % people
    rng = generator(lab.seed, "screen")
    p = np.array([world.draw(person, rng) for _ in range(12 if deep and coins else 2)])
    chance, certain = _answers(lab, world, person, p, 0)
    move = float(np.abs(chance - p).max())
    person, p, gap = np.tile(person, len(p)), p.ravel(), (chance - certain).ravel()

    chosen = np.argsort(-np.abs(gap).round(9), kind="stable")[:_FINALISTS]
    if not coins or np.abs(gap).max() <= 1e-9:
        return _widest(lab, _Suspects(world, person[chosen], p[chosen]), 1, _FINALISTS), move

    # One toss says little, so add up those at about the same p, and those of one person.
    pools = [(p * 200).astype(np.int64), lab.kinds[person] * 11 + (p * 10).astype(np.int64)]
    pools += [person, person * 3 + (p * 2).astype(np.int64)] if deep else []
    picks = (_standing_out(pool, p, gap, 32 if deep else 2) for pool in pools)
    chosen = np.concatenate([chosen, *picks])
    suspects = _Suspects(world, person[chosen], p[chosen])
    if not deep:
        return _widest(lab, suspects, _COPIES // 4, _FINALISTS), move
    suspects = _widest(lab, _widest(lab, suspects, _COPIES // 4, 24), _COPIES, _FINALISTS)
    # A suspect may stand on the side of a narrow bump.
    beside = (suspects.p[:, None] + _NUDGES).clip(0, 1).round(4).ravel()
    suspects = _Suspects(world, np.repeat(suspects.person, len(_NUDGES)), beside)
    return _widest(lab, suspects, _COPIES, _FINALISTS), move


def _widest(lab: Laboratory, suspects: _Suspects, copies: int, kept: int) -> _Suspects:
    gaps = np.abs(np.subtract(*_repeated(lab, suspects, copies, 2, 0))).mean(axis=0)
    best = np.argsort(-gaps.round(9), kind="stable")[:kept]
    return _Suspects(suspects.world, suspects.person[best], suspects.p[best], float(gaps.max()))


def _standing_out(pool: Ints, p: Floats, gap: Floats, most: int) -> Ints:
    """Pick a typical test point from each of the `most` pools with the most significant gap."""
    cells = np.bincount(pool)
    evidence = np.abs(np.bincount(pool, gap)) / np.sqrt(np.maximum(cells, 1))
    top = np.argsort(-evidence, kind="stable")[: min(most, np.count_nonzero(evidence))]
    among = np.flatnonzero(np.isin(pool, top))
    members = (among[pool[among] == one] for one in top)
    return np.array([own[np.abs(p[own] - p[own].mean()).argmin()] for own in members], np.int64)


def _tried(lab: Laboratory, suspects: _Suspects) -> ProbeResult:
    copies = _COPIES if lab.correction.randomised and suspects.gap > 1e-9 else 1
    chance, certain = _repeated(lab, suspects, copies, _REPEATS, _FRESH)
    gaps = np.abs((chance - certain).mean(axis=0)).round(12)
    doubt = stdtrit(_REPEATS - 1, 1 - RISK / (2 * _FINAL_WORLDS * _FINALISTS))
    margins = (doubt * (chance - certain).std(axis=0, ddof=1) / np.sqrt(_REPEATS)).round(12)
    refuted = (gaps - margins).max() > TOLERANCE
    worst = (gaps - margins if refuted else gaps + margins).argmax()
    witness = Witness(
        lab.correction.groups.names[lab.members.group[suspects.person[worst]]],
        float(suspects.p[worst]),
        float(chance[:, worst].mean()),
        float(certain[:, worst].mean()),
        None if lab.correction.learns_from == "nothing" else str(suspects.world),
    )
    cleared = gaps[worst] + margins[worst] <= TOLERANCE
    learnable: Learnable = "no" if refuted else "yes" if cleared else "unsure"
    return ProbeResult(learnable, witness, float(margins[worst]))


def _repeated(
    lab: Laboratory, suspects: _Suspects, copies: int, repeats: int, start: int
) -> tuple[Floats, Floats]:
    """Mean corrected values at p, and interpolated from p = 0 and 1, by repeat and test point.

    Each of a test point's `copies` gets its own random draws.
    """
    person, p = np.repeat(suspects.person, copies), np.repeat(suspects.p, copies)
    chance, certain = (
        answers.reshape(repeats, -1, copies).mean(axis=2)
        for answers in _answers(lab, suspects.world, person, np.tile(p, (repeats, 1)), start)
    )
    return chance, certain


def _answers(
    lab: Laboratory, world: World, person: Ints, p: Floats, start: int
) -> tuple[Floats, Floats]:
    """For each row of `p`, the correction at p, and interpolated between its values at 0 and 1.
    All three calls use the same random draws, which then cancel if τ is a straight line."""
    members, chance, certain = lab.members.take(person), np.empty_like(p), np.empty_like(p)
    for line, at in enumerate(p):
        first, second = lab.learned(world, start + line)
        chance[line], low, high = (
            lab.correction.apply(members, q, used, generator(lab.seed, "coins", start + line))
            for q, used in ((at, first), (np.zeros_like(at), second), (np.ones_like(at), second))
        )
        certain[line] = low + (high - low) * at
    return chance, certain
