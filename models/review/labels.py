"""Label suspicion and the bias report, from one set of out-of-sample predictions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.nn.ops.blocks import row_blocks, rows_of
from steadygraph.models.nn.ops.view import weighted_degrees
from steadygraph.models.review.bias import bias_report
from steadygraph.models.review.label_description import Description
from steadygraph.models.review.ridge import Ridge
from steadygraph.models.review.suspicion import judge_labels, neighbour_votes
from steadygraph.models.training.dataset import Dataset
from steadygraph.schemas.selection import BiasReport


@dataclass(frozen=True)
class LabelReview:
    """The arrays have an entry for each node, as `NodeScores` takes them."""

    suspicion: NDArray[np.float32]
    suggested: NDArray[np.int32]
    bias: BiasReport


def review_labels(dataset: Dataset, seed: int = 0) -> LabelReview:
    """Uses no trained network, which would have learned the labels' errors."""
    rng = np.random.default_rng(seed)
    adjacency, features = dataset.graph.adjacency, dataset.features
    train, count = dataset.train, dataset.graph.node_count
    labels = dataset.labels[train]
    targets = np.zeros((len(train), len(dataset.classes)), np.float32)
    targets[np.arange(len(train)), labels] = 1
    targets -= targets.mean(axis=0)

    mean = _neighbour_mean(adjacency)
    ridge = Ridge(Description(features.x, mean, rng), train, targets, rng)
    scores = ridge.held_out_scores()
    votes = neighbour_votes(mean, train, targets)
    suspicion, suggested = np.full(count, np.nan, np.float32), np.full(count, -1, np.int32)
    suspicion[train], suggested[train] = judge_labels(scores, votes, labels, rng)
    return LabelReview(suspicion, suggested, bias_report(dataset, ridge, rng))


def _neighbour_mean(adjacency: sparse.csr_array) -> sparse.csr_array:
    weights, starts = np.empty(len(adjacency.data), np.float32), adjacency.indptr
    for rows in row_blocks(adjacency.shape[0]):
        block = rows_of(adjacency, rows)
        totals = np.repeat(weighted_degrees(block), np.diff(block.indptr))
        weights[starts[rows.start] : starts[rows.stop]] = block.data / np.where(
            totals > 0, totals, 1
        )
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
