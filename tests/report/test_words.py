"""What the page says, against the tables that it was made from."""

import re
from math import ceil

import polars as pl
import pytest

from betterworld.report import wording
from betterworld.report.topics.correction import declaration
from betterworld.schemas.drift import MEASURES
from betterworld.schemas.manifest import MonitorManifest
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import KINDS
from tests.report import cases
from tests.report.conftest import PAGES, render_report, stored, tables_of, words

JARGON = r"held-out|holdout|level|judged|gate|prob(e|ing)|construct|skew|wasserstein|bias|alpha"
STUDY_KEY = rf"({'|'.join(Study.model_fields)})\.(?!parquet|json)\w+"


@pytest.mark.parametrize("name", PAGES)
def test_the_page_keeps_to_a_reviewers_words(results, name):
    text = words(results[name])
    assert not re.search(r"\b((un)?fair|compliant|approved)\b", text, re.I)
    if 'id="messages"' in (results[name] / "report.html").read_text():
        text = text.replace(words(results[name], "messages"), "")
    own = text.partition("Settings, as the study file names them")[0]
    assert not re.search(rf"\b({JARGON}|{STUDY_KEY})\b", own, re.I)


def test_the_terms_of_a_quoted_message_are_explained_before_it(results):
    text = words(results["held_back"], "messages")
    assert text.index("is a setting of the study") < text.index("gate.max_rate_change")


def test_a_published_run_says_what_it_is_for_and_what_could_change_a_sign_off(results):
    top, tables = words(results["published"], "header"), tables_of(results["published"])
    women = tables["groups"].filter(score="audited", group="sex = female").row(0, named=True)
    rates = tables["decisions"].filter(group="sex = female", attribute="sex")
    rates = dict(rates.select("score", "selection_rate").rows())
    for said in (
        "Published. Shown to be right for",
        "is no sign-off",
        "the team's choice, and did not happen",
        "lowest impact ratio by sex is 0.9",
        f"sex = female {rates['existing']:.1%} {rates['audited']:.1%}",
        f"“sex = female” scores {women['mean_score']:.1%} for a recorded {women['real_rate']:.1%}",
        "Never forecast or price risk with a corrected score",
        "It reads sex and region, so deciding with it may be unlawful",
    ):
        assert said in top


def test_a_low_impact_ratio_is_in_a_sentence_at_the_top(results):
    women = tables_of(results["blind"])["decisions"].filter(score="audited", group="sex = female")
    said = f"lowest impact ratio by sex is {women['impact_ratio'][0]:.2f}"
    assert said in words(results["blind"], "header")
    assert "With sex hidden from it" in words(results["blind"], "header")


def test_a_held_back_run_says_so_and_why_and_what_to_do(results):
    folder = results["held_back"]
    top, drift = words(folder, "header"), tables_of(folder)["drift"]
    assert "<title>Held back" in (folder / "report.html").read_text()
    assert "the earlier model stays in use" in top
    assert f"{drift['exceeded'].sum()} of {drift.height} comparisons" in top
    assert "Do not use this model" in top
    assert "Find the cause of the change" in top
    rate = drift.filter(measure="outcome_rate", subject="everyone").row(0, named=True)
    fall = f"{rate['current']:.1%} {rate['new']:.1%} −{100 * rate['change']:.1f} past the limit"
    assert fall in words(folder, "changes")


def test_every_measure_of_change_has_words_and_a_long_list_counts_what_it_omits(results):
    manifest, tables = stored(results["held_back"])
    each = pl.DataFrame({"measure": MEASURES * 5})
    tables["drift"] = (
        tables["drift"].filter("exceeded").head(1).drop("measure").join(each, how="cross")
    )
    text = words(render_report(manifest, tables), "changes")
    assert f"{each.height} of {each.height} comparisons" in text
    assert f"Not shown: {each.height - 40} comparisons, of which {each.height - 40} past" in text


def test_a_demand_for_proof_is_given_as_the_reason(tmp_path):
    keys = cases.study(tmp_path, cases.applicants(1_000), gate={"certify_share": 0.5})
    top = words(cases.run(tmp_path, keys), "header")
    assert "Held back. It misses a condition" in top
    assert "every cohort with 50% of people is shown right, and everyone is not" in top


def test_a_leak_shows_nobody_to_be_right(tmp_path):
    table = cases.applicants(2_000).with_columns(closed=pl.col("repaid") * 7).drop("old")
    top = words(cases.run(tmp_path, cases.study(tmp_path, table, {"score": None})), "header")
    assert "Shown right for Nobody." in top
    assert 'cannot be trusted, because "closed" gives the outcome away' in top


