"""From uploaded files to a graph, its profile, and a warning for every repair."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import TooLargeError
from steadygraph.graphs.graph import Graph
from steadygraph.ingest.assembly import assemble
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.gather import gather_tables
from steadygraph.ingest.report import report
from steadygraph.schemas.common import Message


@dataclass(frozen=True)
class UploadedFile:
    path: Path
    filename: str


Files = Mapping[str, UploadedFile | Sequence[UploadedFile]]
"""By form field, each of which may be sent several times."""


@dataclass(frozen=True)
class Upload:
    graph: Graph
    warnings: list[Message]
    profile: dict[str, Any]
    name: str


def read_upload(
    files: Files,
    options: UploadOptions,
    limits: Limits,
    scratch: Path | None = None,
) -> Upload:
    """Read `file`, or `edges` with the other parts. Archives unpack under `scratch`."""
    with _intake(options, limits, scratch) as intake:
        graph = _read(files, intake)
        profile = report(graph, intake)
    stem = PurePosixPath(_title(_each(files)[0][1].filename)).stem
    name = options.name or _printable(intake.name)[:200] or stem or "graph"
    return Upload(graph, intake.warnings, profile, name)


def read_graph(path: Path) -> Graph:
    """One file, read with the default options."""
    with _intake(UploadOptions(), Limits(), None) as intake:
        return _read({"file": UploadedFile(path, path.name)}, intake)


def _each(files: Files) -> list[tuple[str, UploadedFile]]:
    return [
        (field, file)
        for field, sent in files.items()
        for file in ([sent] if isinstance(sent, UploadedFile) else sent)
    ]


def _read(files: Files, intake: Intake) -> Graph:
    size = sum(file.path.stat().st_size for _, file in _each(files))
    intake.check("upload_bytes", size, "The upload")
    named: dict[str, list[tuple[Path, str]]] = {}
    for field, file in _each(files):
        named.setdefault(field, []).append((file.path, _title(file.filename) or field))
    return assemble(gather_tables(named, intake), intake)


def _title(filename: str) -> str:
    return _printable(filename.replace("\\", "/").rpartition("/")[2])[-120:]


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


@contextmanager
def _intake(options: UploadOptions, limits: Limits, scratch: Path | None) -> Iterator[Intake]:
    with tempfile.TemporaryDirectory(prefix="steadygraph-", dir=scratch) as folder:
        try:
            yield Intake(options, limits, Path(folder))
        except MemoryError as error:
            raise TooLargeError(
                "The graph does not fit in this service's memory. Send it as Parquet or NPZ, which "
                "need the least, or send a smaller one."
            ) from error
