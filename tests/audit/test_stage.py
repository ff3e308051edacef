import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from betterworld.schemas.study.loading import load_study
from betterworld.tasks import audit as stage
from betterworld.tasks.fit import fit
from betterworld.tasks.generate import generate
from betterworld.tasks.ingest import ingest
from betterworld.tasks.learn import learn
from betterworld.tasks.partition import partition
from betterworld.tasks.recipes import recipe_of
from betterworld.tasks.report import render_report
from betterworld.tasks.sources import fingerprint
from betterworld.tasks.workspace import Workspace


def trained(folder, people, blind=(), **data):
    """A workspace, and the arguments that follow it in a call of the audit stage."""
    people.write_parquet(folder / "people.parquet")
    data = {"path": str(folder / "people.parquet"), "outcome": "outcome", "features": [], **data}
    keys = {"transformation": {"kind": "statistical_parity", "by": "group"}, "data": data}
    study = load_study({**keys, "model": {"blind": blind}})
    work, recipe, sampling = Workspace(folder), recipe_of(study), study.sampling
    outcomes = ingest(work, fingerprint(study.data.path), study.data, study.mentioned_columns, ())
    split = partition(work, outcomes, recipe, study.data, sampling, 0)
    parameters = learn(work, outcomes, split, recipe, sampling, 0)
    samples = generate(work, outcomes, split, parameters, recipe, sampling, 0)
    settings = recipe, study.data, sampling, study.cohorts, study.calibration, study.model, 0
    model = fit(work, outcomes, split, parameters, samples, *settings)
    return work, (outcomes, split, parameters, samples, model, study)


def page_of(work, arguments, audited):
    stages = {"learn": {"facts": arguments[2].facts}, "fit": {}}
    manifest = {"run": "r", "created": "", "study": arguments[-1].model_dump(mode="json")}
    manifest |= {"check": {"learnable": "yes", "gap": 0}, "stages": stages}
    manifest |= {"warnings": audited.warnings, "inputs": {}, "versions": {}}
    tables = {name[6:-8]: work.table(audited, name) for name in audited.files}
    return render_report(manifest, tables)


@pytest.fixture(scope="module")
def several_parts(people, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("betterworld.tasks.ingest.part_rows", lambda _: 5_000)
        return trained(tmp_path_factory.mktemp("work"), people, score="recorded")


def test_a_model_is_audited_on_the_holdout_alone(several_parts):
    work, arguments = several_parts
    audited = stage.audit(work, *arguments)
    assert audited.facts["rows"] == arguments[1].facts["holdout_rows"]
    assert audited.facts["alpha_refuted"] == 0
    lifted = work.table(audited, "audit/groups.parquet").filter(group="group = b", threshold=0.5)
    # Rates of 0.5 and 0.25 from 4,500 training rows each have standard errors under 0.008.
    assert lifted["mean_score"].to_list() == pytest.approx([0.5, 0.25], abs=0.03)
    assert lifted["survived"][0] == pytest.approx(1, abs=0.1)


def test_parts_sent_to_other_processes_give_the_same_bytes(several_parts):
    def through_pickle(function, items):
        for item in items:
            sent, part = pickle.loads(pickle.dumps((function, item)))
            yield pickle.loads(pickle.dumps(sent(part)))

    work, arguments = several_parts
    elsewhere = stage.audit(replace(work, map=through_pickle), *arguments)
    assert elsewhere == stage.audit(work, *arguments)


def test_the_sample_is_capped_but_the_verdict_sees_every_row(several_parts, monkeypatch):
    monkeypatch.setattr(stage, "MOST_SAMPLED_ROWS", 500)
    facts = stage.audit(several_parts[0], *several_parts[1]).facts
    assert 400 < facts["sampled_rows"] <= 500
    assert facts["rows"] == 3_000


def test_a_blind_model_with_no_proxy_is_shown_to_lose_the_correction(people, tmp_path):
    work, arguments = trained(tmp_path, people, blind=["group"], features=["x"])
    audited = stage.audit(work, *arguments)
    lifted = work.table(audited, "audit/groups.parquet").filter(group="group = b")
    assert lifted["survived"][0] == pytest.approx(0, abs=0.02)
    assert "How much of the correction survived" in page_of(work, arguments, audited)


def test_a_holdout_with_no_weight_gives_a_warning_and_a_page(people, tmp_path):
    work, arguments = trained(tmp_path, people.head(400))
    held_out = work.table(arguments[1], "partition.parquet")["split"] == "holdout"
    weighted = people.head(400).with_columns(w=pl.Series(np.where(held_out, 0.0, 1.0)))
    work, arguments = trained(tmp_path, weighted, weight="w")
    audited = stage.audit(work, *arguments)
    assert (audited.facts["verdict"], audited.facts["rows"]) == ("inconclusive", 0)
    assert any("nothing was audited" in warning for warning in audited.warnings)
    assert "Nothing was audited." in page_of(work, arguments, audited)
