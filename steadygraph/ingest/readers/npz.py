"""NumPy archives. Nothing in one is ever unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import malformed, reading_as
from steadygraph.ingest.table import Part, Table, Tables

_CSR = ("attr_data", "attr_indices", "attr_indptr", "attr_shape")
_MASKS = ("train_mask", "val_mask", "test_mask")
_KEYS = ("edge_index", "x", *_CSR, "y", *_MASKS, "edge_weight", "ids")
Arrays = dict[str, NDArray[Any]]


def read_npz(path: Path, title: str, intake: Intake, part: Part | None) -> Tables:
    arrays = _load(path, title, intake)
    edges = _edges(arrays, title, intake)
    features = _features(arrays, title, intake)
    lengths = {key: len(arrays[key]) for key in ("ids", "y", *_MASKS) if key in arrays}
    if features is not None:
        lengths = {"x" if "x" in arrays else "attr_shape": features.shape[0]} | lengths
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{key} has {length:,}" for key, length in lengths.items())
        raise _wrong(title, f"the arrays must have one row for each node, but {sizes}.")
    count = next(iter(lengths.values()), int(arrays["edge_index"].max(initial=-1)) + 1)
    intake.check("nodes", count, title)

    columns = [_column("ids", arrays.get("ids", np.arange(count)), title)]
    if "y" in arrays:
        columns.append(_labels(arrays["y"], title))
    columns += [_column(key, arrays[key], title) for key in _MASKS if key in arrays]
    declared = {"id": "ids"} | ({"classes": "y"} if "y" in arrays else {})
    nodes = Table(pl.DataFrame(columns), title, _row, declared, features)
    return Tables([nodes], [edges], by_position=True)


def read_npy(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    """A matrix of features, whose rows follow the node table."""
    with reading_as(title, "NumPy"), path.open("rb") as file:
        matrix = _dense(_read_array(file, path.stat().st_size, "x", title), title, intake)
    return Table(pl.DataFrame(), title, _row, vector=matrix)


def _row(row: int) -> str:
    return f"index {row}"


def _wrong(title: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"In {title}, {problem}", code="invalid_array")


def _load(path: Path, title: str, intake: Intake) -> Arrays:
    arrays, unknown = {}, []
    with reading_as(title, "NPZ"), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                if key in _KEYS:
                    intake.expand(member.file_size, title)
                    arrays[key] = _read_array(file, member.file_size, key, title)
                else:
                    _read_header(file, key, title)
                    unknown.append(key)
    if "edge_index" not in arrays:
        raise _wrong(title, f"edge_index (2 x E) is missing. It has {listed([*arrays, *unknown])}.")
    if unknown:
        message = f"{title} has arrays that are not used: {listed(unknown)}."
        intake.warn("unknown_keys", f"{message} The known keys are {', '.join(_KEYS)}.")
    for key in set(arrays) - {"edge_index", "x"}:
        array = arrays[key]
        if array.ndim != 1 and array.shape[1:] != (1,):
            raise _wrong(title, f"{key} has shape {array.shape}, and must have one dimension.")
        arrays[key] = array.ravel()
    return arrays


def _read_header(file: IO[bytes], key: str, title: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise _wrong(
            title,
            f"{quote(key)} holds Python objects, which only pickle could read. Save numbers, or "
            "text with .astype(str).",
        )
    return shape, dtype


def _read_array(file: IO[bytes], size: int, key: str, title: str) -> NDArray[Any]:
    shape, dtype = _read_header(file, key, title)
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise malformed(title, "NPZ", f"{key} is shorter than its shape {shape} says.")
    if dtype.kind not in ("biufUS" if key in ("ids", "y") else "biuf"):
        raise _wrong(title, f"{key} has type {dtype}, and must hold real numbers.")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _whole(arrays: Arrays, key: str, title: str) -> NDArray[np.integer]:
    array = arrays[key]
    if array.dtype.kind == "i":
        return array
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64)
    if array.dtype.kind == "b" or (whole != array).any():
        raise _wrong(title, f"{key} must hold whole numbers.")
    return whole


def _edges(arrays: Arrays, title: str, intake: Intake) -> Table:
    index = _whole(arrays, "edge_index", title)
    index = index if index.size else np.empty((2, 0), np.int64)
    if index.ndim != 2 or index.shape[0] != 2:
        advice = " Transpose it." if index.shape[1:] == (2,) else ""
        raise _wrong(title, f"edge_index has shape {index.shape}, and must be 2 x E.{advice}")
    arrays["edge_index"] = index
    intake.check("edges", index.shape[1], title)
    columns = [pl.Series(f"edge_index[{end}]", index[end]) for end in (0, 1)]
    if "edge_weight" in arrays:
        if (length := len(arrays["edge_weight"])) != index.shape[1]:
            raise _wrong(title, f"edge_weight has {length:,} values for {index.shape[1]:,} edges.")
        columns.append(_column("edge_weight", arrays["edge_weight"], title))
    declared = {"source": "edge_index[0]", "target": "edge_index[1]"}
    return Table(pl.DataFrame(columns), title, _row, declared)


def _features(arrays: Arrays, title: str, intake: Intake) -> Matrix | None:
    given = [key for key in _CSR if key in arrays]
    if given and ("x" in arrays or len(given) < len(_CSR)):
        raise _wrong(title, f"features must be either x alone or all of {', '.join(_CSR)}.")
    if not given:
        return _dense(arrays["x"], title, intake) if "x" in arrays else None
    indices, indptr, shape = (_whole(arrays, key, title) for key in _CSR[1:])
    if len(shape) != 2 or shape.min() < 0:
        raise _wrong(title, "attr_shape must hold the numbers of nodes and of features.")
    intake.check("nodes", int(shape[0]), title)
    intake.check("features", int(shape[1]), title)
    ends_fit = len(indptr) == int(shape[0]) + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    if not ends_fit or (indptr[1:] < indptr[:-1]).any() or len(indices) != len(arrays["attr_data"]):
        raise _wrong(
            title,
            "attr_indptr must have one entry more than there are nodes, and rise from 0 to the "
            "length that attr_indices and attr_data share.",
        )
    if len(indices) and (indices.min() < 0 or indices.max() >= shape[1]):
        raise _wrong(title, f"attr_indices must lie between 0 and {shape[1] - 1}.")
    index_type = np.int32 if len(indices) < 2**31 else np.int64
    parts = _single(arrays["attr_data"]), indices.astype(index_type), indptr.astype(index_type)
    matrix = sparse.csr_array(parts, shape=(int(shape[0]), int(shape[1])))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _dense(x: NDArray[Any], title: str, intake: Intake) -> NDArray[np.float32]:
    if x.ndim != 2:
        raise _wrong(title, f"x has shape {x.shape}, and must be nodes x features.")
    intake.check("nodes", x.shape[0], title)
    intake.check("features", x.shape[1], title)
    return _single(x)


def _single(values: NDArray[Any]) -> NDArray[np.float32]:
    # A value too large becomes infinite, and is refused later with its place.
    with np.errstate(over="ignore", invalid="ignore"):
        return np.ascontiguousarray(values, dtype=np.float32)


def _column(name: str, array: NDArray[Any], title: str) -> pl.Series:
    if array.dtype.kind in "SU":
        with reading_as(title, "NPZ"):
            texts = np.char.decode(array) if array.dtype.kind == "S" else array
            return pl.Series(name, [text.encode().decode() for text in texts.tolist()], pl.String)
    if array.dtype.kind == "f" and array.dtype != np.float32:
        array = array.astype(np.float64)
    return pl.Series(name, array, nan_to_null=True)


def _labels(y: NDArray[Any], title: str) -> pl.Series:
    labels = _column("y", y, title)
    if y.dtype.kind not in "if":
        return labels
    if (y < -1).any():
        raise _wrong(title, f"y holds {y[y < -1][0]}. Classes are 0 or more; -1 is unlabelled.")
    return labels.set(labels.eq_missing(-1), None)
