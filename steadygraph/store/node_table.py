"""A result's node rows in one memory-mapped Arrow file, with an index for each sortable field.

A query touches only the pages it needs, so its cost hardly depends on the size of the graph.
"""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from steadygraph.errors import ConflictError, NotFoundError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.schemas.nodes import NUMERIC_FIELDS, Histogram, NodeFilter
from steadygraph.store.node_rows import node_rows

FORMAT_VERSION = 1
_FILE = "nodes.arrow"
_NEIGHBOURS = "_neighbours"
_SCAN_ROWS = 16_384
_HISTOGRAM_BINS = 40

Positions = NDArray[np.integer]


def _order_column(field: str) -> str:
    return f"_order_{field}"


def write_node_table(graph: Graph, scores: NodeScores, folder: Path) -> None:
    rows = node_rows(graph.ids, graph.labels, graph.classes, graph.degrees, scores)
    stored = rows.append_column(
        _NEIGHBOURS,
        pa.LargeListArray.from_arrays(
            graph.adjacency.indptr.astype(np.int64), pa.array(graph.adjacency.indices, pa.int32())
        ),
    )
    for field in ("id", *NUMERIC_FIELDS):
        order = pc.array_sort_indices(rows[field], order="descending")
        stored = stored.append_column(_order_column(field), order.cast(pa.int32()))
    schema = stored.schema.with_metadata({"format_version": str(FORMAT_VERSION)})
    with (folder / _FILE).open("wb") as file, pa.ipc.new_file(file, schema) as writer:
        writer.write_batch(stored)


class NodeTable:
    """Read access to what `write_node_table` wrote."""

    def __init__(self, folder: Path) -> None:
        reader = pa.ipc.open_file(pa.memory_map(str(folder / _FILE)))
        if int(reader.schema.metadata[b"format_version"]) > FORMAT_VERSION:
            raise ConflictError(
                "This result was written by a newer steadygraph. Upgrade the service to read it.",
                code="newer_format",
            )
        self._stored = reader.get_batch(0)
        self._rows = self._stored.select(
            [name for name in self._stored.schema.names if not name.startswith("_")]
        )

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def rows(self, positions: Positions) -> pa.RecordBatch:
        return self._rows.take(positions)

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(self), size):
            yield self._rows.slice(start, size)

    def find(self, node_id: str) -> int:
        position = self._position(node_id)
        if position is None:
            raise NotFoundError(f"This job's graph has no node with the id {node_id!r}.")
        return position

    def neighbours(self, position: int, limit: int) -> Positions:
        """A node's neighbours, the most suspect first."""
        neighbours = self._stored[_NEIGHBOURS][position].values
        order = pc.array_sort_indices(self._rows["anomaly_score"].take(neighbours), "descending")
        return np.asarray(neighbours.take(order[:limit]))

    def select(
        self, wanted: NodeFilter, sort: str | None, offset: int, limit: int
    ) -> tuple[Positions, int]:
        """One page of the matching nodes, and how many match. Nulls sort last either way."""
        matches = self._matches(wanted)
        total = len(self) if matches is None else int(np.count_nonzero(matches))
        end = min(offset + limit, total)
        page: list[Positions] = [np.empty(0, np.int32)]
        passed = 0
        for chunk in self._in_order(sort):
            if passed >= end:
                break
            kept = chunk if matches is None else chunk[matches[chunk]]
            page.append(kept[max(offset - passed, 0) : end - passed])
            passed += len(kept)
        return np.concatenate(page), total

    def histogram(self, field: str) -> Histogram | None:
        values = self._rows[field].drop_null().to_numpy().astype(np.float64)
        if not len(values):
            return None
        is_share = field in ("anomaly_score", "beta", "confidence", "label_suspicion")
        counts, edges = np.histogram(values, _HISTOGRAM_BINS, (0, 1) if is_share else None)
        return Histogram(edges=edges.tolist(), counts=counts.tolist())

    def _position(self, node_id: str) -> int | None:
        ids, ascending = self._rows["id"], self._stored[_order_column("id")].to_numpy()[::-1]
        rank = bisect_left(ascending, node_id, key=lambda position: ids[position].as_py())
        if rank < len(self) and ids[ascending[rank]].as_py() == node_id:
            return int(ascending[rank])
        return None

    def _in_order(self, sort: str | None) -> Iterator[Positions]:
        if sort is None:
            for start in range(0, len(self), _SCAN_ROWS):
                yield np.arange(start, min(start + _SCAN_ROWS, len(self)))
            return
        field = sort.removeprefix("-")
        descending = self._stored[_order_column(field)].to_numpy()
        present, absent = np.split(descending, [len(self) - self._rows[field].null_count])
        for part in (present if sort.startswith("-") else present[::-1], absent):
            for start in range(0, len(part), _SCAN_ROWS):
                yield part[start : start + _SCAN_ROWS]

    def _matches(self, wanted: NodeFilter) -> NDArray[np.bool_] | None:
        masks = [
            test.fill_null(False).to_numpy(zero_copy_only=False) for test in self._tests(wanted)
        ]
        if wanted.id is not None:
            masks.append(
                self._only([at for at in map(self._position, wanted.id) if at is not None])
            )
        if wanted.neighbours_of is not None:
            masks.append(self._only(self.neighbours(self.find(wanted.neighbours_of), len(self))))
        return np.logical_and.reduce(masks) if masks else None

    def _only(self, positions: Positions | list[int]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self), dtype=np.bool_)
        mask[positions] = True
        return mask

    def _tests(self, wanted: NodeFilter) -> Iterator[pa.Array]:
        for field in ("flagged", "guarded"):
            if (truth := getattr(wanted, field)) is not None:
                yield self._rows[field] if truth else pc.invert(self._rows[field])
        for field in ("split", "label", "prediction"):
            if (name := getattr(wanted, field)) is not None:
                column = self._rows[field]
                yield pc.equal(column.indices, column.dictionary.index(name).cast(pa.int32()))
        if wanted.min_score is not None:
            # In float32, so that a score copied from a row matches that row.
            least = pa.scalar(wanted.min_score, pa.float32())
            yield pc.greater_equal(self._rows["anomaly_score"], least)
        if wanted.search is not None:
            yield pc.match_substring(self._rows["id"], wanted.search, ignore_case=True)
