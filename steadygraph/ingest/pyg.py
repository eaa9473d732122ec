"""Writes a PyG `Data` in the NPZ upload format, without importing torch."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from steadygraph.errors import InvalidInputError

_COPIED = ("edge_index", "edge_weight", "y", "train_mask", "val_mask", "test_mask")


def write_data_as_npz(data: Any, path: Path) -> None:
    if hasattr(data, "edge_types") or getattr(data, "edge_index", None) is None:
        raise InvalidInputError(
            "Pass a PyG Data with an edge_index; convert a HeteroData with to_homogeneous()."
        )
    arrays = {key: _array(data[key]) for key in _COPIED if key in data}
    # Some data sets keep labels as a column.
    if "y" in arrays and arrays["y"].shape[1:] == (1,):
        arrays["y"] = arrays["y"][:, 0]
    if "ids" in data:
        arrays["ids"] = _array(data["ids"]).astype(str)
    elif data.x is None:
        arrays["ids"] = np.arange(data.num_nodes)
    if data.x is not None:
        arrays |= _feature_arrays(data.x)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _feature_arrays(x: Any) -> dict[str, Any]:
    if str(x.layout) == "torch.strided":
        return {"x": _array(x.float())}
    cells = x.to_sparse_coo().coalesce()
    rows, columns = _array(cells.indices())
    matrix = sparse.csr_array((_array(cells.values().float()), (rows, columns)), shape=x.shape)
    return {
        "attr_data": matrix.data,
        "attr_indices": matrix.indices,
        "attr_indptr": matrix.indptr,
        "attr_shape": np.array(matrix.shape),
    }


def _array(values: Any) -> Any:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
