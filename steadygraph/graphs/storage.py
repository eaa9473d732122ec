"""Segments as flat folders of NumPy and Parquet files.

A version's folder holds its last segment, and names the earlier ones, which lie beside it.
In formats 1 and 2, and for an upload, that one segment is the whole graph.
"""

import hashlib
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.content import (
    bytes_of,
    fingerprint,
    first_arrays,
    first_header,
    given,
    has_fingerprint,
    later_arrays,
    later_header,
    matrix_arrays,
)
from steadygraph.graphs.edges import Categories, EdgeRows, Incidence
from steadygraph.graphs.graph import Attributes, Changes, Graph
from steadygraph.graphs.log import Log
from steadygraph.graphs.lookup import Lookup
from steadygraph.graphs.mapping import mapped
from steadygraph.graphs.segment import Segment, Totals, lookups_of
from steadygraph.graphs.soundness import check_graph, damaged

__all__ = [
    "check_graph",
    "fingerprint",
    "has_fingerprint",
    "load_graph",
    "load_log",
    "save_graph",
    "shared_segments",
    "store_log",
]

FORMAT_VERSION = 3
_HEADER = "graph.json"
_PACKED = "arrays.npy"
"""An append's arrays are many and short, so they share one file."""
_ALIGNMENT = 64
_CSR_PARTS = ("data", "indices", "indptr")
_LOOKUP_PARTS = ("starts", "values", "nodes")


def save_graph(graph: Graph, folder: Path) -> None:
    """Whole, in a folder that needs no other."""
    _save(Log.of(graph), folder)


def store_log(log: Log, folder: Path, parent_fingerprint: str = "") -> str:
    """Save the last segment, and return the version's fingerprint.

    That of an append is made from its parent's and its own files, so no earlier row is read.
    """
    if len(log.segments) == 1:
        with ThreadPoolExecutor(1) as pool:
            whole = pool.submit(fingerprint, log.graph)
            _save(log, folder)
            return whole.result()
    _save(log, folder)
    digest = hashlib.sha256(parent_fingerprint.encode())
    for path in sorted(folder.iterdir()):
        digest.update(mapped(path))
    return digest.hexdigest()


def load_graph(folder: Path) -> Graph:
    """Writing to its arrays never changes the folder."""
    with _as_damage():
        stored = _Stored(folder)
        return load_log(folder).graph if stored.earlier else stored.graph()


def load_log(folder: Path) -> Log:
    with _as_damage():
        last = _Stored(folder)
        if last.header["format_version"] < FORMAT_VERSION:
            return Log.of(last.graph())
        earlier = (_Stored(folder.with_name(name)) for name in last.earlier)
        return Log(tuple(stored.segment() for stored in (*earlier, last)))


def shared_segments(folder: Path) -> list[str]:
    """The names of the other folders that this one needs."""
    with _as_damage():
        return _Stored(folder).earlier


