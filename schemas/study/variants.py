"""Variants of a study: one for each combination of the values that a sweep gives its keys."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice, product
from math import prod
from typing import Any

from pydantic_core import to_jsonable_python

from betterworld.core.errors import InputError, listing
from betterworld.core.text import as_toml
from betterworld.schemas.study import Study
from betterworld.schemas.study.loading import load_study

MOST_VARIANTS = 100
_EXAMPLE = "--vary transformation.strength=0,0.5,1 or --vary 'model.blind=[],[\"sex\"]'"

Vary = dict[str, list[Any]]
"""The values to try, as plain JSON, by dotted study key."""


@dataclass(frozen=True)
class Variant:
    """A study with some of its keys changed."""

    changes: dict[str, Any]
    study: Study

    @property
    def name(self) -> str:
        return _name(self.changes)


def parse_vary(options: Iterable[str]) -> Vary:
    """Read the command line's `KEY=V1,V2`, whose values are TOML."""
    vary: Vary = {}
    for option in options:
        key, _, values = (piece.strip() for piece in option.partition("="))
        try:
            (parsed,) = tomllib.loads(f"values = [{values}\n]").values()
        except (ValueError, RecursionError):
            parsed = []
        if not (key and parsed):
            raise InputError(
                f"--vary {listing([option])} is not a key, then =, then values as a study file "
                f"would have them, with commas between and text in quotes. For example {_EXAMPLE}."
            )
        if key in vary:
            raise InputError(
                f"--vary names {key} twice. Give all its values in one, with commas.", key=key
            )
        vary[key] = parsed
    return vary


def checked_vary(vary: Mapping[str, Iterable[Any]]) -> Vary:
    """Validate a sweep's values (no repeats, up to MOST_VARIANTS combinations); return JSON."""
    if not isinstance(vary, Mapping) or not vary:
        raise InputError(f"A sweep needs a study key and the values to try, as in {_EXAMPLE}.")
    checked = {str(key): _values(key, values) for key, values in vary.items()}
    if prod(map(len, checked.values())) > MOST_VARIANTS:
        raise InputError(
            f"These values make more than {MOST_VARIANTS} variants, which is the limit. Vary "
            "fewer keys at once, or try fewer values."
        )
    return checked


def variants_of(study: Study, vary: Vary) -> list[Variant]:
    """Build a study for each combination of the values in `vary`, the last key changing fastest."""
    combinations = (dict(zip(vary, values, strict=True)) for values in product(*vary.values()))
    return [Variant(changes, changed(study, changes)) for changes in combinations]


def spelled(value: Any) -> str:
    """Format a setting's value as JSON text, as it appears in the name of a sweep's variant."""
    return json.dumps(value, ensure_ascii=False)


def study_toml(keys: Mapping[str, Any]) -> str:
    """Write a mapping of study settings as the text of a TOML study file."""
    sections = {name: value for name, value in keys.items() if isinstance(value, dict)}
    lines = [f"{key} = {as_toml(value)}" for key, value in keys.items() if key not in sections]
    for name, section in sections.items():
        spell = as_toml if name == "reasons" else str  # Its keys are the user's own words.
        lines += ["", f"[{name}]", *(f"{spell(k)} = {as_toml(v)}" for k, v in section.items())]
    return "\n".join(lines).lstrip() + "\n"


def _values(key: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Give the values of {key} as a list, even if there is only one.", key=key)
    try:
        listed = list(islice(values, MOST_VARIANTS + 1))
        plain: list[Any] = to_jsonable_python(listed, fallback=lambda array: array.tolist())
    except (AttributeError, ValueError):
        raise InputError(
            f"The values of {key} must be such as a study file can hold.", key=key
        ) from None
    if not plain:
        raise InputError(f"{key} has no values to try. Give at least one.", key=key)
    for place, value in enumerate(plain):
        if value in plain[:place]:
            raise InputError(
                f"{_name({key: value})} is given twice. Give each value once.", key=key
            )
    return plain


def changed(study: Study, changes: Mapping[str, Any]) -> Study:
    """Return a validated copy of the study, with new values for dotted keys such as `data.id`."""
    keys = study.model_dump(mode="json", exclude_unset=True)
    try:
        # A whole section is replaced first, so that a key inside it can vary too.
        for key in sorted(changes, key=len):
            *sections, last = key.split(".")
            table = keys
            for section in sections:
                if not isinstance(table := table.setdefault(section, {}), dict):
                    raise InputError(
                        f"{key}: {section} holds a value, and no keys of its own.", key=key
                    )
            table[last] = deepcopy(changes[key])
        return load_study(keys)
    except InputError as error:
        raise InputError(
            f"In the variant {listing([_name(changes)])}:\n{error}", key=error.key
        ) from None


def _name(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={spelled(value)}" for key, value in changes.items())
