"""Stored files, mapped into memory."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import IO

Mapper = Callable[[IO[bytes]], mmap.mmap]


def map_file(file: IO[bytes]) -> mmap.mmap:
    """Copy-on-write: writing to it never changes the file."""
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


_mapper: Mapper = map_file


def map_with(mapper: Mapper) -> None:
    """For a process that must outlive damage to a file that it has mapped."""
    global _mapper
    _mapper = mapper


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return _mapper(file)
