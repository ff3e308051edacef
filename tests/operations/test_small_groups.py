"""No figure for under ten people is shown, or stored where the input's readers alone may look."""

import os
import re
import stat

import polars as pl
import pytest

import betterworld
from betterworld.core.disclosure import shown
from tests.operations.lending import applicants, newest, write_study
from tests.pipeline import train

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
RARE = "group = zed"


def with_one_person(seed=0, rows=1, repaid=1):
    """A table with someone who is alone in their group, and whose score is far off."""
    table = applicants(1_200, seed).with_columns(old=0.5, person=pl.int_range(pl.len()))
    alone = table.head(rows).with_columns(group=pl.lit("zed"), repaid=repaid, old=0.001, person=-1)
    return pl.concat([table, alone], how="vertical_relaxed")


def figures_beside_the_group(text):
    """Lines that name the group, other than to say or to list that it is too small."""
    lines = re.sub("</?(td|th|span|small|div)[^>]*>\n?", " ", text).splitlines()
    only_named = f'"{RARE}"', f'"subject": "{RARE}",'
    return [
        line
        for line in lines
        if RARE in line and "Too small to" not in line and line.strip() not in only_named
    ]


@pytest.fixture(scope="module")
def folder(prefect_server, tmp_path_factory):
    """Two runs on a private table, then an audit, a month's monitoring and a sweep."""
    folder, umask = tmp_path_factory.mktemp("private"), os.umask(0o022)
    for seed in (0, 1):
        study = write_study(folder, with_one_person(seed, 12), data='id = "person"\nignore = "old"')
        (folder / "table.parquet").chmod(0o600)
        betterworld.run(study, folder / "out/store", progress=False)
    betterworld.audit(study, "old", folder / "out/audit")
    betterworld.monitor(folder / "out/store", folder / "table.parquet", folder / "out/monitor")
    betterworld.sweep(study, {"transformation.strength": [1]}, folder / "out/sweep", progress=False)
    yield folder
    os.umask(umask)


def test_no_page_manifest_or_comparison_gives_one_persons_figures(folder):
    files = [*folder.rglob("report.html"), *folder.rglob("manifest.json")]
    assert len(files) == 10
    for file in files:
        assert figures_beside_the_group(file.read_text()) == [], file
    drift = pl.read_parquet(newest(folder / "out/store") / "audit/drift.parquet")
    assert "group = b" in drift["subject"]
    assert not drift["subject"].str.contains(RARE).any()


def test_the_tables_stay_whole_and_count_people_not_rows(folder):
    groups = pl.read_parquet(folder / "out/audit/audit/groups.parquet")
    assert groups.filter(group=RARE).select("rows", "people", "real_rate").row(0) == (12, 1, 1)
    assert RARE not in shown({"groups": groups})["groups"]["group"]


def test_the_terminal_and_prefect_give_none_either(folder, cli):
    from prefect import get_client

    study, out = folder / "study.toml", folder / "again"
    for command in (
        ("run", study, "--out", folder / "out/store"),
        ("audit", study, "--score", "old", "--out", out / "audit"),
    ):
        ended = cli(*command)
        assert "group = b" in ended.out
        assert figures_beside_the_group(ended.out + ended.err) == []
    with get_client(sync_client=True) as client:
        artifacts = "\n".join(str(found.data) for found in client.read_artifacts())
    assert "group = b" in artifacts
    assert figures_beside_the_group(artifacts) == []


def test_only_what_scoring_reads_is_more_open_than_the_input(folder, cli):
    store = folder / "out/store"
    assert cli("prune", store, "--keep", 1).code == 0
    assert any((store / "anchor").iterdir())
    files = [path for path in (folder / "out").rglob("*") if path.is_file() and path.stat().st_size]
    readable = {path for path in files if stat.S_IMODE(path.stat().st_mode) != 0o600}
    models = set(store.glob("runs/*/model/*"))
    needed = {store / "current.json", *store.glob("runs/*/manifest.json"), *models}
    assert needed <= readable
    # The cache has the models' files again, and the history is of commands and not of people.
    contents = {path.read_bytes() for path in models}
    others = {path for path in readable - needed if path.read_bytes() not in contents}
    assert {path.relative_to(store).parts[0] for path in others} <= {"history"}


OWN_RATE = """
import numpy as np

class Shift:
    def learn(self, people, p, weight, rng):
        groups = people["group"].to_numpy()
        return {f"group = {g}": {"lift": 0.5 * p[groups == g].mean()} for g in set(groups)}

    def apply(self, people, p, parameters, rng):
        own = [parameters.get(f"group = {g}", {}) for g in people["group"]]
        lift = np.array([one.get("lift", 0) for one in own])
        return lift + (1 - lift) * p

shift = Shift()
"""


@pytest.mark.parametrize("kind", ["parity", "custom"])
def test_the_stored_correction_does_not_tell_a_few_peoples_outcomes(kind, tmp_path):
    (tmp_path / "own.py").write_text(OWN_RATE)
    transformation = {
        "parity": {"kind": "statistical_parity", "by": "region", "within": "group", "target": 0.9},
        "custom": {"kind": "custom", "object": f"{tmp_path / 'own.py'}:shift", "by": "group"},
    }[kind]
    corrections = []
    for repaid in (0, 1):
        table = with_one_person(rows=6, repaid=repaid).drop("old", "person")
        data = {"path": table, "outcome": "repaid", "favourable": 1, "features": []}
        run = train({"data": data, "transformation": transformation}, tmp_path, audited=False)
        corrections.append(run.score(table.tail(1), explain=True)["correction"].item())
    # Their own rate would move it by 0.25 or more; six rows among 900 move the average by 0.005.
    assert corrections[0] == pytest.approx(corrections[1], abs=0.03)
