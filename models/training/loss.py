"""Weighted cross-entropy with its gradient in closed form."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.kernels.jit import Floats, floats, has_kernels, kernel

Figure = float | Tensor
"""On a GPU it stays a tensor, because reading it would wait for the device."""


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[Figure, Figure, Tensor]:
    """Over the first `len(labels)` rows: the mean of weight x cross-entropy, and the accuracy.

    The third value is that mean's gradient by all of `logits`.
    """
    count = labels.shape[0]
    if has_kernels(logits):
        values = floats(logits)
        slopes = np.zeros(values.shape, np.float32)
        figures = _in_one_pass(values[:count], labels.numpy(), floats(weights), slopes)
        return *figures, torch.from_numpy(slopes)
    gradient = torch.zeros(logits.shape, dtype=logits.dtype, device=logits.device)
    logs = logits.detach()[:count].log_softmax(1)
    truth = torch.zeros_like(logs).scatter_(1, labels[:, None], 1)
    gradient[:count] = (logs.exp() - truth) * weights[:, None] / count
    loss = -(logs.gather(1, labels[:, None])[:, 0] * weights).mean()
    return loss, (logs.argmax(1) == labels).to(logs.dtype).mean(), gradient


@kernel
def _in_one_pass(
    logits: Floats, labels: NDArray[np.int64], weights: Floats, gradient: Floats
) -> tuple[float, float]:
    """The mean of weight x cross-entropy and the accuracy. Fills `gradient` for the first."""
    count, classes = logits.shape
    loss, right = 0.0, 0
    for row in range(count):
        label, best, highest = labels[row], 0, logits[row, 0]
        for column in range(1, classes):
            if logits[row, column] > highest:
                best, highest = column, logits[row, column]
        odds = np.float32(0)
        for column in range(classes):
            gradient[row, column] = np.exp(logits[row, column] - highest)
            odds += gradient[row, column]
        share = weights[row] / np.float32(count)
        for column in range(classes):
            gradient[row, column] *= share / odds
        gradient[row, label] -= share
        loss += share * (np.log(odds) + (highest - logits[row, label]))
        right += best == label
    return loss, right / count


def node_weights(
    labels: NDArray[np.int32],
    trained: NDArray[np.int32],
    balanced: bool,
    given: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    """A weight for each label, with mean 1; if `balanced`, each class has the same total.

    The `given` weights multiply those.
    A class outside `trained` gets none: its loss only grows, which would stop training early.
    """
    assert (labels != UNLABELLED).all(), "the kernels check no bounds"
    weights = np.isin(labels, trained).astype(np.float64)
    if balanced:
        weights /= np.bincount(labels)[labels]
    if given is not None:
        weights *= given
    return (weights / weights.mean() if weights.any() else weights + 1).astype(np.float32)
