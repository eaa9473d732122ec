"""A file is damaged between the API's check and its read. Unguarded, these end in SIGBUS."""

import os
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from steadygraph.app.leases import guard_mappings
from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.storage import fingerprint, load_graph, save_graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.store.export import export
from steadygraph.store.node_table import NodeTable, write_node_table


@pytest.fixture
def graph():
    guard_mappings()
    return random_graph(3000, 9000, 4, 2)


@pytest.mark.parametrize("leased", [True, False])
@pytest.mark.parametrize(
    "damage",
    [lambda path: os.truncate(path, 0), lambda path: path.write_bytes(b"\xff" * 10**6)],
    ids=["cut", "overwritten"],
)
def test_an_open_result_keeps_its_rows(graph, tmp_path, damage, leased):
    write_node_table(graph, NodeScores(), tmp_path)
    file, everyone = tmp_path / "nodes.arrow", np.arange(graph.node_count)
    with ExitStack() as writers:
        if not leased:
            writers.enter_context(file.open("ab"))
        table = NodeTable(tmp_path)
    assert (str(file) in open_maps()) == leased
    before = b"".join(export(table, everyone, "csv"))
    damage(file)
    assert b"".join(export(table, everyone, "csv")) == before
    with pytest.raises(ConflictError, match="damaged"):
        NodeTable(tmp_path)


def test_an_open_graph_keeps_its_arrays_and_a_closed_one_keeps_nothing(graph, tmp_path):
    save_graph(graph, tmp_path)
    load_graph(tmp_path)
    assert str(tmp_path) not in open_maps()
    opened = load_graph(tmp_path)
    for name in ("numbers.npy", "adjacency_indices.npy", "ids.parquet"):
        os.truncate(tmp_path / name, 0)
    assert fingerprint(opened) == fingerprint(graph)
    with pytest.raises(InvalidInputError, match="damaged"):
        load_graph(tmp_path)


def open_maps():
    return Path("/proc/self/maps").read_text()
