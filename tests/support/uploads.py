"""Reading uploads that a test spells out in place."""

import atexit
import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edge_records import edge_page
from steadygraph.graphs.storage import check_graph, fingerprint, load_graph, load_log, store_log
from steadygraph.ingest.upload import UploadedFile, read_append, read_upload
from steadygraph.schemas.graphs import GraphInfo, Profile

NODES = "id,f1,f2,label\nn1,0.5,4,a\nn2,1.5,3,a\nn3,2.5,2,b\nn4,3.5,1,b\n"
EDGES = "source,target\nn1,n2\nn2,n3\nn3,n4\n"
PATH = {("n1", "n2"): 1, ("n2", "n3"): 1, ("n3", "n4"): 1}
_STORE = tempfile.TemporaryDirectory()
atexit.register(_STORE.cleanup)


def upload(
    nodes=None,
    edges=EDGES,
    features=None,
    file=None,
    labels=None,
    events=None,
    limits=None,
    onto=None,
    onto_folder=None,
    **options,
):
    """Each file is text, bytes, a JSON value, or a pair of a file name and one of those.

    A list of such pairs sends its field several times. `onto` is an upload to append to.
    """
    given = {"file": file} if file is not None else {"nodes": nodes, "edges": edges}
    given = {"events": events, "nodes": nodes} if events is not None else given
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for field, sent in (given | {"features": features, "labels": labels}).items():
            several = isinstance(sent, list) and sent and isinstance(sent[0], tuple)
            for number, content in enumerate(sent if several else [sent] * (sent is not None)):
                name, body = content if isinstance(content, tuple) else (field, content)
                path = Path(folder) / f"{field}{number}"
                path.write_bytes(as_bytes(body))
                files.setdefault(field, []).append(UploadedFile(path, name))
        request = files, UploadOptions(**options), Limits(**limits or {})
        if onto is None:
            result = read_upload(*request)
        else:
            info = GraphInfo(
                id="g", name=onto.name, created_at=0, profile=onto.profile, warnings=[]
            )
            result = read_append(load_log(onto_folder or stored(onto)), info, *request)
            assert fingerprint(load_graph(stored(result))) == fingerprint(result.graph)
    check_graph(result.graph)
    json.dumps(Profile(**result.profile).model_dump(), allow_nan=False)
    return result


def stored(result):
    """The folder of an upload or append, beside those of its earlier segments."""
    folder = Path(tempfile.mkdtemp(dir=_STORE.name))
    store_log(result.log, folder)
    return folder


def refusal(*files, error=InvalidInputError, **arguments):
    with pytest.raises(error) as caught:
        upload(*files, **arguments)
    return caught.value


def as_bytes(body):
    if isinstance(body, dict | list):
        body = json.dumps(body)
    return body.encode() if isinstance(body, str) else body


def written(write):
    """The bytes that a function writes to a file object."""
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def npz(**arrays):
    return "graph.npz", written(lambda file: np.savez_compressed(file, **arrays))


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, body in members.items():
                archive.writestr(zipfile.ZipInfo(name), as_bytes(body), zipfile.ZIP_DEFLATED)

    return written(write)


def codes(result):
    return {warning.code for warning in result.warnings}


def edges_of(graph):
    ids, entries = graph.ids.to_list(), graph.adjacency.tocoo()
    return {
        (ids[row], ids[column]): round(float(weight), 4)
        for row, column, weight in zip(entries.row, entries.col, entries.data, strict=True)
        if ids[row] < ids[column]
    }


def rows_of(graph):
    """Each edge row as one flat record, without what it lacks."""
    records = (row.pop("attributes") | row for row in edge_page(graph, 0, len(graph.edges))[0])
    return [{key: value for key, value in row.items() if value is not None} for row in records]


def messages(result):
    return " ".join(warning.message for warning in result.warnings)


def in_order_of(graph, other):
    return graph.subgraph(np.array([graph.ids.index_of(node) for node in other.ids]))


def labels_of(graph):
    return [graph.classes[label] if label >= 0 else None for label in graph.labels]


def features_of(graph):
    """Each column's values, with None for a missing one."""
    numbers = graph.attributes.numbers
    dense = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
    columns = {
        name: [None if np.isnan(value) else float(str(value)) for value in values]
        for name, values in zip(graph.attributes.number_names, dense.T, strict=True)
    }
    return columns | {other.name: other.to_list() for other in graph.attributes.filled_others}


def assert_is_sample(result):
    """Whether this is the graph of `NODES` and `EDGES`."""
    graph = result.graph
    assert graph.ids.to_list() == ["n1", "n2", "n3", "n4"]
    assert edges_of(graph) == PATH
    assert labels_of(graph) == ["a", "a", "b", "b"]
    assert list(features_of(graph).values()) == [[0.5, 1.5, 2.5, 3.5], [4, 3, 2, 1]]
