"""Load a study from TOML or a mapping. A fault becomes a message that names its key."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from datetime import date, time
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from betterworld.core.errors import InputError, listing, suggestion
from betterworld.core.templates import input_error
from betterworld.schemas.study import Study
from betterworld.schemas.study.data import FRAME
from betterworld.schemas.study.limits import LARGEST_STUDY, check_text, check_values
from betterworld.schemas.study.transformation import KINDS, Custom, Identity

M = TypeVar("M", bound=BaseModel)


def load_study(source: str | Path | Mapping[str, Any]) -> Study:
    """Read a study file, or the same keys as a mapping, and make its paths absolute."""
    if isinstance(source, Mapping):
        return _with_absolute_paths(_complete(parse(Study, source)), Path.cwd())
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"A study is a file's path or a mapping of its keys, not {_shown(source)}. A frame "
            'goes in the mapping, as {"data": {"path": frame, ...}, ...}.'
        )
    path = Path(source)
    return _with_absolute_paths(_complete(parse(Study, _keys_in(path))), path.absolute().parent)


def _complete(study: Study) -> Study:
    """Refuse a new study that needs `data.favourable` and lacks it. Stored studies are exempt."""
    corrects = not isinstance(study.transformation, Identity)
    if study.data.favourable is None and (corrects or study.decision):
        raise InputError(
            f"data.favourable: this is required with a {'correction' if corrects else 'decision'}, "
            "which could otherwise run backwards. Under [data], give the value of "
            f'"{listing([study.data.outcome])}" that is good for the person: favourable = 1 for '
            '1, yes or true, favourable = 0 for 0, no or false, or favourable = "its text".',
            key="data.favourable",
        )
    return study


def _keys_in(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_STUDY + 1)
        if len(content) > LARGEST_STUDY:
            raise InputError(
                f"{path} is over {LARGEST_STUDY >> 20} MiB, the limit for a study file. If it is "
                "a table, `betterworld init DATA` prints a study for it."
            )
        check_text(text := re.sub("\r\n?", "\n", content.decode("utf-8-sig")))
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"{path} is not a study file, which is TOML saved as UTF-8: {error}. "
            "`betterworld init DATA` prints one to start from."
        ) from None


def parse(model: type[M], keys: Mapping[str, Any]) -> M:
    """Validate a mapping as a pydantic model, or raise InputError with a line per bad key."""
    check_values(keys)
    try:
        settings = model.model_validate(keys)
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for details in error.errors():
            key, complaint = _explained(model, details)
            faults.setdefault(key, []).append(complaint)
        named, lines = list(faults), [" Or: ".join(dict.fromkeys(f)) for f in faults.values()]
        template = "\n".join(f"{{named[{n}]:term}}: {{lines[{n}]}}" for n in range(len(lines)))
        raise input_error(template, named=named, lines=lines, key=named[0]) from None
    _refuse_booleans_as_numbers(keys, settings.model_dump(by_alias=True))
    return settings


def _refuse_booleans_as_numbers(given: Any, read: Any, *path: str) -> None:
    """Refuse `true` or `false` wherever pydantic read it as the number 1 or 0."""
    if isinstance(given, bool | np.bool_) and type(read) in (int, float):
        key = ".".join(path)
        raise input_error(
            "{key:term}: should be a number, not {given}.", key=key, given=str(given).lower()
        )
    if isinstance(given, Mapping) and isinstance(read, Mapping):
        for name in given:
            _refuse_booleans_as_numbers(given[name], read.get(name), *path, name)


def _explained(root: type[BaseModel], details: ErrorDetails) -> tuple[str, str]:
    path, section = _located(root, details["loc"])
    key = ".".join(path)
    match details["type"]:
        case "extra_forbidden":
            known = [field.alias or name for name, field in section.model_fields.items()]
            hint = suggestion(path[-1], known) or f" The keys here are {listing(known, 30)}."
            return key, f"unknown key.{hint}"
        case "missing":
            return key, "this is required. Add it."
        case "union_tag_invalid" | "union_tag_not_found":
            tag = details.get("ctx", {}).get("tag")
            found = f'there is no kind "{tag}".{suggestion(tag, KINDS)}' if tag else "missing."
            return f"{key}.kind", f"{found} The kinds are {listing(KINDS)}."
        case "too_short":
            return key, "this is empty. List at least one."
        case "value_error":
            return key, f"{details['msg'].removeprefix('Value error, ')}."
    return (
        key,
        f"{details['msg'].replace('Input should', 'should')}, not {_shown(details['input'])}.",
    )


def _shown(value: Any) -> str:
    """Abbreviate a value for an error. A frame or array gives only its type, as it holds rows."""
    if isinstance(value, str | int | float | date | time | PathLike | None):
        return reprlib.repr(value)
    return f"a {type(value).__name__}"


def _located(
    section: type[BaseModel], location: tuple[int | str, ...]
) -> tuple[list[str], type[BaseModel]]:
    """Turn a pydantic error's location into the user's key path and the section that has it."""
    path: list[str] = []
    for step in map(str, location):
        if path[-1:] == ["transformation"] and step in KINDS:
            section = KINDS[step]
            continue
        path.append(step)
        if step not in section.model_fields:
            break
        annotation = section.model_fields[step].annotation
        inner: list[Any] = [t for t in (annotation, *get_args(annotation)) if _is_section(t)]
        if not inner:
            break
        section = inner[0]
    return path, section


def _is_section(annotation: Any) -> bool:
    return hasattr(annotation, "model_fields")


def _with_absolute_paths(study: Study, folder: Path) -> Study:
    def absolute(path: str, key: str) -> str:
        if "\0" in path:
            raise InputError(f"{key} holds a null character. Take it out.", key=key)
        try:
            return path if path == FRAME or "://" in path else str(folder / Path(path).expanduser())
        except RuntimeError:
            raise InputError(
                f"{key} starts with the home folder of a user that this machine does not have. "
                "Write the path in full, or start it with ./ if the ~ is part of a name.",
                key=key,
            ) from None

    changes: dict[str, Any] = {
        "data": study.data.model_copy(update={"path": absolute(study.data.path, "data.path")})
    }
    if isinstance(custom := study.transformation, Custom):
        source, _, name = custom.object.rpartition(":")
        if source.endswith(".py"):
            located = f"{absolute(source, 'transformation.object')}:{name}"
            changes["transformation"] = custom.model_copy(update={"object": located})
    return study.model_copy(update=changes)
