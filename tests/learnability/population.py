"""A table with known probabilities, and the shortest ways to judge a correction on it."""

import numpy as np
import polars as pl

from betterworld.core.columns.survey import Survey
from betterworld.core.groups import Crossed
from betterworld.core.learnability.decision import decide
from betterworld.core.transformations.custom import Custom


def population(rows, seed=0):
    """The isles, incomes from 40 to 42, and each remainder of id / 50 hold 2% of people."""
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b"], rows)
    chance = np.where(group == "a", 0.6, 0.35) + rng.uniform(-0.3, 0.3, rows)
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "group": group,
            "region": rng.choice(["north", "south", "isles"], rows, p=[0.49, 0.49, 0.02]),
            "income": rng.uniform(0, 100, rows),
            "chance": chance,
            "y": (rng.random(rows) < chance).astype(np.int8),
        }
    )


def study(table, folder, transformation, data=None, **sections):
    table.write_parquet(folder / "table.parquet")
    keys = {
        "path": str(folder / "table.parquet"),
        "outcome": "y",
        "favourable": 1,
        "ignore": ["chance"],
    }
    keys |= {"id": "id"} if "id" in table.columns else {}
    return {"data": keys | (data or {}), "transformation": transformation, **sections}


def custom(folder, source, name="correct", **keys):
    """A `[transformation]` section for this source code."""
    (folder / "mine.py").write_text(f"import numpy as np\n{source}\n")
    return {"kind": "custom", "object": f"{folder / 'mine.py'}:{name}", **keys}


def probed(code, seed=0, rows=1_000):
    """The finding for an object, with no groups declared."""
    people = population(rows, seed).drop("chance", "y")
    survey = Survey()
    survey.add(people.drop("id"))
    codebook, _ = survey.codebook([])
    coders = {name: column.coder for name, column in codebook.columns.items()}
    correction = Custom("mine", code, Crossed(), tuple(people.columns))
    return decide(correction, correction.members(people), coders, seed)[0]
