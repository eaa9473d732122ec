"""Trees as flat arrays, through which a block of rows goes at once.

LightGBM walks each row down each tree, and mispredicts half of the branches. Here every cut is made
for all rows of a block in vector registers, from the leaves up, which is several times as fast.
"""

from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.chunks import chunks
from steadygraph.models.features.threads import in_threads
from steadygraph.models.kernels.jit import Floats, unlocked
from steadygraph.models.training.forest_text import LEARNED_MISSING, MISSING_GOES_LEFT, Tree

_BLOCK = 128
_CUTS_FOR_A_THREAD = 2**22


class Cuts(NamedTuple):
    """Tree t has the cuts from `starts[t]` to `starts[t + 1]`, and one leaf more."""

    starts: NDArray[np.int64]
    read: NDArray[np.int64]
    """The columns that any cut reads."""
    column: NDArray[np.int64]
    """A place in `read`."""
    highest: Floats
    """The largest value that goes left."""
    missing_goes_left: NDArray[np.bool_]
    children: NDArray[np.int64]
    """The left and the right: a later cut of the tree, or `~leaf`."""
    leaves: NDArray[np.float64]

    @classmethod
    def of(cls, trees: list[Tree]) -> Self:
        def joined(name: str, kind: Any = np.int64) -> NDArray[Any]:
            return np.array([value for tree in trees for value in tree[name]], kind)

        exact, decision = joined("threshold", np.float64), joined("decision_type")
        with np.errstate(over="ignore"):
            rounded = exact.astype(np.float32)
        return cls(
            np.array([0, *accumulate(len(tree["threshold"]) for tree in trees)]),
            *np.unique(joined("split_feature"), return_inverse=True),
            np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
            # Where training saw no missing value, one counts as zero.
            np.where(decision & LEARNED_MISSING, decision & MISSING_GOES_LEFT > 0, exact >= 0),
            np.column_stack([joined("left_child"), joined("right_child")]),
            joined("leaf_value", np.float64),
        )

    def sums(self, table: Floats, outputs: int, columns: NDArray[np.int64]) -> NDArray[np.float64]:
        """Rows x outputs, to which the trees add in turn. They read these `columns` of `table`."""
        table, read = np.require(table, np.float32, ["C", "W"]), columns[self.read]
        if read.max(initial=-1) >= table.shape[1]:  # The kernel checks no bounds.
            raise ValueError("the table lacks columns")
        sums, leaves = np.zeros((outputs, len(table))), np.diff(self.starts).max() + 1

        def add(rows: slice) -> None:
            size = min(_BLOCK, rows.stop - rows.start)
            values = np.empty((len(read), size), np.float32)
            reached = np.empty((2 * leaves, size), np.int32)
            reached[leaves:] = np.arange(leaves)[::-1, None]
            _add_leaves(self, table, read, rows.start, rows.stop, values, reached, sums)

        at_once = _BLOCK * (1 + _CUTS_FOR_A_THREAD // (_BLOCK * len(self.leaves)))
        in_threads(add, chunks(len(table), 4 * at_once))
        return sums.T


@unlocked
def _add_leaves(
    cuts: Cuts,
    table: Floats,
    read: Any,
    start: int,
    stop: int,
    values: Floats,
    reached: Any,
    sums: Any,
) -> None:
    """`reached[cut]` has the leaf that each row would reach from there, and so has `~leaf`."""
    for first in range(start, stop, _BLOCK):
        count = min(_BLOCK, stop - first)
        for row in range(count):
            cells = table[first + row]
            for place in range(len(read)):
                values[place, row] = cells[np.uint64(read[place])]
        for tree in range(len(cuts.starts) - 1):
            root, end = cuts.starts[tree], cuts.starts[tree + 1]
            for cut in range(end - 1, root - 1, -1):
                left, right = reached[cuts.children[cut, 0]], reached[cuts.children[cut, 1]]
                value, highest = values[cuts.column[cut]], cuts.highest[cut]
                if_missing, here = cuts.missing_goes_left[cut], reached[cut - root]
                for row in range(count):
                    one, other, cell = left[row], right[row], value[row]
                    here[row] = one if (cell <= highest) | ((cell != cell) & if_missing) else other
            leaves, found = cuts.leaves[root + tree :], reached[0 if end > root else -1]
            total = sums[tree % len(sums), first:]
            for row in range(count):
                total[row] += leaves[np.uint32(found[row])]
