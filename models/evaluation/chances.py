"""Each training node's chance of having been labelled, from its class and its place in the graph.

`propensity` needs a class to look for, a table and hundreds of labels. This needs none of them, so
it is known before a fit. The log odds of a label have a trend in

    d(x, y) = the share of a node's neighbours that are predicted not to be of class y

and one in its degree, if they earn their places. An unlabelled node has no y, so the trends are
fitted on the mean of d over a node's predicted class, which is measured alike for all nodes.
They are then read at each label's own class. No validation or test label is read.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED
from steadygraph.graphs.wording import quote
from steadygraph.models.evaluation.logistic import Floats, Posterior, fit_logistic
from steadygraph.models.evaluation.selection import (
    FEWEST_UNLABELLED,
    known_chances,
    unlabelled_sample,
)
from steadygraph.models.evaluation.selection_report import AS_GIVEN, in_words, times
from steadygraph.models.review.bias import peers_of
from steadygraph.models.review.labels import fit_ridge, neighbour_mean
from steadygraph.models.training.dataset import Dataset

_TRENDS = (
    "for nodes whose neighbours are all of other classes as where all are of their own",
    "for nodes with twice as many neighbours",
)
_DEVIATIONS = np.array([3.0, 0.5])
_PRICES = np.array([2.5, 15.0])
"""In log likelihood. Degree also stands in for the errors of d, and weights that follow it then
cost accuracy, so it needs the clearer case."""
_EVEN_LABELS = 5
"""Added to both counts of a class, so that a handful of labels does not set its weight."""
_SURE_DEVIATIONS = 3.5


@dataclass(frozen=True)
class LabelChances:
    weights: Floats
    """For each node of the dataset: how many nodes its label stands for; NaN unless it trains."""
    how_chosen: str


def estimate_chances(dataset: Dataset) -> LabelChances | None:
    """None if no chance is known, and too few unlabelled nodes are there to compare with."""
    graph, train, random = dataset.graph, dataset.train, np.random.default_rng(0)
    trains = dataset.known != UNLABELLED
    peers, labelled = peers_of(dataset), graph.labels != UNLABELLED
    unlabelled = np.flatnonzero(peers & dataset.visible & ~labelled & ~trains)
    given = known_chances(graph)[train]
    is_given = given > 0
    relative, sentence = np.ones(len(train)), AS_GIVEN
    if len(unlabelled) >= FEWEST_UNLABELLED and not is_given.all():
        sample = unlabelled_sample(unlabelled, random)
        relative[~is_given], found = _relative_weights(dataset, train[~is_given], sample, random)
        sentence = AS_GIVEN if is_given.mean() > 0.5 else found
    elif not is_given.any():
        return None
    weights = np.full(graph.node_count, np.nan)
    weights[train] = np.where(is_given, 1 / given, relative / labelled[peers].mean())
    return LabelChances(weights, sentence)


def _relative_weights(
    dataset: Dataset,
    chosen: NDArray[np.integer],
    sample: NDArray[np.intp],
    random: np.random.Generator,
) -> tuple[Floats, str]:
    """For the `chosen` training nodes, against a sample of unlabelled ones, at mean 1."""
    (x, adjacency), places = dataset.seen("train"), np.cumsum(dataset.visible) - 1
    if dataset.inductive:
        x, adjacency = x[dataset.visible], adjacency[dataset.visible][:, dataset.visible]
    mean, nodes = neighbour_mean(adjacency), places[np.r_[chosen, sample]]
    ridge = fit_ridge(dataset, x, mean, places[dataset.train], random)
    own, around = ridge.classes_around(nodes, mean, random)
    labels, count, degrees = dataset.labels[chosen], len(chosen), np.diff(mean.indptr)[nodes]
    others, size = (1 - around) * (degrees > 0)[:, None], np.log2(1 + degrees)

    slopes = _slopes(np.column_stack([(own * others).sum(axis=1), size]), count)
    weights = np.exp(-np.column_stack([others[np.arange(count), labels], size[:count]]) @ slopes)
    # A class that is hard to predict seems to disagree, so the trends only compare within a class.
    weights *= np.bincount(labels)[labels] / np.bincount(labels, weights)[labels]
    found, expected = own[:count].sum(axis=0), count * own[count:].mean(axis=0)
    by_class = (expected + _EVEN_LABELS) / (found + _EVEN_LABELS)
    weights *= by_class[labels]

    parts = [f"{times(slope)} {who}" for slope, who in zip(slopes, _TRENDS, strict=True) if slope]
    gaps = (found - expected) / np.sqrt(own.var(axis=0) * count * len(own) / len(sample) + 1e-9)
    if gaps.max() > _SURE_DEVIATIONS:
        parts.append(f"higher for {quote(dataset.classes[gaps.argmax()])} nodes than for others")
    return weights / weights.mean(), in_words(parts)


def _slopes(covariates: Floats, labelled: int) -> Floats:
    """Of the log odds of being among the first rows; 0 for a trend that does not pay its price."""
    targets = (np.arange(len(covariates)) < labelled).astype(float)

    def fitted(kept: list[bool]) -> Posterior:
        terms = np.column_stack([np.ones(len(targets)), covariates * kept])
        return fit_logistic(terms, targets, (np.zeros(terms.shape[1]), np.r_[30, _DEVIATIONS]))

    fits = [(fitted(list(kept)), kept) for kept in product((False, True), repeat=len(_TRENDS))]
    best, kept = min(fits, key=lambda each: each[0].cost + _PRICES @ each[1])
    return np.asarray(best.mode[1:] * kept)