def test_one_cohort_is_the_furthest_off_and_heads_the_table(results):
    named = set(re.findall("The most surely off is “(.*?)”", words(results["monitored"])))
    first = re.search(r"Error; dashed at 5 (.*?) [\d,]+ ", words(results["monitored"], "cohorts"))
    assert named == {first[1]} == {tables_of(results["monitored"])["summary"]["furthest_off"][0]}


def test_a_cohorts_error_and_its_range_are_in_digits(results):
    name = "sex = female & region = west"
    cohorts = tables_of(results["published"])["cohorts"]
    one = cohorts.filter(world="better", cohort=name).row(0, named=True)
    gap = f"{100 * one['bias']:+.1f}"
    line = f"{name} {one['rows']} {gap} 0.0 to {ceil(1_000 * one['error_at_most']) / 10} not known"
    assert line.replace("-", "−") in words(results["published"], "cohorts")


def test_mean_scores_and_rates_have_their_own_headed_columns(results):
    groups = tables_of(results["published"])["groups"].filter(group="sex = female")
    now, before = (groups.filter(score=s).row(0, named=True) for s in ("audited", "real_world"))
    figures = now["real_rate"], now["better_rate"], now["existing_mean"]
    figures += before["mean_score"], now["mean_score"]
    text = words(results["published"], "correction")
    assert (
        "Recorded rate Corrected rate Mean score, existing Mean score, uncorrected Mean score"
        in text
    )
    assert " ".join(f"{figure:.1%}" for figure in figures) in text


def test_rare_outcomes_explain_the_cut_off_and_play_down_the_result(tmp_path):
    table = cases.applicants(12_000, shift=-5)
    keys = cases.study(tmp_path, table, transformation={"kind": "identity"}, decision=None)
    top = words(cases.run(tmp_path, keys | {"calibration": {"alpha": 0.05}}), "header")
    assert re.search(
        r"As a stand-in the highest-scoring [0-2]\.\d+% are selected, as many as had", top
    )
    assert "within 5 points says little" in top
    assert "corrected" not in top


def test_the_record_has_the_rows_the_model_and_every_input(results):
    manifest, tables = stored(results["blind"])
    inputs = [f"column {number}" for number in range(300)]
    manifest.stages["fit"].facts["columns"] = [*inputs, "region"]
    text = words(render_report(manifest, tables), "record")
    for said in (
        "24,000 read; 18,000 trained on; 6,000 tested",
        "Model The existing score",
        manifest.files["model/model.json"],
        f"{', '.join(inputs)} and region",
        "Protected, and read region Protected, and not read sex",
    ):
        assert said in text


def test_two_hundred_groups_are_counted_where_they_are_not_listed(results):
    folder = results["many_groups"]
    assert "Another 200 are too small to count" in words(folder, "header")
    for part, noun in ("cohorts", "cohorts"), ("selection", "groups"), ("correction", "groups"):
        text = words(folder, part)
        listed = set(re.findall(r"(?<!“)branch = no\. \d+", text))
        assert len(listed) + int(re.search(rf"Not shown: (\d+) {noun}", text)[1]) == 200


def test_an_outside_score_gets_a_gap_between_groups_and_no_finding(results):
    text = words(results["outside_score"], "belief")
    assert re.search("this score puts “sex = female” 0.[0-3] points", text)
    assert "cannot show whether the score reads the group" in text
    assert "Question" not in text
    assert "What it reads is not known" in words(results["outside_score"], "header")
    assert "Not shown" not in words(results["outside_score"])


def test_subgroups_that_were_found_are_at_the_top_unless_a_set_of_people_is_named(results):
    manifest = MonitorManifest.model_validate_json(
        (results["monitored"] / "manifest.json").read_text()
    )
    tables = tables_of(results["monitored"])
    found = f"for “{tables['discovered']['rule'][0]}” by"
    assert found not in words(results["monitored"], "header")
    tables["findings"] = tables["findings"].remove(code="people_off")
    assert found in words(render_report(manifest, tables), "header")


def test_a_failed_month_names_the_people_and_the_table(results):
    top = words(results["monitored"], "header")
    assert "Failed. The score is wrong for “region = south”." in top
    assert "16,000 rows of “june.parquet”" in top


def test_a_month_is_reported_for_a_run_of_the_first_release(results):
    manifest = MonitorManifest.model_validate_json(
        (results["monitored"] / "manifest.json").read_text()
    )
    tables = tables_of(results["monitored"])
    del manifest.own_run.stages["fit"].facts["columns"]
    text = words(render_report(manifest, tables))
    assert "did not record its inputs" in text


