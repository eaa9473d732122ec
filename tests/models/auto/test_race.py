import numpy as np
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.models.auto.judge import Judge
from steadygraph.models.auto.race import Race
from steadygraph.schemas.jobs import Epoch


def dropped_at(loss, *, nodes=3000, classes=2, accuracy=0.5, **params):
    """The epoch at which a curve loses to a finished loss of 0.2 with a tenth wrong."""
    labels = np.arange(nodes, dtype=np.int32) % classes
    race = Race(Judge(labels, classes))
    guesses = np.where(np.arange(nodes) % 10, labels, (labels + 1) % classes)
    race.finished("first", [Epoch(epoch=1, train_loss=0, val_loss=0.2)], np.eye(classes)[guesses])
    config = ModelConfig(model="gcn", params=Params(epochs=200, **params)).resolved()
    curve = []
    for epoch in range(1, 201):
        curve.append(Epoch(epoch=epoch, train_loss=0, val_loss=loss(epoch), val_accuracy=accuracy))
        if race.lost(config, curve):
            return epoch
    return None


def test_a_flat_curve_far_behind_is_dropped_at_the_first_look():
    assert dropped_at(lambda epoch: 0.5) == 30
    assert dropped_at(lambda epoch: 0.5, consistency=1.0) == 80
    assert dropped_at(lambda epoch: 0.5, classes=3) == 30


@pytest.mark.parametrize("power", [0.1, 0.5, 1, 2])
def test_a_slow_starter_that_ends_level_is_never_dropped(power):
    assert dropped_at(lambda epoch: 0.2 * (200 / epoch) ** power) is None


def test_a_network_that_has_just_left_a_plateau_is_not_dropped():
    assert dropped_at(lambda epoch: np.interp(epoch, [22, 30, 80], [0.5, 0.44, 0.2])) is None


def test_doubt_keeps_a_candidate():
    assert dropped_at(lambda epoch: 0.21) is None
    assert dropped_at(lambda epoch: 0.3, nodes=40) is None
    assert dropped_at(lambda epoch: 0.5, classes=3, accuracy=0.95) is None
    assert dropped_at(lambda epoch: 0.5 if epoch == 200 else None) is None