def _save(log: Log, folder: Path) -> None:
    *earlier, segment = log.segments
    graph, rows, history = segment.graph, segment.graph.edge_rows, segment.graph.history
    header = first_header(graph) | later_header(graph)
    header |= {
        "format_version": FORMAT_VERSION,
        "labels_dated": graph.labels_dated,
        "provenance": graph.provenance,
        "node_count": graph.edges.node_count,
        "earlier": [own.name for own in earlier],
        "appends": segment.appends,
        "period": segment.period,
        "totals": segment.totals.model_dump(),
    }
    arrays: dict[str, Any] = first_arrays(graph) | later_arrays(graph)
    arrays |= given(first_labels=graph.first_labels, label_times=graph.label_times)
    arrays |= given(label_chances=graph.label_chances)
    arrays |= given(components=segment.components, nodes=segment.nodes)
    arrays |= {f"cells_{first}": table for first, table in graph.cells.items()}
    frames = {"ids": graph.ids.to_frame("id")}
    frames |= {"others": graph.attributes.others, "texts": graph.attributes.texts}
    if graph.label_remarks is not None:
        frames["label_remarks"] = graph.label_remarks.to_frame("remark")
    if history is not None:
        header["changed_names"] = history.values.number_names
        arrays |= {"changed_nodes": history.nodes, "changed_times": history.times}
        arrays |= matrix_arrays("changed_numbers", history.values.numbers)
        frames |= {"changed_others": history.values.others, "changed_texts": history.values.texts}
    if rows is not None:
        header["money"] = [rows.amount_column, rows.currency_column]
        frames["edge_unused"] = rows.unused
        numbers, codes = [*rows.numbers.values()], [own.codes for own in rows.categories.values()]
        arrays |= given(edge_numbers=numbers or None, edge_categories=codes or None)
        for name in ("neighbours", "sent") if earlier else ("leaving", "arriving"):
            index = getattr(segment if earlier else rows, name)
            arrays |= {f"{name}_{part}": values for part, values in vars(index).items()}
    frames = {name: frame for name, frame in frames.items() if frame.width}
    header |= {"parts": [*arrays, *frames], "packed": {}}

    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        with (folder / (_PACKED if earlier else f"{name}.npy")).open(
            "ab" if earlier else "wb"
        ) as file:
            if earlier:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                header["packed"][name] = file.tell()
            _write_array(file, array)
    for name, frame in frames.items():
        frame.write_parquet(folder / f"{name}.parquet", compression="lz4")
    (folder / _HEADER).write_bytes(orjson.dumps(header))


def _write_array(file: IO[bytes], array: NDArray[Any] | list[NDArray[Any]]) -> None:
    """A list of columns becomes one array of columns x rows, without a copy in memory."""
    parts = array if isinstance(array, list) else [array]
    shape = (len(parts), *parts[0].shape) if isinstance(array, list) else array.shape
    header = {"descr": parts[0].dtype.str, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)
    file.writelines(map(bytes_of, parts))


