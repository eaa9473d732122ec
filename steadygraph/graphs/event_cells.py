"""The cells of a table of events as they were sent, for exports.

They are held as Parquet, which is small, and of which a few rows can be read alone.
"""

import io

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadygraph.graphs.cells import as_text
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.soundness import damaged

_GROUP_ROWS = 2**13


def packed(table: pl.DataFrame) -> NDArray[np.uint8]:
    file = io.BytesIO()
    table.write_parquet(file, compression="lz4", statistics=False, row_group_size=_GROUP_ROWS)
    return np.frombuffer(file.getbuffer(), np.uint8)


def cells_of(graph: Graph, nodes: NDArray[np.integer]) -> pl.DataFrame:
    """A row of text for each of these nodes. That of an entity is empty."""
    import pyarrow as pa  # It is slow to import, and most processes never need it.
    import pyarrow.parquet as pq

    frames, places = list[pl.DataFrame](), pl.Series(dtype=pl.Int64).clear(len(nodes))
    try:
        for first, data in sorted(graph.cells.items()):
            file = pq.ParquetFile(pa.BufferReader(pa.py_buffer(data)))
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            starts = first + np.cumsum([0, *sizes])
            own = np.flatnonzero((nodes >= first) & (nodes < starts[-1]))
            groups = starts.searchsorted(nodes[own], side="right") - 1
            used, within = np.unique(groups, return_inverse=True)
            rows = np.cumsum([0, *np.take(sizes, used)])[within] + nodes[own] - starts[groups]
            frame = pl.DataFrame(file.read_row_groups(used.tolist()))[rows]
            places.scatter(own, sum(map(len, frames)) + np.arange(len(own)))
            frames.append(pl.DataFrame(map(_as_text, frame)))
    except (pa.ArrowException, OSError) as error:
        raise damaged("table") from error
    if not frames:
        return pl.DataFrame()
    return pl.concat(frames, how="diagonal").select(pl.all().gather(places))


def _as_text(column: pl.Series) -> pl.Series:
    text = as_text(column)
    return text.str.strip_suffix(".000000") if column.dtype == pl.Datetime else text
