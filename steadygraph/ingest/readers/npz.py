"""NumPy files: a whole graph under PyG's names, or the array of one part."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.graphs.cells import as_text
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import listed
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.arrays import (
    CSR,
    Arrays,
    column_of,
    csr_matrix,
    dense_matrix,
    load_archive,
    read_array,
    whole_numbers,
    wrong,
)
from steadygraph.ingest.readers.failures import check_width, reading_as
from steadygraph.ingest.table import Part, Table, Tables, safe_name

_MASKS = ("train_mask", "val_mask", "test_mask")
_OF_NODES = ("ids", "y", *_MASKS, "node_type", "node_time")
_OF_EDGES = ("edge_weight", "edge_type", "edge_time")
_NAMES = ("edge_attr_names", "edge_type_names", "node_type_names")
_KEYS = ("edge_index", "x", *CSR, *_OF_NODES, "edge_attr", *_OF_EDGES, *_NAMES, "directed")
_SCIPY = ("format", "shape", "data", "indices", "indptr", "row", "col")
"""What `scipy.sparse.save_npz` writes."""


def read_npz(path: Path, title: str, intake: Intake, part: Part | None) -> Tables | Table:
    arrays, unknown = load_archive(path, _KEYS, title, intake)
    if not arrays and {"format", "shape", "data"} <= set(unknown):
        return Table(pl.DataFrame(), title, _row, vector=_scipy_matrix(path, title, intake))
    if unknown:
        message = f"{title} has arrays that are not used: {listed(unknown)}."
        intake.warn("unknown_keys", f"{message} The known keys are {', '.join(_KEYS)}.")
    if part == "features" and arrays.keys() <= {"x", *CSR}:
        _flatten(arrays, title, intake)
        if (features := _features(arrays, title, intake)) is not None:
            return Table(pl.DataFrame(), title, _row, vector=features)
    if "edge_index" not in arrays:
        raise wrong(title, f"edge_index (2 x E) is missing. It has {listed([*arrays, *unknown])}.")
    return graph_tables(arrays, title, intake)


def graph_tables(arrays: Arrays, title: str, intake: Intake) -> Tables:
    """From the arrays of a whole graph, under PyG's names."""
    _flatten(arrays, title, intake)
    features = _features(arrays, title, intake)
    edges = _edges(arrays, title, intake)
    nodes = _nodes(arrays, features, title, intake)
    if "directed" in arrays and arrays["directed"].tolist() not in ([0], [1]):
        raise wrong(title, "directed must be one value, true or false.")
    directed = bool(arrays["directed"][0]) if "directed" in arrays else None
    return Tables([nodes], [edges], by_position=True, directed=directed)


