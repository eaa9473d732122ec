"""Where folders of files are kept: on a disk, or in S3 behind a local cache.

A folder has a key such as `graphs/g_…`, is flat, is written once and never changes.
"""

import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, Protocol

import fsspec

from steadygraph.errors import (
    ConflictError,
    InvalidInputError,
    SteadygraphError,
    UnavailableError,
    disk_full_error,
    is_disk_full,
)
from steadygraph.settings import Settings
from steadygraph.store.permissions import make_private, restrict, sharing_group
from steadygraph.store.scratch import ScratchSpace

log = logging.getLogger(__name__)

_KINDS = ("graphs", "models", "results", "checkpoints", "doctor")
_IN_USE_SECONDS = 300  # A cached folder handed out this recently may be about to be opened.


class Files(Protocol):
    def put(self, key: str, source: Path) -> None:
        """Store the files in `source`, which must not be written to afterwards."""

    def get(self, key: str) -> Path:
        """A local folder with the files. It must not be changed."""

    def remove(self, key: str) -> None: ...

    def check(self) -> None:
        """Raise `UnavailableError` unless the storage answers."""


def open_files(settings: Settings, scratch: ScratchSpace) -> Files:
    url = settings.storage_url
    if url is not None and url.startswith("s3://"):
        return S3Files(url, settings, scratch)
    return DiskFiles(Path(url.removeprefix("file://")) if url else settings.data_dir / "files")


def state_of(folder: Path) -> Hashable:
    """Changes whenever a file is cut short, overwritten, or replaced from a backup."""
    try:
        files = [file.stat() for file in folder.iterdir()]
    except FileNotFoundError:
        return None
    return frozenset((file.st_ino, file.st_size, file.st_mtime_ns) for file in files)


class DiskFiles:
    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().absolute()
        self._group = sharing_group(self._root)
        make_private(self._root, _KINDS, self._group)

    def put(self, key: str, source: Path) -> None:
        target = self._root / key
        with _explained():
            # Never the root itself: if that has gone, so has the volume.
            target.parent.mkdir(exist_ok=True)
            restrict(target.parent, self._group)
            target.mkdir()
            restrict(target, self._group)
            for file in source.iterdir():
                restrict(_link_or_copy(file, target / file.name), self._group)
                flush(target / file.name)
            flush(target)
            flush(target.parent)

    def get(self, key: str) -> Path:
        folder = self._root / key
        if not folder.is_dir():
            self.check()
            raise _missing(key)
        return folder

    def remove(self, key: str) -> None:
        # Errors are ignored at first because another replica may be removing it too.
        shutil.rmtree(self._root / key, ignore_errors=True)
        with _explained(), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._root / key)

    def check(self) -> None:
        if not (self._root.is_dir() and os.access(self._root, os.R_OK | os.W_OK | os.X_OK)):
            raise _unavailable()


