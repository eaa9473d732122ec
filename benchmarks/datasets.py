"""The public graphs that the benchmarks run on."""

from pathlib import Path

import numpy as np

from benchmarks.report import OUT
from steadygraph.graphs.graph import Graph
from steadygraph.ingest.upload import read_graph

PLANETOID = ("cora", "citeseer", "pubmed")


def locate(name: str, folder: Path | None) -> Path:
    """`name`.npz from `folder`. Without a folder, a Planetoid graph is downloaded through PyG."""
    if folder is not None:
        for path in (folder / f"{name}.npz", folder / "benchmarks" / f"{name}.npz"):
            if path.is_file():
                return path
        raise SystemExit(f"{folder} holds no {name}.npz")
    if name not in PLANETOID:
        raise SystemExit(f"{name} cannot be downloaded; pass --data with a folder that holds it")
    path = OUT / "data" / f"{name}.npz"
    if not path.is_file():
        _download_planetoid(name, path)
    return path


def load(name: str, folder: Path | None) -> Graph:
    return read_graph(locate(name, folder))


def _download_planetoid(name: str, path: Path) -> None:
    from torch_geometric.datasets import Planetoid

    data = Planetoid(str(path.parent / "planetoid"), name)[0]
    np.savez_compressed(path, **{key: value.numpy() for key, value in data.items()})
