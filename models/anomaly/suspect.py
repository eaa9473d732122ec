"""One abnormal node with what is known of it, and the pieces that its reasons are made of."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadygraph.graphs.features.scaling import LINEAR_RANGE
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.models.anomaly.evidence import Evidence, Floats, Mask, Nodes
from steadygraph.models.anomaly.feature_blocks import FeatureBlocks
from steadygraph.models.anomaly.signals import Measurements, Signals

NAMED = 3
"""How many features or neighbours a sentence names."""
_LONGEST_NAME = 80
_WORTH_A_GATHER = 50


@dataclass(frozen=True)
class Suspect:
    node: int
    evidence: Evidence
    measurements: Measurements
    signals: Signals
    transform: FeatureTransform
    classes: tuple[str, ...]

    @property
    def layout(self) -> FeatureBlocks:
        return self.signals.guard.layout

    @cached_property
    def row(self) -> Floats:
        raw = self.evidence.features.raw
        if isinstance(raw, np.ndarray):
            return np.asarray(raw[self.node])
        row = np.zeros(raw.shape[1], np.float32)
        entries = slice(raw.indptr[self.node], raw.indptr[self.node + 1])
        row[raw.indices[entries]] = raw.data[entries]
        return row

    @cached_property
    def imputed(self) -> Mask:
        """The scaled columns whose value may not be the user's, and so must not be quoted."""
        filled: Mask = self.row[: self.layout.numbers] == self.layout.fills
        return filled & bool(self.evidence.features.missing[self.node])

    @cached_property
    def words(self) -> Floats:
        """The row with only its words and tags."""
        words = self.row.copy()
        words[: self.layout.table] = 0
        return words

    @cached_property
    def neighbours(self) -> Nodes:
        """Its sound neighbours: those without a fault of their own."""
        edges = self.evidence.adjacency
        nodes: Nodes = edges.indices[edges.indptr[self.node] : edges.indptr[self.node + 1]]
        return nodes[self.measurements.sound[nodes]]

    @cached_property
    def _neighbour_cells(self) -> tuple[Nodes, Nodes, Floats]:
        """Their rows, columns and values. Slicing a SciPy matrix costs more than a sentence."""
        raw = self.evidence.features.raw
        assert not isinstance(raw, np.ndarray)
        firsts = raw.indptr[self.neighbours]
        lengths = raw.indptr[self.neighbours + 1] - firsts
        rows = np.repeat(np.arange(len(firsts)), lengths)
        cells = (firsts - np.cumsum(lengths) + lengths)[rows] + np.arange(len(rows))
        return rows, raw.indices[cells], raw.data[cells]

    @cached_property
    def holders(self) -> Floats:
        """How many neighbours have each feature."""
        raw = self.evidence.features.raw
        if isinstance(raw, np.ndarray):
            return np.asarray((raw[self.neighbours] != 0).sum(axis=0), np.float64)
        _, columns, values = self._neighbour_cells
        return np.bincount(columns, values != 0, raw.shape[1]).astype(np.float64)

    @property
    def mostly_unshared(self) -> bool:
        """Whether no neighbour has most of its words. This makes no row of the bag's full width."""
        raw = self.evidence.features.raw
        assert not isinstance(raw, np.ndarray)
        own = set(raw.indices[raw.indptr[self.node] : raw.indptr[self.node + 1]].tolist())
        own -= set(range(self.layout.table))
        return 2 * len(own.difference(self._neighbour_cells[1].tolist())) > len(own)

    @cached_property
    def neighbour_numbers(self) -> Floats:
        """The neighbours' median in each scaled column."""
        raw, width = self.evidence.features.raw, self.layout.numbers
        if isinstance(raw, np.ndarray):
            numbers = raw[self.neighbours, :width]
        else:
            rows, columns, values = self._neighbour_cells
            numbers, kept = np.zeros((len(self.neighbours), width), np.float32), columns < width
            numbers[rows[kept], columns[kept]] = values[kept]
        return np.asarray(np.sort(numbers, axis=0)[len(numbers) // 2])

    @property
    def its_neighbours(self) -> str:
        edges, count = self.evidence.adjacency, len(self.neighbours)
        degree = edges.indptr[self.node + 1] - edges.indptr[self.node]
        kind = "neighbour" if count == degree else "sound neighbour"
        return f"its only {kind}" if count == 1 else f"its {count:,} {kind}s"

    def ids(self, nodes: Nodes) -> str:
        """The first few in alphabetical order, which does not depend on how nodes are numbered."""
        ids, few = self.evidence.ids, len(nodes) < _WORTH_A_GATHER
        names = map(ids.item, nodes.tolist()) if few else ids.gather(nodes).bottom_k(NAMED)
        return listed([shortened(name) for name in heapq.nsmallest(NAMED, names)], len(nodes))

    def name(self, column: int) -> str:
        return shortened(self.transform.names[column])

    def value(self, column: int, scaled: float | None = None) -> str:
        """In the user's units: the node's own value, unless another is given."""
        value = float(self.row[column] if scaled is None else scaled)
        original = self.transform.original(column, value)
        if isinstance(original, str):
            return original
        # Undoing the scaling in float32 turns a zero into a tiny number.
        step = float(self.transform.original(column, value + 1)) - original
        digits = 6 if abs(value) <= LINEAR_RANGE else 5
        return number(0 if abs(original) < 1e-5 * abs(step) else original, digits)

    def cells(self, columns: Iterable[int]) -> str:
        return listed([f"{self.name(column)} is {self.value(column)}" for column in columns])


def strongest(strengths: Floats, least: float = 0) -> list[int]:
    """The positions of the few largest above `least`."""
    candidates = np.flatnonzero(strengths > least)
    order = np.argsort(-strengths[candidates].round(5), kind="stable")
    positions: list[int] = candidates[order[:NAMED]].tolist()
    return positions


def listed(items: list[str], total: int = 0) -> str:
    if total > len(items):
        items = [*items, f"{total - len(items):,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def number(value: float, digits: int = 5) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 1e5 <= abs(rounded) < 1e15 else f"{rounded:,.{digits}g}"


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"
