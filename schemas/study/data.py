"""The `[data]` section: where the table is, how it is saved, and what its columns are for."""

import re
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from betterworld.core.columns.coders import Categories
from betterworld.core.model.predictor import GivenScore
from betterworld.core.proxies import Proxy
from betterworld.core.score_direction import ScoreIs
from betterworld.schemas.study.section import Names, Section, Share, Values

FRAME = "the frame"
"""The `data.path` of a table that was given in memory."""
_HOLDOUT = 0.25

Missing = Annotated[
    Annotated[Values, Tag("list")] | Annotated[dict[str, Values], Tag("table")],
    Discriminator(lambda value: "table" if isinstance(value, dict) else "list"),
]


class Dialect(Section):
    """File-reading options, such as encoding and separator. A model keeps them for scoring."""

    encoding: str = "utf-8"
    separator: Annotated[str, Field(pattern=r"^[\t -!#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    time_zone: Literal["UTC"] | None = None
    """Where times that carry a zone are read. By default each keeps the clock that it shows."""
    column_names: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    missing: Missing | None = None
    """Values that stand for no value: in every column, or by the column's name."""
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except (LookupError, UnicodeError):
            raise ValueError(
                f'there is no encoding "{encoding}". Common ones are utf-8, cp1252 and utf-16'
            ) from None
        return encoding

    @field_validator("date_format")
    @classmethod
    def _names_a_date(cls, form: str | None) -> str | None:
        parts = re.findall("%(.?)", re.sub("%[YB]", lambda part: part[0].lower(), form or ""))
        if form is not None and "".join(sorted(parts)) not in ("dmy", "bdy", "my", "by"):
            raise ValueError('write it with %m or %b, %Y or %y, any %d, and no time: "%d/%m/%Y"')
        return form


class Data(Dialect):
    path: str
    outcome: str
    favourable: Values | None = None
    unfavourable: Values | None = None
    """Outcomes that look unrecorded, such as "Unknown", and do count as failures."""
    unobserved: bool = False
    """Whether a blank outcome is an applicant whose outcome was never seen."""
    features: Names | None = None
    ignore: Names = ()
    categorical: Names = ()
    id: str | None = None
    weight: str | None = None
    score: str | None = None
    score_is: ScoreIs = "favourable"
    score_scale: Literal["probability", "points"] = "probability"
    time: str | None = None
    holdout: Share = _HOLDOUT
    folds: Annotated[int, Field(ge=2, le=10)] | None = None
    """In place of a holdout: each fold is scored by a model that learned from the others."""
    proxies: dict[str, Annotated[dict[str, str], Field(min_length=2)]] = Field(default_factory=dict)
    """For each column of groups that the table lacks, the column of each group's probability."""
    known_groups: dict[str, str] = Field(default_factory=dict)
    """For some of those, a column that has the true group of some people."""

    @field_validator("folds")
    @classmethod
    def _is_the_only_split(cls, folds: int | None, info: ValidationInfo) -> int | None:
        if folds and info.data.get("time"):
            raise ValueError("folds would test on the past, and data.time is set. Remove one")
        if folds and info.data.get("holdout", _HOLDOUT) != _HOLDOUT:
            raise ValueError("folds take the place of data.holdout. Remove one")
        return folds

    @model_validator(mode="after")
    def _keeps_proxies_apart(self) -> Self:
        if stray := self.known_groups.keys() - self.proxies.keys():
            raise ValueError(f'known_groups names "{min(stray)}". Add it to data.proxies')
        roles = {self.outcome, self.id, self.weight, self.score, self.time, *(self.features or ())}
        if taken := roles & {*self.proxies, *self.proxy_columns}:
            raise ValueError(f'"{taken.pop()}" tells a group, so take it out of its other key')
        return self

    @property
    def proxy_columns(self) -> dict[str, str]:
        """Map each column of group probabilities or known groups to the key that names it."""
        keys = {c: f"data.proxies.{n}" for n, of in self.proxies.items() for c in of.values()}
        return dict(sorted(keys.items())) | dict.fromkeys(
            self.known_groups.values(), "data.known_groups"
        )

    def bound_proxies(self) -> tuple[Proxy, ...]:
        """Build a `Proxy` for each protected attribute that is given as group probabilities.
        If its column of known groups has the attribute's own name, that is stored under another."""
        found = []
        for name, columns in sorted(self.proxies.items()):
            groups, known = tuple(sorted(columns)), self.known_groups.get(name)
            stored = f"known {name}" if known == name else known
            found.append(
                Proxy(Categories(name, groups), tuple(map(columns.__getitem__, groups)), stored)
            )
        return tuple(found)

    def given_score(self, column: str) -> GivenScore:
        """Describe `column` as an existing score, with this study's direction and scale."""
        return GivenScore(column, score_is=self.score_is, points=self.score_scale == "points")
