"""`audit/drivers`, in a world whose defaults depend on income and debt, and never on the area."""

import numpy as np
import polars as pl
import pytest

import betterworld
from benchmarks import lending
from docs.examples.lending.simulate import applicants
from tests.pipeline import train

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


def gaps(result):
    """Each part of the one gap, and that gap as the table `groups` has it."""
    drivers = result.tables["drivers"]
    means = dict(result.tables["groups"].filter(score="audited")["group", "mean_score"].rows())
    whole = means[drivers["group"][0]] - means[drivers["reference"][0]]
    return dict(drivers["feature", "gap"].rows()), whole


def study(table, **data):
    return {
        "data": {"path": table, "outcome": "defaulted", "favourable": False} | data,
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["group"]},
    }


def test_the_column_that_carries_the_gap_is_first_and_an_unused_proxy_gets_none():
    keys = study(applicants(8_000, income_gap=0.6), ignore=["pd"]) | {"model": {"blind": ["group"]}}
    parts, whole = gaps(betterworld.fit(keys))
    assert next(iter(parts)) == "income"
    assert sum(parts.values()) == pytest.approx(whole, abs=1e-9)
    # The area's fitted slope has a standard error of 0.035, which is 0.0045 of a gap.
    assert abs(parts.get("area", 0)) < 0.01 < 0.05 < -parts["income"]
    assert "group" not in parts


@pytest.mark.parametrize("lean", [0, 0.4])
def test_a_score_from_elsewhere_is_split_by_what_it_leans_on(lean):
    keys = study(applicants(4_000, lean=lean), score_is="unfavourable")
    result = betterworld.audit(keys, "pd")
    parts, whole = gaps(result)
    assert sum(parts.values()) == pytest.approx(whole, abs=1e-9)
    # The groups' areas differ by 1, and a logit of 1 is about 0.14 of probability.
    assert parts.get("area", 0) == pytest.approx(-0.14 * lean, abs=0.001 + 0.02 * lean)
    accuracy = dict(result.tables["drivers"]["feature", "accuracy"].rows())
    assert accuracy["income"] > 0.005 > 0.0001 > accuracy.get("area", 0)


def test_the_parts_add_up_over_declined_applicants_probable_groups_and_a_correction(tmp_path):
    table = lending.applicants(3_000).with_columns(
        repaid=pl.when(pl.col("points") > 600).then("repaid")
    )
    data = {"path": table, "outcome": "repaid", "favourable": 1, "features": ["income", "tenure"]}
    data |= {"unobserved": True, "score": "points", "score_scale": "points"}
    keys = {
        "data": data | {"proxies": lending.PROXIES},
        "transformation": {"kind": "selection_parity", "by": ["race"], "ratio": 0.95},
        "decision": {"share": 0.5},
    }
    trained = train(keys, tmp_path)
    drivers, rows = trained.table("audit/drivers"), table.hstack(trained.table("scores"))
    parts, rows = dict(drivers["feature", "gap"].rows()), rows.filter("audited")
    means = [
        np.average(rows["better_world_score"], weights=rows[p]) for p in ("p_black", "p_white")
    ]
    assert sum(parts.values()) == pytest.approx(means[0] - means[1], abs=1e-9)
    assert parts["income"] < 0 < parts["(correction)"]
