"""`model.monotone`, in worlds whose data pull against the constraints in every part of a model."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, rel_entr

from betterworld.core.cohorts import Levels
from betterworld.core.errors import InputError
from betterworld.core.fitting.monotone import rising
from betterworld.core.model.effects import Effects
from betterworld.core.model.patches import Patch
from betterworld.schemas.study.transformation import KINDS
from betterworld.scoring import load
from betterworld.sklearn import BetterWorldClassifier
from tests.pipeline import train

WAYS = {"income": "up", "arrears": "down", "owner": "up"}
BY, WHERE = {"by": ["group"]}, {"where": {"group": "b"}}
CORRECTIONS = {
    "identity": {},
    "affine": {"intercept": 0.2, "slope": 0.7, **WHERE},
    "statistical_parity": BY,
    "random_assignment": WHERE,
    "distribution_parity": BY,
    "selection_parity": {"ratio": 0.95, **BY},
    "capped_boost": {"amount": 0.3, "anchored": True, **WHERE},
    "odds_ratio": {"ratio": 3, "anchored": True, **WHERE},
}


def world(seed, rows=2_500):
    """Income helps one region and harms another, and a few months' arrears do harm that more undo.
    Both tell of the group, and the old score is wrong in its middle."""
    rng = np.random.default_rng(seed)
    group, region = (
        rng.choice(["a", "b"], rows),
        rng.choice(["n", "s", "e"], rows, p=[0.5, 0.3, 0.2]),
    )
    income, other = rng.normal(size=(2, rows)) - 0.6 * (group == "b")
    arrears, owner = rng.binomial(6, np.where(group == "b", 0.4, 0.25)), rng.random(rows) < 0.5
    old = rng.uniform(0.02, 0.98, rows)
    truth = income * np.where(region == "e", -1.5, 1.5) + np.sin(3 * income) + other * (1 + income)
    truth += 0.4 * (arrears - 3) ** 2 - owner - (group == "b") + 2 * old + np.sin(12 * old) - 1.5
    columns = {"group": group, "region": region, "income": income, "other": other, "old": old}
    table = pl.DataFrame({**columns, "arrears": arrears, "owner": owner})
    blank = pl.when(pl.int_range(rows) % 500 > 0).then("income")
    return table.with_columns(income=blank, y=rng.random(rows) < expit(truth))


def keys(table, kind="identity", score=None, **model):
    return {
        "data": {"path": table, "outcome": "y", "favourable": True, "score": score},
        "transformation": {"kind": kind, **CORRECTIONS[kind]},
        "cohorts": {"columns": ["region", "arrears"], "named": {"poor": "income < other"}},
        "decision": {"share": 0.5},
        "model": {"monotone": WAYS | ({score: "up"} if score else {}), **model},
    }


def worst_move(predict, people, ways):
    """The largest step against a constraint, along a grid that runs far past the training range."""
    wide = np.sort(np.r_[np.linspace(-4, 7, 111), -1e300, -1e6, 1e6, 1e300])
    grids = {"old": np.linspace(0, 1, 101), "owner": [False, True]}
    worst = 0
    for column, way in ways.items():
        grid = pl.DataFrame({column: grids.get(column, wide)})
        for score in predict(people.drop(column).join(grid, how="cross", maintain_order="left")):
            steps = np.diff(score.reshape(len(people), -1)) * (1 if way == "up" else -1)
            worst = max(worst, -steps.min())
    return worst


def worst_of(run, people, ways):
    predict = load(run.folder / "model")._model.predict
    return worst_move(lambda rows: vars(predict(rows)).values(), people, ways)


def test_every_built_in_kind_that_can_be_learned_is_tried_below():
    assert set(KINDS) - set(CORRECTIONS) == {"custom", "positive_class_balance"}


STARTS = [{}, {"score": "old"}, {"score": "old", "refine": True}]
CASES = [(kind, blind) for kind in CORRECTIONS for blind in ([], ["group"])]


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_no_score_moves_against_a_constraint(seed, tmp_path):
    """Each case takes one start. `benchmarks/monotone.py` crosses them all, with more seeds."""
    (kind, blind), table = CASES[seed], world(seed)
    study = keys(table, kind, blind=blind, **STARTS[seed % 3])
    run = train(study, tmp_path, audited=False)
    assert worst_of(run, table[:40], study["model"]["monotone"]) < 1e-12


def test_without_constraints_the_same_world_breaks_each(tmp_path):
    run = train(keys(table := world(0), monotone={}), tmp_path, audited=False)
    assert all(worst_of(run, table[:40], {name: way}) > 0.05 for name, way in WAYS.items())


def test_the_estimator_takes_constraints():
    table = world(1)
    with pytest.warns(match='against monotone for "income"'):
        fitted = BetterWorldClassifier(monotone={"income": "up"}).fit(table.drop("y"), table["y"])
    predict = fitted.scorer_._model.predict
    assert worst_move(lambda rows: [predict(rows).better], table[:40], {"income": "up"}) < 1e-12


@pytest.mark.parametrize("shift", [-2, 2])
def test_a_patch_that_keeps_order_moves_its_stretch_as_any_patch_does(shift):
    score, levels = np.linspace(0.001, 0.999, 999), Levels(10)
    plain, kept = (Patch((), 4, 5, shift, k).apply(score, score > 0, levels) for k in (False, True))
    assert np.diff(plain).min() < -0.1
    assert np.diff(kept).min() >= 0
    assert kept[plain != score] == pytest.approx(plain[plain != score])


def test_cohort_effects_keep_order_in_the_worst_mix_of_cohorts():
    terms = (((0, 0),), ((0, 1),), ((1, 0),))
    effects = Effects(0, 1, (-1.0, 1.0), (0.3, 0.5, -0.5, 1), terms, (0, 0, 0), (-0.7, 0.2, -0.6))
    start, atoms, atom = np.linspace(-3, 3, 61), np.zeros((2, 1), int), np.zeros(61, int)
    before, after = (e.apply(start, atoms, atom) for e in (effects, rising(effects)))
    assert np.diff(before).min() < 0 < np.diff(after).min()
    assert after[30] == pytest.approx(before[30])


@pytest.mark.parametrize(
    ("change", "cure"),
    [
        ({"model": {"monotone": {"region": "up"}}}, "Write it as numbers"),
        ({"model": {"monotone": {"incom": "up"}}}, 'no column "incom".*income'),
        ({"model": {"monotone": {"income": "rising"}}}, "'up' or 'down'"),
        ({"model": {"monotone": {"old": "down"}}}, 'Write "up"'),
        ({"transformation": {"kind": "statistical_parity", "by": "arrears"}}, "another column"),
        ({"transformation": {"kind": "affine", "intercept": 1, "slope": -1}}, "at least 0"),
        ({"reasons": {"Late": ["arears"]}}, 'no column "arears".*arrears'),
        ({"reasons": {"Late": []}}, "List at least one"),
        ({"reasons": {"Late": ["arrears"], "Debt": ["arrears"]}}, "Keep it under one"),
    ],
)
def test_what_cannot_be_kept_is_refused_with_its_cure(change, cure, tmp_path):
    with pytest.raises(InputError, match=cure):
        train(keys(world(0, 300), score="old") | change, tmp_path)


def test_a_run_names_the_column_that_runs_against_its_constraint_and_says_the_cost(tmp_path):
    rng, rows = np.random.default_rng(0), 6_000
    table = pl.DataFrame(rng.normal(size=(rows, 3)), ["right", "wrong", "idle"])
    truth = expit(table["right"].to_numpy() - table["wrong"].to_numpy())
    study = {
        "data": {"path": table.with_columns(y=rng.random(rows) < truth), "outcome": "y"},
        "transformation": {"kind": "identity"},
        "model": {"monotone": dict.fromkeys(table.columns, "up")},
    }
    found = train(study, tmp_path, audited=False).stages["predictor"].findings
    assert [f.subject for f in found if f.code == "against_constraint"] == ["wrong"]
    # The best that keeps to the constraints averages over `wrong`.
    best = expit(table["right"].to_numpy()[:, None] + rng.normal(size=500)).mean(axis=1)
    cost = np.mean(rel_entr(truth, best) + rel_entr(1 - truth, 1 - best))
    (stated,) = (f.figures for f in found if f.code == "constraint_cost")
    assert stated["cost"] == pytest.approx(cost, abs=1.5 * stated["margin"])
    assert stated["margin"] < cost / 3


def test_custom_code_that_goes_against_a_constraint_cannot_undo_it(tmp_path):
    (code := tmp_path / "poor.py").write_text(
        "import numpy as np\n"
        "def lift(people, p):\n"
        "    return np.where(people['income'].to_numpy() < 0, 0.5 + 0.5 * p, p)\n"
    )
    study = keys(table := world(0))
    study["transformation"] = {"kind": "custom", "object": f"{code}:lift"}
    assert worst_of(train(study, tmp_path, audited=False), table[:40], WAYS) < 1e-12
