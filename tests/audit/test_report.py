import html
import json
import os
import re
import shutil

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from betterworld.report.assumed import declaration
from betterworld.report.charts import Scale
from betterworld.report.page import render_report
from betterworld.schemas.drift import Drift
from betterworld.schemas.study.loading import KINDS
from betterworld.schemas.table import validated
from tests.audit.conftest import HOSTILE

WIDTH = "shape => shape.getBBox().width"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def made(uncorrected):
    folder, result = uncorrected
    return json.loads((folder / "manifest.json").read_text()), dict(result.tables)


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<head>.*</head>|<[^>]*>", "", page)).split())


def test_the_page_draws_in_a_browser_with_no_request_and_no_error(uncorrected):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    address, requests, complaints = (uncorrected[0] / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(address)
        assert "<script>console.error('run')</script><img" in page.inner_text("#calibration")
        assert page.locator("script, img").count() == 0
        for width in 1200, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            for chart in "#assumed .panel .curve", "#changes .link", "#calibration .panel svg":
                assert page.locator(chart).last.evaluate(WIDTH) > 20

            # Group b's bar runs from 0.25 to 0.475; 0.015 is about four standard errors.
            row = page.locator("#changes .row", has_text="group = b")
            strip, bar = (row.locator(part).evaluate(WIDTH) for part in ("svg", ".link"))
            end = page.locator("#changes .axis text", has_text="%").last.text_content()
            assert bar / strip * float(end[:-1]) / 100 == pytest.approx(0.225, abs=0.015)
    assert (requests, complaints) == ([address], [])


def test_the_verdict_comes_first_and_the_limits_are_stated(uncorrected):
    text = words(uncorrected[1].html)
    assert "“recorded” is not calibrated to the declared world." in text[:200]
    for limit in "declared, not discovered", "not a forecast", "may be unlawful to decide with":
        assert limit in text


@pytest.mark.parametrize(
    ("verdict", "needed", "said"),
    [
        ("pass", None, "is calibrated to the declared world"),
        ("inconclusive", 1_200_000, "About 1,200,000 rows would settle it"),
        ("inconclusive", None, "too near the limit"),
    ],
)
def test_each_verdict_is_put_in_words(made, verdict, needed, said):
    manifest, tables = made
    tables["summary"] = tables["summary"].with_columns(verdict=pl.lit(verdict), rows_needed=needed)
    assert said in words(render_report(manifest, tables))


def test_a_pass_at_a_tolerance_above_the_outcomes_rate_is_played_down(made):
    manifest, tables = made
    tables["summary"] = tables["summary"].with_columns(verdict=pl.lit("pass"))
    assert "says little" not in render_report(manifest, tables)
    tables["cohorts"] = tables["cohorts"].with_columns(mean_label=0.99)
    assert "a rate of 1.0%" in render_report(manifest, tables)


def test_a_held_back_run_shows_its_reasons_and_evidence_as_text(made):
    manifest, tables = made
    manifest["gate"] = {"passed": False, "reasons": [f"Moved: {HOSTILE}"], "compared_with": "r1"}
    manifest["warnings"] = [f"Mind {HOSTILE}"]
    manifest["check"] = {"learnable": "unsure", "gap": 0.021}
    rows = [
        ("audit", "everyone", 0.0, 0.0, 0.0, 0.0, None, False),
        ("outcome_rate", HOSTILE, 0.031, 0.312, 0.281, 0.01, 0.05, True),
    ]
    drift = pl.DataFrame(rows, schema=Drift.empty().schema, orient="row")
    page = render_report(manifest, {**tables, "drift": validated(drift, Drift)})
    assert "<script" not in page
    for said in f"Moved: {HOSTILE}", f"Mind {HOSTILE}", "Held back", "0.031 0.312 0.281", "0.021":
        assert said in words(page)


def test_the_page_stays_small_with_thousands_of_long_names(made):
    manifest, tables = made

    def many(table, column):
        names = pl.DataFrame({"suffix": ["", *(f"{n}{'<' * 300}" for n in range(1_000))]})
        crossed = table.join(names, how="cross", maintain_order="left")
        return crossed.with_columns(pl.col(column) + pl.col("suffix")).drop("suffix")

    for name, column in ("cohorts", "cohort"), ("cells", "cohort"), ("groups", "group"):
        tables[name] = many(tables[name], column)
    tables["stability"] = many(tables["stability"], "group")
    manifest["warnings"] = ["<" * 100_000] * 1_000
    manifest["inputs"] = {f"part-{n}": "0" * 64 for n in range(50_000)}
    assert len(render_report(manifest, tables).encode()) < 1_000_000


def test_a_tiny_groups_rate_stays_off_the_page(made):
    manifest, tables = made
    tiny = tables["groups"].filter(group="group = b")
    tiny = tiny.with_columns(group=pl.lit("group = c"), rows=pl.lit(2, pl.Int64), real_rate=0.987)
    tables["groups"] = pl.concat([tables["groups"], tiny])
    text = words(render_report(manifest, tables))
    assert "under 10 audited rows: group = c" in text
    assert "98.7" not in text


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"kind": "identity"}, "Nothing is corrected"),
        ({"kind": "affine", "intercept": 1, "slope": -0.5}, "becomes 1 − 0.5 × p"),
        ({"kind": "statistical_parity", "by": "a", "target": 0.4}, "a favourable rate of 40.0%"),
        (
            {"kind": "statistical_parity", "by": "a", "reference": {"a": 2.0}, "strength": 0.5},
            "goes 50% of the way to at least the rate of people with a = 2",
        ),
        ({"kind": "statistical_parity", "by": "a", "within": "b"}, "among people alike in b"),
        ({"kind": "random_assignment", "where": {"a": ["x", "y"]}}, "a = x or y, a coin"),
        ({"kind": "capped_boost", "amount": 0.01}, "moves by +0.010"),
        ({"kind": "odds_ratio", "ratio": 1.05}, "multiplied by 1.05"),
        ({"kind": "positive_class_balance", "by": "a"}, "whatever their a"),
        ({"kind": "custom", "object": "/home/own.py:lift"}, "correction: own.py:lift"),
    ],
)
def test_every_kind_of_correction_has_its_sentence(keys, said):
    assert said in declaration(KINDS[keys["kind"]](**keys).model_dump(mode="json"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6).map(lambda value: round(value, 6)), max_size=4))
def test_a_scale_holds_its_values_with_a_few_ticks(values):
    scale = Scale.around(values)
    assert all(scale.low - 1e-6 * scale.step <= v <= scale.high + 1e-6 * scale.step for v in values)
    assert 3 <= len(scale.ticks) <= 7
