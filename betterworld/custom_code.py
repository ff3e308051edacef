"""Import the object that a custom transformation names, always as it now stands on disk."""

import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from uuid import uuid4

import cloudpickle

from betterworld.core.errors import InputError, suggestion
from betterworld.core.transformations.custom import Custom, described

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_FROM_A_FILE = "betterworld_custom"
_IN_MEMORY = "in memory"
_importing = threading.Lock()


@dataclass(frozen=True)
class Loaded:
    """The user's function or object, and the hashes of the code behind it."""

    code: Any
    digests: dict[str, str]
    """By name, for the object's module and every module of the user's own that it imports."""


def load_object(reference: str) -> Loaded:
    """Import the object that "file.py:name" or "package.module:name" refers to."""
    source, _, name = reference.rpartition(":")
    try:
        with _importing, _afresh(source) as imported:
            module = _run(source) if source.endswith(".py") else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The transformation {reference} failed to import: {described(error)} "
            "Fix it, or transformation.object.",
            key="transformation.object",
        ) from error
    if not hasattr(module, name):
        raise InputError(
            f'The transformation {reference} does not exist: {source} defines no "{name}".'
            f"{suggestion(name, dir(module))}",
            key="transformation.object",
        )
    homes = (
        sys.modules.get(getattr(v, "__module__", None) or "", v) for v in vars(module).values()
    )
    modules = (module, *imported, *filter(_is_users, homes))
    files = sorted({m.__name__: at for m in modules if (at := vars(m).get("__file__"))}.items())
    code, digests = getattr(module, name), {name: _sha256(file) for name, file in files}
    if source == "__main__":
        # What a notebook defines is in no file, and can change between two runs.
        digests[_IN_MEMORY] = uuid4().hex
        with suppress(Exception):
            digests[_IN_MEMORY] = hashlib.sha256(cloudpickle.dumps(code)).hexdigest()
    return Loaded(code, digests)


def edited_modules(reference: str, digests: Mapping[str, str]) -> list[str]:
    """List the custom code's modules that are missing or whose hashes changed, running none."""
    source = reference.rpartition(":")[0]
    with _importing, _afresh(source):
        named = (name for name in digests if name != _IN_MEMORY)
        files = {name: source if name == _FROM_A_FILE else _file_of(name) for name in named}
    return [
        file or name
        for name, file in files.items()
        if not (file and Path(file).is_file() and _sha256(file) == digests[name])
    ]


def _file_of(module: str) -> str | None:
    """Find a module's file without importing the packages above it."""
    top, *rest = module.split(".")
    spec = importlib.util.find_spec(top)
    for name in rest:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(name, folders)
    return spec.origin if spec else None


def _sha256(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


class Portable(Custom):
    """A custom correction that pickles the user's code, so a worker needs only its libraries."""

    def __getstate__(self) -> dict[str, Any]:
        try:
            return vars(self) | {"_code": cloudpickle.dumps(self._code)}
        except Exception as error:
            raise self.fault(
                f"cannot be sent to a worker: {described(error)} Keep open files, connections "
                "and locks out of it, or run without Dask."
            ) from error

    def __setstate__(self, state: dict[str, Any]) -> None:
        try:
            code = cloudpickle.loads(state["_code"])
        except (ImportError, AttributeError) as error:
            # Raised here, it would be lost among the cluster's own errors.
            code = partial(_stranded, str(error))
        vars(self).update(state, _code=code)


def _stranded(reason: str, *_: object) -> NoReturn:
    raise ImportError(f"a worker cannot rebuild it ({reason}). Install that on every worker")


@contextmanager
def _afresh(source: str) -> Iterator[list[ModuleType]]:
    """Make the user's modules import anew in this context, then unload them into the yielded list.

    So a long-lived process sees every edit, and cloudpickle, which finds no module to refer to,
    sends the code itself.
    """
    from_file = source.endswith(".py")
    folder = Path(source).parent if from_file else Path.cwd()

    def nearby(name: str) -> bool:
        top = name.partition(".")[0]
        beside = (folder / top).is_dir() or (folder / f"{top}.py").is_file()
        return beside or (not from_file and top == source.partition(".")[0])

    held = {n: m for n, m in sys.modules.copy().items() if _is_users(m) and nearby(n)}
    held.pop("__main__", None)
    for name in held:
        del sys.modules[name]
    importlib.invalidate_caches()
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    imported: list[ModuleType] = []
    sys.path.append(str(folder))
    # Bytecode is matched to its source by size and by the second, which a quick edit can keep.
    sys.dont_write_bytecode = True
    try:
        yield imported
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        fresh = (n for n in set(sys.modules) - before if _is_users(sys.modules[n]))
        imported += [sys.modules.pop(name) for name in list(fresh)]
        sys.modules.pop(_FROM_A_FILE, None)
        sys.modules.update(held)


def _run(path: str) -> ModuleType:
    module = sys.modules[_FROM_A_FILE] = ModuleType(_FROM_A_FILE)
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


def _is_users(module: object) -> bool:
    # Some compiled objects only claim the class of a module.
    if not issubclass(type(module), ModuleType):
        return False
    # Not by attribute, which would wake a lazy module.
    known = object.__getattribute__(module, "__dict__")
    file, ours = (
        known.get("__file__") or "",
        known.get("__name__", "").split(".")[0] == "betterworld",
    )
    return file.endswith(".py") and not (ours or file.startswith(_INSTALLED) or "-packages" in file)
