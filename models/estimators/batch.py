"""The nodes that an estimator scores. It reads them through here, so one code serves a whole
graph and the region around an online request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.features.lazy_table import LazyTable, OnProgress, Table, blocks
from steadygraph.models.nn.ops.view import View

Floats = NDArray[np.float32]
PerNode = TypeVar("PerNode", bound=Matrix)


@dataclass(eq=False)
class Nodes:
    """What is known of some nodes, with a row for each."""

    ids: pl.Series
    x: Matrix
    """Their own features."""
    table: Table | None = None
    """The featurizer's columns, if the model has one."""
    guarded: NDArray[np.bool_] | None = None
    device: str = "cpu"
    _computed: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def arrays(self) -> list[Matrix]:
        """All that is held, for telling its size."""
        table = self.table.kept if isinstance(self.table, LazyTable) else self.table
        return [self.x, *self._computed.values(), *([] if table is None else [table])]

    def each(self, compute: Callable[["Nodes"], PerNode]) -> PerNode:
        """Rows that each depend on one node alone, computed once."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return cast(PerNode, self._computed[compute])

    def read_table(
        self,
        readers: Sequence["Reader"],
        on_progress: OnProgress = lambda share: None,
        delivered: "Delivered" = lambda block: None,
    ) -> None:
        """Computes these for `each`, in one pass if the table's rows must be made to be read."""
        readers = [each for each in readers if each not in self._computed]
        if not (readers and isinstance(self.table, LazyTable)):
            for reader in readers:
                self.each(reader)
            return
        found: dict[Reader, Floats] = {}
        for block in blocks(self.table, len(self.table)):
            read = delivered(block) or self.read_block(readers, block)
            for reader, rows in zip(readers, read, strict=True):
                if reader not in found:
                    found[reader] = scratch_array((len(self.table), rows.shape[1]), np.float32)
                found[reader][block] = rows
            on_progress(block.stop / len(self.table))
        self._computed |= found

    def read_block(self, readers: Sequence["Reader"], block: slice) -> list[Floats]:
        table = required(self.table)[block]
        some = Nodes(self.ids[block], self.x[block], table, device=self.device)
        return [some.each(reader) for reader in readers]


Reader = Callable[[Nodes], Any]
"""Gives each node a row of floats from its row of the table."""
Delivered = Callable[[slice], list[Floats] | None]
"""What each reader gives for a block of nodes, if another worker has computed that."""


class Batch:
    """Nodes, and in each row of `adjacency` those that send one of them messages."""

    with_own_logits = True
    """If not, a prediction repeats its logits in their place, which saves nearly half the work."""

    def __init__(self, nodes: Nodes, adjacency: sparse.csr_array) -> None:
        self.nodes, self.adjacency = nodes, adjacency
        self.guarded, self.device = nodes.guarded, nodes.device

    def each(self, compute: Callable[[Nodes], PerNode]) -> PerNode:
        """Online, only changed nodes are computed again, so pass the same method every time."""
        return self.nodes.each(compute)

    def view(self, x: Matrix) -> View:
        """For passing messages. Online, what distant nodes send comes from a record."""
        return View(x, self.adjacency, guarded=self.guarded, device=self.device)
