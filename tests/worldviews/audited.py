"""The table `worldviews` for columns and scores made up by a test."""

import numpy as np
import polars as pl

from betterworld.core.columns.survey import Survey
from betterworld.core.groups import Crossed
from betterworld.core.holdout import Scored
from betterworld.findings import messages
from betterworld.schemas.study.loading import load_study
from betterworld.tasks.audit.worldviews import worldview_tables


def arguments(columns, real, better, outcome=None, weight=None, person=None, **worldview):
    """The column `group` makes the groups. Every column but the construct's is a feature."""
    people, rows = pl.DataFrame(columns), len(real)
    stated = {"worldview": {"belief": "structural_bias", "reason": "A test."} | worldview}
    study = load_study(
        {"data": {"path": "none", "outcome": "y"}, "transformation": {"kind": "identity"}}
        | (stated if worldview else {})
    )
    survey = Survey()
    survey.add(people)
    hidden = study.worldview.columns if worldview else ()
    codebook, _ = survey.codebook(name for name in people.columns if name not in hidden)
    if outcome is None:
        outcome = np.random.default_rng(99).random(rows) < real
    person = np.arange(rows) if person is None else person
    weight = np.ones(rows) if weight is None else weight
    repeats = np.bincount(person)[person].astype(float)
    sample = Scored(people, person, repeats, weight, outcome * 1.0, better, better, real)
    return sample, Crossed(codebook.coders(["group"])), codebook, study


def audited(*columns_and_scores, model=None, **keys):
    tables, warnings = worldview_tables(*arguments(*columns_and_scores, **keys), model)
    return pl.read_parquet(tables["worldviews"]), messages(warnings)


def row(table, measure, **keys):
    return table.filter(measure=measure, **keys).row(0, named=True)
