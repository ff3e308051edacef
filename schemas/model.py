"""model/model.json: all that scoring needs, apart from the trees that lie beside it as text."""

from dataclasses import replace
from typing import Final, Literal, Self

from pydantic import BaseModel, ConfigDict

from betterworld.core.columns.profile import ColumnProfile
from betterworld.core.columns.values import Kind
from betterworld.core.model import Model
from betterworld.core.model.adverse import JustPassing
from betterworld.core.model.older import completed
from betterworld.schemas.study.data import Dialect

MODEL_FORMAT: Final = 3
"""Each format only adds fields to the last, with defaults that leave old scores the same."""


class SavedModel(BaseModel):
    """The contents of model.json. Nested field names are the format too: renaming breaks it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[1, 2, 3] = MODEL_FORMAT
    id: str | None
    """The column that names a person, which scoring passes through."""
    kinds: dict[str, Kind]
    """The columns that scoring needs."""
    dialect: Dialect
    model: Model
    profiles: dict[str, ColumnProfile] = {}
    """What those columns looked like in training. Without them, scoring compares nothing."""
    passing: JustPassing | None = None
    """What adverse reasons are measured against, if the study had a `[decision]`."""

    def completed(self) -> Self:
        """Upgrade a model saved in an older format, inferring the fields that it lacks."""
        if self.format_version >= 3:
            return self
        model, profiles = completed(self.model, self.profiles, self.kinds)
        # Its rules and times are read as they were in training.
        model = replace(model, cohorts=replace(model.cohorts, nan_is_missing=False))
        zone = {"time_zone": "UTC"} if "date" in self.kinds.values() else {}
        dialect = self.dialect.model_copy(update=zone)
        return self.model_copy(update={"model": model, "profiles": profiles, "dialect": dialect})
