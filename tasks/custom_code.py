"""Import the object that a custom transformation names, always as it now stands on disk."""

import hashlib
import importlib
import sys
import sysconfig
import threading
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from betterworld.core.errors import InputError, suggestion
from betterworld.core.transformations.custom import described

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_importing = threading.Lock()
_user_modules: set[str] = set()


@dataclass(frozen=True)
class Loaded:
    code: Any
    digest: str
    """Covers the object's module, and every module of the user's own that it imports."""


def load_object(reference: str) -> Loaded:
    source, _, name = reference.rpartition(":")
    with _importing:
        try:
            module, files = _imported(source)
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The transformation {reference} failed to import: {described(error)} "
                "Fix it, or transformation.object."
            ) from None
    if not hasattr(module, name):
        raise InputError(
            f'The transformation {reference} does not exist: {source} defines no "{name}".'
            f"{suggestion(name, dir(module))}"
        )
    digests = sorted(hashlib.sha256(Path(file).read_bytes()).digest() for file in files)
    return Loaded(getattr(module, name), hashlib.sha256(b"".join(digests)).hexdigest())


def _imported(source: str) -> tuple[ModuleType, set[str]]:
    # A long-lived process must see edits, so forget what the last import brought in.
    while _user_modules:
        sys.modules.pop(_user_modules.pop(), None)
    importlib.invalidate_caches()
    folder = str(Path(source).parent if source.endswith(".py") else Path.cwd())
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.append(folder)
    # Bytecode is matched to its source by size and by the second, which a quick edit can keep.
    sys.dont_write_bytecode = True
    try:
        module = _run(source) if source.endswith(".py") else importlib.import_module(source)
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = bytecode
        fresh = {name for name in set(sys.modules) - before if _is_users(sys.modules[name])}
        _user_modules.update(fresh)
    used = (sys.modules.get(getattr(v, "__module__", None) or "", v) for v in vars(module).values())
    own = [m for m in (*used, *(sys.modules[name] for name in fresh)) if _is_users(m)]
    return module, {m.__file__ for m in (module, *own) if m.__file__}


def _run(path: str) -> ModuleType:
    module = sys.modules["betterworld_custom"] = ModuleType("betterworld_custom")
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


def _is_users(module: object) -> bool:
    if not isinstance(module, ModuleType) or module.__name__.split(".")[0] == "betterworld":
        return False
    file = vars(module).get("__file__") or ""
    return file.endswith(".py") and not file.startswith(_INSTALLED) and "-packages" not in file
