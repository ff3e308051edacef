"""`check` as a user meets it."""

import json
import subprocess
import sys
import tomllib

import polars as pl
import pytest

import betterworld
from betterworld import InputError, NotLearnableError
from betterworld.report.check import refusal
from tests.learnability.population import custom, population, study
from tests.pipeline import train

TABLE = population(4_000)
BOOST = {"kind": "capped_boost", "amount": 0.2, "where": {"group": "b"}}
KNOWN = "from tests.learnability.corrections import *\ncorrect = "


def study_file(folder, transformation):
    TABLE.write_parquet(folder / "table.parquet")
    data = '[data]\npath = "table.parquet"\noutcome = "y"\nfavourable = 1\nignore = ["id"]\n'
    (folder / "study.toml").write_text(f"{data}[transformation]\n{transformation}")
    return folder / "study.toml"


def test_a_refusal_exits_3_with_its_json_and_no_prefect(tmp_path):
    custom(tmp_path, "print('loaded')\ndef correct(people, p): return np.minimum(p + 0.2, 1)")
    file = study_file(tmp_path, 'kind = "custom"\nobject = "mine.py:correct"')
    command = [sys.executable, "-X", "importtime", "-m", "betterworld", "check", file, "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 3
    assert "polars" in ended.stderr
    assert "prefect" not in ended.stderr
    result = json.loads(ended.stdout)
    assert (result["learnable"], result["gap"], result["witness"]["probability"]) == (
        "no",
        0.16,
        0.8,
    )
    (bound,) = result["bounds"]
    assert bound["lower"] < (TABLE["chance"] + 0.2).clip(0, 1).mean() < bound["upper"]


def test_a_learnable_correction_exits_0_with_its_stability(cli, tmp_path):
    file = study_file(tmp_path, 'kind = "statistical_parity"\nby = "group"')
    ended = cli("check", file)
    assert (ended.code, ended.err) == (0, "")
    assert ended.out.startswith("Learnable: yes.")
    assert "Globally stable: yes" in ended.out
    assert "bounds" not in json.loads(cli("check", file, "--json").out)


def test_unsure_exits_0_with_a_warning(cli, tmp_path):
    source = """
class correct:
    randomised = True
    def apply(self, people, p, parameters, rng): return rng.random() < p
"""
    custom(tmp_path, source)
    ended = cli("check", study_file(tmp_path, 'kind = "custom"\nobject = "mine.py:correct"'))
    assert ended.code == 0
    assert ended.out.startswith("Learnable: unsure.")
    assert "could not tell" in ended.err


def test_a_run_refuses_in_the_same_words(tmp_path):
    with pytest.raises(NotLearnableError) as refused:
        train(study(TABLE, tmp_path, BOOST), tmp_path)
    assert str(refused.value) == refusal(betterworld.check(study(TABLE, tmp_path, BOOST)))


def test_custom_code_gets_the_bounds_and_the_line_of_the_kind_that_it_copies(tmp_path):
    source = "as_function(lambda p: np.minimum(p + 0.2, 1), 'category')"
    sections = custom(tmp_path, KNOWN + source), BOOST | {"where": {"region": "isles"}}
    cohorts = {"columns": ["region", "group"]}
    own, built_in = (
        betterworld.check(study(TABLE, tmp_path, s, cohorts=cohorts)) for s in sections
    )
    assert (own.bounds, own.nearest) == (built_in.bounds, built_in.nearest)


def test_a_bend_within_the_tolerance_is_accepted_and_said_to_be_lost(tmp_path):
    result = betterworld.check(study(TABLE, tmp_path, {"kind": "odds_ratio", "ratio": 1.05}))
    assert result.learnable == "yes"
    assert "gap of 0.012" in result.warnings[0]


def test_coins_for_a_few_people_still_deny_global_stability(tmp_path):
    keys = {"kind": "random_assignment", "where": {"region": "isles"}}
    verdict = betterworld.check(study(TABLE, tmp_path, keys)).stability
    assert (verdict.globally_stable, verdict.washed_out) == (False, True)
    assert verdict.large_set_stable


@pytest.mark.parametrize("who", ["people['region'] == 'reef'", "people['income'] > 100"])
def test_a_bend_for_one_unusual_person_in_a_long_table_is_caught(who, tmp_path):
    table = population(130_000)
    table[127_000, "region"], table[60_000, "income"] = "reef", 500.0
    keys = custom(tmp_path, f"def correct(people, p): return np.where({who}, p**2, p)")
    assert betterworld.check(study(table, tmp_path, keys)).gap == 0.25


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (BOOST, {"kind": "affine", "where": {"group": ["b"]}}),
        ({"kind": "odds_ratio", "ratio": 0.2}, {"kind": "affine", "where": None}),
        ({"kind": "positive_class_balance", "by": "group"}, {"by": ["group"]}),
        ("as_function(arch, 'category')", {"where": {"region": ["isles"]}}),
        ("as_function(arch, 'remainder')", {"kind": "affine", "where": None}),
        ("Randomised(np.sqrt)", {"kind": "affine"}),
        ("lambda people, p: p ** np.where(people['group'] == 'a', 2, 0.5)", {"kind": "affine"}),
        ("Learned(np.sqrt)", {"kind": "affine"}),
        ("Balance('group')", {"kind": "statistical_parity", "by": ["group"]}),
        ("lambda people, p: np.clip(p + 0.5 - p.mean(), 0, 1)", {"kind": "identity"}),
    ],
)
def test_the_nearest_correction_pastes_into_the_study_and_passes(declared, expected, tmp_path):
    keys = custom(tmp_path, KNOWN + declared) if isinstance(declared, str) else declared
    refused = betterworld.check(study(TABLE[:1_500], tmp_path, keys))
    pasted = tomllib.loads(refused.nearest.toml)["transformation"]
    assert {key: pasted.get(key) for key in expected} == expected
    assert betterworld.check(study(TABLE[:1_500], tmp_path, pasted)).learnable == "yes"


