"""Every figure in the terminal, in Prefect's artifacts and on the first screen equals its table's.

The functions here spell each sentence that has a figure, from the stored tables and with none
of the product's code. Once all are struck from a text, no digit may be left in it.
"""

import json
import re
from math import ceil, floor

import polars as pl
import pytest

from betterworld.report.renderers.markdown import markdown_tables, markdown_text
from betterworld.report.renderers.terminal import terminal_text
from betterworld.report.results import account_of
from betterworld.report.results.search import search_account
from betterworld.report.results.sweep import sweep_account
from betterworld.schemas.manifest import AuditManifest, Description, Manifest, MonitorManifest
from betterworld.schemas.sweep import SweepManifest
from tests.report.conftest import PAGES, render_report, tables_of, words

KINDS = {None: Manifest, "betterworld audit": AuditManifest, "betterworld monitor": MonitorManifest}
ENDS = "ratio", "lower", "upper"
STUDYS_OWN = (
    r"repaid (=|is not) 1|gain 100, loss 250|a rate of 70%|highest-scoring 60%|within 5 percentage"
    r"|than 5 points|a guess 0\.5|0\.80(?!\d)|\d{4}-\d\d-\d\d|\d+% strength|no\. \d+"
    r"|(aim at|ratio of) (0\.98|1)\b"
    r"|[Vv]ariants? \d\b((,| and) \d)*|income [<>=]+ -?[\d.]*\d|0\.25 is large|\b[0-9a-f]{12}\b"
)
"""The study's settings, names and constants, which are in no table."""


def plain(text):
    """One spelling for all three renderers."""
    return " ".join(re.sub(r'[“”"\\]', "", text).replace("−", "-").split())


def up(bound):
    return ceil(round(1_000 * bound, 6)) / 10


def down(bound):
    return floor(round(1_000 * bound, 6)) / 10


def signed(amount):
    return f"{amount:+,.0f}" if round(amount) else "0"


def of_decisions(table):
    scores = {name: rows.to_dicts() for (name,), rows in table.group_by("score")}
    baseline, audited = scores[table["score"][0]], scores["audited"]
    if (gained := audited[0]["gained"]) is not None:
        yield f"{gained:,.0f} places change hands"
        yield f"changes by {signed(audited[0]['value_change'])} from {baseline[0]['value']:,.0f}"
        alone = audited[0]["value"] - scores.get("real_world", baseline)[0]["value"]
        yield f"uncorrected score, that is {signed(alone)}"
    for before, now in zip(baseline, audited, strict=True):
        name, rates = now["group"], [f"{one['selection_rate']:.1%}" for one in (before, now)]
        rates = " ".join(rates[gained is None :])
        notes = [""]
        if gained is not None and now["net_lower"] <= 0 <= now["net_upper"]:
            notes += [" could be chance", " (could be chance)"]
        yield from (f"{name}{note} {rates}" for note in notes)
        if now["impact_ratio"] is not None:
            ratio, was = (f"{one['impact_ratio']:.2f}" for one in (now, before))
            yield f"is {ratio}, for {name} ({was} before)"
            yield f"is {ratio}, for {name}"
            yield f": {ratio}, for {name}, against {was} with"


def of_cohorts(table):
    counted = table.filter(world="better", judged=True)
    right, off, every = counted["certified"].sum(), counted["off"].sum(), counted.height
    yield f"off for {off} of {every} cohort"
    yield f"{right} of {every} cohort"
    yield f"; {every - right - off} need"
    yield f"off for {off} cohort"
    yield f"Another {table.filter(world='better', judged=False).height} are"
    yield f"chance for {table.filter(world='real', flagged=True).height} cohort"
    for one in table.to_dicts():
        name, score, rate = one["cohort"], f"{one['mean_score']:.1%}", f"{one['mean_label']:.1%}"
        way = "over" if one["bias"] > 0 else "under"
        yield f"{way}states repaid = 1 for {name} by {100 * abs(one['bias']):.1f} points"
        yield f"misses repaid = 1 for {name} by {100 * one['calibration_error']:.1f} points"
        if one["world"] == "real":
            yield f"{name} scores {score} for a recorded {rate}"
            yield f"For {name} it predicts {score}, and {rate} was recorded"
        else:
            yield f"For {name} the error is at most {up(one['error_at_most'])}"
            yield (furthest := f"{name}, by at least {down(one['off_by'])} points")
            yield f"{furthest}: it scores {score} against {rate}"


