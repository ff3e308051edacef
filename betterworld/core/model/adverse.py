"""Adverse-action reasons: what hurt a person's score most, compared with people who just pass."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import expit

from betterworld.core.arrays import Floats, ratio
from betterworld.core.columns.values import labels
from betterworld.core.model import Model
from betterworld.core.model.predictor import logit
from betterworld.core.model.references import References
from betterworld.core.model.shapley import shapley_values

_LISTED = pl.List(pl.Struct({"reason": pl.String, "value": pl.String, "moved": pl.Float64}))
_ROUNDING = 1e-9


@dataclass(frozen=True)
class JustPassing:
    """A stored summary of people who just pass the decision, for giving adverse-action reasons."""

    reasons: dict[str, tuple[str, ...]]
    """All the columns that it reads, by their wording. A `protected` one's is its own name."""
    protected: tuple[str, ...]
    references: References
    select: Literal["highest", "lowest"]

    def listed(self, model: Model, people: pl.DataFrame, most: int) -> list[pl.Series]:
        """List each person's `most` worst adverse reasons, and separately all protected ones."""
        moved, rows = self.moved(model, people), np.arange(people.height)[:, None]
        order = np.argsort(moved, axis=1, kind="stable")
        values = pl.concat([_values(people, columns) for columns in self.reasons.values()])
        entries = {
            "reason": pl.Series(self.reasons.keys()).gather(order.ravel()),
            "value": values.gather((order * people.height + rows).ravel()),
            "moved": moved[rows, order].ravel(),
        }
        ranked = pl.DataFrame(entries).to_struct().reshape(moved.shape).cast(_LISTED)
        entry = pl.element().struct
        adverse = ranked.list.filter(entry.field("moved") < -_ROUNDING)
        protected = adverse.list.filter(entry.field("reason").is_in(self.protected))
        most = min(most, len(self.reasons))
        return [
            adverse.list.head(most).alias("adverse_reasons"),
            protected.alias("protected_reasons"),
        ]

    def moved(self, model: Model, people: pl.DataFrame) -> Floats:
        """Each reason's contribution to each person's score, negative if it hurts their selection.

        Shapley values are taken on the log odds, where a model is nearest to a sum, and scaled so
        that they add up to the score's difference from that of people who just pass.
        """

        def log_odds(rows: pl.DataFrame) -> Floats:
            return logit(model.predict(rows).better)

        references = self.references.frame
        values = shapley_values(log_odds, people, references, list(self.reasons.values()))
        origin, own = log_odds(references).mean(), log_odds(people)
        slope = expit(origin) * expit(-origin)
        scale = ratio(abs(expit(own) - expit(origin)), abs(own - origin), slope)
        return values * scale[:, None] * (1 if self.select == "highest" else -1)


def _values(people: pl.DataFrame, columns: tuple[str, ...]) -> pl.Series:
    """Each person's value as text, like "2" or, for several columns, "may = 2, june = 0"."""
    first, *others = texts = [labels(people.get_column(name)) for name in columns]
    named = (f"{n} = " + text.fill_null("blank") for n, text in zip(columns, texts, strict=True))
    return pl.select(pl.concat_str(named, separator=", ")).to_series() if others else first
