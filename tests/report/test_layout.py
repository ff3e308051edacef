"""The page in a browser: on a desk, on a phone and on paper."""

import shutil
import subprocess

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betterworld.report.account import Axis
from tests.report import cases
from tests.report.conftest import HOSTILE, PAGES, render_report, stored, tables_of

PHONE = {"width": 390, "height": 844}
CUT_OFF = """() => [...document.querySelectorAll("th, td, dd, p, h1")]
    .filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)
    .map(e => e.textContent)"""


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.mark.parametrize("name", PAGES)
def test_the_answers_fit_a_phones_first_screen_and_nothing_is_cut_off(tab, results, name):
    tab.set_viewport_size(PHONE)
    tab.goto((results[name] / "report.html").as_uri())
    last = tab.locator(".answers > div:last-child").bounding_box()
    assert last["y"] + last["height"] <= PHONE["height"]
    for width in 320, 390, 760, 1200:
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(CUT_OFF) == []
    assert tab.locator("details").count() == 0
    links = tab.locator("nav a").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert links == tab.locator("section").evaluate_all("all => all.map(one => one.id)")


@pytest.mark.parametrize("width", [320, 1200])
def test_a_bar_ends_where_its_axis_says(tab, results, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto((results["published"] / "report.html").as_uri())
    table = tab.locator("#cohorts table").first
    zero, *_, top = (
        (
            tick.evaluate("e => e.getBoundingClientRect().x + e.getBBox().width / 2"),
            tick.text_content(),
        )
        for tick in table.locator("thead text").all()
    )
    end = table.locator(".range").first.evaluate(
        "e => e.ownerSVGElement.getBoundingClientRect().x + e.x2.baseVal.value"
    )
    first = tables_of(results["published"])["cohorts"].filter(world="better")["error_at_most"][0]
    drawn = (end - zero[0]) / (top[0] - zero[0]) * float(top[1]) / 100
    assert drawn == pytest.approx(first, rel=0.02)


def test_the_first_sheet_can_be_filed_and_every_sheet_of_a_chart_has_its_axis(
    tab, results, tmp_path
):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    manifest, tables = stored(results["published"])
    tables["cohorts"] = pl.concat([tables["cohorts"]] * 8)
    tab.set_content(render_report(manifest, tables))
    tab.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
    printed = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True
    )
    first, *others = printed.split("\f")
    for said in "Published.", "Next step", manifest.run, "Model SHA-256", "Reviewer":
        assert said in first
    with_bars = [sheet for sheet in others if sheet.count("not known") > 2]
    assert len(with_bars) > 1
    assert all("Error; dashed at 5" in sheet for sheet in with_bars)
    assert "Protected, and read" in printed


def test_users_names_stay_text_and_nothing_is_requested(browser, tmp_path):
    table = cases.applicants(1_000).rename({"sex": HOSTILE})
    keys = cases.study(
        tmp_path,
        table,
        transformation={"kind": "statistical_parity", "by": [HOSTILE]},
        worldview={"belief": "structural_bias", "reason": f"{HOSTILE}\u202e"},
    )
    address = (cases.run(tmp_path, keys) / "report.html").as_uri()
    tab, requests, complaints = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", complaints.append)
    tab.goto(address)
    assert "<script>console.error('run')</script><img" in tab.inner_text("#cohorts")
    assert f"{HOSTILE}\\u202e" in tab.inner_text("#belief")
    assert tab.locator("script, img").count() == 0
    assert (requests, complaints) == ([address], [])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6).map(lambda value: round(value, 6)), max_size=4))
def test_an_axis_holds_its_values_with_a_few_ticks(values):
    axis = Axis.around("", values)
    assert all(axis.low - 1e-6 * axis.step <= v <= axis.high + 1e-6 * axis.step for v in values)
    assert 3 <= len(axis.ticks) <= 6
