"""A graph as a flat folder of NumPy and Parquet files."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.content import (
    FORMAT_VERSION,
    bytes_of,
    fingerprint,
    first_arrays,
    first_header,
    given,
    has_fingerprint,
    later_arrays,
    later_header,
)
from steadygraph.graphs.edges import Categories, EdgeRows, Incidence
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.graphs.mapping import mapped
from steadygraph.graphs.soundness import check_graph, damaged

__all__ = [
    "check_graph",
    "fingerprint",
    "has_fingerprint",
    "load_graph",
    "save_graph",
    "store_graph",
]

_CSR_PARTS = ("data", "indices", "indptr")


def save_graph(graph: Graph, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows, attributes = graph.edge_rows, graph.attributes
    arrays = first_arrays(graph) | later_arrays(graph)
    arrays |= given(first_labels=graph.first_labels, label_times=graph.label_times)
    frames = {
        "ids": graph.ids.to_frame("id"),
        "others": attributes.others,
        "texts": attributes.texts,
    }
    if graph.label_remarks is not None:
        frames["label_remarks"] = graph.label_remarks.to_frame("remark")
    if rows is not None:
        frames["edge_unused"] = rows.unused
        for end, index in (("leaving", rows.leaving), ("arriving", rows.arriving)):
            arrays |= {f"{end}_starts": index.starts, f"{end}_rows": index.rows}
        _save_columns(folder / "edge_numbers.npy", list(rows.numbers.values()))
        _save_columns(folder / "edge_categories.npy", [c.codes for c in rows.categories.values()])
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    frames = {name: frame for name, frame in frames.items() if frame.width}
    for name, frame in frames.items():
        frame.write_parquet(folder / f"{name}.parquet", compression="lz4")
    header = first_header(graph) | later_header(graph) | {"labels_dated": graph.labels_dated}
    if rows is not None:  # Apart from the fingerprinted header, which stored models keep.
        header["money"] = [rows.amount_column, rows.currency_column]
    header |= {"parts": [*arrays, *frames], "provenance": graph.provenance}
    (folder / "graph.json").write_bytes(orjson.dumps(header))


def store_graph(graph: Graph, folder: Path) -> str:
    """Save it, and meanwhile take its fingerprint."""
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(fingerprint, graph)
        save_graph(graph, folder)
        return digest.result()


def load_graph(folder: Path) -> Graph:
    """Arrays are mapped copy-on-write: writing to one never changes the folder."""
    with _as_damage():
        header = orjson.loads((folder / "graph.json").read_bytes())
        if header["format_version"] > FORMAT_VERSION:
            raise InvalidInputError(
                f"This graph is stored in format {header['format_version']}, and this release "
                f"reads formats up to {FORMAT_VERSION}. Upgrade steadygraph.",
                code="unsupported_version",
            )
        ids = _load_frame(folder, "ids")["id"].rechunk()
        names = _names(header["number_names"])
        numbers = (
            _load_csr(folder, "numbers", (len(ids), len(names)))
            if header["sparse"]
            else _load(folder, "numbers")
        )
        others = _load_frame(folder, "others", bool(header["other_names"]))
        graph = Graph(
            ids=ids,
            adjacency=_load_csr(folder, "adjacency", (len(ids), len(ids))),
            attributes=Attributes(numbers, names, others),
            labels=_load(folder, "labels"),
            classes=_names(header["classes"]),
            split=_load(folder, "split") if header["has_split"] else None,
        )
        return graph if header["format_version"] == 1 else _with_later_parts(graph, folder, header)


def _save_columns(path: Path, columns: list[NDArray[Any]]) -> None:
    """One array of columns x rows, written without first copying them side by side."""
    if columns:
        header = npy.header_data_from_array_1_0(columns[0])
        with path.open("wb") as file:
            shape = (len(columns), len(columns[0]))
            npy.write_array_header_1_0(file, header | {"shape": shape})
            file.writelines(map(bytes_of, columns))


def _with_later_parts(graph: Graph, folder: Path, header: dict[str, Any]) -> Graph:
    parts = header["parts"]

    def optional(name: str) -> Any:
        return _load(folder, name) if name in parts else None

    def categories(name: str, names: Any) -> Categories | None:
        return None if names is None else Categories(_load(folder, name), _names(names))

    def columns(name: str, names: Any) -> Iterator[tuple[str, Any]]:
        return zip(_names(names), _load(folder, name) if names else (), strict=True)

    def index(end: str) -> Incidence:
        return Incidence(_load(folder, f"{end}_starts"), _load(folder, f"{end}_rows"))

    rows = None
    if edges := header["edges"]:
        amount, currency = header.get("money", (None, None))
        rows = EdgeRows(
            node_count=graph.node_count,
            source=_load(folder, "edge_source"),
            target=_load(folder, "edge_target"),
            directed=bool(edges["directed"]),
            types=categories("edge_types", edges["types"]),
            times=optional("edge_times"),
            numbers=dict(columns("edge_numbers", edges["numbers"])),
            categories={
                name: Categories(codes, _names(edges["categories"][name]))
                for name, codes in columns("edge_categories", edges["categories"])
            },
            weight_column=_name(edges["weight_column"]),
            unused=_load_frame(folder, "edge_unused", "edge_unused" in parts),
            flags=_names(edges["flags"]),
            amount_column=_name(amount),
            currency_column=_name(currency),
        ).indexed(index("leaving"), index("arriving"))
    remarks = _load_frame(folder, "label_remarks", "label_remarks" in parts)
    return replace(
        graph,
        attributes=replace(graph.attributes, texts=_load_frame(folder, "texts", "texts" in parts)),
        edge_rows=rows,
        node_types=categories("node_types", header["node_types"]),
        node_times=optional("node_times"),
        dated=bool(header["dated"]),
        type_column=_name(header["type_column"]),
        time_column=_name(header["time_column"]),
        first_labels=optional("first_labels"),
        label_times=optional("label_times"),
        labels_dated=bool(header.get("labels_dated")),
        label_remarks=remarks["remark"] if remarks.width else None,
        provenance=dict(header["provenance"]),
    )


def _names(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values))


def _name(value: object) -> str | None:
    return None if value is None else str(value)


def _load(folder: Path, name: str) -> NDArray[Any]:
    file: Any = mapped(folder / f"{name}.npy")
    first = npy.read_magic(file) == (1, 0)
    shape, by_column, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
        file
    )
    values = np.frombuffer(file, kind, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if by_column else "C")


def _load_csr(folder: Path, name: str, shape: tuple[int, int]) -> sparse.csr_array:
    parts = tuple(_load(folder, f"{name}_{part}") for part in _CSR_PARTS)
    return sparse.csr_array(parts, shape=shape)


def _load_frame(folder: Path, name: str, stored: bool = True) -> pl.DataFrame:
    # Given a path, Polars would map the file unguarded.
    return pl.read_parquet((folder / f"{name}.parquet").read_bytes()) if stored else pl.DataFrame()


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (
        FileNotFoundError,
        EOFError,
        KeyError,
        OverflowError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise damaged("files") from error
