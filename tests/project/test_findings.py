"""Findings and errors as data, and their wording."""

import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import betterworld
from betterworld.core.templates import filled
from betterworld.findings import catalogue
from betterworld.schemas.findings import findings_in
from betterworld.sklearn import BetterWorldClassifier

ROOT = Path(betterworld.__file__).parent
RNG = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "id": [None] * 20 + list(range(580)),
        "score": RNG.random(600),
        "group": RNG.choice(["a", "b"], 600),
        "empty": pl.Series([None] * 600, dtype=pl.Float64),
        "repaid": RNG.integers(0, 2, 600),
    }
)


def study(**data):
    data = {"path": PEOPLE, "outcome": "repaid", "id": "id", "score_is": "favourable", **data}
    return {"data": data, "transformation": {"kind": "identity"}}


def test_every_code_in_the_source_has_exactly_one_wording():
    folders = [ROOT, *(ROOT / name for name in ("tasks", "flows", "schemas"))]
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    assert set(re.findall(r'Finding\.of\(\s*"(\w+)"', source)) <= set(catalogue())
    wordings = "\n".join(path.read_text() for path in (ROOT / "findings").glob("*.toml"))
    codes = [code for code in re.findall(r"(?m)^\[(\w+)\]$", wordings) if code != "shared"]
    assert sorted(codes) == sorted(catalogue())
    for code, parts in catalogue().items():
        assert set(parts) in ({"found", "cure"}, {"found", "cure_aside"}), code


def test_an_audit_stores_its_findings_and_its_warnings_are_their_messages(tmp_path):
    with pytest.warns(betterworld.BetterworldWarning):
        result = betterworld.audit(study(), "score", tmp_path / "out")
    assert findings_in(pl.read_parquet(tmp_path / "out/audit/findings.parquet")) == result.findings
    assert result.warnings == tuple(f.message for f in result.findings if f.severity == "warning")
    found = {finding.code: finding for finding in result.findings}
    assert (found["blank_ids"].subject, found["blank_ids"].figures) == ("id", {"rows": 20})
    assert found["empty_column"].subject == "empty"
    assert "blank_ids" in {finding.code for finding in betterworld.check(study()).findings}


def test_a_users_text_is_never_taken_for_a_template():
    name = "<data.id> {name} $x"
    words = filled('{names:if "{names:list}"} <data.id>', {"names": [name]}, {"data.id": "groups"})
    assert words == f'"{name}" groups'


@pytest.mark.parametrize(
    ("data", "key", "column"),
    [
        ({"holdout": 7}, "data.holdout", None),
        ({"weight": "absent"}, "data.weight", "absent"),
        ({"weight": "empty"}, "data.weight", "empty"),
        ({"ignore": ["absent"]}, "data.ignore", "absent"),
        ({"time": "repaid"}, "data.time", "repaid"),
    ],
)
def test_an_error_carries_its_key_and_column_even_through_a_pickle(data, key, column):
    with pytest.raises(betterworld.InputError) as raised:
        betterworld.check(study(**data))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.key, error.column, str(error)) == (key, column, str(raised.value))


def test_the_estimator_leaves_a_column_that_is_named_like_a_key_as_it_is():
    X = pl.DataFrame({"data.score": 100 * PEOPLE["score"], "data.id": PEOPLE["empty"]})
    with pytest.raises(betterworld.InputError, match=r'"data\.score" .* score_column') as raised:
        BetterWorldClassifier(score_column="data.score").fit(X, PEOPLE["repaid"])
    assert raised.value.column == "data.score"
    with pytest.warns(betterworld.BetterworldWarning, match=r'"data\.id" has no values'):
        BetterWorldClassifier().fit(X, PEOPLE["repaid"])
