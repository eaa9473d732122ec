"""What is peculiar to JSON, NPZ, Parquet, workbooks and the graph formats."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from tests.support.uploads import (
    EDGES,
    codes,
    edges_of,
    features_of,
    labels_of,
    npz,
    refusal,
    upload,
    written,
)

INDEX = np.array([[0, 1], [1, 2]])
X = np.ones((3, 2))
CSR = {"attr_data": [1.0], "attr_indices": [0], "attr_indptr": [0, 1, 1, 1], "attr_shape": [3, 2]}


def two_nodes(first, second, edges=(("a", "b"),)):
    return {"nodes": [{"id": "a"} | first, {"id": "b"} | second], "edges": edges}


def test_json_ids_keep_every_digit_and_space():
    ids = [28446744073709551616, 28446744073709551617, 12.0, " a "]
    edges = [[ids[0], str(ids[1])], {"source": "12", "target": " a ", "weight": 2}]
    graph = upload(file={"nodes": [{"id": name} for name in ids], "edges": edges}).graph
    assert edges_of(graph) == {(str(ids[0]), str(ids[1])): 1, (" a ", "12"): 2}


@pytest.mark.parametrize(
    ("first", "second", "features"),
    [
        ({"features": [1, None]}, {}, {"features[0]": [1, None], "features[1]": [None, None]}),
        ({"features": [True, 2]}, {"features": [0, "3"]}, None),
        ({"features": {"1": 2}}, {"features": {}}, {"features[0]": [0, 0], "features[1]": [2, 0]}),
        ({"features": {"age": 3}}, {"age2": float("nan")}, {"age": [3, None]}),
        ({"home": {"zone": "x"}}, {"home": None}, {"home.zone": ["x", None]}),
        ({"tags": ["x", 1]}, {"tags": "y"}, {"tags": [["x", "1"], ["y"]]}),
    ],
)
def test_json_features(first, second, features):
    expected = features or {"features[0]": [1, 0], "features[1]": [2, 3]}
    assert features_of(upload(file=two_nodes(first, second)).graph) == expected


def test_json_labels_as_booleans_and_numbers():
    for labels, names in (([True, False], ["true", "false"]), ([1.0, "x"], ["1", "x"])):
        assert labels_of(upload(file=two_nodes(*({"label": v} for v in labels))).graph) == names


def test_a_dense_bag_of_words_is_stored_sparse():
    nodes = [{"id": row, "features": values} for row, values in enumerate(np.eye(80).tolist())]
    assert upload(file={"nodes": nodes, "edges": []}).graph.attributes.numbers.nnz == 80


@pytest.mark.parametrize(
    "document",
    [
        {
            "elements": {
                "nodes": [{"data": {"id": "a"}}, {"data": {"id": "b"}}],
                "edges": [{"data": {"source": "a", "target": "b"}}],
            }
        },
        {"nodes": [{"key": "a", "attributes": {}}, {"key": "b"}], "edges": [["a", "b"]]},
        {"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": "a", "target": "b"}]},
        {"nodes": ["a", "b"], "edges": [{"from": "a", "to": "b"}]},
        {"graph": {"nodes": {"a": {}, "b": {}}, "edges": [["a", "b", {}]]}},
        {"edges": [["a", "b"]]},
        [["a", "b"]],
    ],
)
def test_json_dialects(document):
    assert edges_of(upload(file=document).graph) == {("a", "b"): 1}


@pytest.mark.parametrize(
    ("document", "code", "word"),
    [
        ('{"nodes": [\n{"id": "a"},]}', "malformed_file", "line 2"),
        ('{"nodes": [{"id": "\\ud800"}]}', "malformed_file", "hex escape at line 1"),
        ({"nodes": [{"id": "a"}], "edgs": []}, "unknown_field", "'edgs'"),
        ({"nodes": ["a"], "options": {"missing": "error"}}, "unknown_field", "options.missing"),
        ({"nodes": 3, "edges": []}, "not_a_graph", "nodes"),
        ({"nodes": [], "edges": []}, "empty_graph", "no nodes"),
        ({}, "not_a_graph", "nodes"),
        (two_nodes({"features": [1, 2]}, {"features": [1]}), "ragged_features", "node 2"),
        (two_nodes({"features": [1]}, {"features": []}), "ragged_features", "node 2"),
        (two_nodes({"features": [1]}, {"features": [float("inf")]}), "invalid_number", "node 2"),
        (two_nodes({"features": [1]}, {"features": [10**400]}), "invalid_number", "node 2"),
        (two_nodes({"features": [1]}, {"features": ["x"]}), "invalid_number", "node 2"),
        (two_nodes({"features": [[1]]}, {"features": [[2]]}), "invalid_number", "node 1"),
        (two_nodes({}, {"id": "a"}), "duplicate_id", "'a'"),
        (two_nodes({}, {"id": None}), "missing_id", "node 2"),
        (two_nodes({}, {"id": [1]}), "invalid_id", "node 2"),
        (two_nodes({}, {"id": {"x": 1}}), "invalid_id", "node 2"),
        (two_nodes({}, {"id": 1e20}), "invalid_id", "node 2"),
        (two_nodes({"label": ["x", "y"]}, {}), "invalid_label", "lists"),
        (two_nodes({}, {}, [["a", "c"]]), "unknown_node", "'c'"),
        (two_nodes({}, {}, [["a"]]), "invalid_record", "Edge 1"),
        (two_nodes({}, {}, [{"source": "a"}]), "no_edge_columns", "target"),
        (two_nodes({}, {}, [["a", "b", "x"]]), "invalid_number", "weight"),
    ],
)
def test_bad_json(document, code, word):
    error = refusal(file=("graph.json", document))
    assert (error.code, word in error.detail) == (code, True), error.detail


@pytest.mark.parametrize(
    "ids", [np.array([b"7", b"8", b"9"]), np.array([7, 8, 9], ">u8"), np.array([7.0, 8, 9])]
)
def test_npz_ids_of_any_type(ids):
    graph = upload(file=npz(edge_index=INDEX, ids=ids)).graph
    assert edges_of(graph) == {("7", "8"): 1, ("8", "9"): 1}


def test_npz_details():
    matrix = sparse.csr_array(([1, 2, 5], [1, 1, 0], [0, 2, 2, 3]), shape=(3, 2))
    parts = {
        f"attr_{name}": getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")
    }
    result = upload(file=npz(edge_index=INDEX * 1.0, y=[[1], [-1], [1]], extra=[1], **parts))
    assert sparse.issparse(result.graph.attributes.numbers)
    assert list(features_of(result.graph).values()) == [[0, 0, 5], [3, 0, 0]]
    assert labels_of(result.graph) == ["1", None, "1"]
    assert codes(result) == {"unknown_keys", "unlabelled_marker"}


@pytest.mark.parametrize(
    ("arrays", "word"),
    [
        ({"x": np.array([{}, {}, {}])}, "pickle"),
        ({"unknown": np.array([{}])}, "pickle"),
        ({"edge_index": np.zeros((3, 2), int)}, "Transpose"),
        ({"edge_index": INDEX + 0.5}, "whole"),
        ({"edge_index": -INDEX, "x": X}, "unknown_nodes"),
        ({"x": X[:2]}, "unknown_nodes"),
        ({"x": X[:, 0]}, "nodes x features"),
        ({"x": X * 1j}, "real numbers"),
        ({"x": X * 1e300}, "infinite"),
        ({"x": X, "y": [0, 1]}, "y has 2"),
        ({"y": np.ones((3, 2))}, "one-hot"),
        ({"y": [0, -2, 1]}, "-2"),
        ({"edge_weight": [1.0]}, "edge_weight"),
        ({"edge_weight": [1.0, -1]}, "negative"),
        ({"ids": ["a", "b", "a"]}, "'a'"),
        ({"train_mask": [0, 2, 1]}, "mask"),
        ({"train_mask": [1, 0, 0], "test_mask": [1, 0, 0]}, "both"),
        ({"attr_data": [1.0]}, "attr_indptr"),
        (CSR | {"attr_indices": [2]}, "attr_indices"),
        (CSR | {"attr_indptr": [0, 5, 0, 1]}, "attr_indptr"),
    ],
)
def test_bad_npz(arrays, word):
    assert word in refusal(file=npz(**{"edge_index": INDEX} | arrays)).detail


def test_parquet_types():
    noon = dt.datetime(2024, 1, 31, 12)
    columns = {
        "id": pa.array([b"n1", b"n2"]),
        "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
        "huge": pa.array([Decimal(7), None], pa.decimal256(50, 2)),
        "half": pa.array(np.array([0.5, 2], np.float16)),
        "wait": pa.array([dt.timedelta(minutes=1), None]),
        "v": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "zone": pa.array(["x", "y"]).dictionary_encode(),
        "seen": pa.array([noon, None], pa.timestamp("ns", "+05:30")),
        "born": pa.array([19753, -(2**31)], pa.date32()),
        "tags": pa.array([["a"], []]),
        "home": pa.array([{"floor": 3}, None]),
        "extras": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
        "label": pa.array([1.0, float("nan")]),
    }
    nodes = written(lambda file: pq.write_table(pa.table(columns), file))
    graph = upload(nodes, EDGES, unknown_nodes="drop").graph
    assert labels_of(graph) == ["1", None]
    assert features_of(graph) == {
        **{"price": [1.5, None], "half": [0.5, 2], "wait": [60, None], "v[0]": [1, 3]},
        **{"v[1]": [2, 4], "home.floor": [3, None], "zone": ["x", "y"], "seen": [noon, None]},
        **{"huge": [7, None], "born": [noon.replace(hour=0), None], "tags": [["a"], []]},
    }


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7), pd.RangeIndex(5, 7, name="id"), [5, 6]])
def test_a_pandas_index_in_parquet_is_the_id(index):
    graph = upload(pd.DataFrame({"age": [1, 1]}, index).to_parquet(), "from,to\n5,6\n").graph
    assert (graph.ids.to_list(), features_of(graph)) == (["5", "6"], {"age": [1, 1]})


def test_uuids_in_parquet_match_their_text():
    ids = pa.array([bytes(16), b"\xff" * 16], pa.uuid())
    nodes = written(lambda file: pq.write_table(pa.table({"id": ids}), file))
    ends = ["-".join(digit * count for count in (8, 4, 4, 4, 12)) for digit in "0f"]
    assert edges_of(upload(nodes, [ends]).graph) == {tuple(ends): 1}


@pytest.mark.parametrize("name", ["^a$", "*"])
def test_a_column_name_is_never_taken_for_a_pattern(name):
    records = [{"id": "n1", name: "x"}, {"id": "n2", name: "y"}]
    frame = pd.DataFrame(records)
    for nodes in (records, frame.to_csv(index=False), frame.to_parquet()):
        graph = upload(nodes, [["n1", "n2"]], feature_columns=[name]).graph
        assert list(features_of(graph).values()) == [["x", "y"]]


def test_a_float_id_that_lost_digits_is_refused():
    edges = pd.DataFrame({"source": [1.0, 2.0**60], "target": [2, 3]}).to_parquet()
    assert "row 2" in refusal(file=edges).detail


def test_workbook_cells_keep_their_types_and_each_field_takes_its_sheet():
    ids, day = [123456789012345, 7], dt.datetime(2024, 1, 31, 8, 30)
    nodes = pd.DataFrame({"id": ids, "rate": [1.234, 1e-12], "ok": [True, False], "day": day})

    def write(file):
        with pd.ExcelWriter(file, engine="xlsxwriter") as book:
            pd.DataFrame({"About": ["March"]}).to_excel(book, sheet_name="Info", index=False)
            nodes.to_excel(book, sheet_name="Nodes", index=False)
            pd.DataFrame([ids], columns=["from", "to"]).to_excel(book, sheet_name="Edges")

    for result in (upload(file=written(write)), upload(written(write), written(write))):
        assert edges_of(result.graph) == {("123456789012345", "7"): 1}
        assert features_of(result.graph) == {"rate": [1.234, 1e-12], "ok": [1, 0], "day": [day] * 2}
        assert "file_unused" in codes(result)


@pytest.mark.parametrize("version", ["www.gexf.net/1.1draft", "gexf.net/1.3"])
def test_gexf_as_gephi_writes_it(version):
    graph = upload(
        file=f"""<gexf xmlns="http://{version}" xmlns:viz="http://{version}/viz"><graph>
        <attributes class="node">
          <attribute id="0" title="age" type="integer"><default>9</default></attribute>
          <attribute id="1" title="likes" type="liststring"/></attributes>
        <nodes><node id="a" label="Ann"><viz:size value="3"/><attvalues>
          <attvalue for="0" value="31"/><attvalue for="1" value="[tea, jam]"/></attvalues></node>
          <node id="b" label="Bo"/><node id="c" label="Cy"/></nodes>
        <edges><edge source="a" target="b" weight="2.5"/><edge source="b" target="c"/></edges>
        </graph></gexf>"""
    ).graph
    assert graph.classes == ()
    assert features_of(graph) == {"age": [31, 9, 9], "likes": [["tea", "jam"], None, None]}
    assert edges_of(graph) == {("a", "b"): 2.5, ("b", "c"): 1}


def test_graphml_with_ids_in_an_attribute_and_a_declared_encoding():
    text = """<?xml version="1.0" encoding="ISO-8859-1"?><graphml>
      <key id="k" for="node" attr.name="name"/><key id="d" for="node" yfiles.type="nodegraphics"/>
      <graph><node id="n0"><data key="k">Zoë</data><data key="d"><Shape/></data></node>
      <node id="n1"><data key="k">Al</data></node>
      <edge source="n0" target="n1"/></graph></graphml>"""
    graph = upload(file=text.encode("latin-1"), id_column="name").graph
    assert (edges_of(graph), features_of(graph)) == ({("Al", "Zoë"): 1}, {})


def test_gml_with_repeated_edges_and_values():
    graph = upload(
        file="""Creator "x" # a comment
        graph [ node [ id 1 label "A &amp; [B]" graphics [ x 1 ] ] node [ id 2 label "A &amp; [B]" ]
        edge [ source 1 target 2 value 2 ] edge [ source 1 target 2 value 0.5 ] ]"""
    ).graph
    assert (edges_of(graph), graph.classes) == ({("1", "2"): 2.5}, ("A & [B]",))


@pytest.mark.parametrize(
    ("file", "word"),
    [
        ('<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entities"),
        ("<graphml><graph>\n<node id='a'></graph></graphml>", "line 2"),
        ("<graphml><graph/><graph/></graphml>", "several graphs"),
        ("<graphml><graph><node/></graph></graphml>", "needs its id"),
        ("<!DOCTYPE html><html></html>", "'html'"),
        ("graph [\n node [ id ] ]", "line 2"),
        ("graph [ node [ id 1 ]", "brackets"),
        (("graph.npz", "version https://git-lfs.github.com/spec/v1\n"), "NPZ"),
        (("graph.parquet", b"PAR1 and no more"), "Parquet"),
    ],
)
def test_bad_files(file, word):
    assert word in refusal(file=file).detail
