"""A frame in a notebook is read as its file would be, and only the columns in use matter."""

import numpy as np
import pandas as pd
import pytest

import betterworld
from betterworld import InputError
from betterworld.sklearn import BetterWorldClassifier
from tests.reading.tables import applicants

PEOPLE = applicants(600).with_columns(old=np.random.default_rng(0).uniform(0.4, 0.6, 600))
JUNK = {"notes": [{"a": 1}, "secret", 3.5] * 200, "things": [object()] * 600, "z": [1j] * 600}


def keys(table, **data):
    parity = {"kind": "statistical_parity", "by": ["region"]}
    return {
        "data": {"path": table, "outcome": "repaid", "favourable": 1, **data},
        "transformation": parity,
    }


@pytest.mark.filterwarnings("ignore::betterworld.BetterworldWarning")
def test_check_and_audit_take_a_frame_in_place_of_a_path(tmp_path):
    PEOPLE.write_parquet(path := tmp_path / "t.parquet")
    checked, audited = betterworld.check(keys(str(path))), betterworld.audit(keys(str(path)), "old")
    littered = keys(PEOPLE.to_pandas().assign(**JUNK), ignore=list(JUNK))
    assert betterworld.check(keys(PEOPLE.lazy())) == betterworld.check(littered) == checked
    result = betterworld.audit(littered, "old", out=tmp_path / "audit")
    assert result.tables["cohorts"].equals(audited.tables["cohorts"])
    assert "betterworld-" not in (tmp_path / "audit/manifest.json").read_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: betterworld.check(keys(frame)), r'"notes" holds .* data\.ignore'),
        (lambda frame: betterworld.check(frame), "not a DataFrame. A frame goes in the mapping"),
        (lambda frame: betterworld.check(keys(frame.to_numpy())), "data.path: .* not a ndarray"),
    ],
)
def test_a_refusal_never_prints_the_frame(call, message):
    with pytest.raises(InputError, match=message) as refusal:
        call(PEOPLE.to_pandas().assign(notes=JUNK["notes"]))
    assert "secret" not in str(refusal.value)


def test_cut_and_period_columns_score_as_their_text_and_dates_do():
    frame, y = PEOPLE.drop("repaid").to_pandas(), PEOPLE["repaid"].to_numpy()
    frame["band"] = pd.cut(frame["age"], [20, 40, 60, 80])
    frame["span"] = frame["band"].astype("interval[float64, right]")
    frame["month"] = pd.PeriodIndex.from_ordinals(600 + frame["age"] % 24, freq="M")
    frame["term"] = frame["month"].astype("category")
    frame["quarter"] = frame["month"].dt.asfreq("Q").astype(object)
    frame["owner"] = (frame["age"] > 60).astype("Sparse[int]")
    frame[7] = frame["income"]
    fitted = BetterWorldClassifier(cohorts=["band", "month"]).fit(frame, y)
    assert {"band = (20, 40]", "band is missing"} <= set(fitted.scorer_._model.cohorts.names)
    plain = frame.assign(band=frame["band"].map(str, "ignore"), month=frame["month"].astype(str))
    littered = pd.concat([plain.assign(**JUNK), plain[["age"]]], axis=1)
    assert np.array_equal(fitted.predict_proba(littered), fitted.predict_proba(frame))
    with pytest.raises(InputError, match='"age" does not have one type of value'):
        fitted.predict(frame.assign(age=JUNK["notes"]))


def test_calibrating_a_score_needs_no_other_column_to_be_readable():
    frame, y = PEOPLE.select("old").to_pandas(), PEOPLE["repaid"].to_numpy()
    clean, littered = (
        BetterWorldClassifier(score_column="old").fit(X, y).predict_proba(frame)
        for X in (frame, frame.assign(**JUNK))
    )
    assert np.array_equal(clean, littered)
