"""What a model's scores do when a person's group is changed and all else is kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, sums_by
from betterworld.core.holdout import Scored
from betterworld.core.model import Model, Prediction
from betterworld.core.worldviews.entry import SpaceName
from betterworld.core.worldviews.panel import Panel

_MOST_PEOPLE = 3_000


@dataclass(frozen=True)
class ScoreChanges:
    """Each group's mean absolute score change if put in the reference group, and standard error."""

    mean: Floats
    error: Floats
    exact: bool


def swapped_changes(
    model: Model, sample: Scored, columns: Sequence[str], panel: Panel
) -> dict[SpaceName, ScoreChanges]:
    """Measure how far each group's scores move when its people are put in the reference group.

    `columns` make the groups, and take their values from people of the reference. The sample's
    scores must be this model's.
    """
    # A group's places are in random order, so the first of them are a sample.
    parts = [part[: _MOST_PEOPLE // len(panel.parts[1:])] for part in panel.parts[1:]]
    places = np.concatenate(parts)
    people, rows = sample.people, panel.rows[places]
    donors = panel.rows[np.resize(panel.parts[0], len(places))]
    swapped = [people.get_column(c.name)[donors] if c.name in columns else c for c in people[rows]]
    before = Prediction(sample.score[rows], sample.real_score[rows])
    blind = set(columns).isdisjoint(model.columns)
    after = before if blind else model.predict(pl.DataFrame(swapped))
    group = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    share = panel.weight[places] / np.bincount(group, panel.weight[places])[group]

    def changes(own: Floats, swapped: Floats) -> ScoreChanges:
        change = np.abs(swapped - own)
        mean = sums_by(group, share * change, len(parts))
        error = np.sqrt(np.bincount(group, (share * (change - mean[group])) ** 2))
        whole = len(places) == len(panel.weight) - len(panel.parts[0])
        return ScoreChanges(mean, error, panel.exact and whole)

    return {
        "real_score": changes(before.real, after.real),
        "better_score": changes(before.better, after.better),
    }
