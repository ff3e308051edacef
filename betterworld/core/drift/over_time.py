"""A sequential test of whether a cohort's mean score is biased, over a monitored model's periods.

By the inequality in `audit/residuals.py`, a period gives an e-value for each direction and bet, and
those of successive periods multiply. The products are summed over the periods in which a fault may
have begun (Shiryaev and Roberts), so Ville's inequality lets the total be looked at every period.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import logsumexp

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.audit.calibration import Standard
from betterworld.core.audit.intervals import CORRECTION_RISK, penalty
from betterworld.core.disclosure import FEWEST_SHOWN

WINDOW = 12
"""Evidence is kept for this many periods, and β is the false-alarm rate in any such stretch."""
SKETCH_SIZE = 256
"""A period keeps this many of its people's hashes, the lowest, to tell how many come again."""
_BETS = 0.7 / 2.0 ** np.arange(6).reshape(-1, 1, 1, 1)
_FIGURES = ("effective_rows", "bias", "correction_error", "mean_square", "share", "people")


def over_time(history: pl.DataFrame, standard: Standard) -> pl.DataFrame:
    """Add to a model's ordered periods which cohorts are miscalibrated, how far and since when."""
    names = pl.Enum(history["cohort"].unique(maintain_order=True))
    window: list[tuple[str, Floats, Ints]] = []
    began: dict[str, str] = {}
    done = []
    for (period,), rows in history.group_by("period", maintain_order=True):
        error, since = np.zeros(rows.height), [period] * rows.height
        if adds_evidence := rows["effective_rows"].is_not_null().any():
            place = rows["cohort"].cast(names).to_physical().to_numpy()
            figures = np.zeros((len(_FIGURES), len(names.categories)))
            figures[:, place] = rows.select(_FIGURES).fill_null(0).to_numpy().T
            sketch = np.frombuffer(rows["sketch"].drop_nulls()[0], np.int64)
            window = [*window[1 - WINDOW :], (period, figures, sketch)]
            periods, every, sketches = zip(*window, strict=True)
            error, start = _least_bias(np.stack(every, axis=1), _repeats(sketches), standard)
            error, since = error[place], [periods[first] for first in start[place]]
        off_by = pl.max_horizontal("off_alone_by", pl.Series(error))
        # A cohort that stays off keeps the start that was found when it was first named.
        start_of = pl.col("cohort").replace_strict(began, default=pl.Series(since))
        off = off_by > standard.alpha
        done.append(rows.with_columns(off_by=off_by, off=off, since=pl.when(off).then(start_of)))
        if adds_evidence:
            began = dict(done[-1].filter("off").select("cohort", "since").rows())
    return pl.concat(done)


def _least_bias(figures: Floats, repeats: Floats, standard: Standard) -> tuple[Floats, Ints]:
    """For each cohort, a lower bound on its bias if above the tolerance α, or 0; and the period
    when a fault most likely began. `figures` is indexed by `_FIGURES`, period and cohort."""
    (size, bias, allowance, square, share, people), alpha = figures, standard.alpha
    excess = np.stack([bias, -bias]) - allowance

    def from_each_start(terms: Floats) -> Floats:
        return np.asarray(np.flip(np.flip(size * terms, -2).cumsum(-2), -2) / repeats[:, None])

    # The log of the evidence against a bias b is `gain` − b × `stake`. Both are indexed by bet,
    # direction, start and cohort.
    gain = _BETS * from_each_start(excess) - penalty(_BETS) * from_each_start(square)
    stake = _BETS * from_each_start(np.ones(1))
    # There are two directions, and an alarm within WINDOW periods has twice as many starts.
    tests = 2 * len(_BETS) * 2 * WINDOW * size.shape[1]
    needed = np.log(tests / (standard.beta * (1 - CORRECTION_RISK)))
    # A fault that has ended does not count, so the bound is no more than the last period allows.
    most = excess[:, -1] + 2 * np.sqrt(ratio(square[-1], size[-1]))
    gain = np.where(most[:, None] > alpha, gain, -np.inf)
    by_start = logsumexp(gain - alpha * stake, axis=(0, 1))
    judged = (share.sum(axis=0) >= standard.gamma) & (people[-1] >= FEWEST_SHOWN)
    shown = judged & (logsumexp(by_start, axis=0) > needed)
    gain, stake, error = gain[..., shown], stake[..., shown], alpha * shown
    for step in 0.5 ** np.arange(1, 21) if shown.any() else ():
        evidence = logsumexp(gain - (error[shown] + step) * stake, axis=(0, 1, 2))
        error[shown] += step * (evidence > needed)
    start = np.where(by_start.max(axis=0) > 0, by_start.argmax(axis=0), -1)
    return np.minimum(error, most.max(axis=0)), start


def _repeats(sketches: Sequence[Ints]) -> Floats:
    """For each starting period, the mean number of periods from then on that a row's person is in.

    A person may err alike each time, which multiplies the variance by this and divides the log of
    the evidence by it. It is estimated from the hashes below every sketch's highest.
    """
    top = min((s.max() for s in sketches if len(s) == SKETCH_SIZE), default=np.inf)
    pooled = (np.concatenate(sketches[start:]) for start in range(len(sketches)))
    counts = (np.unique(hashes[hashes <= top], return_counts=True)[1] for hashes in pooled)
    return np.array([(each**2).sum() / each.sum() if len(each) else 1 for each in counts])
