"""Temporary folders that do not outlast their process, however it ends.

Each process keeps them in a home of its own and holds a lock on it. The kernel drops that lock
even after kill -9, which tells the other processes on the machine that the owner is gone.
"""

import fcntl
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steadygraph.errors import SteadygraphError, disk_full_error, is_disk_full


class ScratchSpace:
    def __init__(self, root: Path) -> None:
        self.owner = secrets.token_hex(4)
        self._root = root
        self._home = root / self.owner
        # Under a dot name until it is locked, or it could be taken for abandoned.
        unlocked = root / f".{self.owner}"
        unlocked.mkdir(parents=True)
        self._lock = (unlocked / "lock").open("wb")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        unlocked.rename(self._home)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder, removed after the block. A full disk becomes `StorageFullError`."""
        path = None
        try:
            self._home.mkdir(parents=True, exist_ok=True)
            path = Path(tempfile.mkdtemp(dir=self._home))
            yield path
        except Exception as error:
            if not isinstance(error, SteadygraphError) and is_disk_full(error):
                raise disk_full_error() from error
            raise
        finally:
            if path is not None:
                shutil.rmtree(path, ignore_errors=True)

    def remove_abandoned(self) -> list[str]:
        """Remove the homes of dead processes, and return who their owners were."""
        homes = [home for home in self._root.glob("[!.]*") if home != self._home]
        abandoned = [home for home in homes if _is_unlocked(home / "lock")]
        for home in abandoned:
            shutil.rmtree(home, ignore_errors=True)
        return [home.name for home in abandoned]

    def close(self) -> None:
        shutil.rmtree(self._home, ignore_errors=True)
        self._lock.close()


def _is_unlocked(path: Path) -> bool:
    try:
        with path.open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
