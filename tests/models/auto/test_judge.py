import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadygraph.models.auto.judge import Judge, choose
from steadygraph.models.evaluation.metrics import ranking_quality


def right_on_first(count, nodes=100):
    return (np.arange(nodes) < count).astype(float)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3)), max_size=30))
def test_marks_average_to_the_auroc(nodes):
    labels, scores = np.array([(0, 0), (1, 0), *nodes]).T
    logits = np.stack([0 * scores, scores], axis=1).astype(np.float32)
    expected = ranking_quality(scores, labels == 1)[0]
    assert Judge(labels, 2).marks(logits).mean() == pytest.approx(expected)


def test_marks_give_the_spread_of_the_auroc():
    rng, labels = np.random.default_rng(0), (np.arange(400) < 40).astype(np.int32)
    draws = [rng.normal(size=(400, 2)) + np.eye(2)[labels] / 2 for _ in range(300)]
    marks = np.array([Judge(labels, 2).marks(logits) for logits in draws])
    assert marks.std(axis=1).mean() / 20 == pytest.approx(marks.mean(axis=1).std(), rel=0.15)


def test_validation_nodes_of_one_class_are_judged_by_accuracy():
    assert Judge(np.zeros(5, np.int32), 2).metric == "accuracy"


def test_a_clear_lead_wins_and_a_chance_lead_does_not():
    assert choose([right_on_first(80), right_on_first(86), right_on_first(70)]) == 1
    assert choose([right_on_first(80), right_on_first(83)[::-1]]) == 0
    assert choose([right_on_first(50), right_on_first(80), right_on_first(83)[::-1]]) == 1
