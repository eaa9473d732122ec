import json
import mmap
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.storage import (
    check_graph,
    fingerprint,
    has_fingerprint,
    load_graph,
    save_graph,
)
from tests.support.formats import WRITERS, random_tables
from tests.support.uploads import EDGES, edges_of, features_of, labels_of, rows_of, upload

NODES = """id,age,zone,since,tags,label,split
n1,30,x,2024-01-31,"['a']",good,train
n2,,y,,[],bad,test
n3,50,x,2024-03-01,"['a', 'b']",,
n4,60,,2024-04-01,,bad,val
"""
ACCOUNTS = "id,type,time,note\na,card,2026-01-02,asked twice to raise the limit\nb,shop,,\n"
PAYMENTS = """source,target,type,time,weight,amount,channel,abroad,id
a,b,pays,2026-01-05,2,-0.1,web,true,t1
b,b,refunds,,,7,,false,t2
"""


@pytest.fixture(scope="module")
def graph():
    return upload(NODES).graph


@pytest.fixture(scope="module")
def payments():
    first = upload(ACCOUNTS, PAYMENTS, labels="a\n")
    return upload(None, None, labels="b\n", onto=first).graph


def as_sparse(graph):
    numbers = sparse.csr_array(graph.attributes.numbers)
    return replace(graph, attributes=replace(graph.attributes, numbers=numbers))


def test_a_graph_comes_back_as_it_was_saved(graph, payments, tmp_path):
    for number, saved in enumerate([graph, as_sparse(graph), upload(file=EDGES).graph, payments]):
        save_graph(saved, tmp_path / str(number))
        loaded = load_graph(tmp_path / str(number))
        check_graph(loaded)
        for view in (edges_of, features_of, labels_of, rows_of, fingerprint):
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


def test_the_fingerprint_follows_every_part_of_the_edge_rows():
    changes = [("", ""), ("a,b,p", "b,a,p"), ("pays", "owes"), ("-05", "-06"), ("-0.1", "-0.2")]
    graphs = [upload(ACCOUNTS, PAYMENTS.replace(*change)).graph for change in changes]
    assert len(set(map(fingerprint, graphs))) == len(changes)


def test_a_fingerprint_of_format_1_still_names_its_graph():
    case = Path(__file__).parents[1] / "ingest" / "inputs" / "missing-values"
    given = "75ad7780b6a1237ed74684c4633b4018ec640df6f8c10198f7fbb17b30b92841"
    graph = upload(*((case / name).read_bytes() for name in ("nodes.csv", "edges.csv"))).graph
    assert fingerprint(replace(graph, edge_rows=None)) == given != fingerprint(graph)
    assert has_fingerprint(graph, given)
    assert not has_fingerprint(replace(graph, labels=graph.labels[::-1]), given)


def test_a_graph_stored_in_format_2_opens_whole(payments, tmp_path):
    """The sample is never written again."""
    zipfile.ZipFile(Path(__file__).parent / "stored" / "format-2.zip").extractall(tmp_path)
    stored = load_graph(tmp_path)
    check_graph(stored)
    assert fingerprint(stored) == (tmp_path / "fingerprint").read_text()
    assert rows_of(stored) == rows_of(payments)
    assert (stored.node_types.names, stored.node_times[0]) == (("card", "shop"), 1767312000)
    assert (stored.attributes.texts.columns, stored.first_labels.tolist()) == (["note"], [0, -1])
    assert isinstance(stored.edges.arriving.rows.base.base.obj, mmap.mmap)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("edge_source", np.int32([0, 2])),
        ("edge_source", np.int32([1, 1])),
        ("edge_target", np.int64([1, 1])),
        ("arriving_rows", np.int32([0, 9])),
        ("leaving_starts", np.int64([0, 9, 2])),
        ("edge_types", np.int32([0, 2])),
        ("edge_times", np.float64([0, 1e18])),
        ("edge_numbers", np.float64([[2, 1], [np.inf, 7], [1, 0]])),
        ("edge_numbers", np.float64([[3, 1], [0, 7], [1, 0]])),
        ("edge_numbers", np.float64([[2, 1]])),
        ("edge_categories", np.int32([[0, 1]])),
        ("node_types", np.int32([0])),
        ("node_times", np.float32([0, 0])),
        ("first_labels", np.int32([0, 1])),
    ],
)
def test_damaged_edge_rows_types_and_times_are_refused(payments, tmp_path, name, array):
    save_graph(payments, tmp_path)
    np.save(tmp_path / f"{name}.npy", array)
    with pytest.raises(InvalidInputError, match="damaged"):
        check_graph(load_graph(tmp_path))


def test_a_newer_format_is_refused(graph, tmp_path):
    save_graph(graph, tmp_path)
    header = tmp_path / "graph.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"format_version": 4}))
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
