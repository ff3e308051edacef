"""The versions of all the code that a result depends on."""

import hashlib
import platform
import re
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path

from pydantic_core import to_json


@cache
def versions() -> dict[str, str]:
    """A hash of our own source, and the versions of Python and of each library that we need."""
    code = hashlib.sha256()
    for name, path in sorted(_source_files().items()):
        code.update(to_json([name, hashlib.sha256(path.read_bytes()).hexdigest()]))
    found = {"code": code.hexdigest(), "python": platform.python_version()}
    needed = (line for line in requires("betterworld") or () if "extra ==" not in line)
    for library in ("betterworld", *(re.split(r"[^\w.-]", line)[0] for line in needed)):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _source_files() -> dict[str, Path]:
    """Our modules by their paths in the package, whose folders need not lie inside it."""
    files = {}
    for package in ("", ".flows", ".schemas", ".tasks"):
        folder = Path(import_module(f"betterworld{package}").__path__[0])
        for path in (*folder.rglob("*.py"), *folder.glob("findings/*.toml")):
            files[Path(package[1:], path.relative_to(folder)).as_posix()] = path
    return files