def test_the_nearest_line_is_the_least_squares_one_that_stays_a_probability(tmp_path):
    table = pl.DataFrame({"chance": 0.5, "y": [0, 1] * 100})
    keys = custom(tmp_path, "def correct(people, p): return p**2")
    nearest = betterworld.check(study(table, tmp_path, keys)).nearest
    # Over evenly spread p the free optimum is p − 1/6, and the best from the origin is 3p/4.
    assert nearest.toml.endswith("intercept = 0.0\nslope = 0.75")
    assert nearest.distance == 0.25


def test_awkward_names_and_values_survive_the_paste(tmp_path):
    name, value = '^a "b".*$', "é\\\"'\n\x7f😀"
    table = TABLE.with_columns(pl.col("group").replace("b", value).alias(name))
    refused = betterworld.check(study(table, tmp_path, BOOST | {"where": {name: value}}))
    assert tomllib.loads(refused.nearest.toml)["transformation"]["where"] == {name: [value]}


def test_a_where_that_selects_nobody_and_a_rule_that_cannot_work_fail_at_once(tmp_path):
    table = TABLE.filter((pl.col("group") == "a") | (pl.col("region") != "isles"))
    with pytest.raises(InputError, match="selects nobody"):
        betterworld.check(
            study(table, tmp_path, BOOST | {"where": {"group": "b", "region": "isles"}})
        )
    cohorts = {"named": {"odd": "income + 1"}}
    with pytest.raises(InputError, match=r"cohorts\.named\.odd"):
        betterworld.check(study(table, tmp_path, {"kind": "identity"}, cohorts=cohorts))


@pytest.mark.parametrize(("answer", "warned"), [("p", False), ("1 - p", True)])
def test_custom_code_is_held_to_the_worldview_by_what_it_does(answer, warned, tmp_path):
    keys = custom(tmp_path, f"def correct(people, p): return {answer}")
    worldview = {"belief": "wysiwyg", "reason": "Outcomes are measured alike."}
    result = betterworld.check(study(TABLE[:500], tmp_path, keys, worldview=worldview))
    assert any("wysiwyg" in warning for warning in result.warnings) == warned