def test_a_sweep_names_its_best_variant_and_the_cost(results):
    table = pl.read_parquet(results["swept"] / "sweep.parquet").filter(score="audited")
    ratio = table.filter(group="sex = female")["impact_ratio"].max()
    cost = table.filter(group="everyone")["value_change"][4]
    top = words(results["swept"], "header")
    choice = "The choice Variant 5 (100% strength, no column hidden). Its lowest impact ratio is"
    assert f"{choice} {ratio:.2f}" in top
    assert f"loss 250) changes by {cost:+,.0f}".replace("-", "−") in top


def test_a_sweep_reports_a_variant_that_cannot_be_learned(tmp_path):
    kinds = [{"kind": "identity"}, {"kind": "odds_ratio", "ratio": 3}]
    folder = cases.swept(tmp_path, 1_000, transformation=kinds)
    assert "In variant 2, the correction cannot be learned" in words(folder, "header")
    assert "Two worlds give the same data" in words(folder, "messages")


def test_a_tiny_groups_rate_stays_off_the_page(results):
    manifest, tables = stored(results["published"])
    for name, column in ("groups", "group"), ("cohorts", "cohort"), ("decisions", "group"):
        tiny = tables[name].filter(pl.col(column) == "sex = female")
        rates = {
            rate: 0.987 for rate in ("real_rate", "mean_label", "selection_rate") if rate in tiny
        }
        tiny = tiny.with_columns(**rates, **{column: pl.lit("sex = x")}, rows=pl.lit(2, pl.Int64))
        tables[name] = pl.concat([tables[name], tiny])
    text = words(render_report(manifest, tables))
    assert "98.7" not in text
    assert "Not shown: 1 group" in text


def test_the_page_stays_small_with_thousands_of_long_names(results):
    inputs = {f"part-{number}": "0" * 64 for number in range(50_000)}
    warnings = ["<" * 100_000] * 1_000
    manifest, tables = stored(results["published"], warnings=warnings, inputs=inputs)
    suffixes = pl.DataFrame({"suffix": ["", *(f"{n}{'<' * 300}" for n in range(1_000))]})
    for name in "cohorts", "groups", "stability", "decisions":
        column = "cohort" if name == "cohorts" else "group"
        crossed = tables[name].join(suffixes, how="cross", maintain_order="left")
        tables[name] = crossed.with_columns(pl.col(column) + pl.col("suffix")).drop("suffix")
    page = render_report(manifest, tables)
    assert len(page.encode()) < 500_000
    assert "Not shown: 980 messages" in page
    assert "Not shown: 49,990 files" in page


def test_rounding_never_flatters():
    assert (wording.at_most(0.05001), wording.at_least(0.04999)) == ("5.1", "4.9")
    assert (wording.at_most(0.05), wording.ratio(0.7999), wording.ratio(0.8)) == (
        "5.0",
        "0.79",
        "0.80",
    )


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"kind": "identity"}, "nothing is corrected"),
        ({"kind": "affine", "intercept": 1, "slope": -0.5}, "becomes 1 − 0.5 × p"),
        ({"kind": "statistical_parity", "by": "a", "target": 0.4}, "to a rate of 40%"),
        (
            {"kind": "statistical_parity", "by": "a", "reference": {"a": 2.0}, "strength": 0.5},
            "50% of the way to at least the rate of “a = 2”",
        ),
        ({"kind": "statistical_parity", "by": "a", "within": "b"}, "among people alike in “b”"),
        ({"kind": "random_assignment", "where": {"a": ["x", "y"]}}, "“a = x or y”, a coin"),
        ({"kind": "capped_boost", "amount": 0.01}, "moves by +1.0 points"),
        ({"kind": "odds_ratio", "ratio": 1.05}, "multiplied by 1.05"),
        ({"kind": "positive_class_balance", "by": "a"}, "whatever their a"),
        ({"kind": "custom", "object": "/home/own.py:lift"}, "code, “own.py:lift”"),
    ],
)
def test_every_kind_of_correction_has_its_words(keys, said):
    assert said in declaration(KINDS[keys["kind"]](**keys))


def test_a_holdout_with_no_weight_still_gets_a_page(tmp_path):
    table = cases.applicants(400)
    first = cases.run(tmp_path, cases.study(tmp_path, table))
    trained_on = pl.read_parquet(first / "partition.parquet")["split"] != "holdout"
    keys = cases.study(tmp_path, table.with_columns(w=trained_on * 1.0), {"weight": "w"})
    top = words(cases.run(tmp_path, keys), "header")
    assert "Held back. The test cannot show" in top
    assert "no row was left to test it on" in top
