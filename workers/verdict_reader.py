"""The parser's part in a file of verdicts."""

import tempfile
from pathlib import Path
from typing import Any

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.storage import load_graph
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.gather import read_part
from steadygraph.ingest.verdicts import read_verdicts
from steadygraph.schemas.verdicts import MAX_VERDICT_BYTES, VerdictOptions


def read_verdict_file(request: dict[str, Any], limits: Limits) -> dict[str, Any]:
    path, options = Path(request["path"]), VerdictOptions.model_validate(request["options"])
    reading = UploadOptions(**options.model_dump(include=set(UploadOptions.model_fields)))
    most = min(limits.max_expanded_bytes, 8 * MAX_VERDICT_BYTES)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        intake = Intake(
            reading, limits.model_copy(update={"max_expanded_bytes": most}), Path(scratch)
        )
        tables = read_part(path, request["name"], intake, "labels")
        graph = load_graph(Path(request["graph_folder"]))
        verdicts = read_verdicts(tables, graph, request["current"], options, intake)
    return {"items": verdicts.to_dicts(), "warnings": [dict(each) for each in intake.warnings]}