class S3Files:
    def __init__(self, url: str, settings: Settings, scratch: ScratchSpace) -> None:
        self._prefix = url.removeprefix("s3://").strip("/")
        self._s3 = _connect(settings)
        self._scratch = scratch
        self._cache = settings.data_dir / "cache"
        self._cache_bytes = settings.cache_bytes
        # Threads that want one folder share one download, and seldom hold up another.
        self._downloading = [threading.Lock() for _ in range(64)]

    def put(self, key: str, source: Path) -> None:
        files = list(source.iterdir())
        with _explained():
            for file in files:
                self._s3.put_file(str(file), f"{self._prefix}/{key}/{file.name}")

    def get(self, key: str) -> Path:
        cached = self._cached(key)
        with self._downloading[hash(key) % len(self._downloading)], _explained():
            if not cached.is_dir():
                self._download(key, cached)
                self._evict()
            os.utime(cached)
        return cached

    def remove(self, key: str) -> None:
        with _explained():
            self._drop(self._cached(key))
            for name in self._list(key):
                self._s3.rm_file(name)
            self._abort_uploads(key)

    def check(self) -> None:
        with _explained():
            self._list("probe")

    def _cached(self, key: str) -> Path:
        # A graph's folder keeps its name, by which later versions find it beside their own.
        return self._cache / key.removeprefix("graphs/").replace("/", "-")

    def _list(self, key: str) -> list[str]:
        # Not `find`, which on some servers takes a folder that was emptied for a file.
        bucket, _, prefix = f"{self._prefix}/{key}/".partition("/")
        listing = self._s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix)
        keys = [entry["Key"] for entry in listing.get("Contents", ())]
        return [f"{bucket}/{name}" for name in keys if not name.endswith("/")]

    def _abort_uploads(self, key: str) -> None:
        """S3 keeps, and bills, the parts of a large file whose writer failed or was killed."""
        bucket, _, prefix = f"{self._prefix}/{key}/".partition("/")
        with contextlib.suppress(PermissionError, FileNotFoundError):  # It takes further rights.
            listing = self._s3.call_s3("list_multipart_uploads", Bucket=bucket, Prefix=prefix)
            for upload in listing.get("Uploads", ()):
                which = {name: upload[name] for name in ("Key", "UploadId")}
                self._s3.call_s3("abort_multipart_upload", Bucket=bucket, **which)

    def _download(self, key: str, cached: Path) -> None:
        names = self._list(key)
        if not names:
            raise _missing(key)
        self._cache.mkdir(exist_ok=True)
        with self._scratch.folder() as partial:
            for name in names:
                file = partial / name.rpartition("/")[2]
                self._s3.get_file(name, str(file))
                flush(file)
            try:
                partial.rename(cached)
            except OSError:
                if not cached.is_dir():  # Otherwise another process was quicker.
                    raise

    def _evict(self) -> None:
        """Drop the folders that were used longest ago until the cache fits its bound."""
        entries = []
        for folder in self._cache.iterdir():
            with contextlib.suppress(FileNotFoundError):
                size = sum(file.stat().st_size for file in folder.iterdir())
                entries.append((folder.stat().st_mtime, size, folder))
        excess = sum(size for _, size, _ in entries) - self._cache_bytes
        for used_at, size, folder in sorted(entries):
            if excess <= 0 or time.time() - used_at < _IN_USE_SECONDS:
                return
            self._drop(folder)
            excess -= size

    def _drop(self, cached: Path) -> None:
        # Moved away first, so that nobody ever sees half of a folder.
        with self._scratch.folder() as trash, contextlib.suppress(FileNotFoundError):
            cached.rename(trash / cached.name)


def _connect(settings: Settings) -> Any:
    chosen: dict[str, Any] = {
        "key": settings.s3_access_key,
        "secret": settings.s3_secret_key,
        "endpoint_url": settings.s3_endpoint_url,
        "client_kwargs": settings.s3_region and {"region_name": settings.s3_region},
    }
    try:
        s3 = fsspec.filesystem(
            "s3",
            # What is not set here is left to the AWS_ and FSSPEC_ variables.
            **{name: value for name, value in chosen.items() if value},
            config_kwargs={"connect_timeout": 3, "retries": {"max_attempts": 1}},
            use_listings_cache=False,
            skip_instance_cache=True,
        )
    except ImportError:
        raise InvalidInputError(
            "S3 needs a driver: pip install '/path/to/clone[s3]'.", code="invalid_setting"
        ) from None
    s3.retries = 3
    return s3


def _link_or_copy(source: Path, target: Path) -> Path:
    """The source stays, so that storing can be tried again after an outage."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
    return target


def flush(path: Path) -> None:
    """Reach the disk before the database says that the file exists."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SteadygraphError:
        raise
    except Exception as error:  # The S3 libraries share no base class for their errors.
        log.warning("The file storage failed", extra={"cause": repr(error)})
        if isinstance(error, PermissionError):
            raise _denied() from error
        raise (disk_full_error() if is_disk_full(error) else _unavailable()) from error


def _unavailable() -> UnavailableError:
    return UnavailableError(
        "The file storage is not answering; try again shortly.", code="storage_unavailable"
    )


def _denied() -> UnavailableError:
    """Still a 503, so that jobs wait for the operator and are not lost."""
    return UnavailableError(
        "The file storage answers, but denies access. Check the credentials in "
        "STEADYGRAPH_S3_ACCESS_KEY and _SECRET_KEY, and the permissions of the bucket or folder.",
        code="storage_denied",
    )


def _missing(key: str) -> ConflictError:
    return ConflictError(
        f"The files of {key.partition('/')[2]} are not in the storage. Restore them from a backup, "
        "and check that every API and worker has the same STEADYGRAPH_STORAGE_URL.",
        code="files_missing",
    )
