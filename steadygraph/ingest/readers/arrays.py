"""NumPy's arrays, checked before they are loaded. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Container
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import quote
from steadygraph.ingest.columns.dates import as_datetime
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import malformed, reading_as
from steadygraph.ingest.readers.vectors import single

Arrays = dict[str, NDArray[Any]]
CSR = ("attr_data", "attr_indices", "attr_indptr", "attr_shape")
_TEXTS = ("ids", "y", "format", "_type", "_time", "_names")
"""The endings of the keys that may hold text or dates."""


def wrong(title: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"In {title}, {problem}", code="invalid_array")


def load_archive(
    path: Path, keys: Container[str], title: str, intake: Intake
) -> tuple[Arrays, list[str]]:
    """The arrays with these keys, and the keys of the others."""
    arrays, unknown = {}, []
    with reading_as(title, "NPZ"), zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            key = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                if key in keys:
                    intake.expand(member.file_size, title)
                    arrays[key] = read_array(file, member.file_size, key, title)
                else:
                    _read_header(file, key, title)
                    unknown.append(key)
    return arrays, unknown


def _read_header(file: IO[bytes], key: str, title: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise wrong(
            title,
            f"{quote(key)} holds Python objects, which only pickle could read. Save numbers, or "
            "text with .astype(str).",
        )
    return shape, dtype


def read_array(file: IO[bytes], size: int, key: str, title: str) -> NDArray[Any]:
    shape, dtype = _read_header(file, key, title)
    if math.prod(shape) * max(dtype.itemsize, 1) > size:
        raise malformed(title, "NPZ", f"{key} is shorter than its shape {shape} says.")
    if dtype.kind not in ("biufUSM" if key.endswith(_TEXTS) else "biuf"):
        raise wrong(title, f"{key} has type {dtype}, and must hold real numbers.")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def whole_numbers(arrays: Arrays, key: str, title: str) -> NDArray[np.integer]:
    array = arrays[key]
    if array.dtype.kind == "i":
        return array
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64)
    if array.dtype.kind == "b" or (whole != array).any():
        raise wrong(title, f"{key} must hold whole numbers.")
    return whole


def csr_matrix(arrays: Arrays, title: str, intake: Intake) -> sparse.csr_array:
    indices, indptr, shape = (whole_numbers(arrays, key, title) for key in CSR[1:])
    if shape.shape != (2,) or shape.min() < 0:
        raise wrong(title, "attr_shape must hold the numbers of nodes and of features.")
    intake.check("nodes", int(shape[0]), title)
    intake.check("features", int(shape[1]), title)
    ends_fit = len(indptr) == int(shape[0]) + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    if not ends_fit or (indptr[1:] < indptr[:-1]).any() or len(indices) != len(arrays["attr_data"]):
        raise wrong(
            title,
            "attr_indptr must have one entry more than there are nodes, and rise from 0 to the "
            "length that attr_indices and attr_data share.",
        )
    if len(indices) and (indices.min() < 0 or indices.max() >= shape[1]):
        raise wrong(title, f"attr_indices must lie between 0 and {shape[1] - 1}.")
    index_type = np.int32 if len(indices) < 2**31 else np.int64
    parts = single(arrays["attr_data"]), indices.astype(index_type), indptr.astype(index_type)
    matrix = sparse.csr_array(parts, shape=(int(shape[0]), int(shape[1])))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def dense_matrix(x: NDArray[Any], title: str, intake: Intake) -> NDArray[np.float32]:
    if x.ndim != 2:
        raise wrong(title, f"x has shape {x.shape}, and must be nodes x features.")
    intake.check("nodes", x.shape[0], title)
    intake.check("features", x.shape[1], title)
    return single(x)


def column_of(name: str, array: NDArray[Any], title: str) -> pl.Series:
    if array.dtype.kind in "SU":
        with reading_as(title, "NPZ"):
            texts = np.char.decode(array) if array.dtype.kind == "S" else array
            return pl.Series(name, [text.encode().decode() for text in texts.tolist()], pl.String)
    if array.dtype.kind == "M":
        with reading_as(title, "NPZ"):
            return as_datetime(pl.Series(name, array.astype("datetime64[us]")))
    if array.dtype.kind == "f" and array.dtype != np.float32:
        array = array.astype(np.float64)
    return pl.Series(name, array, nan_to_null=True)
