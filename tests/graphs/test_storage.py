import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.storage import check_graph, fingerprint, load_graph, save_graph
from tests.support.formats import WRITERS, random_tables
from tests.support.uploads import EDGES, edges_of, features_of, labels_of, upload

NODES = """id,age,zone,since,tags,label,split
n1,30,x,2024-01-31,"['a']",good,train
n2,,y,,[],bad,test
n3,50,x,2024-03-01,"['a', 'b']",,
n4,60,,2024-04-01,,bad,val
"""


@pytest.fixture(scope="module")
def graph():
    return upload(NODES).graph


def as_sparse(graph):
    numbers = sparse.csr_array(graph.attributes.numbers)
    return replace(graph, attributes=replace(graph.attributes, numbers=numbers))


def test_a_graph_comes_back_as_it_was_saved(graph, tmp_path):
    for number, saved in enumerate([graph, as_sparse(graph), upload(file=EDGES).graph]):
        save_graph(saved, tmp_path / str(number))
        loaded = load_graph(tmp_path / str(number))
        check_graph(loaded)
        for view in (edges_of, features_of, labels_of, fingerprint):
            assert view(loaded) == view(saved)
        assert np.array_equal(loaded.split, saved.split)


def test_writing_to_a_loaded_graph_leaves_the_folder_alone(graph, tmp_path):
    save_graph(graph, tmp_path)
    load_graph(tmp_path).attributes.numbers[:] = 0
    assert fingerprint(load_graph(tmp_path)) == fingerprint(graph)


def test_the_fingerprint_follows_content_not_format(graph):
    tables = random_tables(1)
    uploads = [upload(**WRITERS[name](*tables)) for name in ("csv", "parquet", "json")]
    assert len({fingerprint(result.graph) for result in uploads}) == 1
    changes = [("30", "31"), (",y,", ",z,"), ("'b'", "'c'"), ("good", "fine"), ("val", "test")]
    changed = {fingerprint(upload(NODES.replace(*change)).graph) for change in changes}
    assert len(changed | {fingerprint(graph)}) == len(changes) + 1


def test_a_newer_format_is_refused(graph, tmp_path):
    save_graph(graph, tmp_path)
    header = tmp_path / "graph.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format_version": 3}))
    with pytest.raises(InvalidInputError, match="Upgrade"):
        load_graph(tmp_path)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("adjacency_indices", np.int32([1, 0, 2, 1, 3, 99])),
        ("adjacency_indices", np.int32([1, 0, 2, 1, 3, -1])),
        ("adjacency_indices", np.int32([1, 0, 2, 1, 3, 0])),
        ("adjacency_indptr", np.int32([0, 99, 3, 5, 6])),
        ("adjacency_data", np.float32([np.nan] * 6)),
        ("numbers_indices", np.int32([0, 0, 0, 5])),
        ("labels", np.int32([0, 0, 0, 2])),
        ("labels", np.int32([0])),
        ("split", np.int8([0, 0, 0, 9])),
        ("split", np.array([None] * 4)),
    ],
)
def test_a_damaged_folder_is_refused(graph, tmp_path, name, array):
    save_graph(as_sparse(graph), tmp_path)
    np.save(tmp_path / f"{name}.npy", array)
    with pytest.raises(InvalidInputError, match="damaged"):
        check_graph(load_graph(tmp_path))
