"""File permissions: a copy of people's rows is readable by no more users than its source."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def restrict(paths: Iterable[Path], sources: Iterable[str | Path]) -> None:
    """Take from each file every permission that one of the source files does not give.

    A source that is not on a disk, or is no longer there, takes nothing away.
    """
    granted = {(s.st_mode, s.st_gid) for s in map(_status, sources) if s}
    for path in paths:
        status = path.stat()
        mode = stat.S_IMODE(status.st_mode)
        for allowed, group in granted:
            # To the source, the members of another group are just anybody.
            for_group = allowed & 0o070 if group == status.st_gid else (allowed & 0o007) << 3
            mode &= 0o700 | for_group | allowed & 0o007
        if mode != stat.S_IMODE(status.st_mode):
            # Some disks have no modes, and only its owner may change a file that runs share.
            with suppress(PermissionError):
                path.chmod(mode)


def inherit(draft: Path, replaced: Path) -> bool:
    """Give a draft the mode and group of the file that it will replace, if there is one."""
    if not (status := _status(replaced)):
        return False
    with suppress(PermissionError):
        draft.chmod(stat.S_IMODE(status.st_mode) & 0o777)
        if draft.stat().st_gid != status.st_gid:
            os.chown(draft, -1, status.st_gid)
    restrict([draft], [replaced])
    return True


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
