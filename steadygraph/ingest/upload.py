"""From uploaded files to a graph, its profile, and a warning for every repair."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.log import Log
from steadygraph.ingest.append.version import append_tables
from steadygraph.ingest.assembly import assemble
from steadygraph.ingest.build import build_graph
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.events.parts import assemble_events
from steadygraph.ingest.events.sorting import with_events
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.parent import (
    earlier_of,
    options_for,
    with_earlier_columns,
    with_earlier_roles,
    with_edge_rows,
)
from steadygraph.ingest.readers.gather import gather_tables
from steadygraph.ingest.report import report
from steadygraph.ingest.table import Tables
from steadygraph.schemas.common import Message
from steadygraph.schemas.graphs import GraphInfo


@dataclass(frozen=True)
class UploadedFile:
    path: Path
    filename: str


Files = Mapping[str, UploadedFile | Sequence[UploadedFile]]
"""By form field, each of which may be sent several times."""


@dataclass(frozen=True)
class Upload:
    log: Log
    warnings: list[Message]
    profile: dict[str, Any]
    name: str

    @property
    def graph(self) -> Graph:
        return self.log.graph


def read_upload(
    files: Files,
    options: UploadOptions,
    limits: Limits,
    scratch: Path | None = None,
) -> Upload:
    """Read `file`, or `events` or `edges` with the other parts. Archives unpack under `scratch`."""
    with _intake(options, limits, scratch) as intake:
        log = Log.of(_graph_of(files, intake))
        profile = report(log, intake)
    _, main = min(_each(files), key=lambda sent: (sent[0] != "events") + (sent[0] == "labels"))
    stem = PurePosixPath(_title(main.filename)).stem
    name = options.name or _printable(intake.name)[:200] or stem or "graph"
    return Upload(log, intake.warnings, profile, name)


def read_append(
    parent: Log,
    info: GraphInfo,
    files: Files,
    options: UploadOptions,
    limits: Limits,
    scratch: Path | None = None,
) -> Upload:
    """`parent` with the nodes, edges and labels of `files`, read as its own were."""
    earlier = earlier_of(parent, info.profile, options)
    with _intake(options_for(earlier, options), limits, scratch) as intake:
        intake.appending, intake.schema = True, earlier.schema
        parent = with_edge_rows(parent, earlier.schema, intake)
        tables = with_earlier_roles(_read(files, intake), earlier, options, intake)
        log = append_tables(parent, tables, earlier, intake)
        profile = with_earlier_columns(report(log, intake), info.profile)
    return Upload(log, intake.warnings, profile, options.name or info.name)


def read_graph(path: Path) -> Graph:
    """One file, read with the default options."""
    with _intake(UploadOptions(), Limits(), None) as intake:
        return _graph_of({"file": UploadedFile(path, path.name)}, intake)


def _graph_of(files: Files, intake: Intake) -> Graph:
    earlier = Earlier(classes_confirmed=intake.options.label_column is not None)
    intake.schema = earlier.schema
    tables = _read(files, intake)
    parts = (assemble_events if tables.events else assemble)(tables, earlier, intake)
    del tables
    return build_graph(parts, earlier.notes, intake)


def _each(files: Files) -> list[tuple[str, UploadedFile]]:
    return [
        (field, file)
        for field, sent in files.items()
        for file in ([sent] if isinstance(sent, UploadedFile) else sent)
    ]


def _read(files: Files, intake: Intake) -> Tables:
    size = sum(file.path.stat().st_size for _, file in _each(files))
    intake.check("upload_bytes", size, "The upload")
    named: dict[str, list[tuple[Path, str]]] = {}
    for field, file in _each(files):
        named.setdefault(field, []).append((file.path, _title(file.filename) or field))
    return with_events(gather_tables(named, intake), "file" in files, intake)


def _title(filename: str) -> str:
    return _printable(filename.replace("\\", "/").rpartition("/")[2])[-120:]


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


@contextmanager
def _intake(options: UploadOptions, limits: Limits, scratch: Path | None) -> Iterator[Intake]:
    with tempfile.TemporaryDirectory(prefix="steadygraph-", dir=scratch) as folder:
        intake = Intake(options, limits, Path(folder))
        try:
            yield intake
        except InvalidInputError as error:
            error.fields["tables"] = list(intake.tables.values())
            raise
        except MemoryError as error:
            raise TooLargeError(
                "The graph does not fit in this service's memory. Send it as Parquet or NPZ, which "
                "need the least, or send a smaller one."
            ) from error
