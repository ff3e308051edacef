import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from betterworld.flows.pipeline import Pipeline, train_and_audit
from betterworld.flows.runner import Runner
from betterworld.schemas.study.loading import load_study
from betterworld.store.workspace import Workspace
from betterworld.tasks.audit import stage
from betterworld.tasks.binding import transformation_of


def trained(folder, people, blind=(), **data):
    """A workspace, and the inputs of the audit stage."""
    people.write_parquet(folder / "people.parquet")
    data = {
        "path": str(folder / "people.parquet"),
        "outcome": "outcome",
        "favourable": 1,
        "features": [],
        **data,
    }
    keys = {"transformation": {"kind": "statistical_parity", "by": "group"}, "data": data}
    study = load_study({**keys, "model": {"blind": blind}})
    pipeline = Pipeline(Runner(Workspace(folder)), study)
    done = train_and_audit(pipeline).handles
    return pipeline.runner.work, stage.AuditInputs(
        outcomes=done["ingest"],
        partition=done["partition"],
        parameters=done["learn"],
        samples=done["generate"],
        scores=done["scores"],
        model=done["fit"],
        transformation=transformation_of(study),
        study=study,
    )


@pytest.fixture(scope="module")
def several_parts(people, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("betterworld.tables.part_size.MOST_PART_ROWS", 5_000)
        return trained(tmp_path_factory.mktemp("work"), people, score="recorded")


def test_a_model_is_audited_on_the_holdout_alone(several_parts):
    work, given = several_parts
    audited = stage.audit(work, given)
    assert audited.facts.rows == given.partition.facts.holdout_rows
    assert audited.facts.alpha_refuted == 0
    lifted = work.table(audited, "audit/groups.parquet").filter(group="group = b", threshold=0.5)
    # Rates of 0.5 and 0.25 from 4,500 training rows each have standard errors under 0.008.
    assert lifted["mean_score"].to_list() == pytest.approx([0.5, 0.25], abs=0.03)
    assert lifted["survived"][0] == pytest.approx(1, abs=0.1)


def test_parts_sent_to_other_processes_give_the_same_bytes(several_parts):
    def through_pickle(function, items):
        for item in items:
            sent, part = pickle.loads(pickle.dumps((function, item)))
            yield pickle.loads(pickle.dumps(sent(part)))

    work, given = several_parts
    elsewhere = stage.audit(replace(work, map=through_pickle), given)
    assert elsewhere == stage.audit(work, given)


def test_the_sample_is_capped_but_the_verdict_sees_every_row(several_parts, monkeypatch):
    monkeypatch.setattr(stage, "MOST_SAMPLED_ROWS", 500)
    facts = stage.audit(*several_parts).facts
    assert 400 < facts.sampled_rows <= 500
    assert facts.rows == 3_000


def test_a_blind_model_with_no_proxy_is_shown_to_lose_the_correction(people, tmp_path):
    work, given = trained(tmp_path, people, blind=["group"], features=["x"])
    audited = stage.audit(work, given)
    lifted = work.table(audited, "audit/groups.parquet").filter(group="group = b")
    assert lifted["survived"][0] == pytest.approx(0, abs=0.02)


def test_a_holdout_with_no_weight_gives_a_warning(people, tmp_path):
    work, given = trained(tmp_path, people.head(400))
    held_out = work.table(given.partition, "partition.parquet")["split"] == "holdout"
    weighted = people.head(400).with_columns(w=pl.Series(np.where(held_out, 0.0, 1.0)))
    work, given = trained(tmp_path, weighted, weight="w")
    audited = stage.audit(work, given)
    assert (audited.facts.verdict, audited.facts.rows) == ("inconclusive", 0)
    assert any("nothing was audited" in warning for warning in audited.warnings)
