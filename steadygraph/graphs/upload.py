"""From uploaded files to a graph, its profile, and a notice for every repair."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import TooLargeError
from steadygraph.graphs.assembly import assemble
from steadygraph.graphs.graph import Graph, Notice
from steadygraph.graphs.profile import profile_graph
from steadygraph.graphs.readers.gather import gather_tables
from steadygraph.graphs.reading import Reading


@dataclass(frozen=True)
class UploadedFile:
    path: Path
    filename: str


@dataclass(frozen=True)
class Upload:
    graph: Graph
    notices: list[Notice]
    profile: dict[str, Any]
    name: str


def read_upload(
    files: Mapping[str, UploadedFile],
    options: UploadOptions,
    limits: Limits,
    scratch: Path | None = None,
) -> Upload:
    """Read `file`, or `edges` with `nodes` and `features`. Archives unpack under `scratch`."""
    with _reading(options, limits, scratch) as reading:
        graph = _read(files, reading)
        profile = profile_graph(graph, reading)
    stem = PurePosixPath(_title(next(iter(files.values())).filename)).stem
    name = options.name or _printable(reading.name)[:200] or stem or "graph"
    return Upload(graph, reading.notices, profile, name)


def read_graph(path: Path) -> Graph:
    """One file, read with the default options."""
    with _reading(UploadOptions(), Limits(), None) as reading:
        return _read({"file": UploadedFile(path, path.name)}, reading)


def _read(files: Mapping[str, UploadedFile], reading: Reading) -> Graph:
    size = sum(file.path.stat().st_size for file in files.values())
    reading.check("upload_bytes", size, "The upload")
    named = {field: (file.path, _title(file.filename) or field) for field, file in files.items()}
    return assemble(gather_tables(named, reading), reading)


def _title(filename: str) -> str:
    return _printable(filename.replace("\\", "/").rpartition("/")[2])[-120:]


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


@contextmanager
def _reading(options: UploadOptions, limits: Limits, scratch: Path | None) -> Iterator[Reading]:
    with tempfile.TemporaryDirectory(prefix="steadygraph-", dir=scratch) as folder:
        try:
            yield Reading(options, limits, Path(folder))
        except MemoryError as error:
            raise TooLargeError(
                "The graph does not fit in this service's memory. Send it as Parquet or NPZ, which "
                "need the least, or send a smaller one."
            ) from error
