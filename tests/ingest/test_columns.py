"""What a column is taken for: features, labels and the split."""

import csv
import io
from datetime import datetime

import pytest

from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, VAL
from tests.support.uploads import NODES, codes, features_of, labels_of, refusal, upload


def table(separator=",", **columns):
    text = io.StringIO()
    ids = [f"n{row + 1}" for row in range(len(next(iter(columns.values()))))]
    rows = zip(ids, *columns.values(), strict=True)
    csv.writer(text, delimiter=separator).writerows([["id", *columns], *rows])
    return text.getvalue()


def read(text, **options):
    return upload(text, "source,target\nn1,n2\n", **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "0,25", "1.000"], [1234.5, 0.25, 1000]),
        (["1\xa0234,5", "2 000", "−3"], [1234.5, 2000, -3]),
        (["1'234.50", "(12.5)", "3-"], [1234.5, -12.5, -3]),
        (["$5", "-$1,200.50", "($3)"], [5, -1200.5, -3]),
        (["12 kg", "3.5 kg", "NULL"], [12, 3.5, None]),
        (["5%", "12.5%", "#DIV/0!"], [5, 12.5, None]),
        (["１２", "1e3", "\\N"], [12, 1000, None]),
        (["Yes", "no", ""], [1, 0, None]),
        (["WAHR", "FALSCH", "1"], [1, 0, 1]),
        (["F", "M", "F"], ["F", "M", "F"]),
        (["NA", "EU", "None"], ["NA", "EU", "None"]),
        (["01067", "10115", "01067"], ["01067", "10115", "01067"]),
        (["5 kg", "5 lb", "5 oz"], ["5 kg", "5 lb", "5 oz"]),
        (["1", "2", "3+"] * 3, ["1", "2", "3+"] * 3),
        (["cafe\u0301", "café ", "tea"], ["café", "café", "tea"]),
        (["['a', 'b c']", "[]", ""], [["a", "b c"], [], None]),
        (["{red,green}", "{red}", "{}"], [["red", "green"], ["red"], []]),
        (["[4, 17]", "[9]", "[1, 2, 3]"], [["4", "17"], ["9"], ["1", "2", "3"]]),
    ],
)
def test_values_as_they_are_typed(cells, values):
    assert features_of(read(table(value=cells)).graph) == {"value": values}


@pytest.mark.parametrize("cells", [["[0.5, 1]", "[2, -3e2]"], ["[0.5 1. ]", "[ 2.\n -300.]"]])
def test_a_vector_written_into_a_cell(cells):
    assert features_of(read(table(v=cells)).graph) == {"v[0]": [0.5, 2], "v[1]": [1, -300]}


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-03T14:30:00"],
        ["2024-01-31T00:00:00Z", "2024-02-03 16:30:00.000+02:00"],
        ["2024/1/31", "2024-02-03 14:30:00 UTC"],
        ["31/01/2024", "03/02/2024 14:30"],
        ["1/31/24", "2/3/24 2:30 PM"],
        ["31.01.2024", "03.02.2024 14:30"],
        ["31 Jan 2024", "February 3, 2024 14:30"],
    ],
)
def test_dates_as_they_are_typed(cells):
    result = read(table(day=cells))
    assert features_of(result.graph)["day"] == [datetime(2024, 1, 31), datetime(2024, 2, 3, 14, 30)]
    assert not result.warnings


def test_an_ambiguous_date_or_number_is_guessed_aloud_and_an_option_settles_it():
    text = table(day=["01/02/2024", "03/04/2024"], amount=["1,234", "5"])
    guessed, settled = read(text), read(text, day_first=True, decimal="comma")
    assert codes(guessed) == {"ambiguous_date", "ambiguous_number"}
    assert [v[0] for v in features_of(guessed.graph).values()] == [1234, datetime(2024, 1, 2)]
    assert [v[0] for v in features_of(settled.graph).values()] == [1.234, datetime(2024, 2, 1)]
    assert not settled.warnings


def test_other_columns_tell_what_a_point_means():
    result = read(table(";", total=["1.234", "56"], rate=["0,5", "1,25"]))
    assert features_of(result.graph) == {"total": [1234, 56], "rate": [0.5, 1.25]}


def test_ids_are_left_out_unless_asked_for():
    rows = range(30)
    text = table(
        customer_id=[1000 + row for row in rows],
        mail=[f"p{row}@example.org" for row in rows],
        remark=[f"called about invoice number {row}" for row in rows],
        nothing=[""] * 30,
        store_id=[row % 3 for row in rows],
        age=[20 + row for row in rows],
    )
    result = read(text)
    assert result.graph.attributes.texts.columns == ["remark"]
    assert result.graph.attributes.number_names == ("store_id", "age")
    assert [warning.code for warning in result.warnings] == ["column_left_out"]
    assert "'mail'" in result.warnings[0].message
    chosen = read(text, feature_columns=["AGE, mail", "store_id"], categorical_columns=["store_id"])
    assert chosen.graph.attributes.number_names == ("age",)
    assert chosen.graph.attributes.others.columns == ["mail", "store_id"]


