"""Keeps mapped files from being cut short under the API.

Reading a mapped page that its file no longer has ends the process with SIGBUS, and no check
beforehand can rule that out. So the API holds a Linux lease on each file that it maps. The kernel
then makes a writer wait, and meanwhile the pages are moved to a private copy at the same address.
"""

import ctypes
import fcntl
import logging
import mmap
import os
import shutil
import signal
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO

from steadygraph.errors import disk_full_error, is_disk_full
from steadygraph.graphs.mapping import map_file, map_with

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2
_MAP_FIXED = 0x10

_leases: weakref.WeakKeyDictionary[mmap.mmap, int] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


@cache
def guard_mappings() -> None:
    """From now on, in this process. The others need not: they are replaced when they die."""
    threading.Thread(target=_watch, name="leases", daemon=True).start()
    map_with(_map_leased)


def _map_leased(file: IO[bytes]) -> mmap.mmap:
    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # Ignored, where SIGIO would kill.
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except (OSError, AttributeError):  # Another user's, being written, on NFS, or not on Linux.
        with _private_copy(file) as copy:
            return map_file(copy)
    mapping, lease = map_file(file), os.dup(file.fileno())
    weakref.finalize(mapping, os.close, lease)
    with _lock:
        _leases[mapping] = lease
    return mapping


@contextmanager
def _private_copy(source: IO[bytes]) -> Iterator[IO[bytes]]:
    """It has no name, so nothing can change it."""
    try:
        with tempfile.TemporaryFile() as copy:
            source.seek(0)
            shutil.copyfileobj(source, copy)
            copy.flush()
            yield copy
    except OSError as error:
        if is_disk_full(error):
            raise disk_full_error() from error
        raise


def _watch() -> None:
    while True:
        time.sleep(_LOOK_SECONDS)
        _yield_to_writers()


def _yield_to_writers() -> None:
    with _lock:
        held = list(_leases.items())
    for mapping, lease in held:
        if fcntl.fcntl(lease, fcntl.F_GETLEASE) == fcntl.F_RDLCK:
            continue
        try:
            _detach(mapping, lease)
        except Exception:
            log.exception("A mapped file is about to change, and could not be copied")
        with _lock:
            del _leases[mapping]
        with suppress(OSError):  # The kernel has taken it, after waiting for 45 seconds.
            fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def _detach(mapping: mmap.mmap, lease: int) -> None:
    remap = ctypes.CDLL(None, use_errno=True).mmap
    remap.restype = ctypes.c_void_p
    remap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
    address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
    with os.fdopen(lease, "rb", closefd=False) as file, _private_copy(file) as copy:
        copy.truncate(len(mapping))  # It is shorter if this process was frozen for too long.
        if remap(address, len(mapping), access, flags, copy.fileno(), 0) != address:
            raise OSError(ctypes.get_errno(), "mmap")
