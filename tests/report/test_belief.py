"""The manual's health example, and the sentence on whether the data supports a belief."""

import re
import runpy
import tomllib

import polars as pl
import pytest

from benchmarks.worldviews import EXAMPLE
from tests.report import cases
from tests.report.conftest import render_report, stored, tables_of, words


@pytest.fixture(scope="module")
def health(tmp_path_factory):
    folder = tmp_path_factory.mktemp("health")
    runpy.run_path(str(EXAMPLE / "simulate.py"))["members"]().write_parquet(folder / "m.parquet")
    keys = tomllib.loads((EXAMPLE / "study.toml").read_text())
    keys["data"]["path"] = str(folder / "m.parquet")
    return cases.run(folder, keys | {"decision": {"threshold": 0.5}})


def test_the_groups_are_compared_as_wholes_and_the_tiers_never_with_each_other(health):
    rates = tables_of(health)["decisions"].filter(attribute="group", group="group = B")
    before, now = rates["selection_rate"]
    assert now > 1.5 * before
    assert f"group = B {before:.1%} {now:.1%}" in words(health, "header")
    for part in "header", "selection":
        ratios = re.findall(r"lowest impact ratio by (\w+) is (\d\.\d+)", words(health, part))
        assert ratios == [("group", f"{rates['impact_ratio'][1]:.2f}")]
    assert "screening_tier =" not in words(health, "header")
    assert "The data supports the study's belief" in words(health, "header")
    assert "By screening_tier" not in words(health, "selection")


def test_the_belief_gets_a_sentence_and_using_the_group_is_no_good_news(health):
    text = words(health, "belief")
    assert text.startswith("The worldview behind it The data supports the study's belief that")
    assert "Group B gets less of it for the same need." in text
    assert "Does this score change much if only a person's group is changed? yes" in text
    assert "the law may forbid it" in text


@pytest.mark.parametrize(
    ("belief", "finding", "said"),
    [
        ("wysiwyg", "supported", "The data contradicts"),
        ("structural_bias", "refuted", "The data contradicts"),
        ("structural_bias", "inconclusive", "The data cannot settle"),
        ("structural_bias", "assumed", "Nothing here tests"),
    ],
)
def test_the_beliefs_result_is_at_the_top_and_is_wrong_only_if_contradicted(
    health, belief, finding, said
):
    manifest, tables = stored(health)
    manifest.study["worldview"]["belief"] = belief
    about = pl.col("measure") == "structural_bias"
    findings = pl.when(about).then(pl.lit(finding)).otherwise("finding")
    tables["worldviews"] = tables["worldviews"].with_columns(finding=findings)
    page = render_report(manifest, tables)
    assert said in words(page, "belief")
    assert f"{'What is wrong' if 'contradicts' in said else 'The belief'} {said}" in words(page)
