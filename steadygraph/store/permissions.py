"""Keeps other local users out of the service's folders.

What a process makes is private through its umask. This closes what an operator, an earlier
release or a restore left open.
"""

import logging
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

PRIVATE_UMASK = 0o077


def make_private(folder: Path, own: Collection[str], group: int | None = None) -> None:
    """Create or close a folder in which the service keeps the entries named `own`.

    One that holds other things too, such as a home or /tmp, is not ours to close. Then only our
    entries are closed.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    names = {entry.name for entry in folder.iterdir()} - {"lost+found"}
    if names.issubset(own):
        restrict(folder, group)
    for entry in (folder / name for name in names.intersection(own)):
        if _is_open(entry, group):
            # Unlike `rglob`, `os.walk` passes over a folder that another process has just removed.
            inside = (Path(at, name) for at, dirs, files in os.walk(entry) for name in dirs + files)
            # The entry itself goes last, so that the next start finishes an interrupted walk.
            for path in (*(path for path in inside if not path.is_symlink()), entry):
                restrict(path, group)
        if _is_open(entry, group):
            log.warning("Other users have access, which only its owner can end: %s", entry)


def sharing_group(folder: Path) -> int | None:
    """The group that may write to the folder, as when a cluster runs under several users."""
    with suppress(FileNotFoundError):
        if (status := folder.stat()).st_mode & stat.S_IWGRP:
            return status.st_gid
    return None


def restrict(path: Path, group: int | None) -> None:
    """Leave it to its owner and `group`, unless it is gone or the system does not allow that."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode) & ~0o077
        if group is not None:
            with suppress(PermissionError):
                os.chown(path, -1, group)
        is_shared = path.stat().st_gid == group
        path.chmod(mode | (mode & 0o700) >> 3 if is_shared else mode)


def _is_open(path: Path, group: int | None) -> bool:
    with suppress(FileNotFoundError):
        return bool(path.stat().st_mode & (0o077 if group is None else 0o007))
    return False
