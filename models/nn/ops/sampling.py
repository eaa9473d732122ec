"""Views of bounded size, in which each node reads a random few of its neighbours."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.graph import Matrix
from steadygraph.models.nn.ops.view import Nodes, View, weighted_degrees

FAN_OUTS = (15, 8, 2)
"""The most neighbours that a target reads, then that each of those reads, and so on."""


def most_rows(targets: int, hops: int) -> int:
    return targets * int(1 + np.cumprod(FAN_OUTS[:hops]).sum())


class Sampler:
    """Reads only the rows that it draws, so `x` and `adjacency` may be memory-mapped.

    The drawn edges of a node are scaled to weigh as much as all of its edges, which keeps
    propagation stable at any depth. A node in the last ring stands in for its own neighbours.
    """

    def __init__(
        self, x: Matrix, adjacency: sparse.csr_array, guarded: NDArray[np.bool_] | None, device: str
    ) -> None:
        self._x, self._adjacency, self._guarded, self._device = x, adjacency, guarded, device
        self._degrees = weighted_degrees(adjacency)
        self._places = np.full(adjacency.shape[0], -1, np.int32)

    def around(self, targets: Nodes, hops: int, random: np.random.Generator) -> View:
        """The distinct `targets` come first, in this order."""
        rings, rows, places, count = [targets], [], self._places, len(targets)
        places[targets] = np.arange(count)
        for fan_out in FAN_OUTS[:hops]:
            rows.append(self._draw(rings[-1], fan_out, random))
            reached = rows[-1][1]
            rings.append(np.unique(reached[places[reached] < 0]))
            places[rings[-1]] = np.arange(count, count := count + len(rings[-1]))
        boundary = rings[-1][linked := self._degrees[rings[-1]] > 0]
        rows.append((linked.astype(np.int64), boundary, self._degrees[boundary]))
        lengths, columns, weights = map(np.concatenate, zip(*rows, strict=True))
        starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        adjacency = sparse.csr_array(
            (weights.astype(np.float32), places[columns], starts), (count, count)
        )
        adjacency.sort_indices()
        nodes = np.concatenate(rings)
        places[nodes] = -1
        return View(
            self._x[nodes],
            adjacency,
            degrees=self._degrees[nodes],
            ring_ends=np.cumsum([len(ring) for ring in rings]).tolist(),
            nodes=nodes,
            guarded=None if self._guarded is None else self._guarded[nodes],
            device=self._device,
        )

    def _draw(
        self, nodes: Nodes, fan_out: int, random: np.random.Generator
    ) -> tuple[Nodes, Nodes, NDArray[np.float64]]:
        """How many neighbours each node reads, which, and with what weights.

        They are evenly spaced from a random start, so all are equally likely and none repeats.
        """
        first = self._adjacency.indptr[nodes]
        stored = self._adjacency.indptr[nodes + 1].astype(np.int64) - first
        lengths = np.minimum(stored, fan_out)
        owners = np.repeat(np.arange(len(nodes)), lengths)
        turns = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
        starts = random.integers(np.maximum(stored, 1))
        entries = first[owners] + (starts[owners] + turns * stored[owners]) // lengths[owners]
        weights = self._adjacency.data[entries]
        drawn = np.bincount(owners, weights, len(nodes))
        scale = self._degrees[nodes] / np.where(drawn > 0, drawn, 1)
        return lengths, self._adjacency.indices[entries], weights * scale[owners]
