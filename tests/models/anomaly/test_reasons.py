from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.models.anomaly.suspect import listed, number
from steadygraph.models.experiments.corruptions import replace_rows
from steadygraph.models.jobs.train import train
from tests.support.anomalies import (
    CLASSES,
    detected,
    said,
    table_graph,
    with_numbers,
    word_graph,
)


def neighbours_of(graph, node):
    return graph.adjacency[[node]].indices


def with_row_of(graph, node, donor):
    rows = np.arange(graph.node_count)
    rows[node] = donor
    return replace(graph, attributes=graph.attributes.take(rows))


def test_a_wild_cell_is_quoted_beside_the_usual_range_and_the_neighbours():
    graph = table_graph()
    numbers = graph.attributes.numbers.copy()
    numbers[0, 0] = 4_200_000
    neighbours = neighbours_of(graph, 0)
    theirs = np.sort(numbers[neighbours, 0])[len(neighbours) // 2]
    low, high = np.quantile(numbers[1:, 0], [0.01, 0.99], method="nearest")
    assert detected(with_numbers(graph, numbers)).nodes.reasons[0].to_list() == [
        f"age is 4,200,000, far above the usual range of {low:.0f} to {high:.0f}; "
        f"for its {len(neighbours)} neighbours it is typically {theirs:.0f}."
    ]


def test_a_date_is_quoted_as_an_age():
    graph = table_graph()
    days = np.datetime64("2024-01-01", "us") + np.arange(graph.node_count).astype("timedelta64[D]")
    days[0] = np.datetime64("1970-01-01")
    others = graph.attributes.others.with_columns(opened=pl.Series(days))
    nodes = detected(replace(graph, attributes=replace(graph.attributes, others=others))).nodes
    assert said(nodes, 0).startswith("days since opened is 20,622, far above the usual range of 9")


def test_a_misplaced_row_names_its_columns_and_neighbours():
    graph = table_graph()
    donor = np.flatnonzero(
        (CLASSES == 1) & (graph.attributes.others["country"] == "FR").to_numpy()
    )[0]
    sentence = said(detected(with_row_of(graph, 0, donor), 0.05).nodes, 0)
    assert min(graph.ids.gather(neighbours_of(graph, 0))) in sentence
    assert f"visits is {graph.attributes.numbers[donor, 3]:.0f} against" in sentence


def test_a_misplaced_text_names_both_classes_and_words_that_it_really_has():
    graph = with_row_of(word_graph(), 0, 1)
    config = ModelConfig(model="airgnn", params=Params(epochs=60, dropout=0.5, contamination=0.03))
    sentence = said(train(graph, config.resolved()).nodes, 0)
    assert "Its own features point to the class c1" in sentence
    assert "predicted as c0" in sentence
    word = int(sentence.split("such as word")[1].split(",")[0].split(" ")[0].rstrip(")"))
    words = graph.attributes.numbers
    assert words[0, word] == 1
    assert words[neighbours_of(graph, 0)][:, [word]].sum() == 0


def test_each_fault_in_a_bag_of_words_has_its_own_sentence():
    graph = word_graph()
    rows = np.zeros((4, 300), np.float32)
    rows[1, :250], rows[2, :20], rows[3, :20] = 1, 1, 1
    rows[2, 7], rows[3, 9] = -3, 5000
    numbers = replace_rows(graph.attributes.numbers, np.arange(4), rows)
    nodes = detected(with_numbers(graph, numbers)).nodes
    assert said(nodes, 0) == "All of its features are zero or missing."
    assert said(nodes, 1).startswith("It has 250 of the 300 word features, where a typical node")
    assert "word7 is -3" in said(nodes, 2)
    assert "word9 is 5,000" in said(nodes, 3)


def test_a_row_of_mostly_imputed_cells_says_so():
    graph = table_graph()
    numbers = graph.attributes.numbers.copy()
    numbers[0, 1:] = np.nan
    nodes = detected(with_numbers(graph, numbers)).nodes
    assert nodes.flagged[0]
    assert "78% of its values are missing, among them height." in said(nodes, 0)
    assert not any(f"{name} is" in said(nodes, 0) for name in graph.attributes.number_names[1:])


def test_ordinary_nodes_have_no_reasons():
    nodes = detected(table_graph()).nodes
    assert nodes.reasons.list.len().to_numpy()[nodes.anomaly_score < 0.4].max() == 0


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (0.30000001, "0.3"),
        (1234.5, "1,234.5"),
        (-4199998.5, "-4,200,000"),
        (3e30, "3e+30"),
    ],
)
def test_numbers_are_written_as_people_write_them(value, text):
    assert number(value) == text


def test_lists_are_written_as_people_write_them():
    assert [listed(["a"]), listed(["a", "b"]), listed(["a", "b"], 1002)] == [
        "a",
        "a and b",
        "a, b and 1,000 more",
    ]
