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

_SOURCES = "*.py", "findings/*.toml", "renderers/*.html", "renderers/*.css"


@cache
def versions() -> dict[str, str]:
    """A hash of our own source, and the versions of Python and of each library that we need."""
    code = hashlib.sha256()
    for name, path in sorted(_source_files().items()):
        # Read as text, so that a clone with Windows line endings gets the same hash.
        code.update(to_json([name, path.read_text("utf-8")]))
    found = {"code": code.hexdigest(), "python": platform.python_version()}
    needed = (line for line in requires("betterworld") or () if "extra ==" not in line)
    for library in ("betterworld", *(re.split(r"[^\w.-]", line)[0] for line in needed)):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _source_files() -> dict[str, Path]:
    """Our modules and templates by their paths in the package. In a clone, four of its folders
    are links, which a search does not follow."""
    files = {}
    for package in ("", ".data", ".flows", ".schemas", ".tasks"):
        folder = Path(import_module(f"betterworld{package}").__path__[0])
        for path in (path for pattern in _SOURCES for path in folder.rglob(pattern)):
            files[Path(package[1:], path.relative_to(folder)).as_posix()] = path
    return files
