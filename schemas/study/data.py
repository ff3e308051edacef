"""The `[data]` section: where the table is, how it is saved, and what its columns are for."""

import re
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from betterworld.core.score_direction import ScoreIs
from betterworld.schemas.study.section import Names, Section, Share, Values

FRAME = "the frame"
"""The `data.path` of a table that was given in memory."""

Missing = Annotated[
    Annotated[Values, Tag("list")] | Annotated[dict[str, Values], Tag("table")],
    Discriminator(lambda value: "table" if isinstance(value, dict) else "list"),
]


class Dialect(Section):
    """How a table is saved. A model keeps these keys, to read the files that it scores."""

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
    features: Names | None = None
    ignore: Names = ()
    categorical: Names = ()
    id: str | None = None
    weight: str | None = None
    score: str | None = None
    score_is: ScoreIs = "favourable"
    time: str | None = None
    holdout: Share = 0.25