class _Stored:
    """One folder. What an earlier format lacks is read as absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.header = header = orjson.loads((folder / _HEADER).read_bytes())
        if header["format_version"] > FORMAT_VERSION:
            raise InvalidInputError(
                f"This graph is stored in format {header['format_version']}, and this release "
                f"reads formats up to {FORMAT_VERSION}. Upgrade steadygraph.",
                code="unsupported_version",
            )
        self.earlier = list(_names(header.get("earlier", ())))
        self._parts = {"ids", *header.get("parts", ())}
        if header["format_version"] == 1:
            stored = {"others": header["other_names"], "split": header["has_split"]}
            self._parts |= {name for name, is_stored in stored.items() if is_stored}
            if header["sparse"]:
                self._parts.add("numbers_data")

    def segment(self) -> Segment:
        graph, header = self.graph(), self.header
        neighbours, sent = (
            (Lookup(*self._arrays(name, _LOOKUP_PARTS)) for name in ("neighbours", "sent"))
            if self.earlier
            else lookups_of(graph)
        )
        return Segment(
            graph=graph,
            nodes=self._optional("nodes"),
            components=self._array("components"),
            neighbours=neighbours,
            sent=sent,
            period=header["period"] and tuple(header["period"]),
            totals=Totals.model_validate(header["totals"]),
            appends=header["appends"],
            name=self._folder.name,
        )

    def graph(self) -> Graph:
        header, ids = self.header, self._frame("ids")["id"].rechunk()
        remarks, history = self._frame("label_remarks"), None
        if (times := self._optional("changed_times")) is not None:
            values = self._attributes("changed_", header["changed_names"], len(times))
            history = Changes(self._array("changed_nodes"), times, values)
        return Graph(
            ids=ids,
            adjacency=sparse.csr_array(self._arrays("adjacency", _CSR_PARTS), (len(ids),) * 2),
            attributes=self._attributes("", header["number_names"], len(ids)),
            labels=self._array("labels"),
            classes=_names(header["classes"]),
            split=self._optional("split"),
            edge_rows=self._edge_rows(len(ids)) if header.get("edges") else None,
            node_types=self._categories("node_types", header.get("node_types")),
            node_times=self._optional("node_times"),
            dated=bool(header.get("dated")),
            type_column=_name(header.get("type_column")),
            time_column=_name(header.get("time_column")),
            first_labels=self._optional("first_labels"),
            label_times=self._optional("label_times"),
            label_chances=self._optional("label_chances"),
            labels_dated=bool(header.get("labels_dated")),
            label_remarks=remarks["remark"] if remarks.width else None,
            history=history,
            cells={int(p[6:]): self._array(p) for p in self._parts if p.startswith("cells_")},
            provenance=dict(header.get("provenance", {})),
        )

    def _attributes(self, prefix: str, names: Any, count: int) -> Attributes:
        name = f"{prefix}numbers"
        numbers = (
            sparse.csr_array(self._arrays(name, _CSR_PARTS), (count, len(names)))
            if f"{name}_data" in self._parts
            else self._array(name)
        )
        others, texts = self._frame(f"{prefix}others"), self._frame(f"{prefix}texts")
        return Attributes(numbers, _names(names), others, texts)

    def _edge_rows(self, node_count: int) -> EdgeRows:
        edges, (amount, currency) = self.header["edges"], self.header.get("money", (None, None))

        def columns(name: str, names: Any) -> Iterator[tuple[str, Any]]:
            return zip(_names(names), self._array(name) if names else (), strict=True)

        rows = EdgeRows(
            node_count=node_count,
            source=self._array("edge_source"),
            target=self._array("edge_target"),
            directed=bool(edges["directed"]),
            types=self._categories("edge_types", edges["types"]),
            times=self._optional("edge_times"),
            numbers=dict(columns("edge_numbers", edges["numbers"])),
            categories={
                name: Categories(codes, _names(edges["categories"][name]))
                for name, codes in columns("edge_categories", edges["categories"])
            },
            weight_column=_name(edges["weight_column"]),
            unused=self._frame("edge_unused"),
            flags=_names(edges["flags"]),
            amount_column=_name(amount),
            currency_column=_name(currency),
        )
        if self.earlier:
            return replace(rows, node_count=self.header["node_count"])
        ends = (self._arrays(end, ("starts", "rows")) for end in ("leaving", "arriving"))
        return rows.indexed(*(Incidence(*parts) for parts in ends))

    def _categories(self, name: str, names: Any) -> Categories | None:
        return None if names is None else Categories(self._array(name), _names(names))

    def _optional(self, name: str) -> Any:
        return self._array(name) if name in self._parts else None

    def _arrays(self, name: str, parts: tuple[str, ...]) -> tuple[Any, ...]:
        return tuple(self._array(f"{name}_{part}") for part in parts)

    @cached_property
    def _packed(self) -> Any:
        return mapped(self._folder / _PACKED)

    def _array(self, name: str) -> NDArray[Any]:
        file: Any = self._packed if self.earlier else mapped(self._folder / f"{name}.npy")
        file.seek(self.header["packed"][name] if self.earlier else 0)
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_column, kind = read_header(file)
        values = np.frombuffer(file, kind, math.prod(shape), file.tell())
        return values.reshape(shape, order="F" if by_column else "C")

    def _frame(self, name: str) -> pl.DataFrame:
        if name not in self._parts:
            return pl.DataFrame()
        # Given a path, Polars would map the file, and one cut short would end the process.
        return pl.read_parquet((self._folder / f"{name}.parquet").read_bytes())


def _names(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values))


def _name(value: object) -> str | None:
    return None if value is None else str(value)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (
        FileNotFoundError,
        EOFError,
        LookupError,
        OverflowError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise damaged("files") from error
