"""Redraw a graph's training nodes, with or without label selection bias.

The protocol is that of Fan et al., "Debiased Graph Neural Networks with Agnostic Label Selection
Bias" (TNNLS 2022): labels favour nodes whose neighbours belong to other classes.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Graph

UNBIASED = 0.5
PUBLISHED_LABELS_PER_CLASS = 20

# At ε = 0 or 1 the other nodes still fill a class whose favoured nodes have run out.
_LEAST_ODDS = 1e-9


def select_labels(
    graph: Graph,
    rng: np.random.Generator,
    *,
    epsilon: float = UNBIASED,
    per_class: int | None = None,
    biased_validation: bool = False,
) -> Graph:
    """`graph` with training nodes drawn anew from the labelled ones outside validation and test.

    Without `per_class` each class gets 20, but at most half its candidates: taking them all would
    leave no room for bias. `biased_validation` redraws the validation nodes too, as many and with
    the same bias. Nodes that end up in no split lose their labels, so that nothing can use them.
    """
    if graph.split is None:
        raise InvalidInputError("Give the graph a split before redrawing it.", code="no_split")
    labelled = graph.labels != UNLABELLED
    visible = ~np.isin(graph.split, (VAL, TEST))
    candidates = labelled & visible
    available = np.bincount(graph.labels[candidates], minlength=len(graph.classes))
    if per_class is None:
        quotas = np.minimum(PUBLISHED_LABELS_PER_CLASS, (available + 1) // 2)
    else:
        quotas = np.minimum(per_class, available)

    split = np.where(visible, NO_SPLIT, graph.split).astype(np.int8)
    odds = selection_odds(graph, visible, epsilon)
    split[_draw(graph.labels, candidates, odds, quotas, rng)] = TRAIN
    if biased_validation:
        split[split == VAL] = NO_SPLIT
        odds = selection_odds(graph, split != TEST, epsilon)
        split[_draw(graph.labels, labelled & (split == NO_SPLIT), odds, quotas, rng)] = VAL
    labels = np.where(split == NO_SPLIT, UNLABELLED, graph.labels).astype(np.int32)
    return replace(graph, split=split, labels=labels)


def selection_odds(graph: Graph, visible: NDArray[np.bool_], epsilon: float) -> NDArray[np.float64]:
    """ε for nodes whose neighbours disagree with them more than the mean does, else 1 − ε."""
    known = visible & (graph.labels != UNLABELLED)
    shares = disagreement(graph, known)
    threshold = shares[known].mean() if known.any() else 0.0
    return np.where(shares > threshold, epsilon, 1 - epsilon)


def disagreement(graph: Graph, known: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of each node's `known` neighbours that have another label; 0 if it has none."""
    sources = np.repeat(np.arange(graph.node_count, dtype=np.int32), graph.degrees)
    targets = graph.adjacency.indices
    counted = known[targets]
    differing = counted & (graph.labels[sources] != graph.labels[targets])
    neighbours = np.bincount(sources[counted], minlength=graph.node_count)
    return np.bincount(sources[differing], minlength=graph.node_count) / np.maximum(neighbours, 1)


def _draw(
    labels: NDArray[np.int32],
    candidates: NDArray[np.bool_],
    odds: NDArray[np.float64],
    quotas: NDArray[np.integer],
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """Pass over the candidates in random order, taking each at its odds, until classes are full."""
    nodes = np.flatnonzero(candidates)
    taken_in_pass = rng.geometric(np.maximum(odds[nodes], _LEAST_ODDS))
    nodes = nodes[np.lexsort((rng.random(len(nodes)), taken_in_pass, labels[nodes]))]
    classes = labels[nodes]
    rank_in_class = np.arange(len(nodes)) - np.searchsorted(classes, classes)
    chosen: NDArray[np.intp] = nodes[rank_in_class < quotas[classes]]
    return chosen
