"""A node's own columns: numbers as they are, common categories, and bags as a few directions."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.features.words import normalise_rows, sample_rows
from steadygraph.graphs.graph import Graph, Matrix
from steadygraph.models.features.columns import Column
from steadygraph.models.features.layout import marking

Table = NDArray[np.float32]

MOST_NUMBERS = 256
MOST_CATEGORIES = 32
"""So many values of one column get a column each. The rest differ by how common they are."""
MOST_DIRECTIONS = 48
_MOST_CELLS = 3_000_000
_MOST_MARKS = 16
_MARKS = ("word", "category")
_NUMBERS = ("number", "flag", "date")
_NO_BAG = (*_NUMBERS, "missing", "category", "neighbours")


@dataclass(frozen=True)
class Own:
    """Columns, in order: `kept`, how common each category is, then the directions."""

    transform: FeatureTransform
    kept: NDArray[np.int64]
    """Columns of `Features.raw` that stay as they are."""
    shares: Table
    """For each column of `Features.raw` that is a category, the share of nodes that have it."""
    bag: NDArray[np.int64]
    """Columns of `Features.raw` that are reduced: words, tags, and numbers if there are many."""
    rarity: Table
    directions: Table
    """`bag` x directions."""

    @classmethod
    def fit(
        cls, graph: Graph, transform: FeatureTransform, features: Features, rare: NDArray[np.int64]
    ) -> Self:
        """A word or a category that marks the `rare` nodes is kept, however few others have it."""
        outputs, sample = transform.outputs, sample_rows(features.raw)
        filled = np.asarray((sample != 0).sum(axis=0)).ravel()
        # The degree of a graph without features is no own column.
        usable = range(0 if transform.structural else len(outputs))
        numbers = [at for at in usable if outputs[at].kind in _NUMBERS]
        bag = [at for at in usable if outputs[at].kind not in _NO_BAG]
        if len(numbers) > MOST_NUMBERS:
            numbers, bag = numbers[:MOST_NUMBERS], sorted(numbers + bag)
        shares, common = np.zeros(len(outputs), np.float32), []
        for places in _categories(transform).values():
            common += sorted(sorted(places, key=lambda at: -filled[at])[:MOST_CATEGORIES])
            # No two are equal, so that the share also tells which category it is.
            apart = np.arange(1, len(places) + 1) / (len(places) + 1)
            shares[places] = (filled[places] + apart) / (sample.shape[0] + 1)
        theirs = sample_rows(features.raw[rare])
        counts = np.asarray((theirs != 0).sum(axis=0)).ravel()
        marks = marking(counts, filled * theirs.shape[0] / sample.shape[0])
        marks = [at for at in marks if outputs[at].kind in _MARKS and at not in common]
        common += marks[:_MOST_MARKS]
        chosen = np.array(bag, np.int64)
        rarity = (1 + np.log((1 + sample.shape[0]) / (1 + filled[chosen]))).astype(np.float32)
        directions = _main_directions(graph.adjacency, _weighted(features.raw, chosen, rarity))
        kept = np.array(numbers + common, np.int64)
        return cls(transform, kept, shares, chosen, rarity, directions)

    @cached_property
    def categories(self) -> dict[str, list[int]]:
        found = _categories(self.transform)
        return {name: places for name, places in found.items() if self.shares[places[0]]}

    @cached_property
    def _varied(self) -> dict[str, list[int]]:
        return {name: at for name, at in self.categories.items() if len(at) > 3}

    @property
    def comparable(self) -> list[int]:
        """The columns that stand for a whole uploaded one: a number, or which category it is."""
        numbers = np.flatnonzero(self.kept < len(self.transform.scaled_names)).tolist()
        return [*range(len(self.kept), len(self.kept) + len(self._varied)), *numbers]

    @cached_property
    def columns(self) -> list[Column]:
        outputs, original = self.transform.outputs, self.transform.original
        columns = [
            Column(outputs[at].name, "own", partial(original, at), source=outputs[at].source)
            for at in self.kept.tolist()
        ]
        columns += [
            Column(f"how common its {name} is", "own", source=name) for name in self._varied
        ]
        for number, direction in enumerate(self.directions.T, 1):
            top = [outputs[at] for at in self.bag[np.argsort(-direction, kind="stable")[:3]]]
            words = ", ".join(
                each.name.removeprefix(each.source).removeprefix("=").removeprefix(" has ")
                or each.name
                for each in top
            )
            columns.append(Column(f"theme {number} ({words})", "own", source=top[0].source))
        return columns

    def table(self, features: Features) -> Table:
        raw = features.raw
        kept = _dense(raw, self.kept)
        numbers = np.flatnonzero(self.kept < features.values.shape[1])
        gaps = np.isnan(features.values[:, self.kept[numbers]])
        kept[:, numbers] = np.where(gaps, np.nan, kept[:, numbers])
        parts = [kept]
        for columns in self._varied.values():
            share = raw[:, columns] @ self.shares[columns]
            parts.append(np.where(share > 0, share, np.nan)[:, None])
        if self.directions.shape[1]:
            # A sparse product sums each row on its own, so one row equals that row of many.
            bag = _weighted(raw, self.bag, self.rarity)
            parts.append(np.where(np.diff(bag.indptr)[:, None], bag @ self.directions, np.nan))
        return np.hstack(parts, dtype=np.float32)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], transform: FeatureTransform) -> Self:
        own = cls(transform, *(arrays[name].astype(kind) for name, kind in _ARRAYS.items()))
        width = len(transform.outputs)
        if not (
            all(at.ndim == 1 and ((at >= 0) & (at < width)).all() for at in (own.kept, own.bag))
            and own.shares.shape == (width,)
            and own.directions.ndim == 2
            and own.rarity.shape == own.bag.shape == own.directions.shape[:1]
            and own.directions.shape[1] <= min(MOST_DIRECTIONS, len(own.bag))
            and len(own.kept) <= width
            and all(np.isfinite(each).all() for each in (own.shares, own.rarity, own.directions))
        ):
            raise ValueError("the own columns disagree with the features")
        return own


_ARRAYS = {
    "kept": np.int64,
    "shares": np.float32,
    "bag": np.int64,
    "rarity": np.float32,
    "directions": np.float32,
}


def _categories(transform: FeatureTransform) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at, output in enumerate(transform.outputs):
        if output.kind == "category":
            places[output.source].append(at)
    return places


def _dense(matrix: Matrix, columns: Any) -> Table:
    if not len(columns):
        return np.empty((matrix.shape[0], 0), np.float32)
    chosen = matrix[:, columns]
    return chosen if isinstance(chosen, np.ndarray) else chosen.toarray()


def _weighted(raw: Matrix, columns: NDArray[np.int64], rarity: Table) -> sparse.csr_array:
    bag = sparse.csr_array(raw[:, columns]).sorted_indices()
    bag.data *= rarity[bag.indices]
    return normalise_rows(bag, 2)


def _main_directions(adjacency: sparse.csr_array, bag: sparse.csr_array) -> Table:
    """The main directions of each row added to its neighbours', which suits short texts."""
    if bag.nnz:
        nodes = np.arange(
            0, bag.shape[0], 1 + adjacency.nnz * bag.nnz // bag.shape[0] // _MOST_CELLS
        )
        around = normalise_rows(adjacency[nodes].astype(bool).astype(np.float32) @ bag, 2)
        bag = normalise_rows(sparse.csr_array(around + bag[nodes] / 2), 2)
    count = min(MOST_DIRECTIONS, *bag.shape)
    if not count or not bag.nnz:
        return np.empty((bag.shape[1], 0), np.float32)
    from sklearn.utils.extmath import randomized_svd  # It is slow to import.

    directions = randomized_svd(bag, count, n_iter=4, random_state=0)[2].T
    return np.ascontiguousarray(directions, dtype=np.float32)
