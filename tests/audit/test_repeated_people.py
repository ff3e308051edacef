"""A person's several rows cost what they are seen to cost, and the certificate assumes the worst.

`benchmarks/repeated_people.py` measures how often flags and intervals err.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.fitting.examples import Batch
from tests.audit.visits import DEPENDENCE, flags, visits

INDEPENDENT, TOGETHER = DEPENDENCE["independent"], DEPENDENCE["together"]


def test_independent_rows_show_an_error_that_the_worst_case_hides_and_certify_no_more():
    # 0.04 is six standard errors of 4,000 independent rows, and three of 1,000 people.
    batch, _ = visits(np.random.default_rng(0), 1_000, INDEPENDENT, bias=0.04)
    measured, worst = flags(batch), flags(batch, measured=False)
    assert measured["flagged"][0]
    assert not worst["flagged"].any()
    claims = ["certified", "error_at_least", "error_at_most", "alpha_certified", "alpha_refuted"]
    assert measured[claims].equals(worst[claims])


def test_one_group_whose_rows_move_together_keeps_the_worst_case():
    batch, _ = visits(np.random.default_rng(0), 2_000, DEPENDENCE["together in one group"])
    measured, worst = (t["upper"] - t["lower"] for t in (flags(batch), flags(batch, False)))
    assert measured[3] == pytest.approx(worst[3])
    assert measured[1] < 0.65 * worst[1]


@pytest.mark.parametrize(("together", "effect"), [(INDEPENDENT, 1), (TOGETHER, 4)])
def test_the_fit_counts_a_persons_rows_as_they_are_seen_to_move(together, effect):
    rows, _ = visits(np.random.default_rng(0), 2_000, together)
    batch = Batch(rows.people, rows.person, rows.person_rows, rows.weight, rows.real_outcome)
    # The estimate's standard error is √(1.5 / 2,000), or 0.03.
    assert batch.design_effect_at(batch.correlation(rows.score)) == pytest.approx(effect, abs=0.12)
    few = replace(batch, person=np.arange(8_000))
    assert few.correlation(rows.score) == pytest.approx(1)


def visited(together, with_id=True, **data):
    """A study of a table of visits. With `unobserved`, each person has one outcome in four rows."""
    batch, rows = visits(np.random.default_rng(0), 1_000, together)
    table = batch.people.with_columns(id=batch.person, good=rows.favourable, **rows.scores)
    if data.get("unobserved"):
        table = table.with_columns(pl.when(pl.int_range(pl.len()) % 4 == 0).then("good"))
    data |= {"path": table, "outcome": "good", "favourable": True, "score": "existing"}
    return {
        "data": data | {"features": ["group"]} | ({"id": "id"} if with_id else {}),
        "transformation": {"kind": "identity"},
        "cohorts": {"columns": ["group"]},
        "decision": {"share": 0.6},
    }


@pytest.mark.parametrize(
    ("together", "unobserved", "least", "most"),
    [(INDEPENDENT, False, 1, 1.2), (TOGETHER, False, 1.7, 2.3), (TOGETHER, True, 1.7, 2.3)],
)
@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_an_id_widens_the_intervals_of_decisions_only_as_it_must(together, unobserved, least, most):
    figures, widths = ["selection", "net", *["value"] * (not unobserved)], []
    for with_id in True, False:
        result = betterworld.audit(visited(together, with_id, unobserved=unobserved), "audited")
        ends = (pl.col(f"{n}_upper") - pl.col(f"{n}_lower") for n in figures)
        widths.append(result.tables["decisions"].filter(score="audited").select(ends).to_numpy())
        assert unobserved or ("4,000 rows of 1,000+ people" in result.html) == with_id
    # The first row is everyone's, whose rate the share fixes but for one person's worth.
    assert widths[0][0, 0] <= most**2 * widths[1][0, 0]
    widened = widths[0][1:] / widths[1][1:]
    assert np.all((least <= widened) & (widened <= most))