def test_a_column_whose_name_has_a_comma_can_be_named():
    text = table(**{"size, net": [1, 2], "age": [3, 4]})
    assert list(features_of(read(text, ignore_columns=["size, net"]).graph)) == ["age"]


def test_missing_values_can_be_refused():
    assert "line 4" in refusal(NODES.replace("2.5", ""), missing="error").detail


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"label_column": "lable"}, "unknown_column"),
        ({"ignore_columns": ["f9"]}, "unknown_column"),
        ({"weight_column": "f1"}, "unknown_column"),
        ({"label_column": "id"}, "column_conflict"),
        ({"label_column": "label", "feature_columns": ["f1,label"]}, "column_conflict"),
        ({"source_column": "target"}, "column_conflict"),
    ],
)
def test_an_option_that_cannot_hold_is_refused(options, code):
    assert refusal(NODES, **options).code == code


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["1.0", "0.0", "", "nan"], {}, ["1", "0", None, None]),
        (["1", "2", "unknown", "NA"], {}, ["1", "2", None, None]),
        (["EU", "NA", "?", "EU"], {}, ["EU", "NA", None, "EU"]),
        (["-2", "-1", "0", "1"], {}, ["-2", "-1", "0", "1"]),
        (["-1", "0", "1", "1"], {"unlabelled": [""]}, ["-1", "0", "1", "1"]),
        (["tbd", "3.0", "x", "unknown"], {"unlabelled": ["TBD,x"]}, [None, "3.0", None, "unknown"]),
        (["True", "False", "True", ""], {}, ["True", "False", "True", None]),
        (["TRUE", "true", "False", "False"], {}, ["true", "true", "false", "false"]),
        (["01", "1", "01", "1"], {}, ["01", "1", "01", "1"]),
    ],
)
def test_labels(cells, options, labels):
    assert labels_of(read(table(label=cells), **options).graph) == labels


def test_numbered_classes_are_in_numeric_order():
    assert read(table(label=["10", "9", "2", "9"])).graph.classes == ("2", "9", "10")


def test_captions_and_coordinates_are_not_classes():
    rows = range(12)
    result = read(table(Label=[f"Person {n}" for n in rows], x=rows, y=[3 * n for n in rows]))
    assert result.graph.classes == ()
    assert list(features_of(result.graph)) == ["x", "y"]
    assert refusal(table(label=[n / 7 for n in rows]), label_column="label").code == "invalid_label"


def test_a_class_column_wins_over_a_caption():
    text = table(Label=["Ann", "Bo", "Cy"], Class=["x", "y", "x"])
    assert labels_of(read(text).graph) == ["x", "y", "x"]


def test_a_label_or_split_never_becomes_a_feature():
    truth = ["good", "bad"] * 15
    text = table(
        outcome=truth,
        copy=truth,
        code=[7, 8] * 15,
        label=["x", "y", "z"] * 10,
        split=["train"] * 30,
    )
    result = read(text, label_column="outcome")
    assert list(features_of(result.graph)) == ["code"]
    assert "label_leak" in codes(result)


def test_a_corrected_label_does_not_hide_a_copy():
    truth = ["good", "bad"] * 50
    result = read(table(label=["bad", *truth[1:]], copy=truth, code=[7, 8] * 50))
    assert list(features_of(result.graph)) == ["code"]
    assert "label_leak" in codes(result)


def test_a_rare_flag_is_no_copy_of_a_rare_label():
    label, flag = [1] * 4 + [0] * 396, [0, 0, 1, 1, 1] + [0] * 395
    result = read(table(label=label, flag=flag))
    assert list(features_of(result.graph)) == ["flag"]
    assert "label_leak" not in codes(result)


@pytest.mark.parametrize(
    ("start", "step", "lost"),
    [(1_700_000_000_000, 1000, True), (1_700_000_000.5, 1, True), (1_700_000_000, 86_400, False)],
)
def test_numbers_that_differ_in_late_digits_draw_a_warning(start, step, lost):
    same = [1] * 50
    text = table(a=same, b=same, seen=[start + step * at for at in range(50)], c=same)
    assert ("lost_precision" in codes(read(text))) == lost


@pytest.mark.parametrize(
    "columns",
    [
        {"split": ["Training", "dev", "TEST ", ""]},
        {"set": ["train_set", "validation", "hold-out", "none"]},
        {"split": ["0", "1", "2", "-1"]},
        {"train_mask": "TFFF", "val_mask": "0100", "test_mask": ["no", "no", "yes", ""]},
    ],
)
def test_split_spellings(columns):
    graph = read(table(**columns)).graph
    assert graph.split.tolist() == [TRAIN, VAL, TEST, NO_SPLIT]
    assert not features_of(graph)


@pytest.mark.parametrize(
    "columns", [{"split": ["train", "tets"]}, {"train_mask": "11", "test_mask": "01"}]
)
def test_a_bad_split_is_refused(columns):
    error = refusal(table(**columns), "source,target\nn1,n2\n")
    assert error.code == "invalid_split"
    assert "line 3" in error.detail
