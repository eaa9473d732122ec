"""The defaults that go by the graph."""

import pytest

from steadygraph.errors import ConflictError
from tests.support.stores import folder_with, submit
from tests.support.uploads import upload

NODES = "id,words,label\na,1,x\nb,2,y\nc,3,x\n"
TIMED_NODES = "id,step,label\na,1,x\nb,2,y\nc,3,x\n"
PAIRS = "source,target\na,b\nb,c\n"


def edges_with(name, first, second):
    return f"source,target,{name}\na,b,{first}\nb,c,{second}\n"


def stored(store, nodes, edges):
    with store.scratch() as scratch:
        profile = upload(nodes, edges).profile
        return store.graphs.add(folder_with(scratch), "graph", profile, [], "fingerprint", None)


@pytest.mark.parametrize(
    ("nodes", "edges", "active"),
    [
        (NODES, PAIRS, False),
        ("id,label\na,x\nb,y\nc,x\n", PAIRS, False),
        (NODES, edges_with("weight", 0.5, 2), False),
        (NODES, edges_with("type", "cites", "cites"), False),
        (NODES, edges_with("type", "card", "wire"), True),
        (NODES, edges_with("amount", 10.5, 20), True),
        (NODES, edges_with("time", "2026-01-05", "2026-01-06"), True),
        (TIMED_NODES, PAIRS, True),
    ],
)
def test_a_network_reads_edge_activity_where_edges_say_more_than_pairs(store, nodes, edges, active):
    graph = stored(store, nodes, edges)
    for model, published_dropout in (("dgnn", 0.5), ("airgnn", 0.8), ("sage", 0.5)):
        params = submit(store, graph, model=model).config.params
        assert (params.edge_activity, params.dropout == published_dropout) == (active, not active)


def test_the_published_model_can_be_asked_for_and_a_config_repeats(store):
    graph = stored(store, TIMED_NODES, PAIRS)
    published = submit(store, graph, model="airgnn", params={"edge_activity": False})
    assert (published.config.params.edge_activity, published.config.params.dropout) == (False, 0.8)
    usual = submit(store, graph, "key", model="airgnn")
    for job in (published, usual):
        assert submit(store, graph, **job.config.model_dump(mode="json")).config == job.config
    assert submit(store, graph, "key", model="airgnn").id == usual.id
    with pytest.raises(ConflictError):
        submit(store, graph, "key", model="airgnn", params={"edge_activity": False})
    assert submit(store, graph, model="planetoid").config.params.edge_activity is None
