"""PyG's graphs as uploads, without importing torch: `Data` as NPZ, `HeteroData` as tables."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from steadygraph.errors import InvalidInputError

_MASKS = {"train_mask": "train", "val_mask": "val", "test_mask": "test"}
_COPIED = (
    "edge_index", "edge_weight", "edge_attr", "edge_type", "edge_time", "node_type", "node_time",
    "y", *_MASKS,
)  # fmt: skip


def write_data_as_npz(data: Any, path: Path) -> None:
    arrays = arrays_of(data)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def arrays_of(data: Any) -> dict[str, Any]:
    """Under the keys of an NPZ upload. They may share their memory with `data`."""
    if "edge_index" not in data:
        raise InvalidInputError("Pass a PyG Data or HeteroData with an edge_index.")
    arrays = {key: _array(data[key]) for key in _COPIED if key in data}
    if "time" in data:
        key = "edge_time" if data.is_edge_attr("time") else "node_time"
        arrays.setdefault(key, _array(data["time"]))
    # Some data sets keep these as a column.
    for key in ("y", "edge_type", "edge_time", "node_time"):
        if key in arrays and arrays[key].shape[1:] == (1,):
            arrays[key] = arrays[key][:, 0]
    if "ids" in data:
        arrays["ids"] = _array(data["ids"]).astype(str)
    elif data.x is None:
        arrays["ids"] = np.arange(data.num_nodes)
    if data.x is not None:
        arrays |= _feature_arrays(data.x)
    return arrays


def typed_tables(data: Any) -> Iterator[tuple[str, str, Any]]:
    """Each table's form field, name and frame. A node's id is its type and its row: `user:0`."""
    try:
        import polars as pl
    except ImportError:
        raise InvalidInputError("To upload a HeteroData, run: pip install polars") from None

    ids = {kind: _typed_ids(data, kind) for kind in _node_types(data)}
    try:
        for kind, names in ids.items():
            store = data[kind] if kind in data.node_types else {}
            columns = {"id": names, "type": kind} | _node_columns(store, kind)
            yield "nodes", kind, pl.DataFrame(columns, nan_to_null=True)
        uses = Counter(relation for _, relation, _ in data.edge_types)
        for (start, relation, end), store in data.edge_items():
            name = relation if uses[relation] == 1 else f"{start} {relation} {end}"
            source, target = _array(store["edge_index"])
            columns = {"source": ids[start][source], "target": ids[end][target], "type": name}
            yield "edges", name, pl.DataFrame(columns | _edge_columns(store, name))
    except (LookupError, pl.exceptions.PolarsError) as error:
        raise InvalidInputError(
            f"The parts of this HeteroData do not fit ({error}). Check it with validate()."
        ) from None


def _node_types(data: Any) -> list[str]:
    ends = (kind for start, _, end in data.edge_types for kind in (start, end))
    return list(dict.fromkeys([*data.node_types, *ends]))


def _typed_ids(data: Any, kind: str) -> Any:
    if kind in data.node_types and "ids" in data[kind]:
        rows = _array(data[kind]["ids"])
    elif kind in data.node_types and data[kind].can_infer_num_nodes:
        rows = np.arange(data[kind].num_nodes)
    else:
        ends = (
            int(_array(store["edge_index"][side]).max(initial=-1))
            for (start, _, end), store in data.edge_items()
            for side, named in enumerate((start, end))
            if named == kind and "edge_index" in store
        )
        rows = np.arange(max(ends, default=-1) + 1)
    return np.char.add(f"{kind}:", rows.astype(str))


def _node_columns(store: Any, kind: str) -> dict[str, Any]:
    columns = {}
    if "x" in store:  # Named after the type, as another type's entries mean something else.
        columns[f"{kind}.x"] = _array(store["x"].to_dense().float())
    if "time" in store:
        columns["time"] = _array(store["time"]).ravel()
    if "y" in store:
        y = _array(store["y"])
        if y.ndim == 2 and y.shape[1] > 1:
            if not np.isin(y, (0, 1)).all() or (y.sum(axis=1) > 1).any():
                raise InvalidInputError(f"The y of {kind!r} must give each node one class at most.")
            y = np.where(y.any(axis=1), y.argmax(axis=1), np.nan)
        columns["label"] = y.ravel().astype(float)
    for mask, part in _MASKS.items():
        if mask in store:
            chosen = _array(store[mask])
            split = columns.setdefault("split", np.full(len(chosen), "", "U5"))
            split[chosen.reshape(len(chosen), -1)[:, 0].astype(bool)] = part
    return columns


def _edge_columns(store: Any, name: str) -> dict[str, Any]:
    plain = {"edge_weight": "weight", "time": "time", "edge_time": "time"}
    columns = {column: _array(store[key]).ravel() for key, column in plain.items() if key in store}
    if "edge_attr" in store:
        values = _array(store["edge_attr"].double())
        values = values[:, None] if values.ndim == 1 else values
        columns |= {f"{name}.attr[{place}]": column for place, column in enumerate(values.T)}
    return columns


def _feature_arrays(x: Any) -> dict[str, Any]:
    if str(x.layout) == "torch.strided":
        return {"x": _array(x.float())}
    cells = x.to_sparse_coo().coalesce()  # In the order of rows.
    rows, columns = _array(cells.indices())
    return {
        "attr_data": _array(cells.values().float()),
        "attr_indices": columns,
        "attr_indptr": np.searchsorted(rows, np.arange(x.shape[0] + 1)),
        "attr_shape": np.array(x.shape),
    }


def _array(values: Any) -> Any:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
