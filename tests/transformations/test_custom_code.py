import importlib
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld import InputError
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.binding import transformation_of
from tests.learnability.population import custom, population, study
from tests.pipeline import train
from tests.transformations.test_contract import TABLE, P, bound

OBJECT = "class correct:\n    def apply(self, people, p, parameters, rng): return {}\n"
LEARNER = "    def learn(self, people, p, weight, rng): {}\n"
FUNCTION = "def correct(people, p): return {}"
FAULTS = {
    "def correct(:": "failed to import: SyntaxError",
    "import no_such_library": "failed to import: ModuleNotFoundError at line 2",
    "raise SystemExit(0)": "failed to import: SystemExit",
    "def corect(people, p): return p": 'Did you mean "corect"',
    "correct = 3": "neither a function",
    "def correct(p): return p": "raised TypeError",
    FUNCTION.format("1 / 0"): "raised ZeroDivisionError at line 2",
    FUNCTION.format("people['y']"): "It is given the columns",
    FUNCTION.format("None"): "returned NoneType",
    FUNCTION.format("0.5"): "returned float",
    FUNCTION.format("p[:, None]"): "one number for each row",
    FUNCTION.format("p[1:]"): "one number for each row",
    FUNCTION.format("p + 0.2"): r"outside \[0, 1\]",
    FUNCTION.format("p * p / p"): "or NaN",
    FUNCTION.format("(p + p.mean()) / 2"): "depends on other rows.*betterworld.Transformation",
    FUNCTION.format("p * (np.arange(len(p)) % 2)"): "depends on other rows",
    FUNCTION.format("p * np.random.default_rng().random(len(p))"): "different answers",
    OBJECT.format("p * rng.random(len(p))"): "Set `randomised = True`",
    OBJECT.format("rng.binomial(1, (p + p.mean()) / 2)")
    + "    randomised = True": "depends on other rows",
    OBJECT.format("parameters['a']") + LEARNER.format("return {}"): "KeyError.*a default",
    OBJECT.format("p") + "    learns_from = 'labels'": "must set learns_from",
    OBJECT.format("p") + "    learns_from = 'outcomes'": "needs `learn` and `apply`",
    OBJECT.format("p") + LEARNER.format("return {'lift': 0.1}"): "must return",
    OBJECT.format("p") + LEARNER.format("return {'a': {'b': np.nan}}"): "NaN or infinite",
    OBJECT.format("p * self.rate") + LEARNER.format("self.rate = p.mean(); return {}"): "remembers",
    OBJECT.format("p")
    + LEARNER.format("return {'a': {'b': np.random.default_rng().random()}}"): "different answers",
}


def answers(correction):
    return correction.apply(correction.members(TABLE), P, {}, np.random.default_rng(0))


def digest(keys):
    spec = transformation_of(
        load_study({"data": {"path": "", "outcome": "y", "favourable": 1}, "transformation": keys})
    )
    return tuple(spec.code.values())


@pytest.mark.parametrize("source", FAULTS, ids=range(len(FAULTS)))
def test_a_faulty_object_is_bad_input_and_is_named(source, tmp_path):
    with pytest.raises(InputError, match=f"mine.py:correct.*{FAULTS[source]}"):
        betterworld.check(study(population(200), tmp_path, custom(tmp_path, source)))


def test_a_function_of_the_whole_table_that_is_also_bent_is_refused_as_unlearnable(tmp_path):
    source = FUNCTION.format("np.clip(p + 0.5 - p.mean(), 0, 1)")
    result = betterworld.check(study(population(200), tmp_path, custom(tmp_path, source)))
    assert result.learnable == "no"
    assert not result.bounds


def test_code_may_edit_its_arguments_pass_through_infinity_and_inherit_the_protocol(tmp_path):
    source = """
import betterworld
class correct(betterworld.Transformation):
    def apply(self, people, p, parameters, rng):
        people.drop_in_place("group")
        p[:] = 0.5 / (1 + np.exp(np.log(1 - p) - np.log(p)))
        return list(p)
"""
    before = P.copy()
    np.testing.assert_allclose(answers(bound(custom(tmp_path, source))), before / 2)
    assert (before == P).all()
    assert "group" in TABLE.columns