def of_month(tables):
    yield f"{tables['summary']['rows'][0]:,} rows of"
    for one in tables["drift"].filter(pl.col("measure").str.ends_with("psi")).to_dicts():
        yield f"{one['change']:.2f} for {one['subject'].replace('everyone', 'the score')}"
    for (cohort,), rows in tables["trend"].group_by("cohort"):
        for name, values, places in (
            (f"too high for {cohort}", 100 * rows["bias"], 1),
            ("(AUC)", rows["auc"], 3),
            ("ratio by sex", rows["impact_ratio"], 3),
            ("per row", rows["value"], 2),
        ):
            if values.count() == 2:
                move = f"{values[1] - values[0]:+.{places}f}"
                yield f"{name} {values[1]:.{places}f} {move if float(move) else move[1:]}"
    for one in map(json.loads, tables["findings"].filter(code="people_off")["figures"]):
        yield f"({one['share']:.0%} of people)"
        yield f"was {one['then']:.1%} in training, and is {one['now']:.1%} now"
        yield f"is {one['points']:.1f} points too"


def of_score(tables, warnings):
    yield from of_decisions(tables["decisions"])
    yield from of_cohorts(tables["cohorts"])
    yield f"tested on {tables['summary']['rows'][0]:,} "
    yield f"{len(warnings)} warning"
    for one in tables["groups"].filter(threshold=0.5).to_dicts():
        if one["group"] == "everyone":
            name = "has AUC" if one["score"] == "audited" else "uncorrected score"
            yield f"{name} {one['auc_real']:.3f}"
            yield f"existing score old {one['existing_auc'] or 0:.3f}"
        yield f"{one['survived'] or 0:.0%} of the correction for {one['group']}"
    if "trend" in tables:
        yield from of_month(tables)
    yield f"{tables['discovered'].height} unlisted"
    for one in tables["discovered"].to_dicts():
        yield f"{one['rule']} by {100 * abs(one['bias']):.1f} points"
    if (drift := tables.get("drift")) is not None:
        yield f"{drift['exceeded'].sum()} of {drift.height} comparisons"
        for one in drift.filter("exceeded").drop_nulls("current").to_dicts():
            yield f"{one['subject']} went from {one['current']:.1%} to {one['new']:.1%}"


def last_cell(manifest, number):
    if manifest.choice:
        one = manifest.choice.options[number]
        return f"{one.ratio:.2f} (change {signed(one.change.value)}"
    return len(manifest.variants[number - 1].certificate.certified) if number else ""


def of_variants(table, manifest):
    lowest = []
    for number, variant in enumerate(manifest.variants, 1):
        rows = table.filter(variant=variant.name)
        yield from of_decisions(rows)
        by_sex = rows.filter(attribute="sex").sort("impact_ratio")
        was, now = (by_sex.filter(score=s).row(0, named=True) for s in ("existing", "audited"))
        before, ratio = (
            "{:.2f} ({:.2f} to {:.2f})".format(*(one[f"impact_{k}"] for k in ENDS))
            for one in (was, now)
        )
        cost = rows.filter(score="audited").select("value_change", "value_lower", "value_upper")
        cost = "{} ({} to {})".format(*map(signed, cost.row(0)))
        change = f"Value (gain 100, loss 250) changes by {cost} from {rows['value'][0]:,.0f}"
        yield f"is {ratio}, for {now['group']}, against {was['impact_ratio']:.2f} now"
        yield from (change, f"ratio {now['impact_ratio']:.2f}. {change}")
        yield f"{before} 0 {last_cell(manifest, 0)}"
        yield f"{ratio} {cost} {last_cell(manifest, number)}"
        lowest.append(now["impact_ratio"])
    yield f"{len(manifest.variants)} variants"
    if manifest.choice:
        yield f"the other {table['rows'][0]:,}"
        return
    yield f"lowest impact ratios of {min(lowest):.2f} to {max(lowest):.2f}"
    yield f"tested on {table['rows'][0]:,} "
    right = [len(variant.certificate.certified) for variant in manifest.variants]
    first = manifest.variants[0].certificate
    every = len(first.certified) + len(first.off) + len(first.undecided)
    yield f"{' to '.join(dict.fromkeys(map(str, (min(right), max(right)))))} of {every} cohorts"


