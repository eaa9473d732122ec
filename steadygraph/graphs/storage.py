"""A graph as a flat folder of NumPy and Parquet files."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import NO_SPLIT, TEST, UNLABELLED, Attributes, Graph

FORMAT_VERSION = 1
OTHER_TYPES = (pl.String(), pl.Datetime("us"), pl.List(pl.String))
_CSR_PARTS = ("data", "indices", "indptr")


def save_graph(graph: Graph, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in _arrays(graph).items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    graph.ids.rename("id").to_frame().write_parquet(folder / "ids.parquet", compression="lz4")
    if graph.attributes.others.width:
        graph.attributes.others.write_parquet(folder / "others.parquet")
    (folder / "graph.json").write_bytes(_header(graph))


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
        ids = pl.read_parquet(folder / "ids.parquet", glob=False)["id"].rechunk()
        names = tuple(map(str, header["number_names"]))
        numbers = (
            _load_csr(folder, "numbers", (len(ids), len(names)))
            if header["sparse"]
            else _load(folder, "numbers")
        )
        others = (
            pl.read_parquet(folder / "others.parquet", glob=False)
            if header["other_names"]
            else pl.DataFrame()
        )
        return Graph(
            ids=ids,
            adjacency=_load_csr(folder, "adjacency", (len(ids), len(ids))),
            attributes=Attributes(numbers, names, others),
            labels=_load(folder, "labels"),
            classes=tuple(map(str, header["classes"])),
            split=_load(folder, "split") if header["has_split"] else None,
        )


def check_graph(graph: Graph) -> None:
    """Refuse a graph from outside unless everything that `Graph` promises holds."""
    count, adjacency, attributes = graph.node_count, graph.adjacency, graph.attributes
    ids, numbers, others = graph.ids, attributes.numbers, attributes.others
    _require(ids.dtype == pl.String and not ids.has_nulls() and ids.n_unique() == count, "ids")

    _require(adjacency.shape == (count, count) and _is_sound(adjacency), "edges")
    _require(bool((np.isfinite(adjacency.data) & (adjacency.data > 0)).all()), "edge weights")
    _require(not adjacency.diagonal().any() and not (adjacency != adjacency.T).nnz, "edges")

    _require(numbers.shape == (count, len(attributes.number_names)), "features")
    if isinstance(numbers, np.ndarray):
        _require(numbers.dtype == np.float32 and not np.isinf(numbers).any(), "features")
    else:
        _require(_is_sound(numbers) and not np.isinf(numbers.data).any(), "features")
    _require(not others.width or others.height == count, "features")
    _require(all(dtype in OTHER_TYPES for dtype in others.dtypes), "features")

    _require(_within(graph.labels, np.int32, count, UNLABELLED, len(graph.classes) - 1), "labels")
    _require(graph.split is None or _within(graph.split, np.int8, count, NO_SPLIT, TEST), "split")


def fingerprint(graph: Graph) -> str:
    """A digest of the content, the same for the same nodes, in order, from any file."""
    digest = hashlib.sha256(_header(graph))
    for name, array in _arrays(graph).items():
        digest.update(f"{name}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    for frame in (graph.ids.rename("id").to_frame(), graph.attributes.others):
        for rows in frame.iter_slices(100_000):
            digest.update(rows.write_ndjson().encode())
    return digest.hexdigest()


def _header(graph: Graph) -> bytes:
    return orjson.dumps(
        {
            "format_version": FORMAT_VERSION,
            "classes": graph.classes,
            "number_names": graph.attributes.number_names,
            "other_names": graph.attributes.others.columns,
            "sparse": sparse.issparse(graph.attributes.numbers),
            "has_split": graph.split is not None,
        }
    )


def _arrays(graph: Graph) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {"labels": graph.labels}
    for name, matrix in (("adjacency", graph.adjacency), ("numbers", graph.attributes.numbers)):
        if isinstance(matrix, np.ndarray):
            arrays[name] = np.ascontiguousarray(matrix)
        else:
            index_type = np.int32 if matrix.nnz < 2**31 else np.int64
            arrays[f"{name}_data"] = matrix.data
            arrays[f"{name}_indices"] = matrix.indices.astype(index_type, copy=False)
            arrays[f"{name}_indptr"] = matrix.indptr.astype(index_type, copy=False)
    if graph.split is not None:
        arrays["split"] = graph.split
    return arrays


def _load(folder: Path, name: str) -> NDArray[Any]:
    return np.asarray(np.lib.format.open_memmap(folder / f"{name}.npy", mode="c"))


def _load_csr(folder: Path, name: str, shape: tuple[int, int]) -> sparse.csr_array:
    parts = tuple(_load(folder, f"{name}_{part}") for part in _CSR_PARTS)
    return sparse.csr_array(parts, shape=shape)


def _is_sound(matrix: sparse.csr_array) -> bool:
    """Whether a kernel may follow the matrix's indices without checking them."""
    indptr, indices = matrix.indptr, matrix.indices
    return bool(
        matrix.dtype == np.float32
        and indptr[0] == 0
        and indptr[-1] == len(indices) == len(matrix.data)
        and (indptr[1:] >= indptr[:-1]).all()
        and (not len(indices) or (indices.min() >= 0 and indices.max() < matrix.shape[1]))
        and matrix.has_canonical_format
    )


def _within(array: NDArray[Any], dtype: type, count: int, low: int, high: int) -> bool:
    sized = array.dtype == dtype and array.shape == (count,)
    return bool(sized and ((array >= low) & (array <= high)).all())


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise _damaged(part)


def _damaged(part: str) -> InvalidInputError:
    return InvalidInputError(
        f"The stored graph is damaged (its {part}). Upload or import it again.",
        code="damaged_graph",
    )


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (
        FileNotFoundError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise _damaged("files") from error
