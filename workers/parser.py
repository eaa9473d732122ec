"""The process that reads uploads for the API, so that a parser's crash costs one upload."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from steadygraph.config.upload import UploadOptions
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.storage import load_log, shared_segments, store_log
from steadygraph.ingest.columns.readings import MOST_COLUMNS
from steadygraph.ingest.example import generate_example
from steadygraph.ingest.upload import UploadedFile, read_append, read_upload
from steadygraph.logs import configure_logging
from steadygraph.processes import serve_requests
from steadygraph.schemas.graphs import GraphInfo, Sample
from steadygraph.settings import Settings
from steadygraph.store.uploaded_nodes import uploaded_edges, uploaded_nodes
from steadygraph.workers.verdict_reader import read_verdict_file

_SAMPLE_ROWS = 5


def _parse(request: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Read the request's files, or the example if it has none, and save the graph in its folder."""
    if "verdicts" in request:
        return read_verdict_file(request["verdicts"], settings.limits)
    folder = Path(request["folder"])
    options = UploadOptions.model_validate(request["options"])
    sent: dict[str, list[UploadedFile]] = {}
    for field, path, name in request["files"]:
        sent.setdefault(field, []).append(UploadedFile(Path(path), name))
    if parent := request.get("parent"):
        log, info = load_log(Path(parent["folder"])), GraphInfo.model_validate(parent["info"])
        if request.get("is_a_tail"):
            _as_table(Path(request["files"][0][1]), Schema.of(log.segments[-1].graph))
        stored = info.profile.nodes, log.row_count
        upload = read_append(log, info, sent, options, settings.limits, folder.parent)
    else:
        stored = 0, 0
        files = sent or generate_example().write(folder.parent)
        upload = read_upload(files, options, settings.limits, folder.parent)
    warnings = [warning.model_dump() for warning in upload.warnings]
    answer = {"name": upload.name, "profile": upload.profile, "warnings": warnings}
    if options.dry_run:
        return answer | {"sample": _sample(upload.graph, *stored).model_dump(mode="json")}
    fingerprint = store_log(upload.log, folder, parent["fingerprint"] if parent else "")
    return answer | {"fingerprint": fingerprint, "shared": shared_segments(folder)}


def _as_table(tail: Path, schema: Schema) -> None:
    """A stream's rows, with each column of the upload, and without an id that it did not have."""
    rows = map(json.loads, tail.read_bytes().splitlines())
    if schema.events:
        table = [{name: row.get(name) for name in schema.events.columns} for row in rows]
    else:
        table = [{name: row[name] for name in row if name != "id"} for row in rows]
    tail.write_text(json.dumps(table))  # As a list: a lone line would not be taken for a table.


def _sample(graph: Graph, first_node: int, first_row: int) -> Sample:
    """Of an append, the first of what it adds."""
    nodes, _ = uploaded_nodes(graph, None, first_node, _SAMPLE_ROWS)
    edges, _ = uploaded_edges(graph, None, None, first_row, _SAMPLE_ROWS)
    for node in nodes:
        node.attributes = dict(islice(node.attributes.items(), MOST_COLUMNS))
    return Sample(nodes=nodes, edges=edges)


def main() -> None:
    settings = Settings.load()
    configure_logging(settings, "parser")
    serve_requests(lambda request, _: _parse(request, settings))
