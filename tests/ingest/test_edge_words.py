"""Direction, types, times and attributes, through each format that can hold them."""

import json

import networkx as nx
import numpy as np
import pytest

from tests.support.uploads import codes, labels_of, npz, refusal, upload, written, zipped

ROWS = [("a", "b", "pay", 5, -2.5), ("a", "b", "call", 6, 1.25), ("b", "a", "pay", 7, 3.0)]
INDEX = np.array([[0, 0, 1], [1, 1, 0]])
NODES = "id:ID,type\na,user\nb,shop\n"


def rows_of(graph):
    rows, ids = graph.edge_rows, graph.ids.to_list()
    (amounts,) = rows.numbers.values()
    columns = rows.source, rows.target, rows.types.codes, rows.times, amounts
    return [
        (ids[s], ids[t], rows.types.names[k], at, x)
        for s, t, k, at, x in zip(*columns, strict=True)
    ]


def node_types(graph):
    return [graph.node_types.names[code] for code in graph.node_types.codes]


def multigraph(kind):
    graph = kind()
    graph.add_nodes_from([("a", {"type": "user"}), ("b", {"type": "shop"})])
    for source, target, *values in ROWS:
        graph.add_edge(source, target, **dict(zip(("type", "time", "amount"), values, strict=True)))
    return graph


def lines(pattern):
    return "".join(pattern.format(*row) + "\n" for row in ROWS)


WHOLE_GRAPHS = {
    "json": lambda graph: json.dumps(nx.node_link_data(graph)),
    "cytoscape": lambda graph: json.dumps(nx.cytoscape_data(graph)),
    "graphml": lambda graph: written(lambda file: nx.write_graphml_xml(graph, file)),
    "gexf": lambda graph: written(lambda file: nx.write_gexf(graph, file)),
    "gml": lambda graph: written(lambda file: nx.write_gml(graph, file)),
    "npz": lambda graph: npz(
        edge_index=INDEX,
        ids=["a", "b"],
        node_type=["user", "shop"],
        edge_type=[1, 0, 1],
        edge_type_names=["call", "pay"],
        edge_time=[5, 6, 7],
        edge_attr=[[-2.5], [1.25], [3]],
        directed=graph.is_directed(),
    ),
}


@pytest.mark.parametrize("write", WHOLE_GRAPHS.values(), ids=WHOLE_GRAPHS)
def test_a_whole_graph_keeps_what_its_edges_say(write):
    graph = upload(file=write(multigraph(nx.MultiDiGraph))).graph
    assert (rows_of(graph), node_types(graph)) == (ROWS, ["user", "shop"])
    assert graph.edge_rows.directed
    assert not upload(file=write(multigraph(nx.MultiGraph))).graph.edge_rows.directed


APOC = '{{"type":"relationship","id":"0","label":"{2}","properties":{{"time":{3},"amount":{4}}},'
EXPORTS = {
    "neo4j": {
        "nodes": NODES,
        "edges": ":START_ID,:END_ID,:TYPE,time:long,amount:float\n" + lines("{},{},{},{},{}"),
    },
    "neptune": {
        "nodes": "~id,type:String\na,user\nb,shop\n",
        "edges": "~from,~to,~label,time:Long,amount:Double\n" + lines("{},{},{},{},{}"),
    },
    "header files": {
        "file": zipped(
            {
                "import/people/header.csv": "id:ID;type",
                "import/people/part-1.csv": "a;user\n",
                "import/people/part-2.csv": "b;shop\n",
                "import/pays-header.csv": ":START_ID,:END_ID,:TYPE,time,amount\n",
                "import/pays.csv": lines("{},{},{},{},{}"),
            }
        )
    },
    "apoc csv": {
        "file": "_id,_labels,type,_start,_end,_type,time,amount\na,:N,user,,,,,\nb,:N,shop,,,,,\n"
        + lines(",,,{},{},{},{},{}")
    },
    "apoc json": {
        "file": '{"type":"node","id":"a","labels":["user"]}\n'
        '{"type":"node","id":"b","labels":["shop"]}\n'
        + lines(APOC + '"start":{{"id":"{0}","labels":[]}},"end":{{"id":"{1}"}}}}')
    },
}


@pytest.mark.parametrize("files", EXPORTS.values(), ids=EXPORTS)
def test_a_database_export_keeps_what_its_edges_say(files):
    graph = upload(**files).graph
    assert (graph.ids.to_list(), rows_of(graph)) == (["a", "b"], ROWS)


def test_gexf_has_its_own_words_for_kind_time_and_direction():
    result = upload(
        file="""<gexf><graph defaultedgetype="undirected"><nodes><node id="a"/><node id="b"/>
        </nodes><edges><edge source="a" target="b" kind="pay" start="1970-01-02" type="directed"/>
        <edge source="b" target="a" kind="call"><spells><spell start="1970-01-03"/></spells></edge>
        </edges></graph></gexf>"""
    )
    rows = result.graph.edge_rows
    assert (rows.types.names, rows.times.tolist()) == (("call", "pay"), [86400, 172800])
    assert rows.directed
    assert "mixed_direction" in codes(result)


def test_the_type_of_a_gephi_table_is_its_direction():
    rows = upload(file="Source,Target,Type\na,b,Undirected\nb,c,Undirected\n").graph.edge_rows
    assert (rows.directed, rows.types) == (False, None)


def test_npz_dates_and_named_attributes():
    days = np.array(["1970-01-02", "NaT", "1970-01-03"], "datetime64[D]")
    arrays = {"edge_time": days, "node_time": days[:2], "edge_attr": np.ones((3, 2)).cumsum(0)}
    graph = upload(file=npz(edge_index=INDEX, edge_attr_names=["sum", "fee"], **arrays)).graph
    assert (graph.dated, list(graph.edge_rows.numbers)) == (True, ["sum", "fee"])
    np.testing.assert_equal(graph.edge_rows.times, [86400, np.nan, 172800])
    np.testing.assert_equal(graph.node_times, [86400, np.nan])


def test_npz_classes_one_hot_or_with_minus_one():
    one_hot = npz(edge_index=INDEX, y=[[0, 0, 1], [1, 0, 0], [0, 0, 0]])
    assert labels_of(upload(file=one_hot).graph) == ["2", "0", None]
    assert labels_of(upload(file=npz(edge_index=INDEX, y=[1, -1]), unlabelled=[]).graph) == [
        "1",
        "-1",
    ]


@pytest.mark.parametrize(
    ("file", "word"),
    [
        (npz(edge_index=INDEX, edge_attr=np.ones((2, 3))), "edge_attr"),
        (npz(edge_index=INDEX, edge_attr=np.ones((3, 2)), edge_attr_names=["x", "x"]), "names"),
        (npz(edge_index=INDEX, edge_type=[0, 1, 2], edge_type_names=["x"]), "positions"),
        (npz(edge_index=INDEX, directed=[1, 0]), "directed"),
        ({"edges": [["a", "b"]], "directed": "maybe"}, "'maybe'"),
    ],
)
def test_a_word_that_does_not_fit_is_named(file, word):
    assert word in refusal(file=file).detail
