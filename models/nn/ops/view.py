"""The part of a graph that a network needs to compute its output for some target nodes."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from steadygraph.graphs.graph import Matrix
from steadygraph.models.nn.ops.feature_rows import unit_rows, without_rows
from steadygraph.models.nn.ops.operators import Operator, SparseRows
from steadygraph.models.nn.ops.product_kernels import row_sums

Normalisation = Literal["symmetric", "symmetric_without_loops", "mean", "weights", "log_weights"]
Nodes = NDArray[np.integer]

BLOCK_ROWS = 65_536


def weighted_degrees(adjacency: sparse.csr_array) -> NDArray[np.float64]:
    """Each node's sum of edge weights."""
    degrees = np.zeros(adjacency.shape[0])
    row_sums(
        adjacency.indptr.astype(np.int64), np.require(adjacency.data, "f4", ["C", "W"]), degrees
    )
    return degrees


class View:
    """Features and edges, with rows ordered by their distance from the targets.

    The targets come first, so the nodes within h hops are the first `rows(h)` rows, and each
    layer computes only the rows that later layers read. This is exact, because edges are
    normalised by the degrees of the whole graph.

    Node i reads node j where `adjacency[i, j]` is stored, and its degree is the sum of row i.
    """

    stepwise = False
    """Whether every hop must go through `sources`, which rules out kernels that take several."""

    def __init__(
        self,
        x: Matrix,
        adjacency: sparse.csr_array,
        *,
        degrees: NDArray[np.floating] | None = None,
        ring_ends: Sequence[int] | None = None,
        nodes: Nodes | None = None,
        guarded: NDArray[np.bool_] | None = None,
        device: str = "cpu",
    ) -> None:
        """With only `x` and `adjacency`, every node is a target, in the graph's order."""
        self.features = x
        self.adjacency = adjacency
        self.degrees = weighted_degrees(adjacency) if degrees is None else degrees
        self.nodes = np.arange(x.shape[0]) if nodes is None else nodes
        self.guarded = guarded if guarded is not None and guarded.any() else None
        self.device = device
        self._ring_ends = [x.shape[0]] if ring_ends is None else list(ring_ends)
        self._operators: dict[Normalisation, Operator] = {}
        self._narrowed: Self | None = None

    @classmethod
    def around(
        cls,
        x: Matrix,
        adjacency: sparse.csr_array,
        targets: Nodes,
        hops: int,
        *,
        degrees: NDArray[np.floating] | None = None,
        guarded: NDArray[np.bool_] | None = None,
        rank: Nodes | None = None,
        device: str = "cpu",
    ) -> Self:
        """The distinct `targets`, in this order, and the nodes within `hops` of them.

        `degrees` are the whole graph's, for an `adjacency` that is itself only a part of it.
        Nodes at the same distance are ordered by `rank`.
        """
        rings = _rings(adjacency, targets, hops, rank)
        nodes = np.concatenate(rings)
        rows = adjacency[nodes]
        local = rows[:, nodes]
        local.sort_indices()
        return cls(
            x[nodes],
            local,
            degrees=weighted_degrees(rows) if degrees is None else degrees[nodes],
            ring_ends=np.cumsum([len(ring) for ring in rings]).tolist(),
            nodes=nodes,
            guarded=None if guarded is None else guarded[nodes],
            device=device,
        )

    def rows(self, hops: int) -> int:
        """How many nodes lie within `hops` of a target; `rows(0)` counts the targets."""
        return self._ring_ends[min(hops, len(self._ring_ends) - 1)]

    @cached_property
    def x(self) -> Tensor | SparseRows:
        """The features of all rows, zero for guarded nodes. `layers.Linear` takes either type."""
        return self._as_input(self.features)

    @cached_property
    def unit_x(self) -> Tensor | SparseRows:
        """`x` with each row scaled to length 1. A row of zeros stays as it is."""
        return self._as_input(unit_rows(self.features))

    @cached_property
    def targets_x(self) -> Tensor:
        """The targets' dense features, which the guard leaves, as no other node reads them here."""
        rows = np.require(self.features[: self.rows(0)], np.float32, ["C", "W"])
        return torch.from_numpy(rows).to(self.device)

    def narrowed(self, width: int) -> Self:
        """The same nodes and edges, with only the first features."""
        if self._narrowed is None or self._narrowed.features.shape[1] != width:
            narrow = copy.copy(self)
            narrow.features = self.features[:, :width]
            for cached in ("x", "unit_x", "dense_x", "targets_x"):
                vars(narrow).pop(cached, None)
            self._narrowed = narrow
        return self._narrowed

    def _as_input(self, features: Matrix) -> Tensor | SparseRows:
        if self.guarded is not None:
            features = without_rows(features, self.guarded)
        if not isinstance(features, np.ndarray):
            return SparseRows(features, self.device)
        return torch.from_numpy(np.require(features, np.float32, ["C", "W"])).to(self.device)

    @cached_property
    def dense_x(self) -> Tensor:
        """`x` as a dense tensor, which for a bag of words is many times larger."""
        return self.x.dense() if isinstance(self.x, SparseRows) else self.x

    def silence_guarded(self, values: Tensor) -> Tensor:
        """`values` with the rows of guarded nodes set to zero."""
        if self.guarded is None:
            return values
        return values.masked_fill(self._guarded_on_device[: len(values), None], 0)

    def where_guarded(self, values: Tensor, otherwise: Tensor) -> Tensor:
        return torch.where(self._guarded_on_device[: len(values), None], values, otherwise)

    @cached_property
    def _guarded_on_device(self) -> Tensor:
        return torch.tensor(self.guarded, device=self.device)

    def propagate(self, h: Tensor, hops_left: int, kind: Normalisation = "symmetric") -> Tensor:
        """One step: at least `rows(hops_left + 1)` rows go in, `rows(hops_left)` come out."""
        return self.operator(kind).multiply(self.sources(h), self.rows(hops_left))

    def sources(self, h: Tensor) -> Tensor:
        """The rows that one hop reads. A layer that uses `edges` passes its input through here.

        Online scoring overrides it to add recorded rows for the nodes at the boundary.
        """
        return h

    def operator(self, kind: Normalisation = "symmetric") -> Operator:
        """Ã = D̃^-1/2 (A + I) D̃^-1/2, or D^-1/2 A D^-1/2, or the neighbour mean D^-1 A.

        `weights` is A itself, and `log_weights`, for attention, holds the logarithms of A + I.
        """
        if kind not in self._operators:
            self._operators[kind] = self._normalise(kind)
        return self._operators[kind]

    def _normalise(self, kind: Normalisation) -> Operator:
        ones = np.ones(self.adjacency.shape[0])
        if kind == "weights":
            return Operator.scaled(self.adjacency, ones, ones, False, self.device)
        if kind == "log_weights":
            operator = Operator.scaled(self.adjacency, ones, ones, True, self.device)
            with np.errstate(divide="ignore"):
                np.log(operator.arrays[2], out=operator.arrays[2])
            return operator
        loops = kind == "symmetric"
        degrees = self.degrees.astype(np.float64) + loops
        inverse = np.divide(1, degrees, out=np.zeros_like(degrees), where=degrees > 0)
        if kind == "mean":
            return Operator.scaled(self.adjacency, inverse, ones, False, self.device)
        root = np.sqrt(inverse)
        return Operator.scaled(self.adjacency, root, root, loops, self.device)

    def edges(self, hops_left: int, kind: Normalisation = "symmetric") -> tuple[Tensor, Tensor]:
        """One step's `edge_index` and `edge_weight`, for a PyG layer."""
        return self.operator(kind).edges(self.rows(hops_left))

    def isolated(self) -> "View":
        """The targets alone, without edges and without the guard."""
        return self._without_edges(slice(self.rows(0)), None)

    def blocks(self, count: int) -> Iterator["View"]:
        """The first `count` rows, some at a time, for work that reads no edge."""
        if count <= BLOCK_ROWS:
            yield self
            return
        for start in range(0, count, BLOCK_ROWS):
            yield self._without_edges(slice(start, min(start + BLOCK_ROWS, count)), self.guarded)

    def _without_edges(self, rows: slice, guarded: NDArray[np.bool_] | None) -> "View":
        nodes = self.nodes[rows]
        return View(
            self.features if len(nodes) == len(self.nodes) else self.features[rows],
            sparse.csr_array((len(nodes), len(nodes)), dtype=np.float32),
            nodes=nodes,
            guarded=None if guarded is None else guarded[rows],
            device=self.device,
        )

    def on_cpu(self) -> "View":
        return View(
            self.features,
            self.adjacency,
            degrees=self.degrees,
            ring_ends=self._ring_ends,
            nodes=self.nodes,
            guarded=self.guarded,
        )


def _rings(
    adjacency: sparse.csr_array, targets: Nodes, hops: int, rank: Nodes | None
) -> list[Nodes]:
    """The nodes at distance 0, 1, ... from the targets, until `hops` or the last that exists."""
    unseen = np.ones(adjacency.shape[0], dtype=bool)
    rings: list[Nodes] = [np.asarray(targets)]
    for _ in range(hops):
        unseen[rings[-1]] = False
        reached = np.zeros_like(unseen)
        reached[adjacency[rings[-1]].indices] = True
        ring = np.flatnonzero(reached & unseen)
        if not len(ring):
            break
        rings.append(ring if rank is None else ring[np.argsort(rank[ring], kind="stable")])
    return rings
