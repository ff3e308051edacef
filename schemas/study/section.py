"""The base class and field types that the sections of a study file share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from betterworld.core.columns.values import Value


class Section(BaseModel):
    """Base class of a study file's sections: immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _once_each(value: Any) -> Any:
    names = _listed(value)
    return list(dict.fromkeys(names)) if all(isinstance(n, str) for n in names) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_once_each)]
Values = Annotated[tuple[Value, ...], BeforeValidator(_listed), Field(min_length=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]
