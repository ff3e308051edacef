"""What a reader must be able to take from a first screen, on tables whose faults are known."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import betterworld
from betterworld.findings import worded
from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.flows.versions import versions
from betterworld.report.renderers.page import first_screen_html
from betterworld.schemas.manifest import AuditManifest
from betterworld.schemas.study.gate import Gate
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from betterworld.tasks.describe import describe, report
from betterworld.tasks.gate.audit_reasons import audit_reasons, off_reasons
from tests.report import cases
from tests.report.conftest import PAGES, render_report, stored, tables_of, words

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
PARITY = {"kind": "statistical_parity", "by": ["group"]}


def loans(rows=30_000, error=0.0):
    """`true` is each person's chance of default, and `pd` is `error` away from it in group B."""
    random = np.random.default_rng(0)
    in_b = random.random(rows) < 0.4
    true = 0.1 + 0.5 * expit(random.normal(-1 + 0.5 * in_b, 1.2))
    return pl.DataFrame(
        {
            "group": np.where(in_b, "B", "A"),
            "true": true,
            "pd": true + error * in_b,
            "defaulted": random.random(rows) < true,
        }
    )


def zigzag(size, rows=8_000):
    """A score that is by turns `size` too high and too low: no one level or mean shows much."""
    random = np.random.default_rng(0)
    score = random.uniform(0.2, 0.8, rows)
    true = score + size * (-1) ** (score // 0.1)
    groups = random.choice(["A", "B"], rows)
    return pl.DataFrame({"group": groups, "pd": score, "defaulted": random.random(rows) < true})


def audited(table, turned=False, kind=None, **data):
    data = {"path": table, "outcome": "defaulted", "favourable": not turned} | data
    keys = {
        "data": data | {"score_is": "unfavourable" if turned else "favourable"},
        "transformation": kind or {"kind": "identity"},
        "cohorts": {"columns": ["group"]},
        "decision": {"share": 0.3},
    }
    return betterworld.audit(keys, "pd")


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(("error", "way"), [(-0.04, "understates"), (0.04, "overstates")])
def test_an_audit_leads_with_the_real_error_as_the_scores_owner_knows_it(turned, error, way):
    table = loans(error=error)
    top, in_b = words(audited(table, turned, PARITY).html, "header"), table.filter(group="B")
    score, rate = in_b["pd"].mean(), in_b["defaulted"].mean()
    size = f"{100 * abs(score - rate):.1f} points"
    assert (
        f". “pd” {way} “defaulted = true” for “group = B” by {size}." in top.partition("In the")[0]
    )
    assert f"it predicts {score:.1%}, and {rate:.1%} was recorded" in top
    assert ("turned round: high means “defaulted = false”" in top) == turned
    assert "Have “pd” recalibrated for “group = B”" in top
    assert "corrected score" not in top


def test_a_real_error_within_alpha_is_named_and_pictured_with_who_is_selected():
    result = audited(loans(error=-0.028), score="true")
    assert "group = B" in set(result.certificate.certified) & set(result.certificate.flagged)
    top = words(result.html, "header")
    assert "Errors found. “pd” understates “defaulted = true” for “group = B”" in top
    before, after = result.tables["decisions"].filter(group="group = B")["selection_rate"]
    assert f"group = B {before:.1%} {after:.1%}" in top
    assert "The number selected with “defaulted = false” changes by" in top


def test_a_models_real_error_within_alpha_is_named_too(results):
    manifest, tables = stored(results["published"])
    women = pl.col("cohort") == "sex = female"
    tables["cohorts"] = tables["cohorts"].with_columns(flagged=women, bias=0.03 * women)
    top = words(render_report(manifest, tables), "header")
    assert "overstates “repaid = 1” for “sex = female” by 3.0 points" in top


def test_a_true_score_is_accused_of_nothing():
    top = words(audited(loans(8_000)).html, "header")
    assert "No failure shown. Shown to be right" in top
    assert "no skill" not in top.lower()


@pytest.mark.parametrize("spread", [0, 0.02])
def test_a_score_with_no_skill_is_called_so_beside_the_existing_one(spread):
    table = loans(8_000)
    noise = spread * np.random.default_rng(1).random(table.height)
    table = table.with_columns(pd=pl.Series(table["defaulted"].mean() + noise))
    result = audited(table, score="true")
    top, existing = words(result.html, "header"), result.tables["groups"]["existing_auc"][0]
    assert existing == pytest.approx(roc_auc_score(table["defaulted"], table["true"]), abs=1e-4)
    assert "No skill. “pd” ranks people no better than chance" in top
    assert f"(existing score {existing:.3f}, a guess 0.5)" in top


def test_a_cohort_that_is_off_fails_everywhere_though_the_verdict_is_inconclusive(cli, tmp_path):
    zigzag(0.09).write_parquet(tmp_path / "loans.parquet")
    (study := tmp_path / "study.toml").write_text(
        '[data]\npath = "loans.parquet"\noutcome = "defaulted"\nfavourable = true\n'
        '[transformation]\nkind = "identity"\n[cohorts]\ncolumns = ["group"]\n'
    )
    ended = cli("audit", study, "--score", "pd", "--out", out := tmp_path / "out", "--strict")
    facts = AuditManifest(**json.loads((out / "manifest.json").read_text())).audit_facts
    assert (facts.verdict, facts.furthest_off, ended.code) == ("inconclusive", "everyone", 4)
    (reason,) = audit_reasons(facts, Gate())
    assert [reason] == list(off_reasons(facts))  # which are also monitor's
    size = re.search(r"by at least [\d.]+ points", worded([reason])[0].message)[0]
    for text in ended.out, words(out, "header"):
        assert "Failed. " in text
        assert size in text


@pytest.mark.parametrize("name", PAGES[:-2])
def test_no_figure_in_a_cohorts_row_seems_to_contradict_its_finding(results, name):
    rows = re.findall(
        r" [+−]?([\d.]+) ([\d.]+) to ([\d.]+) (right|not known|off by [\d.]+ or more)",
        words(results[name], "cohorts"),
    )
    assert rows
    for gap, _, most, finding in rows:
        assert float(gap) <= float(most)
        assert (finding == "right") == (float(most) <= 5)
    assert "worst" not in words(results[name])


def test_each_auc_and_ratio_names_its_score_and_a_lower_column_is_not_hidden(results):
    month = words(results["monitored"], "changes")
    assert all("score's" in before for before in re.findall(r"(\S+) AUC", month))
    assert "Lowest impact ratio by sex" in words(results["monitored"], "header")
    manifest, tables = stored(results["blind"])
    west = pl.col("group") == "region = west"
    low = {k: pl.when(west).then(0.216).otherwise(k) for k in ("impact_ratio", "impact_upper")}
    tables["decisions"] = tables["decisions"].with_columns(**low)
    top = words(render_report(manifest, tables), "header")
    assert "In other columns it is 0.22, for “region = west”" in top


def test_the_baseline_is_named_and_the_uncorrected_score_stands_beside_it(results):
    everyone = tables_of(results["published"])["decisions"].filter(group="everyone")
    existing, uncorrected, now = everyone["value"]
    top = words(results["published"], "header").replace("−", "-")
    assert "Against the existing score “old”" in top
    assert (
        f"Value (gain 100, loss 250) changes by {now - existing:+,.0f} from {existing:,.0f}" in top
    )
    assert f"Against the uncorrected score, that is {now - uncorrected:+,.0f}" in top


@pytest.mark.parametrize("broken", ["old", "income"])
def test_a_broken_column_is_no_baseline_and_the_model_in_use_is_said_to_read_it(tmp_path, broken):
    table, data = cases.applicants(3_000), {"score": "old" if broken == "old" else None}
    table = table if broken == "old" else table.drop("old")
    cases.run(tmp_path, cases.study(tmp_path, table, data))
    table = table.with_columns(pl.col(broken).shuffle(0) / 2)
    text = words(cases.run(tmp_path, cases.study(tmp_path, table, data)))
    assert "Held back" in text
    assert f"The model in use also reads “{broken}”" in text
    assert not re.search(r"changes by|change in value|Gain a place", text)


def test_the_largest_cohorts_are_the_last_to_be_cut(results):
    manifest, tables = stored(results["published"])
    sizes = pl.DataFrame({"size": np.random.default_rng(0).permutation(400) + 100})
    many = tables["cohorts"].filter(cohort="sex = male").join(sizes, how="cross")
    name = pl.format("of size {};", "size")
    many = many.with_columns(cohort=name, share=pl.col("size") / 1_000).drop("size")
    tables["cohorts"] = pl.concat([tables["cohorts"].filter(cohort="everyone"), many])
    text = words(render_report(manifest, tables), "cohorts")
    assert sorted(map(int, re.findall(r"of size (\d+);", text))) == list(range(201, 500))
    assert "Not shown: 101 cohorts, the smallest" in text


def test_a_change_that_could_be_chance_is_called_so_and_no_other(results):
    for name in "published", "many_groups", "monitored":
        now = tables_of(results[name])["decisions"].filter(score="audited").row(0, named=True)
        called = bool(re.search(r"from \S+, which could be chance", words(results[name], "header")))
        assert called == (now["value_lower"] <= 0 <= now["value_upper"])
        assert "If an earlier decision chose" in words(results[name], "selection")


def test_a_sweep_of_the_identity_speaks_of_no_correction(tmp_path):
    folder = cases.swept(tmp_path, 1_000, {"kind": "identity"}, **{"decision.share": [0.3, 0.6]})
    assert "correct" not in words(folder).partition("The record")[0].lower()


def test_a_model_with_no_store_has_an_account_whose_fragment_restyles_nothing(browser, tmp_path):
    pipeline = Pipeline(
        Runner(work := Workspace(tmp_path)),
        load_study(cases.study(tmp_path, cases.applicants(1_000))),
    )
    stages = train_and_audit(pipeline)
    made = report(work, describe(stages, pipeline.study, pipeline.transformation, {}), ())
    assert "Trained. " in words(made.html, "header")
    assert made.manifest.files["model/model.json"] in words(made.html, "record")

    tab, host = browser.new_page(), "<h1>a</h1><p class=off>b</p><table><tr><td>c</table>"
    styles = """() => [...document.querySelectorAll("html, body, #host *")].map(e => {
        const s = getComputedStyle(e)
        return [s.font, s.color, s.margin, s.padding, s.background]})"""
    tab.set_content(f"<div id=host>{host}</div>")
    before = tab.evaluate(styles)
    tab.set_content(f"<div id=host>{host}</div>{first_screen_html(made.account)}")
    assert tab.evaluate(styles) == before
    assert tab.locator(".answers dt").first.evaluate("e => getComputedStyle(e).fontWeight") == "700"


def test_a_copy_laid_out_as_installed_has_the_clones_code_hash(tmp_path):
    shutil.copytree(Path(betterworld.__file__).parent, tmp_path / "betterworld")
    code = "import betterworld.flows.versions as v; print(v.__file__, v.versions()['code'])"
    file, found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()
    assert Path(file.decode()).is_relative_to(tmp_path)
    assert found.decode() == versions()["code"]
