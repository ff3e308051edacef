"""A slip of `--out` harms nothing that betterworld reads or writes."""

import json
import shutil
from contextlib import suppress

import pytest

import betterworld
from betterworld import InputError
from betterworld.batch_scoring import score_file
from betterworld.flows.alternatives import SearchPlan
from betterworld.flows.parameters import checked_parameters
from betterworld.flows.variants import SweepPlan
from betterworld.schemas.study.loading import load_study
from betterworld.store.audit_folder import write_audit
from betterworld.store.guards import OUTPUTS
from betterworld.store.runs import digest_of
from betterworld.store.storage import storage_at
from betterworld.tables.sources import list_files
from tests.operations.lending import applicants, contents, newest, write_study
from tests.operations.retraining import FROM_SCORE, retrain, scored

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")

FOLDERS = (
    *("store", "store/runs", "store/cache", "store/history", "copied", "copied/audit", "model"),
    *("training", "later", "audited", "audited/audit", "watched", "swept", "scores"),
    "searched",
)
OWN = {"run": "store", "audit": "audited", "monitor": "watched", "sweep": "swept"}
OWN["search"] = "searched"
INNOCENT = {
    # These commands are not told of the later table, whose reader passes over their results.
    ("audit", "later"),
    ("sweep", "later"),
    ("search", "later"),
    # A file of scores may lie beside what does not take it for its own.
    *(("score a file", name) for name in ("model", *OWN.values())),
}


def _written(top, folder, command):
    """The writing that a sweep or a search does last, to the folder that its plan has checked."""
    digest = digest_of(storage_at(top), "study.toml")
    files = dict.fromkeys((f"{command}.parquet", "report.html"), digest)
    manifest = json.dumps({"command": f"betterworld {command}", "files": files}).encode()
    written = dict.fromkeys(files, (top / "study.toml").read_bytes())
    write_audit(folder, written | {"manifest.json": manifest}, command)


def _sweep(top, out):
    plan = SweepPlan.of(top / "study.toml", {"transformation.strength": [1]}, out)
    _written(top, plan.folder, "sweep")


def _search(top, out):
    keys = load_study(top / "study.toml").model_dump(mode="json", exclude_unset=True)
    _written(top, SearchPlan.of(keys | {"decision": {"share": 0.5}}, 0.8, out).folder, "search")


COMMANDS = {
    "run": lambda top, out: checked_parameters(top / "study.toml", out, None),
    "audit": lambda top, out: betterworld.audit(top / "study.toml", "old", out),
    "monitor": lambda top, out: betterworld.monitor(top / "store", top / "later", out),
    "sweep": _sweep,
    "search": _search,
    "score": lambda top, out: score_file(top / "store", top / "later", f"{out}/"),
    "score a file": lambda top, out: score_file(top / "store", top / "later", out / "s.parquet"),
}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """One folder of each kind, side by side."""
    top = tmp_path_factory.mktemp("kinds")
    for seed, name in enumerate(("training", "later")):
        (top / name).mkdir()
        scored(applicants(600, seed)).write_parquet(top / name / "table.parquet")
    retrain(top / "store", None, path="training", data=FROM_SCORE)
    shutil.copytree(newest(top / "store"), top / "copied")
    shutil.copytree(top / "copied/model", top / "model")
    for command, name in (OWN | {"score": "scores"}).items():
        COMMANDS[command](top, top / name)
    return top


def test_every_commands_out_leaves_every_other_kind_of_folder_working(top, cli):
    assert OUTPUTS.keys() <= COMMANDS.keys()
    tables = {name: list_files(str(top / name)) for name in ("training", "later", "scores")}
    accepted = set()
    for command, call in COMMANDS.items():
        for name in (name for name in FOLDERS if name != OWN.get(command)):
            before = contents(top)
            with suppress(InputError):
                call(top, top / name)
                accepted.add((command, name))
            after = contents(top)
            assert before.items() <= after.items()
            assert (command, name) in accepted or after == before
            assert {name: list_files(str(top / name)) for name in tables} == tables
            if name == "later":  # so that the next command does not meet these results
                for new in sorted(after.keys() - before.keys(), reverse=True):
                    (top / new).unlink() if after[new] else (top / new).rmdir()
    assert accepted == INNOCENT

    for name in ("store", "copied", "model"):
        assert cli("verify", top / name).code == 0
        betterworld.load(top / name)
    for command, name in OWN.items():
        COMMANDS[command](top, top / name)
    assert retrain(top / "store", None, path="training", data=FROM_SCORE).gate.passed


@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("deploy-monitor", "store"),
        ("deploy-monitor", "training"),
        ("deploy-monitor", "later/watch"),
        ("deploy-score", "training/scores.parquet"),
        ("deploy-score", "store/runs/scores.parquet"),
    ],
)
def test_a_deployment_is_refused_before_its_first_run(top, cli, command, out):
    ended = cli(command, top / "store", top / "later", "--out", top / out)
    assert ended.code == 2
    assert "Give --out a place outside" in ended.err


def test_only_what_a_glob_would_match_is_refused(tmp_path):
    study = write_study(tmp_path, scored(applicants(600)))
    study = write_study(tmp_path, path="*.parquet")
    with pytest.raises(InputError, match="inside the data"):
        SweepPlan.of(study, {"seed": [1]}, tmp_path)
    betterworld.audit(study, "old", tmp_path)


def test_a_store_that_an_earlier_release_wrote_results_into_opens(top, tmp_path, cli):
    store = shutil.copytree(top / "store", tmp_path / "store")
    shutil.copytree(top / "watched", store, dirs_exist_ok=True)
    assert betterworld.load(store).run == newest(store).name
    assert cli("score", store, top / "later", "--out", tmp_path / "scores.csv").code == 0
    assert cli("verify", store).code == 0
    assert retrain(store, None, path=top / "training", data=FROM_SCORE).gate.passed
