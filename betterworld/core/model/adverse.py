"""Adverse reasons: what cost each person most, against people who just pass the decision."""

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
class Reason:
    """Some columns, and the wording under which they are reported together."""

    wording: str
    columns: tuple[str, ...]
    protected: bool = False

    def values(self, people: pl.DataFrame) -> pl.Series:
        """Each person's value as text, like "2" or, for several columns, "may = 2, june = 0"."""
        first, *others = texts = [labels(people.get_column(name)) for name in self.columns]
        named = (f"{n} = " + t.fill_null("blank") for n, t in zip(self.columns, texts, strict=True))
        return pl.select(pl.concat_str(named, separator=", ")).to_series() if others else first


@dataclass(frozen=True)
class JustPassing:
    """What a model stores to give reasons. Each column that it reads is in one of `reasons`."""

    reasons: tuple[Reason, ...]
    references: References
    select: Literal["highest", "lowest"] = "highest"

    def moved(self, model: Model, people: pl.DataFrame) -> Floats:
        """Each reason's part in each person's score, negative if it is away from being selected.

        Shapley values are taken on the log odds, where a model is nearest to a sum, and scaled so
        that they add up to the step in the score.
        """

        def log_odds(rows: pl.DataFrame) -> Floats:
            return logit(model.predict(rows).better)

        references = self.references.frame
        values = shapley_values(log_odds, people, references, [r.columns for r in self.reasons])
        origin, own = log_odds(references).mean(), log_odds(people)
        slope = expit(origin) * expit(-origin)
        scale = ratio(abs(expit(own) - expit(origin)), abs(own - origin), slope)
        return values * scale[:, None] * (1 if self.select == "highest" else -1)

    def listed(self, model: Model, people: pl.DataFrame, most: int) -> list[pl.Series]:
        """Each person's `most` costly reasons and, apart, every protected one that cost them."""
        moved = self.moved(model, people)
        order = np.argsort(moved, axis=1, kind="stable")
        adverse = np.take_along_axis(moved, order, axis=1) < -_ROUNDING
        chosen = {
            "adverse_reasons": adverse & (np.arange(len(self.reasons)) < most),
            "protected_reasons": adverse
            & np.array([r.protected for r in self.reasons], bool)[order],
        }
        wordings = pl.Series([reason.wording for reason in self.reasons], dtype=pl.String)
        values = pl.concat([wordings[:0], *(reason.values(people) for reason in self.reasons)])
        columns = []
        for name, kept in chosen.items():
            row, place = kept.nonzero()[0], order[kept]
            entries = {
                "row": row,
                "reason": wordings.gather(place),
                "value": values.gather(place * people.height + row),
                "moved": moved[row, place],
            }
            lists = pl.DataFrame(entries).group_by("row").agg(pl.struct(pl.all()).alias(name))
            everyone = pl.DataFrame({"row": np.arange(people.height)})
            lists = everyone.join(lists, "row", "left", maintain_order="left")
            columns.append(lists.get_column(name).cast(_LISTED).fill_null([]))
        return columns
