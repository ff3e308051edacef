"""The guide to a team's own stack runs as it is printed."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import betterworld
from tests.operations.lending import applicants, current

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "your-stack.md"


def test_scores_go_from_a_database_back_to_it_and_through_mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    loans = applicants(1_500).with_row_index("loan").to_pandas()
    with closing(sqlite3.connect("bank.db")) as bank:
        loans.to_sql("loans", bank, index=False)
        loans.drop(columns="repaid").head(200).to_sql("applicants", bank, index=False)

    names = {"__name__": "guide"}
    exec("".join(re.findall(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.S)), names)

    written = pd.read_sql("SELECT * FROM scores", names["database"])
    assert list(written["loan"]) == list(range(200))
    assert set(written["run"]) == {current(tmp_path / "models")}
    assert list(names["served"]["better_world_score"]) == list(written["better_world_score"])


@pytest.mark.parametrize(
    "path", ["bank.db", "sqlite:///bank.db", "postgresql+psycopg://me:secret@db.invalid/bank"]
)
def test_a_database_as_the_table_points_to_the_guide(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("bank.db")) as bank:
        bank.execute("CREATE TABLE loans (repaid)")
    study = {"data": {"path": path, "outcome": "repaid"}, "transformation": {"kind": "identity"}}
    with pytest.raises(betterworld.InputError, match=r"guides/your-stack\.md") as refused:
        betterworld.fit(study)
    assert "secret" not in str(refused.value)
