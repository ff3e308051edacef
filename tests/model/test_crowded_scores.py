"""An existing score that crowds near 0 and 1 keeps its order, whichever way it points."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from betterworld.core.score_direction import as_favourable
from tests.pipeline import train

ROWS = 10_000


def naive_bayes(z, outcome):
    """Forty near copies of one measurement, which naive Bayes takes to be independent."""
    copies = z[:, None] + np.random.default_rng(1).normal(0, 0.3, (len(z), 40))
    return GaussianNB().fit(copies[:2_000], outcome[:2_000]).predict_proba(copies)[:, 1]


@pytest.mark.parametrize(
    ("score_of", "score_is", "refine"),
    [
        (lambda z, _: expit(10 * z - 20), "favourable", False),
        (lambda z, _: expit(10 * z - 20), "favourable", True),
        (lambda z, _: expit(-10 * z - 60), "unfavourable", False),
        (naive_bayes, "favourable", False),
    ],
)
def test_a_crowded_score_is_calibrated_as_well_as_by_isotonic_regression(
    score_of, score_is, refine, tmp_path
):
    random = np.random.default_rng(0)
    z = random.normal(-1, 1.5, 2 * ROWS)
    outcome = random.random(2 * ROWS) < expit(z)
    table = pl.DataFrame(
        {"old": score_of(z, outcome), "noise": random.random(len(z)), "y": outcome}
    )
    data = {"path": table[:ROWS], "outcome": "y", "score": "old", "score_is": score_is}
    keys = {"data": data, "transformation": {"kind": "identity"}, "model": {"refine": refine}}
    score = train(keys, tmp_path, audited=False).score(table[ROWS:])["real_world_score"]

    rank = table["old"].rank(descending=score_is == "unfavourable").to_numpy()
    isotonic = IsotonicRegression(y_min=1e-3, y_max=1 - 1e-3, out_of_bounds="clip")
    peer = isotonic.fit(rank[:ROWS], outcome[:ROWS]).predict(rank[ROWS:])
    # The standard error of the paired difference in log loss is about 0.0007.
    assert log_loss(outcome[ROWS:], score) < log_loss(outcome[ROWS:], peer) + 0.002
    before = roc_auc_score(outcome[ROWS:], rank[ROWS:])
    assert roc_auc_score(outcome[ROWS:], score) > before - (0.002 if refine else 1e-5)


def test_turning_a_score_round_ties_nobody_and_moves_nobody():
    risk = np.r_[0, np.logspace(-300, -1, 2_000), 1 - np.logspace(-1, -15, 50), 1]
    turned = as_favourable(risk, "unfavourable")
    assert (np.diff(turned) < 0).all()
    assert turned == pytest.approx(1 - risk, abs=1e-9)
    assert as_favourable(np.array([0.07]), "unfavourable")[0] == 0.93
