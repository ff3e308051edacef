"""A model as files: one of JSON, and one of text for each set of trees."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from betterworld.core.errors import BetterworldError, DamageError, InputError
from betterworld.schemas.manifest import UNSEALED, is_sealed, refuse_newer, seal
from betterworld.schemas.model import MODEL_FORMAT, SavedModel
from betterworld.store.runs import StoredRun, open_run

MODEL = "model/model.json"
_UNKNOWN_FIELD = {"extra_forbidden", "unexpected_keyword_argument"}


def write_model(saved: SavedModel) -> dict[str, bytes]:
    """Turn a model into files: each one's content, by its path within the run."""
    files: dict[str, bytes] = {}

    def set_aside(trees: str) -> dict[str, str]:
        name = f"trees-{len(files)}.txt"
        content = files[f"model/{name}"] = trees.encode()
        return {"file": name, "sha256": hashlib.sha256(content).hexdigest()}

    keys = saved.model_dump(mode="json")
    _replace_trees(keys["model"], set_aside)
    content = json.dumps({**keys, "checksum": UNSEALED}, ensure_ascii=False, allow_nan=False)
    return {MODEL: seal(content.encode()), **files}


def read_model(read: Callable[[str], bytes]) -> SavedModel:
    """Load a model and check its files. `read` gives a file by its path within the run."""

    def fetched(reference: dict[str, str]) -> str:
        content = read(name := f"model/{reference['file']}")
        # LightGBM crashes the process on a file that is cut short or has other line ends.
        if hashlib.sha256(content).hexdigest() != reference["sha256"]:
            raise DamageError(f"{name} is not the file that was saved. Copy the model again.")
        return content.decode()

    refuse_newer(content := read(MODEL), MODEL, MODEL_FORMAT)
    try:
        keys = json.loads(content)
        _replace_trees(keys["model"], fetched)
        checksum = keys.pop("checksum", None)
        saved = SavedModel.model_validate(keys)
        # Format 1 had no checksum.
        if is_sealed(content, checksum) if checksum else saved.format_version == 1:
            return saved.completed()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        if isinstance(error, ValidationError) and _is_from_later_release(error):
            raise InputError(
                f"{MODEL} has parts that this release does not know, so a later one wrote it. "
                "Upgrade betterworld."
            ) from None
    raise DamageError(f"{MODEL} is not the file that was saved. Copy the model again.")


def open_model(path: str | Path) -> tuple[SavedModel, StoredRun | None]:
    """Load the model of a store's current run, of one run or of a `model` folder, with its run.

    Equal input gives equal model files, so they cannot name a run: a copied folder has none.
    """
    if not is_model_folder(path):
        run = open_run(path)
        return read_model(run.read), run

    def read(name: str) -> bytes:
        file = Path(path) / Path(name).name
        if not file.is_file():
            raise DamageError(f"{file} is missing. Copy the whole model folder.")
        return file.read_bytes()

    saved, above = read_model(read), Path(path).resolve().parent
    with suppress(BetterworldError, OSError):
        run = open_run(above)
        if run.manifest.files[MODEL] == hashlib.sha256(read(MODEL)).hexdigest():
            return saved, run
    return saved, None


def is_model_folder(path: str | Path) -> bool:
    """Whether this is a run's `model` folder, or a copy of one."""
    return (Path(path) / "model.json").is_file()


def _replace_trees(node: Any, change: Callable[[Any], Any]) -> None:
    for key, child in node.items():
        if key == "trees":
            node[key] = change(child)
        elif isinstance(child, dict) and key != "cohorts":  # whose names are the user's
            _replace_trees(child, change)


def _is_from_later_release(error: ValidationError) -> bool:
    """Whether some object in the model's JSON failed validation only for having unknown fields.

    Damage to a field's name also leaves the real field missing.
    """
    faults: dict[tuple[int | str, ...], set[str]] = {}
    for details in error.errors():
        faults.setdefault(details["loc"][:-1], set()).add(details["type"])
    return any(kinds <= _UNKNOWN_FIELD for kinds in faults.values())
