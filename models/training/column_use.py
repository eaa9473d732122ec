"""Which columns of a table are worth their cost, as a few trees on a sample find."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.featurizer import Featurizer
from steadygraph.models.kernels.jit import Floats
from steadygraph.models.training.boosting import Forest, Labels, Settings

_PROBE, _ROUNDS = Settings(rate=0.15, random_cuts=True), 40
_FEWEST_ROWS = 20
_STANDARD_ERRORS = 2
_LEAST_RISE = 0.05
"""As a share of the loss. With many labels, the chance in the trees alone passes for a rise."""
_MOST_POOLED = 32


def ranked_columns(rows: Floats, labels: Labels) -> Positions:
    """The most useful first."""
    return np.argsort(-_probe(rows, labels, labels.max() + 1).gains, kind="stable")


def with_useful_columns(
    lean: Featurizer, describe: Callable[[Featurizer], Floats], labels: Labels
) -> Featurizer:
    """For a large graph, judged on the nodes that `describe` gives the rows of.

    It starts from all columns and tries to do without each family that `lean` leaves out, the
    costliest first, and then without most pooled columns. A saving stands unless it clearly raises
    the held-out loss.
    """
    if len(labels) < _FEWEST_ROWS:
        return lean
    kept = lean.replanned(left_out=())
    rows, names = describe(kept), [column.name for column in kept.columns]

    def rows_of(featurizer: Featurizer) -> Floats:
        return rows.compress(np.isin(names, [each.name for each in featurizer.columns]), axis=1)

    losses = _held_out_losses(rows, labels)
    for family in (*lean.plan.left_out, None):
        if family:
            cheaper = kept.replanned(left_out=(*kept.plan.left_out, family))
        else:
            cheaper = kept.pooling(ranked_columns(rows_of(kept), labels), _MOST_POOLED)
        rises = _held_out_losses(rows_of(cheaper), labels) - losses
        noise = _STANDARD_ERRORS * rises.std() / np.sqrt(len(rises))
        if rises.mean() <= max(noise, _LEAST_RISE * losses.mean()):
            kept, losses = cheaper, losses + rises
    return kept


def _held_out_losses(rows: Floats, labels: Labels) -> NDArray[np.float64]:
    """Each row's, by trees on the other half."""
    losses, by_class = np.empty(len(labels)), np.argsort(labels, kind="stable")
    for seen, held in ((by_class[::2], by_class[1::2]), (by_class[1::2], by_class[::2])):
        logits = _probe(rows[seen], labels[seen], labels.max() + 1).logits(rows[held])
        losses[held] = -log_softmax(logits, axis=1)[np.arange(len(held)), labels[held]]
    return losses


def _probe(rows: Floats, labels: Labels, classes: int) -> Forest:
    return Forest.fit(rows, labels, max(int(classes), 2), settings=_PROBE, rounds=_ROUNDS)
