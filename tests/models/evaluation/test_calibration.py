import numpy as np
import pytest
from scipy.special import softmax

from steadygraph.models.evaluation.calibration import fit_temperature


@pytest.mark.parametrize("temperature", [0.3, 1.0, 4.0])
def test_recovers_the_temperature_that_drew_the_labels(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(scale=2, size=(30_000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.05)


def test_a_few_right_answers_do_not_make_it_certain():
    logits = np.eye(3, dtype=np.float32)
    confidence = softmax(logits / fit_temperature(logits, np.arange(3)), axis=1).max()
    assert 0.6 < confidence < 0.9


def test_no_labels_leave_the_logits_as_they_are():
    assert fit_temperature(np.empty((0, 3)), np.empty(0, int)) == 1


def test_huge_wrong_logits_give_a_finite_temperature():
    assert 10 < fit_temperature(np.eye(2, dtype=np.float32) * 1e30, np.array([1, 0])) < 100
