"""`search`: its rule, its record, and a lender's kinds of table."""

import tomllib
from collections import Counter

import polars as pl
import pytest

import betterworld
from benchmarks import lending
from benchmarks.search import LENDER, on_table, searched, truth
from betterworld.core.decisions.choice import Option, ranking
from betterworld.core.decisions.headline import Estimate, Impact
from betterworld.core.randomness import uniform
from betterworld.flows.alternatives import SearchPlan, run_search
from betterworld.schemas.study.loading import load_study
from betterworld.schemas.study.variants import study_toml
from betterworld.store.workspace import Workspace
from docs.examples.lending.simulate import applicants
from tests.decisions.test_sweep import CountingRunner
from tests.pipeline import train
from tests.report.conftest import words

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


def option(ratio, value=0, harmed=(), has_gap=True):
    impact = Impact("group", "B", Estimate(ratio, ratio, ratio))
    return Option(impact, 0.7, Estimate(value, value, value), has_gap, harmed)


@pytest.mark.parametrize(
    ("goal", "has_gap", "ranked"),
    [(0.8, True, [4, 2]), (0.6, True, [0, 1, 4, 2]), (0.8, False, [0, 4, 2]), (0.99, True, [])],
)
def test_the_rule_keeps_a_sound_score_or_takes_the_best_harmless_one(goal, has_gap, ranked):
    others = option(0.79, 9), option(0.9, -5), option(0.85, 5, ("C",)), option(0.8, -1), None
    assert ranking([option(0.7, has_gap=has_gap), *others, option(0.65, 50)], goal) == ranked


def test_a_score_that_leans_on_a_proxy_is_replaced_at_no_cost():
    result, models = searched(applicants(8_000, income_gap=0), 0.9)
    assert result.drivers["feature"][0] == "area"
    assert {"refit=true", 'drop=["area"]', "selection_parity=1.0"} <= models.keys()
    assert not any("group" in model.columns for model in models.values())
    assert "area" not in models['drop=["area"]'].columns

    people = applicants(50_000, 1, income_gap=0)
    before, was = truth(people, 1 - people["pd"].to_numpy())
    ratio, value = truth(people, models[result.chosen].predict(people).better)
    assert before < 0.85 < 0.89 < ratio
    assert value > was
    everyone, _, b = result.table.filter("chosen", score="audited").to_dicts()
    assert everyone["rows"] == pytest.approx(1_000, abs=70)
    assert b["impact_lower"] < ratio <= b["impact_upper"]
    assert everyone["value_upper"] > 0
    quoted = f"{b['impact_ratio']:.2f} ({b['impact_lower']:.2f} to {b['impact_upper']:.2f})"
    assert f"lowest impact ratio is {quoted}" in words(result.html, "header")


def test_the_confirming_rows_play_no_part_in_the_choice(tmp_path):
    """Spoiling the outcomes of one half changes only that half's figures."""
    table = applicants(3_000).with_row_index("loan")
    keys = LENDER | {"data": LENDER["data"] | {"id": "loan", "features": []}, "model": {}}
    parity = {"transformation": {"kind": "selection_parity", "by": ["group"], "ratio": 1}}
    split = train(on_table(keys | parity, table, tmp_path), tmp_path, audited=False)
    rows = split.table("partition")
    person = rows["person"].to_numpy().astype("int64")
    confirms = (rows["split"] == "holdout") & pl.Series(uniform(person, 0, "confirming") < 0.5)
    found = []
    for place, each in enumerate(
        [table, table.with_columns(defaulted=confirms | table["defaulted"])]
    ):
        (folder := tmp_path / str(place)).mkdir()
        runner = CountingRunner(Workspace(folder))
        run_search(runner, SearchPlan.of(on_table(keys, each, tmp_path), 0.98, folder / "out"))
        shared = Counter(ingest=1, partition=1, predictor=1, anchors=1, fit=2)
        assert {stage: runner.runs[stage] for stage in shared} == shared
        manifest = (folder / "out/manifest.json").read_text("utf-8")
        choice = manifest[manifest.index('"choice"') : manifest.rindex('"files"')]
        found.append((choice, pl.read_parquet(folder / "out/search.parquet")["value"][0]))
    assert found[0][0] == found[1][0]
    assert found[0][1] > 0 > found[1][1]


def test_where_groups_do_not_differ_the_present_score_is_kept_with_folds():
    table = applicants(1_200, income_gap=0, lean=0)
    data = LENDER["data"] | {"path": table, "features": [], "folds": 2}
    result = betterworld.search(LENDER | {"data": data, "model": {}}, 1, progress=False)
    assert result.chosen == "present"
    assert result.table["rows"][0] == pytest.approx(600, abs=60)
    assert repr(result).startswith("<SearchResult: Present score kept.")
    assert betterworld.fit(result.study | {"data": data}).model.columns == ("pd",)


def test_declined_applicants_probable_groups_and_points_give_a_study_that_trains():
    table = lending.applicants(6_000).with_columns(
        repaid=pl.when(pl.col("points") > 605).then("repaid")
    )
    data = {"path": table, "outcome": "repaid", "favourable": 1, "features": ["income", "tenure"]}
    data |= {"unobserved": True, "score": "points", "score_scale": "points", "holdout": 0.5}
    keys = {
        "data": data | {"proxies": lending.PROXIES},
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["race"]},
        "decision": {"threshold": 625},
    }
    result = betterworld.search(keys, 0.96, progress=False)
    top = words(result.html, "header")
    for said in "at 625 points", "the lower of two estimates", "Selection covers all":
        assert said in top
    rates = result.table.filter(group="everyone", score="audited")["selection_rate"]
    assert rates[0] == pytest.approx((table["points"] >= 625).mean(), abs=0.04)
    refit = result.table.filter(variant="refit=true", score="audited")
    assert refit["selection_rate"][0] == pytest.approx(rates[0], abs=0.1)
    # A count of failures would be best for a score that selects nobody.
    assert result.table["value"][0] > 0
    assert result.chosen not in (None, "present")
    betterworld.fit(result.study | {"data": result.study["data"] | {"path": table}})


def test_a_written_study_loads_as_it_was():
    odd = 'a "b"\\\n\x7f é.c'
    keys = LENDER | {"seed": 3, "reasons": {odd: [odd]}, "cohorts": {"named": {odd: "age > 3"}}}
    keys["data"] = keys["data"] | {"path": "/t.csv", "missing": {odd: ["?", -1]}}
    written = load_study(keys).model_dump(mode="json", exclude_unset=True, exclude_none=True)
    assert load_study(tomllib.loads(study_toml(written))) == load_study(keys)


@pytest.mark.parametrize(
    ("without", "ratio", "cure"),
    [
        ("decision", 0.8, "Add a [decision] section"),
        ("cohorts", 0.8, "cohorts.columns"),
        *((None, ratio, "such as 0.8") for ratio in (0, 1.01, 80, "nan")),
    ],
)
def test_a_search_that_cannot_be_made_exits_2_before_the_table_is_opened(
    cli, tmp_path, without, ratio, cure
):
    keys = LENDER | {"data": LENDER["data"] | {"path": "absent.csv"}}
    keys.pop(without, None)
    (study := tmp_path / "study.toml").write_text(study_toml(keys))
    ended = cli("search", study, "--ratio", ratio, "--out", tmp_path / "out")
    assert (ended.code, (tmp_path / "out").exists()) == (2, False)
    assert cure in ended.err
