"""Stored files, mapped into memory."""

import mmap
from pathlib import Path


def mapped(path: Path) -> mmap.mmap:
    """Copy-on-write: writing to it never changes the file."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