def read_npy(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    """Features or classes, in the order of the nodes; or edges, as pairs or as a matrix."""
    key = "y" if part == "labels" else "x"
    with reading_as(title, "NumPy"), path.open("rb") as file:
        array = read_array(file, path.stat().st_size, key, title)
    if part == "labels":
        _flatten(arrays := {key: array}, title, intake)
        intake.check("nodes", len(arrays[key]), title)
        if len(np.unique(arrays[key])) == len(arrays[key]) > 1:  # Classes would repeat.
            return Table(column_of("id", arrays[key], title).to_frame(), title, _row)
        return Table(_labels(arrays[key], title, intake).to_frame(), title, _row, {"classes": key})
    if part == "edges" and array.ndim == 2 and 2 in array.shape and not intake.options.layout:
        return _edges({"edge_index": array if len(array) == 2 else array.T}, title, intake)
    return Table(pl.DataFrame(), title, _row, vector=dense_matrix(array, title, intake))


def _row(row: int) -> str:
    return f"index {row}"


def _flatten(arrays: Arrays, title: str, intake: Intake) -> None:
    """Give one dimension to each array that should have one."""
    wide = {key for key, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1}
    if masks := [key for key in _MASKS if key in wide]:
        intake.warn(
            "several_splits",
            f"In {title}, {listed(masks)} hold a column for each of {arrays[masks[0]].shape[1]:,} "
            "splits, and the first is used. To use another, save that column alone.",
        )
        arrays |= {key: arrays[key][:, 0] for key in masks}
    if "y" in wide and (y := arrays["y"]).dtype.kind in "biuf":
        if not np.isin(y, (0, 1)).all() or (y.sum(axis=1) > 1).any():
            raise wrong(
                title,
                f"y has shape {y.shape}, and must have one dimension or be one-hot: a node has "
                "one class.",
            )
        arrays["y"] = np.where(y.any(axis=1), y.argmax(axis=1), np.nan)
    for key in set(arrays) - {"edge_index", "edge_attr", "x"}:
        array = arrays[key]
        if array.shape[1:] not in ((), (1,)):
            raise wrong(title, f"{key} has shape {array.shape}, and must have one dimension.")
        arrays[key] = array.ravel()


def _nodes(arrays: Arrays, features: Matrix | None, title: str, intake: Intake) -> Table:
    lengths = {key: len(arrays[key]) for key in _OF_NODES if key in arrays}
    if features is not None:
        lengths = {"x" if "x" in arrays else "attr_shape": features.shape[0]} | lengths
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{key} has {length:,}" for key, length in lengths.items())
        raise wrong(title, f"the arrays must have one row for each node, but {sizes}.")
    count = next(iter(lengths.values()), int(arrays["edge_index"].max(initial=-1)) + 1)
    intake.check("nodes", count, title)
    columns = [column_of("ids", arrays.get("ids", np.arange(count)), title)]
    if "y" in arrays:
        columns.append(_labels(arrays["y"], title, intake))
    columns += [_column(arrays, key, title) for key in _OF_NODES[2:] if key in arrays]
    roles = {"classes": "y", "type": "node_type", "time": "node_time"}
    declared = {"id": "ids"} | {role: key for role, key in roles.items() if key in arrays}
    return Table(
        pl.DataFrame(columns), title, _row, declared, features, texts=frozenset({"node_type"})
    )


def _edges(arrays: Arrays, title: str, intake: Intake) -> Table:
    index = whole_numbers(arrays, "edge_index", title)
    index = index if index.size else np.empty((2, 0), np.int64)
    if index.ndim != 2 or index.shape[0] != 2:
        advice = " Transpose it." if index.shape[1:] == (2,) else ""
        raise wrong(title, f"edge_index has shape {index.shape}, and must be 2 x E.{advice}")
    arrays["edge_index"], count = index, index.shape[1]
    intake.check("edges", count, title)
    for key in (*_OF_EDGES, "edge_attr"):
        if key in arrays and (arrays[key].shape[:1] != (count,) or arrays[key].ndim > 2):
            raise wrong(title, f"{key} has shape {arrays[key].shape}, for {count:,} edges.")
    columns = [pl.Series(f"edge_index[{end}]", index[end]) for end in (0, 1)]
    columns += [_column(arrays, key, title) for key in _OF_EDGES if key in arrays]
    if "edge_attr" in arrays:
        columns += _attributes(arrays, [column.name for column in columns], title, intake)
    roles = {"type": "edge_type", "time": "edge_time"}
    declared = {"source": "edge_index[0]", "target": "edge_index[1]"}
    declared |= {role: key for role, key in roles.items() if key in arrays}
    return Table(pl.DataFrame(columns), title, _row, declared)


def _attributes(arrays: Arrays, taken: list[str], title: str, intake: Intake) -> list[pl.Series]:
    values = arrays["edge_attr"]
    values = values[:, None] if values.ndim == 1 else values
    intake.check("features", width := values.shape[1], title)
    check_width(width, len(values), title)
    names = [f"edge_attr[{at}]" for at in range(width)]
    if "edge_attr_names" in arrays:
        given = column_of("", arrays["edge_attr_names"], title).cast(pl.String).fill_null("")
        names = list(map(safe_name, given))
        if not len(names) == len(set(names) - set(taken)) == width:
            raise wrong(title, f"edge_attr_names must hold {width:,} different names.")
    return [column_of(name, values[:, at], title) for at, name in enumerate(names)]


def _column(arrays: Arrays, key: str, title: str) -> pl.Series:
    """A type is a name, a number that stands for itself, or a position in `<key>_names`."""
    if f"{key}_names" not in arrays or arrays[key].dtype.kind not in "iuf":
        column = column_of(key, arrays[key], title)
        return as_text(column) if key.endswith("_type") else column
    names, codes = column_of(key, arrays[f"{key}_names"], title), whole_numbers(arrays, key, title)
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(names):
        raise wrong(title, f"{key} must hold positions in {key}_names, which has {len(names):,}.")
    return names.gather(codes)


def _features(arrays: Arrays, title: str, intake: Intake) -> Matrix | None:
    given = [key for key in CSR if key in arrays]
    if given and ("x" in arrays or len(given) < len(CSR)):
        raise wrong(title, f"features must be either x alone or all of {', '.join(CSR)}.")
    if given:
        return csr_matrix(arrays, title, intake)
    return dense_matrix(arrays["x"], title, intake) if "x" in arrays else None


def _scipy_matrix(path: Path, title: str, intake: Intake) -> Matrix:
    arrays, _ = load_archive(path, _SCIPY, title, intake)
    with reading_as(title, "NPZ"):
        intake.check("nodes", int(arrays["shape"].max()), title)
        if column_of("", arrays["format"].ravel(), title)[0] not in ("csr", "csc", "coo"):
            raise wrong(title, "the matrix must be CSR, CSC or COO. Convert it with tocsr().")
        if arrays["shape"].shape != (2,):
            raise wrong(title, "the matrix must have two dimensions.")
        matrix = sparse.load_npz(path)
        if matrix.format != "coo":
            matrix.check_format()
        matrix = sparse.csr_array(matrix, dtype=np.float32)
        matrix.sum_duplicates()
    return matrix


def _labels(y: NDArray[Any], title: str, intake: Intake) -> pl.Series:
    labels, markers = column_of("y", y, title), intake.options.unlabelled
    if y.dtype.kind not in "if" or (markers is not None and not any(markers)):
        return labels
    if (y < -1).any():
        raise wrong(title, f"y holds {y[y < -1][0]}. Classes are 0 or more; -1 is unlabelled.")
    if markers is None and set(labels.drop_nulls().unique()) == {-1, 1}:
        intake.warn(
            "unlabelled_marker",
            f"In {title}, y holds only 1 and -1, and -1 is read as 'no label'. If it is a class, "
            "save it as 0, or set unlabelled to nothing.",
        )
    return labels.set(labels.eq_missing(-1), None)