def opened(results, name):
    """A result's account, its page, and the sentences that its tables allow."""
    folder = results["published" if name == "fitted" else name]
    keys, page = json.loads((folder / "manifest.json").read_text()), folder / "report.html"
    if name == "swept":
        manifest, table = SweepManifest(**keys), pl.read_parquet(folder / "sweep.parquet")
        return sweep_account(manifest, table), page.read_text(), of_variants(table, manifest)
    if name == "searched":
        manifest, table = SweepManifest(**keys), pl.read_parquet(folder / "search.parquet")
        account = search_account(manifest, table, tables_of(folder)["drivers"])
        return account, page.read_text(), of_variants(table, manifest)
    manifest = (Description if name == "fitted" else KINDS[keys.get("command")])(**keys)
    tables = tables_of(folder)
    html = render_report(manifest, tables) if name == "fitted" else page.read_text()
    return account_of(manifest, tables), html, of_score(tables, manifest.warnings)


@pytest.mark.parametrize("name", [*PAGES, "fitted"])
def test_every_figure_of_every_renderer_is_its_tables(results, name):
    account, page, sentences = opened(results, name)
    (wrong,) = (answer.lines for answer in account.answers if answer.listed)
    concerns = [line for line in wrong if not line.startswith("There ")]
    counts = f"with {len(concerns)} concern", f"({len(wrong) - 3} more in"
    allowed = sorted({*map(plain, sentences), *counts}, key=len, reverse=True)
    # The software's messages are quoted, and the run's id and hashes are no figures.
    markdown = re.sub(r"(?m)^(> |Run:|\w+ SHA-256:).*", "", markdown_text(account, None))
    screen = words(page.partition("<nav>")[0], "header")
    for text in map(plain, (terminal_text(account, "out"), markdown, screen)):
        assert len(re.findall(r"\d[\d,.]*", text)) >= 8
        for sentence in (sentence for sentence in allowed if sentence in text):
            text = re.sub(rf"(?<!\d){re.escape(sentence)}(?!\d)", "#", text)
        assert re.findall(r".{0,50}\d.{0,30}", re.sub(STUDYS_OWN, "#", text)) == []


@pytest.mark.parametrize("name", PAGES)
def test_each_row_of_prefects_tables_is_a_row_of_the_page(results, name):
    account, page, _ = opened(results, name)
    tables = markdown_tables(account)
    assert "selection" in tables
    for section, rows in tables.items():
        text = re.sub(r"[()]", "", plain(words(page, section)))
        assert all(re.sub(r"[()]", "", plain(" ".join(row.values()))) in text for row in rows)


def test_prefects_table_of_cohorts_has_the_stored_figures(results):
    rows = markdown_tables(opened(results, "monitored")[0])["cohorts"]
    stored = tables_of(results["monitored"])["cohorts"].filter(world="better").to_dicts()
    assert {(plain(r["Cohort"]), r["Rows"], r["Error"]) for r in rows} == {
        (c["cohort"], f"{c['rows']:,}", f"{down(c['error_at_least'])} to {up(c['error_at_most'])}")
        for c in stored
    }


@pytest.mark.parametrize("name", [*PAGES, "fitted"])
def test_the_terminal_is_brief_and_the_first_screen_has_one_picture(results, name):
    account, page, _ = opened(results, name)
    lines = terminal_text(account, "out").splitlines()
    assert len([line for line in lines if not line.startswith("  ")]) <= 10
    assert (plain(lines[0]), lines[-1]) == (plain(account.heading), "Report: out/report.html")
    assert page.partition("</header>")[0].count('<table class="picture">') == 1
