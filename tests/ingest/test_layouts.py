"""Adjacency lists and matrices, Matrix Market, and features that are not a column each."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import io, sparse

from tests.support.uploads import codes, edges_of, features_of, labels_of, refusal, upload, written

PAIRS = [(0, 1), (0, 2), (0, 3), (1, 2), (3, 4)]
MATRIX = np.zeros((6, 6), int)
MATRIX[tuple(np.array(PAIRS + [pair[::-1] for pair in PAIRS]).T)] = 1
LETTERS, NUMBERS, TENS = list("abcdef"), list("012345"), [f"{n}0" for n in range(1, 7)]
X = np.array([[0, 1.5, 0], [2, 0, 0], [0, 0, 0], [0, 3, 4.25]])


def frame(names):
    return pd.DataFrame(MATRIX, names, names)


def npy(array):
    return written(lambda file: np.save(file, array))


def market(matrix, **options):
    return written(lambda file: io.mmwrite(file, matrix, **options))


def vectors(result):
    return np.array(list(features_of(result.graph).values())).T.tolist()


SAME_GRAPH = {
    "networkx list": ("#-c\n# GMT today\n# \n0 1 2 3\n1 2\n2\n3 4\n4\n5\n", NUMBERS),
    "list with commas": ("a,b,c,d\nb,c\nd,e\nf\n", LETTERS),
    "list with colons": ("a: b, c, d\nb: c\nd: e\nf:\n", LETTERS),
    "list in a cell": ("node,neighbours\na,b;c;d\nb,c\nd,e\nf,\n", LETTERS),
    "list in JSON": (
        {"a": list("bcd"), "b": ["c"], "c": [], "d": ["e"], "e": [], "f": []},
        LETTERS,
    ),
    "named": (frame(LETTERS).to_csv(), LETTERS),
    "named in another order": (frame(LETTERS).iloc[:, [2, 0, 1, 5, 3, 4]].to_csv(), LETTERS),
    "named with numbers": (frame(TENS).to_csv(sep=";"), TENS),
    "named in another case": (frame(LETTERS).rename(columns=str.upper).to_csv(), LETTERS),
    "named on the right": (frame(LETTERS).assign(who=LETTERS).to_csv(index=False), LETTERS),
    "with totals": (frame(LETTERS).assign(Sum=9).to_csv() + "Total,3,2,2,2,1,0,10\n", LETTERS),
    "named only above": (frame(LETTERS).to_csv(index=False), LETTERS),
    "named as R does": (frame(LETTERS).to_csv(sep=" ", index_label=False), LETTERS),
    "blanks for zeros": (frame(LETTERS).to_csv().replace("0", ""), LETTERS),
    "sheet": (written(lambda file: frame(LETTERS).to_excel(file, engine="xlsxwriter")), LETTERS),
    "bare": (written(lambda file: np.savetxt(file, MATRIX)), NUMBERS),
    "npy": (npy(MATRIX), NUMBERS),
    "scipy": (written(lambda file: sparse.save_npz(file, sparse.coo_array(MATRIX))), NUMBERS),
    "matrix market": (market(sparse.coo_array(MATRIX)), list("123456")),
}


@pytest.mark.parametrize(("file", "names"), SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_a_layout_is_told_from_the_content_and_keeps_nodes_without_edges(file, names):
    graph = upload(file=file).graph
    assert sorted(graph.ids) == names
    assert edges_of(graph) == {(names[a], names[b]): 1 for a, b in PAIRS}


@pytest.mark.parametrize(
    ("text", "layout", "edges"),
    [
        ("a b c\nb c\nc a d\nd e\n", "adjacency_list", 5),
        ("a b c\nb c\nc a d\nd e\n", "edge_list", 4),
        ("0 1 2 3\n1 2 3 4\n2 3 4 0\n3 4 0 1\n4 0 1 2\n", "adjacency_list", 10),
        ("0,1,0,0,1\n" * 5, "adjacency_matrix", 7),
        (frame(LETTERS).rename({"f": "g"}).to_csv(), "adjacency_matrix", 5),
        ({"a": ["x", "y"], "b": ["x"]}, "adjacency_list", 3),
    ],
)
def test_a_doubtful_layout_is_refused_until_the_option_settles_it(text, layout, edges):
    assert "layout=" in refusal(file=text).detail
    assert upload(file=text, layout=layout).profile["edges"] == edges


def test_an_edge_list_with_some_weights_is_no_adjacency_list():
    result = upload(file="1 2 3\n2 3\n3 4 1\n")
    assert result.profile["edges"] == 3
    assert any("layout=adjacency_list" in warning.message for warning in result.warnings)


def test_a_matrix_keeps_its_direction_and_weights():
    rows = upload(file=",a,b\na,0,2.5\nb,1,0\n").graph.edge_rows
    assert (rows.directed, rows.source.tolist(), rows.weights.tolist()) == (True, [0, 1], [2.5, 1])
    assert not upload(file=frame(LETTERS).to_csv()).graph.edge_rows.directed


@pytest.mark.parametrize(
    "file", [",u,v\nu,0,-2\nv,0,0\n", market(sparse.coo_array([[0, -2], [0, 0]]))]
)
def test_a_signed_matrix_has_values_in_place_of_weights(file):
    assert upload(file=file).graph.edge_rows.numbers["value"].tolist() == [-2]


def test_a_matrix_without_names_follows_the_node_table():
    result = upload("id\n" + "\n".join(reversed(LETTERS)), npy(MATRIX))
    assert ("e", "f") in edges_of(result.graph)
    assert "joined_by_order" in codes(result)


def test_the_rows_and_columns_of_an_oblong_matrix_are_different_nodes():
    graph = upload(file=market(sparse.coo_array(X))).graph
    assert edges_of(graph)["column:1", "row:2"] == 2


@pytest.mark.parametrize(
    "features",
    [
        market(sparse.coo_array(X)),
        market(X),
        written(lambda file: sparse.save_npz(file, sparse.csc_array(X))),
        written(lambda file: np.savetxt(file, X)),
        pd.DataFrame(X).to_csv(index=False, header=False),
        "0;1,5;0\n2;0;0\n0;0;0\n0;3;4,25\n",
    ],
    ids=["matrix market", "dense matrix market", "scipy", "savetxt", "csv", "german"],
)
@pytest.mark.parametrize("nodes", ["id\n0\n1\n2\n3\n", None])
def test_a_matrix_of_features_without_ids(features, nodes):
    assert vectors(upload(nodes, "from,to\n2,3\n0,1\n", features)) == X.tolist()


@pytest.mark.parametrize("matrix", [sparse.coo_array(MATRIX * 1.5), MATRIX * 1.5])
def test_symmetric_matrix_market_features_have_both_halves(matrix):
    result = upload("id\n" + "\n".join(LETTERS), "from,to\na,b\n", market(matrix))
    assert vectors(result) == (MATRIX * 1.5).tolist()


@pytest.mark.parametrize(
    "rest",
    [
        "coordinate real general\n3 3 1\n1 2 1,5\n",
        "coordinate real general\n3 3 1\n1 2 1.5\0\n",
        "coordinate real general\n3 3 1\n0 2 1\n",
        "coordinate real general\n3 3 1\n1 4 1\n",
        "coordinate real general\n3 3 99999999999999\n1 2 1\n",
        "coordinate integer general\n3 3 1\n1 2 1.5\n",
        "coordinate pattern general\n3 3 1\n1 2 7\n",
        "array real general\n0 3\n",
        "array real symmetric\n2 2\n1\n",
    ],
)
def test_matrix_market_that_scipy_would_misread_or_crash_on_is_refused(rest):
    assert refusal(file=f"%%MatrixMarket matrix {rest}").code == "malformed_file"


def test_symmetric_matrix_market_keeps_its_rows_without_a_last_line_break():
    text = "%%MatrixMarket matrix coordinate real symmetric\r\n3 3 3\r\n3 1 2.5\r\n2 2 1\r\n2 1 4"
    rows = upload(file=text).graph.edge_rows
    assert (rows.source.tolist(), rows.weights.tolist()) == ([2, 1, 1], [2.5, 1, 4])


def test_arrays_as_separate_parts():
    ends, y = np.array([[0, 1, 2], [1, 2, 3]]), np.array([0, 1, -1, 1])
    result = upload(None, npy(ends), npy(X), labels=npy(y))
    assert (vectors(result), labels_of(result.graph)) == (X.tolist(), ["0", "1", None, "1"])
    listed = upload(None, npy(ends), labels=npy(np.array([3, 1])))
    assert labels_of(listed.graph) == [None, "positive", None, "positive"]
    line = written(lambda file: sparse.save_npz(file, sparse.coo_array(np.ones(4))))
    assert "two dimensions" in refusal(None, npy(ends), line).detail


SPARK = [
    {"type": 0, "size": 3, "indices": [1], "values": [1.5]},
    {"type": 1, "size": None, "indices": None, "values": [2.0, 0, 0]},
    {"type": 0, "size": 3, "indices": [], "values": []},
    {"type": 0, "size": 3, "indices": [1, 2], "values": [3, 4.25]},
]
IDS = ["n1", "n2", "n3", "n4"]


def cells(*values, name="v"):
    return f"id\t{name}\n" + "".join(f"n{at}\t{cell}\n" for at, cell in enumerate(values, 1))


def spark_part(rows):
    table = pa.table({"id": IDS, "scaled": SPARK})[rows]
    return f"part-{rows.start}.parquet", written(lambda file: pq.write_table(table, file))


@pytest.mark.parametrize(
    "nodes",
    [
        [spark_part(slice(0, 2)), spark_part(slice(2, 4))],
        [{"id": name, "features": vector} for name, vector in zip(IDS, SPARK, strict=True)],
        cells("(3,[1],[1.5])", "[2.0,0.0,0.0]", "(3,[],[])", "(3,[1,2],[3.0,4.25])"),
        *(
            cells(*(mark.join(f"{v:g}" for v in row) for row in X))
            for mark in (",", ", ", " ", "|")
        ),
    ],
)
def test_a_vector_in_a_cell(nodes):
    assert vectors(upload(nodes)) == X.tolist()


@pytest.mark.parametrize("vector", ["(4,[1],[1])", "(3,[3],[1])", "(3,[1,2],[1])", "[1,2]"])
def test_a_broken_spark_vector_is_named(vector):
    assert "line 3" in refusal(cells("(3,[1],[1.5])", vector, "[1,2,3]", "[1,2,3]")).detail


@pytest.mark.parametrize("name", ["features", "feature(feature_amount:931)"])
def test_a_cell_that_lists_indices_is_tags(name):
    result = upload(cells("5,92,111", "7", "5,7,300,2", "92,3,1", name=name))
    assert features_of(result.graph)[name][:2] == [["5", "92", "111"], ["7"]]


def test_rising_lists_of_one_length_may_be_indices():
    nodes = cells(*(f"{at},{at + 3},{at + 40}" for at in range(8)))
    assert "categorical_columns=v" in upload(nodes).warnings[0].message
    assert features_of(upload(nodes, categorical_columns=["v"]).graph)["v"][0] == ["0", "3", "40"]


@pytest.mark.parametrize(
    ("values", "first"),
    [(["1,234,567", "2,000"], 1234567), (["1,5", "2,25"], 1.5), (["1 234", "12 000"], 1234)],
)
def test_a_grouped_number_is_no_vector(values, first):
    assert features_of(upload(cells(*values, *values)).graph)["v"][0] == first
