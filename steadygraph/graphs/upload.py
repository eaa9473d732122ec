"""From uploaded files to a graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.graph import Attributes, Graph, Notice, vector_names


@dataclass(frozen=True)
class UploadedFile:
    path: Path
    filename: str


@dataclass(frozen=True)
class Upload:
    graph: Graph
    notices: list[Notice]
    profile: dict[str, Any]


def read_upload(files: dict[str, UploadedFile], options: UploadOptions, limits: Limits) -> Upload:
    graph = read_graph(files["file"].path)
    labels = graph.labels[graph.labels >= 0]
    profile = {
        "nodes": graph.node_count,
        "edges": graph.edge_count,
        "features": len(graph.attributes.number_names),
        "labelled": len(labels),
        "classes": dict(zip(graph.classes, np.bincount(labels).tolist(), strict=True)),
        "isolated": int((graph.degrees == 0).sum()),
    }
    return Upload(graph, [], profile)


def read_graph(path: Path) -> Graph:
    arrays = dict(np.load(path, allow_pickle=False))
    if "x" in arrays:
        x = arrays["x"].astype(np.float32)
    else:
        parts = tuple(arrays[f"attr_{part}"] for part in ("data", "indices", "indptr"))
        x = sparse.csr_array(parts, shape=tuple(arrays["attr_shape"]), dtype=np.float32)
    count = x.shape[0]
    y = arrays.get("y", np.full(count, -1))
    classes = np.unique(y[y >= 0])
    split = None
    if "train_mask" in arrays:
        masks = [arrays[f"{name}_mask"] for name in ("train", "val", "test")]
        split = np.select(masks, [1, 2, 3]).astype(np.int8)
    source, target = arrays["edge_index"]
    return Graph(
        ids=pl.Series("id", np.arange(count)).cast(pl.String),
        adjacency=build_adjacency(source, target, arrays.get("edge_weight"), count)[0],
        attributes=Attributes(x, vector_names("features", x.shape[1])),
        labels=np.where(y >= 0, np.searchsorted(classes, y), -1).astype(np.int32),
        classes=tuple(map(str, classes)),
        split=split,
    )
