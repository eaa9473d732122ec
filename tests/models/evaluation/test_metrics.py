from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.evaluation.metrics import evaluate, ranking_quality, split_metrics


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=30))
def test_ranking_equals_scikit_learn_with_ties(pairs):
    scores, truth = map(np.array, zip(*pairs, (2, True), (3, False), strict=True))
    expected = (
        reference.roc_auc_score(truth, scores),
        reference.average_precision_score(truth, scores),
    )
    assert ranking_quality(scores / 5, truth) == pytest.approx(expected)


def test_several_classes_equal_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities, labels = rng.dirichlet(np.ones(4), 300), rng.integers(4, size=300)
    found, predictions = split_metrics(probabilities, labels, "abcd"), probabilities.argmax(axis=1)
    assert found.accuracy == pytest.approx(reference.accuracy_score(labels, predictions))
    assert found.macro_f1 == pytest.approx(reference.f1_score(labels, predictions, average="macro"))
    assert found.auroc == pytest.approx(
        reference.roc_auc_score(labels, probabilities, multi_class="ovr")
    )
    assert found.auprc == pytest.approx(reference.average_precision_score(labels, probabilities))
    assert found.confusion_matrix == reference.confusion_matrix(labels, predictions).tolist()
    rows = [list(row.model_dump().values()) for row in found.per_class.values()]
    np.testing.assert_allclose(
        np.transpose(rows), reference.precision_recall_fscore_support(labels, predictions)
    )


def test_two_classes_are_scored_for_the_rarer():
    fraud = np.repeat([0.9, 0.6, 0.1], [5, 10, 35])
    labels = np.repeat([0, 0, 1, 1], [5, 2, 8, 35])
    found = split_metrics(np.column_stack([fraud, 1 - fraud]), labels, ["fraud", "ok"])
    assert (found.positive_class, found.base_rate) == ("fraud", 7 / 50)
    assert found.precision_at_k == pytest.approx({"10": 0.6, "50": 7 / 50})
    assert found.calibration_error == pytest.approx((40 * 0.1 + 10 * 0.4) / 50)


def test_labels_match_by_name_and_an_unknown_one_is_an_error():
    labels = np.array([0, 1, 2, 2, UNLABELLED], np.int32)
    graph = replace(random_graph(5, 4, 2, 3), labels=labels, classes=("new", "b", "a"))
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3], [0.6, 0.4], [0.5, 0.5]])
    found = evaluate(probabilities, ["a", "b"], graph, np.array([TEST, TEST, TEST, TRAIN, TEST]))
    assert (found.test.nodes, found.test.accuracy) == (3, pytest.approx(2 / 3))
    assert (found.test.per_class["new"].recall, found.test.per_class["a"].precision) == (0, 0.5)
    assert found.test.confusion_matrix == [[1, 0], [0, 1]]
    assert (found.train.accuracy, found.train.auroc, found.val) == (1, None, None)
