"""How well a node's own features fit what its neighbours lead one to expect.

The expectation is learned from the graph, so it holds also where neighbours tend to differ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.models.anomaly.embedding import Direction, RowEmbedding, neighbour_mean
from steadygraph.models.anomaly.evidence import Evidence, Floats, Mask, Nodes
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks
from steadygraph.models.anomaly.linear import ridge, squared_lengths
from steadygraph.models.kernels.jit import allocating
from steadygraph.models.nn.ops.blocks import in_blocks, product, rows_of

MISMATCHES = ("words", "features", "own classes")
WORDS, FEATURES, CLASSES = range(len(MISMATCHES))


@dataclass(frozen=True)
class Portraits:
    """Each row of the evidence, in the form in which nodes are compared."""

    words: sparse.csr_array | None
    """The weighted rows, if they have a bag."""
    own_logits: Floats
    shown: Floats
    """What neighbours see of a node: its embedding, then the model's output for it."""

    @cached_property
    def embedded(self) -> Floats:
        return self.shown[:, : self.shown.shape[1] - self.own_logits.shape[1]]

    @cached_property
    def lengths(self) -> Floats:
        return squared_lengths(self.embedded)


@dataclass(frozen=True)
class Surroundings:
    """What the neighbours of a block of the scored nodes are like."""

    portraits: Portraits
    rows: slice
    mean: sparse.csr_array
    """The operator that averages over each node's sound neighbours."""
    counts: Floats
    """How many sound neighbours each has."""
    context: Floats
    """The mean of `Portraits.shown` over those."""

    @classmethod
    def of(cls, evidence: Evidence, portraits: Portraits, sound: Mask, rows: slice) -> Self:
        mean, counts = neighbour_mean(rows_of(evidence.adjacency, rows), sound)
        return cls(portraits, rows, mean, counts, product(mean, portraits.shown))

    def variety(self) -> Floats:
        """From 0, if a node's neighbours are all alike, to 1."""
        shared = squared_lengths(self.context[:, : self.portraits.embedded.shape[1]])
        variety: Floats = 1 - shared / (self.mean @ self.portraits.lengths + 1e-6)
        return np.maximum(variety, 0)


