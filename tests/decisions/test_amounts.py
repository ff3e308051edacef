"""Signs of losses, scores at the threshold, and a score that is compared with itself."""

import polars as pl
import pytest

import betterworld
from betterworld.core.decisions.headline import headline
from betterworld.core.errors import InputError
from betterworld.report.topics.selection import amount

pytestmark = pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")


def test_losses_that_are_stored_as_negative_amounts_are_refused(study, loans):
    with pytest.raises(InputError, match='"exposure", whose amounts are mostly negative'):
        betterworld.audit(study(loans.with_columns(-pl.col("exposure"))), "pd")


@pytest.mark.parametrize(("every", "select"), [(10, "highest"), (1, "lowest")])
def test_recoveries_and_rewards_may_be_negative(every, select, study, loans):
    sign = 1 - 2 * (pl.int_range(pl.len()) % every == 0)
    keys = study(loans.with_columns(pl.col("exposure") * sign), decision={"select": select})
    assert betterworld.audit(keys, "pd").tables["decisions"]["rows"][0] == loans.height


def test_a_score_has_no_change_and_no_interval_against_itself(study, loans):
    result = betterworld.audit(study(loans.with_columns(copy="pd")), "copy")
    decisions = result.tables["decisions"]
    changes = decisions.select("^value_.*$", "^net_.*$", "gained", "lost")
    assert not changes.to_numpy().any()
    shown = amount(headline(decisions).value_change)
    assert shown.text == "0"
    assert not shown.note


def test_a_score_that_differs_in_one_row_keeps_its_interval(study, loans):
    nudged = pl.col("pd") * (1 - 0.01 * (pl.int_range(pl.len()) == 0))
    decisions = betterworld.audit(study(loans.with_columns(new=nudged)), "new").tables["decisions"]
    assert (decisions.filter(score="audited")["value_upper"] > 0).all()


@pytest.mark.parametrize(
    ("score_is", "threshold", "select"),
    [
        ("favourable", 0.7, "highest"),
        ("favourable", 0.3, "lowest"),
        ("unfavourable", 0.7, "highest"),
    ],
)
def test_32_bit_scores_meet_a_threshold_as_they_are_written(
    score_is, threshold, select, study, loans
):
    def selected(dtype):
        risk = pl.col("pd").round(1)
        score = (risk if score_is == "unfavourable" else 1 - risk).round(1).cast(dtype)
        rule = {"share": None, "threshold": threshold, "select": select}
        table = loans.with_columns(pd=score, new=score)
        keys = study(table, data={"score_is": score_is}, decision=rule)
        return betterworld.audit(keys, "new").tables["decisions"]["selected"].to_list()

    assert selected(pl.Float32) == selected(pl.Float64)
