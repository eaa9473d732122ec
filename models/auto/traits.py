"""What `auto` reads from a graph to choose its candidates. No test label is among it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.training.dataset import Dataset

_BAG_KINDS = ("word", "tags", "neighbours")
_WIDE_FROM = 100
_MANY_LABELS_PER_CLASS = 100
_MOST_SMALL_CLASSES = 20
_FEWEST_EDGES = 100
_HOMOPHILOUS_FROM = 0.3
_LARGE_FROM = 20_000_000
_DENSE_FROM = 30


@dataclass(frozen=True)
class Traits:
    features: Literal["words", "vectors", "table"]
    """Sparse and wide, dense and wide, or narrow."""
    heterophilous: bool
    """Whether edges between training nodes show that neighbours often differ."""
    large: bool
    """Whether an epoch takes so long that near-duplicates of a candidate are not worth it."""
    dense: bool
    """Whether two steps already reach so many nodes that a third adds little but cost."""
    labels: int
    classes: int
    edges_say_more: bool
    """Whether edges have types, times or attributes, besides a weight."""
    as_of: bool

    @property
    def suits_a_table(self) -> bool:
        """A few labels on a bag of words are learned only by smoothing, which trees cannot do.
        And trees learn each class apart, which for many small classes is slow and poor."""
        suits_trees = self.features != "words" and not self.many_small_classes
        return suits_trees or self.many_labels or self.edges_say_more or self.as_of

    @property
    def many_small_classes(self) -> bool:
        return self.classes > _MOST_SMALL_CLASSES and not self.many_labels

    @property
    def many_labels(self) -> bool:
        return self.labels > _MANY_LABELS_PER_CLASS * self.classes

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        x, graph = dataset.features.x, dataset.graph
        stored = x.size  # Of a sparse matrix, only the entries that it stores.
        bag = sum(output.kind in _BAG_KINDS for output in dataset.transform.outputs)
        # A graph without features has one more column beside its neighbours: the degree.
        words = bag >= max(x.shape[1] - 1, _WIDE_FROM)
        homophily = _adjusted_homophily(dataset)
        return cls(
            features="words" if words else "vectors" if x.shape[1] >= _WIDE_FROM else "table",
            heterophilous=homophily is not None and homophily < _HOMOPHILOUS_FROM,
            large=stored + graph.adjacency.nnz + 20 * graph.node_count >= _LARGE_FROM,
            dense=graph.adjacency.nnz >= _DENSE_FROM * graph.node_count,
            labels=len(dataset.train),
            classes=len(dataset.classes),
            edges_say_more=say_more(graph.edge_rows),
            as_of=dataset.as_of,
        )


def say_more(rows: EdgeRows | None) -> bool:
    if rows is None:
        return False
    attributes = (rows.numbers.keys() | rows.categories.keys()) - {rows.weight_column}
    return (
        bool(attributes)
        or rows.times is not None
        or len(rows.types.names if rows.types else ()) > 1
    )


def _adjusted_homophily(dataset: Dataset) -> float | None:
    """1 if linked training nodes always share a class, 0 if by chance; None on too few edges."""
    among = dataset.graph.adjacency[dataset.train][:, dataset.train]
    if among.nnz < 2 * _FEWEST_EDGES:
        return None
    labels = dataset.labels[dataset.train]
    ends = labels[among.indices]
    same = np.mean(np.repeat(labels, np.diff(among.indptr)) == ends)
    chance = np.square(np.bincount(ends) / len(ends)).sum()
    return float((same - chance) / (1 - chance)) if chance < 1 else None
