"""Tables of a few rows, where a guess has little to go on."""

import pytest

from tests.support.uploads import (
    EDGES,
    NODES,
    assert_is_sample,
    codes,
    edges_of,
    features_of,
    labels_of,
    refusal,
    upload,
)

NUMBERED = NODES.replace("\nn", "\n")


def with_column(name, *cells):
    rows = (f"n{at},{at}.5,{cell}\n" for at, cell in enumerate(cells, 1))
    return f"id,x,{name}\n" + "".join(rows)


def message(result, code):
    return next(warning.message for warning in result.warnings if warning.code == code)


def test_a_nameless_weight_does_not_shift_the_ends():
    assert "line 2 has 3 fields" in refusal(NUMBERED, "source,target\n1,2,1\n2,3,1\n3,4,2\n").detail


def test_row_numbers_without_a_header_cell_draw_a_warning():
    result = upload(NODES, "source target\n1 n1 n2\n2 n2 n3\n3 n3 n4\n")
    assert_is_sample(result)
    assert "one field more" in message(result, "columns_guessed")


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_row_that_lost_a_field_is_named(separator):
    nodes = "id,f1,f2,label\nn1,0.5,4,0\nn2,1.5,0\nn3,2.5,2,1\nn4,3.5,1"
    warning = message(upload(nodes.replace(",", separator)), "short_rows")
    assert "2 rows" in warning
    assert "line 3" in warning


def test_blank_labels_blank_lines_and_line_breaks_are_no_short_rows():
    nodes = 'id,place,label\nn1,"a\nb",a\n\nn2,"a\nb",\nn3,c,b\nn4,c,b\n'
    assert codes(upload(nodes)) == set()


@pytest.mark.parametrize(
    "nodes",
    [
        NODES + "(4 rows)\n",
        NODES.replace("\n", "\n--,--,--,-----\n", 1) + "\n(4 rows affected)\n",
        NODES.replace(",", " | ").replace("\n", "\n---+----+----+------\n", 1) + "(4 rows)\n",
    ],
)
def test_what_a_database_shell_prints_around_a_table_is_skipped(nodes):
    result = upload(nodes, EDGES + "(3 rows)\n")
    assert_is_sample(result)
    assert codes(result) == set()


def test_nodes_may_be_called_source_and_target():
    result = upload(edges="source,target\nsource,a\na,target\n")
    assert set(edges_of(result.graph)) == {("a", "source"), ("a", "target")}


def test_a_first_edge_between_unknown_nodes_is_no_header():
    assert "'n8' on line 1" in refusal(NODES, "n8,n9\nn1,n2\nn2,n3\n").detail


def test_ends_from_a_float_column_are_whole_numbers():
    result = upload(NUMBERED, "source,target\n1,2.0\n2,3.0\n")
    assert set(edges_of(result.graph)) == {("1", "2"), ("2", "3")}
    assert codes(result) == set()


def test_listed_nodes_that_are_equal_as_numbers_stay_apart():
    result = upload("id,f\n1,5\n1.0,6\n01,7\n", "source,target\n1,1.0\n1.0,01\n")
    assert set(edges_of(result.graph)) == {("1", "1.0"), ("01", "1.0")}
    assert codes(result) == {"similar_ids"}


def test_a_null_that_becomes_a_node_draws_a_warning():
    assert "'NULL'" in message(upload(edges="source,target\n1,2\n2,NULL\n"), "doubtful_id")


def test_a_feature_of_small_numbers_is_not_taken_for_the_ids():
    result = upload("f1,f2\n0.5,4\n1.5,3\n2.5,2\n3.5,1\n", "source,target\n0,1\n1,2\n2,3\n")
    assert result.graph.ids.to_list() == ["0", "1", "2", "3"]
    assert features_of(result.graph)["f2"] == [4, 3, 2, 1]


def test_lost_zeros_are_named_rather_than_another_column():
    error = refusal(NODES.replace("\nn", "\n00"), "source,target\n1,2\n2,3\n3,4\n")
    assert "there is '001'" in error.detail


@pytest.mark.parametrize(
    "nodes",
    [
        "Id,Label,age\nn1,Al,3\nn2,Bo,4\nn3,Cy,5\nn4,Di,6\n",
        with_column("label", "Al Ray", "Bo Li", "Cy Fox", "Di Wu"),
        with_column("y", 5, 6, 5, 6),
        with_column("target", 1200, 5400, 310, 99),
    ],
)
def test_captions_coordinates_and_amounts_are_no_classes(nodes):
    assert upload(nodes).graph.classes == ()


def test_a_binary_y_beside_x_is_the_label():
    assert labels_of(upload(with_column("y", 0, 0, 1, 1)).graph) == ["0", "0", "1", "1"]


def test_a_label_of_scores_is_refused():
    assert refusal(with_column("label", 0.13, 0.57, 0.91, 0.33)).code == "invalid_label"


def test_a_flag_named_like_an_outcome_is_suggested_as_the_label():
    assert "'is_fraud'" in message(upload(with_column("is_fraud", 0, 0, 1, 1)), "no_labels")
    assert codes(upload(with_column("has_card", 0, 0, 1, 1))) == set()


def test_phone_numbers_are_no_measurements():
    result = upload(with_column("phone", *(f"+1555010{at}" for at in range(4))))
    assert list(features_of(result.graph)) == ["x"]


def test_ragged_whole_numbers_become_codes_with_a_warning():
    result = upload(with_column("items", "[1 2]", "[3 4 5]", "[5 6]", "[7 8]"))
    assert "differ in length" in message(result, "columns_guessed")


def test_pandas_split_and_table_json():
    names = ["id", "f1", "f2", "label"]
    rows = [[f"n{at + 1}", at + 0.5, 4 - at, label] for at, label in enumerate("aabb")]
    assert_is_sample(upload({"columns": names, "index": [0, 1, 2, 3], "data": rows}))
    records = [dict(zip(names, row, strict=True)) for row in rows]
    assert_is_sample(upload({"schema": {"fields": []}, "data": records}))
