"""A world with known probabilities, in which one column is a proxy for the group."""

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.tasks.finished import FinishedStages
from tests.pipeline import train


def applicants(rows, seed=0, shares=(0.6, 0.4)):
    """Each later group has less skill. `area` tells the groups apart, and not the outcome."""
    rng = np.random.default_rng(seed)
    group = rng.choice(len(shares), rows, p=shares)
    lower = group / (len(shares) - 1)
    skill = rng.normal(size=rows) - 0.8 * lower
    truth = expit(1.2 * skill)
    return pl.DataFrame(
        {
            "group": np.array(list("abcd"))[group],
            "skill": skill,
            "area": rng.normal(size=rows) + 2 * lower,
            "noise": rng.normal(size=rows),
            "truth": truth,
            "y": (rng.random(rows) < truth).astype(int),
        }
    )


def study(table, transformation, data=None, **sections):
    """It learns from the features, unless `data` names "truth" as the score."""
    data = data or {}
    ignore = [] if data.get("score") == "truth" else ["truth"]
    keys = {"path": table, "outcome": "y", "favourable": 1, "ignore": ignore}
    return {"data": keys | data, "transformation": transformation, **sections}


def fitted(folder, table, transformation, data=None, audited=False, **sections):
    return train(study(table, transformation, data, **sections), folder, audited=audited)


def rates(people, score, share=None, threshold=None, select="highest"):
    """Each group's selection rate, in the order of their names."""
    sign = 1 if select == "highest" else -1
    score = sign * np.asarray(score)
    cut = np.quantile(score, 1 - share) if threshold is None else sign * threshold
    chosen = people.select("group", chosen=score >= cut)
    return chosen.group_by("group").mean().sort("group")["chosen"].to_numpy()


def findings(trained):
    return {f.code: f for f in FinishedStages(None, trained.stages).findings}