def test_an_edit_to_the_file_or_to_its_helper_changes_the_digest_and_the_answer(tmp_path):
    seen = set()
    for share, expression in ("0.1", "p * S"), ("0.2", "p * S"), ("0.2", "S * p"):
        (tmp_path / "shares.py").write_text(f"S = {share}")
        keys = custom(tmp_path, "from shares import S\n" + FUNCTION.format(expression))
        np.testing.assert_allclose(answers(bound(keys)), P * float(share))
        seen |= {digest(keys), digest(keys)}
    assert len(seen) == 3


def test_a_module_that_the_user_imported_before_editing_it_is_not_used_stale(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/lift.py").write_text(FUNCTION.format("p"))
    theirs = importlib.import_module("policies.lift")
    (tmp_path / "policies/lift.py").write_text(FUNCTION.format("p / 2"))
    correction = bound({"kind": "custom", "object": "policies.lift:correct"})
    assert sys.modules.pop("policies.lift") is theirs
    del sys.modules["policies"]
    np.testing.assert_allclose(answers(correction), P / 2)


def test_a_process_that_cannot_see_the_files_runs_the_object_or_says_what_it_lacks(tmp_path):
    (tmp_path / "shares.py").write_text("def half(p): return p / 2")
    source = """
import dataclasses, functools, shares
@dataclasses.dataclass
class Lift:
    amount: float
    def apply(self, people, p, parameters, rng): return self.amount + shares.half(p)
correct = Lift(0.25)
class Unbuildable:
    def __reduce__(self): return __import__, ("library_on_this_machine_only",)
    def __call__(self, people, p): return p
stranded = Unbuildable()
"""
    sent = [pickle.dumps(bound(custom(tmp_path, source, name))) for name in ("correct", "stranded")]
    for file in tmp_path.glob("*.py"):
        file.unlink()
    worker = """
import pickle, sys, numpy as np, polars as pl
for correction in map(pickle.loads, pickle.load(sys.stdin.buffer)):
    members = correction.members(pl.DataFrame({"x": [1]}))
    print(correction.apply(members, np.array([0.5]), {}, None))
"""
    ended = subprocess.run(
        [sys.executable, "-c", worker], input=pickle.dumps(sent), capture_output=True, check=False
    )
    assert ended.stdout.split() == [b"[0.5]"]
    assert b"InputError: The transformation mine.py:stranded" in ended.stderr
    assert b"Install that on every worker" in ended.stderr


def test_an_object_that_cannot_be_sent_is_named(tmp_path):
    source = "import threading\nlock = threading.Lock()\n" + FUNCTION.format("lock and p")
    with pytest.raises(InputError, match=r"mine\.py:correct cannot be sent to a worker"):
        pickle.dumps(bound(custom(tmp_path, source)))


def test_scoring_follows_a_custom_correction_after_its_file_is_gone(tmp_path):
    keys = custom(tmp_path, FUNCTION.format("np.where(people['group'] == 'b', 0.4 + 0.6 * p, p)"))
    table = population(6_000)
    trained = train(study(table, tmp_path, keys), tmp_path / "run", audited=False)
    (tmp_path / "mine.py").unlink()
    scores = trained.score(table.filter(group="b"))["better_world_score"]
    # 0.4 + 0.6 × 0.35, within four standard errors of 2,250 training labels.
    assert scores.mean() == pytest.approx(0.61, abs=0.025)


def test_rounding_in_a_32_bit_column_is_no_fault_but_a_true_excess_is(tmp_path):
    table = population(200)
    table = table.with_columns(table["income"].cast(pl.Float32) / 100)
    line = "people['income'].to_numpy() + (1 - people['income'].to_numpy()) * p + {}"
    share = table["income"].to_numpy()
    assert (share.astype(float) + (1 - share)).max() > 1 + 1e-8

    def checked(excess):
        source = FUNCTION.format(line.format(excess))
        return betterworld.check(study(table, tmp_path, custom(tmp_path, source)))

    assert checked(0).learnable == "yes"
    with pytest.raises(InputError, match=r"outside \[0, 1\]"):
        checked(1e-4)