@dataclass(frozen=True)
class Agreement:
    embedding: RowEmbedding
    own_classes: Direction
    classes: Direction
    mean_words: Floats
    expectation: Floats
    """From a node's context to its embedding and its centred own logits, side by side."""

    @classmethod
    def fit(
        cls, evidence: Evidence, layout: FeatureBlocks, sound: Mask
    ) -> tuple[Self, Surroundings]:
        """Also gives the surroundings that it was fitted on, which are costly to compute."""
        embedding = RowEmbedding.fit(evidence.features.raw, layout, evidence.adjacency, sound)
        own_classes, classes = (Direction.fit(logits[sound]) for logits in _logits(evidence))
        unfinished = cls(embedding, own_classes, classes, np.empty(0), np.empty(0))
        portraits, mean_words = unfinished.portraits(evidence), np.zeros(layout.width, np.float32)
        near = Surroundings.of(evidence, portraits, sound, slice(0, evidence.count))
        if portraits.words is not None:
            mean_words = (sound / sound.sum()).astype(np.float32) @ portraits.words
            mean_words[: layout.table] = 0
        rows = np.flatnonzero(sound[: evidence.count] & (near.counts > 0))
        own = np.hstack([portraits.embedded[rows], portraits.own_logits[rows] - own_classes.centre])
        expectation = ridge(near.context[rows], own)
        return replace(unfinished, mean_words=mean_words, expectation=expectation), near

    def portraits(self, evidence: Evidence) -> Portraits:
        embedding, raw = self.embedding, evidence.features.raw
        own_logits, logits = _logits(evidence)
        words = embedding.weighted(raw) if embedding.layout.has_bag else None

        def shown(rows: slice) -> Floats:
            embedded = (
                embedding.embed(raw, rows)
                if words is None
                else embedding.project(rows_of(words, rows))
            )
            return np.hstack([embedded, self.classes.apply(logits[rows])], dtype=np.float32)

        return Portraits(words, own_logits, in_blocks(shown, len(logits)))

    def mismatches(self, near: Surroundings, rows: Nodes) -> Floats:
        """The block's nodes x `MISMATCHES`, with row `rows[i]` in the place of the i-th node."""
        found = np.full((len(rows), len(MISMATCHES)), np.nan, np.float32)
        expected, portraits = near.context @ self.expectation, near.portraits
        split = portraits.embedded.shape[1]
        found[:, FEATURES] = -_alignment(portraits.embedded[rows], expected[:, :split])
        if portraits.own_logits.shape[1]:
            own = self.own_classes.apply(portraits.own_logits[rows])
            found[:, CLASSES] = -_alignment(own, expected[:, split:] / self.own_classes.unit)
        if self.embedding.layout.has_bag:
            found[:, WORDS] = -self._word_lift(near, rows)
        found[near.counts == 0] = np.nan
        return found

    def class_gaps(self, near: Surroundings) -> Floats:
        """How far each node's own logits lie from the expected ones. It grows with confidence."""
        expected = near.context @ self.expectation[:, near.portraits.embedded.shape[1] :]
        own = near.portraits.own_logits[near.rows] - self.own_classes.centre
        return np.sqrt(squared_lengths((own - expected) / self.own_classes.unit))

    def _word_lift(self, near: Surroundings, rows: Nodes) -> Floats:
        """Log of the words shared with neighbours over those shared by chance.

        A plain cosine would favour long texts and common words.
        """
        words, mean = near.portraits.words, near.mean
        assert isinstance(words, sparse.csr_array)
        shared = _mean_products(
            rows.astype(np.int64),
            (mean.indptr.astype(np.int64), mean.indices.astype(np.int32, copy=False), mean.data),
            (words.indptr.astype(np.int64), words.indices.astype(np.int32, copy=False), words.data),
            self.embedding.layout.table,
            words.shape[1],
        )
        commonness = np.maximum(words @ self.mean_words, 0)
        typical = float(self.mean_words @ self.mean_words) + 1e-12
        by_chance = commonness[rows] * (mean @ commonness) / typical
        lift: Floats = np.log((np.maximum(shared, 0) + 0.005) / (by_chance + 0.005))
        return np.where(commonness[rows] > 0, lift, np.nan)


def _logits(evidence: Evidence) -> tuple[Floats, Floats]:
    if evidence.own_logits is None or evidence.logits is None:
        nothing = np.empty((len(evidence.ids), 0), np.float32)
        return nothing, nothing
    return _centred(evidence.own_logits), _centred(evidence.logits)


def _centred(logits: Floats) -> Floats:
    centred: Floats = logits - logits.mean(axis=1, keepdims=True)
    return centred


def _alignment(own: Floats, expected: Floats) -> Floats:
    """The length of `own` along `expected`, which counts for less where that is near zero."""
    lengths = np.sqrt(squared_lengths(expected) + 0.04)
    alignment: Floats = np.einsum("ij,ij->i", own, expected) / lengths
    return alignment


_Compressed = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]


@allocating
def _mean_products(
    rows: NDArray[np.int64], mean: _Compressed, words: _Compressed, first: int, width: int
) -> NDArray[np.float64]:
    """For each i, row `rows[i]` of `words` times row i of `mean @ words`, from column `first`."""
    edge_starts, neighbours, shares = mean
    starts, columns, values = words
    products, own = np.zeros(len(rows)), np.zeros(width)
    for node, row in enumerate(rows):
        for entry in range(starts[row], starts[row + 1]):
            if columns[entry] >= first:
                own[columns[entry]] = values[entry]
        for edge in range(edge_starts[node], edge_starts[node + 1]):
            other, product = neighbours[edge], 0.0
            if shares[edge] > 0:
                for entry in range(starts[other], starts[other + 1]):
                    product += own[columns[entry]] * values[entry]
            products[node] += shares[edge] * product
        for entry in range(starts[row], starts[row + 1]):
            own[columns[entry]] = 0
    return products
