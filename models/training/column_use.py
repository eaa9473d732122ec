"""Which columns of a table are worth their cost, as a few trees on a sample find."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.featurizer import Featurizer
from steadygraph.models.features.layout import Family
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.training.boosting import Forest, Labels, Settings

_PROBE, _ROUNDS = Settings(rate=0.15, random_cuts=True), 40
_FEWEST_ROWS = 20
_STANDARD_ERRORS = 2


def ranked_columns(rows: Floats, labels: Labels) -> Positions:
    """The most useful first."""
    return np.argsort(-_probe(rows, labels, labels.max() + 1).gains, kind="stable")


def with_useful_families(
    lean: Featurizer, describe: Callable[[Featurizer], Floats], labels: Labels
) -> Featurizer:
    """Takes back each family that `lean` leaves out, if it clearly lowers the held-out loss of the
    nodes that `describe` gives the rows of."""
    if len(labels) < _FEWEST_ROWS:
        return lean

    def taking_back(*families: Family) -> Featurizer:
        left_out = tuple(each for each in lean.plan.left_out if each not in families)
        return Featurizer(lean.own, lean.plan.model_copy(update={"left_out": left_out}))

    full = taking_back(*lean.plan.left_out)
    rows, names = describe(full), [column.name for column in full.columns]

    def losses(featurizer: Featurizer) -> NDArray[np.float64]:
        has = np.isin(names, [column.name for column in featurizer.columns])
        return _held_out_losses(rows[:, has], labels)

    without, useful = losses(lean), []
    for family in lean.plan.left_out:
        gains = without - losses(taking_back(family))
        if gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
            useful.append(family)
    return taking_back(*useful)


def _held_out_losses(rows: Floats, labels: Labels) -> NDArray[np.float64]:
    """Each row's, by trees on the other half."""
    losses, by_class = np.empty(len(labels)), np.argsort(labels, kind="stable")
    for seen, held in ((by_class[::2], by_class[1::2]), (by_class[1::2], by_class[::2])):
        logits = _probe(rows[seen], labels[seen], labels.max() + 1).logits(rows[held])
        losses[held] = -log_softmax(logits, axis=1)[np.arange(len(held)), labels[held]]
    return losses


def _probe(rows: Floats, labels: Labels, classes: int) -> Forest:
    return Forest.fit(rows, labels, max(int(classes), 2), settings=_PROBE, rounds=_ROUNDS)
