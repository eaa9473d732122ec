"""A table that may be too large to hold, whose rows are made when they are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.kernels.jit import Floats

MOST_CELLS = 2**25
"""No more of a table is made at once."""

OnProgress = Callable[[float], None]
"""Is called with the share that is done, and may raise to stop the work."""


@dataclass(eq=False)
class LazyTable:
    """Indexed by nodes, as an array is. A row is the same whatever is asked with it."""

    make: Callable[[Positions], Floats]
    shape: tuple[int, int]
    _kept_nodes: Positions = field(default_factory=lambda: np.empty(0, np.int64), init=False)
    kept: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32), init=False)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, nodes: slice | NDArray[np.integer]) -> Floats:
        if len(self.kept) == len(self):
            return self.kept[nodes]
        wanted = np.arange(*nodes.indices(len(self))) if isinstance(nodes, slice) else nodes
        places = np.searchsorted(self._kept_nodes, wanted)
        if (places < len(self.kept)).all() and (self._kept_nodes[places] == wanted).all():
            return self.kept[places].reshape(len(wanted), self.shape[1])
        return self.make(wanted.astype(np.int64))

    def keep(self, nodes: Positions, on_progress: OnProgress) -> None:
        """Holds the rows of these ascending nodes, and no others."""
        kept = scratch_array((len(nodes), self.shape[1]), np.float32)
        for block in blocks(self, len(nodes)):
            kept[block] = self[nodes[block]]
            on_progress(block.stop / len(nodes))
        self._kept_nodes, self.kept = nodes, kept


Table = Floats | LazyTable


def blocks(table: Table, count: int) -> Iterator[slice]:
    """Cuts `count` rows into as many as may be made at once."""
    return chunks(count, max(MOST_CELLS // table.shape[1], 1))


def table_of(make: Callable[[Positions], Floats], count: int, width: int) -> Table:
    """An array, if the table is small enough to make at once."""
    return (
        make(np.arange(count)) if count * width <= MOST_CELLS else LazyTable(make, (count, width))
    )


def whole(table: Table, on_progress: OnProgress) -> NDArray[Any]:
    """All rows, made once and kept, for a network that reads them in every epoch."""
    if isinstance(table, LazyTable) and len(table.kept) < len(table):
        table.keep(np.arange(len(table)), on_progress)
    return table[:]
