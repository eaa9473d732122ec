"""Files of verdicts, through to what the API would store."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fuzz.fixtures import accounts
from benchmarks.fuzz.readers import as_file, opened, written
from benchmarks.fuzz.target import LIMITS, Target
from steadygraph.graphs.storage import save_graph
from steadygraph.schemas.verdicts import NewVerdicts
from steadygraph.workers.verdict_reader import read_verdict_file

_OPTIONS: tuple[dict[str, str], ...] = (
    {},
    {},
    {"label": "bad"},
    {"id_column": "id", "label_column": "v", "note_column": "n"},
)
_SEEDS = [
    b"id,label,note\na1,bad,seen\na2,GOOD.,\na3,null,\na4,,\n",
    b"account;risk;verdict;comment\na1;0,5;yes;x\na2;0,1;0;\n",
    b"who\twhat\na1\tbad\na2\tgood\n",
    b"a1\na2\na3\n",
    b"a1 bad why\na2 good not\n",
    b"id,v,n\na1,1.0,2\na1,withdrawn,\n",
    b'[{"id":"a1","label":true,"note":["x"]},{"id":"a2","label":null}]',
    b'{"id":"a1","decision":"bad"}\n{"id":"a2","decision":1}\n',
    b'{"a1":"bad","a2":"good"}',
    b'["a1","a2"]',
]


def prepare(fixtures: Path) -> Target:
    """The first byte of an input chooses the options, and a graph with labels or one without."""
    graph = accounts(fixtures, bare=True)
    save_graph(graph, fixtures / "0")
    save_graph(replace(graph, classes=(), labels=np.full_like(graph.labels, -1)), fixtures / "1")

    def run(data: bytes, folder: Path) -> None:
        options, which = divmod(data[0], 2)
        (folder / "sent").write_bytes(as_file(data[1:]))
        request = {
            "path": str(folder / "sent"),
            "name": "sent",
            "options": _OPTIONS[options % len(_OPTIONS)],
            "graph_folder": str(fixtures / str(which)),
            "current": {"a4": "bad"},
        }
        NewVerdicts(items=read_verdict_file(request, LIMITS)["items"])

    frame = pl.DataFrame({"id": ["a1", "a2"], "label": ["bad", None], "note": [1.5, None]})
    parquet = written(lambda file: frame.write_parquet(file, compression="uncompressed"))
    seeds = [*_SEEDS, parquet, opened(written(frame.write_excel))]
    return Target([bytes([first]) + seed for seed in seeds for first in (0, 1, 4, 6)], run)
