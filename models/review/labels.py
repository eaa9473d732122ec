"""Label suspicion and the bias report, from one set of out-of-sample predictions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.nn.ops.blocks import row_blocks, rows_of
from steadygraph.models.nn.ops.view import weighted_degrees
from steadygraph.models.review.bias import bias_report
from steadygraph.models.review.label_description import Description
from steadygraph.models.review.ridge import Nodes, Ridge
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
    train, count = dataset.train, dataset.graph.node_count
    labels, mean = dataset.labels[train], neighbour_mean(dataset.graph.adjacency)
    ridge = fit_ridge(dataset, dataset.features.x, mean, train, rng)
    scores = ridge.held_out_scores()
    votes = neighbour_votes(mean, train, ridge.targets)
    suspicion, suggested = np.full(count, np.nan, np.float32), np.full(count, -1, np.int32)
    suspicion[train], suggested[train] = judge_labels(scores, votes, labels, rng)
    return LabelReview(suspicion, suggested, bias_report(dataset, ridge, rng))


def fit_ridge(
    dataset: Dataset, x: Matrix, mean: sparse.csr_array, train: Nodes, rng: np.random.Generator
) -> Ridge:
    """`train` says which rows of `x` and `mean` are the dataset's training nodes."""
    targets = np.zeros((len(train), len(dataset.classes)), np.float32)
    targets[np.arange(len(train)), dataset.labels[dataset.train]] = 1
    described = Description(x, mean, rng, dataset.as_of)
    return Ridge(described, train, targets - targets.mean(axis=0), rng)


def neighbour_mean(adjacency: sparse.csr_array) -> sparse.csr_array:
    weights, starts = scratch_array(len(adjacency.data), np.float32), adjacency.indptr
    for rows in row_blocks(adjacency.shape[0]):
        block = rows_of(adjacency, rows)
        totals = np.repeat(weighted_degrees(block), np.diff(block.indptr))
        weights[starts[rows.start] : starts[rows.stop]] = block.data / np.where(
            totals > 0, totals, 1
        )
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
