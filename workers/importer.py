"""The process that checks an imported model, so that a crash costs only that import."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from steadygraph.config.upload import Limits
from steadygraph.errors import SteadygraphError, TooLargeError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.storage import check_graph, load_graph, save_graph, shared_segments
from steadygraph.processes import Emit, serve_requests
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.store.model_bundle import damaged, unpack

_BYTES_FOR_A_CELL = 16


def check_import(request: dict[str, Any], _: Emit) -> dict[str, Any]:
    """Write the checked model, and any graph that came with it, afresh into the folders named."""
    bundle, limits = Path(request["bundle"]), Limits(**request["limits"])
    model_files, graph_files = bundle.with_name("sent-model"), bundle.with_name("sent-graph")
    manifest = unpack(bundle, model_files, graph_files, limits.max_expanded_bytes)
    info = manifest.graph
    with _as_damage("its graph cannot be read"):
        graph = None if info is None else _read_graph(graph_files, info, limits)

    # Importing torch takes seconds, which a file that is no model at all should not cost.
    from steadygraph.models.serving.online_model import OnlineModel
    from steadygraph.models.serving.stored_model import StoredModel

    with _as_damage("its parts do not fit each other"):
        model = StoredModel.load(model_files)
        OnlineModel(model, graph).try_out()
    model.save(Path(request["model_folder"]))
    if graph is not None:
        save_graph(graph, Path(request["graph_folder"]))
    return {
        "name": manifest.name,
        "card": model.card.model_dump(mode="json"),
        "graph": None if info is None else info.model_dump(mode="json"),
        # That of an appended version cannot be told from its content, so the model's is kept.
        "fingerprint": model.origin.fingerprint,
    }


@contextmanager
def _as_damage(cause: str) -> Iterator[None]:
    """Libraries meet a wrong file with errors of every kind."""
    try:
        yield
    except (SteadygraphError, MemoryError):
        raise
    except Exception as error:
        raise damaged(cause) from error


def _read_graph(folder: Path, info: GraphInfo, limits: Limits) -> Graph:
    if shared_segments(folder):
        raise damaged("its graph names files that it does not hold")
    cells = sum(map(_cells, folder.glob("*.parquet")))
    _within(limits, "max_expanded_bytes", cells * _BYTES_FOR_A_CELL)
    graph = load_graph(folder)
    _within(limits, "max_nodes", graph.node_count)
    _within(limits, "max_edges", graph.edge_count)
    _within(limits, "max_features", len(graph.attributes.number_names))
    _within(limits, "max_classes", len(graph.classes))
    check_graph(graph)
    if (info.profile.nodes, info.profile.edges) != (graph.node_count, graph.edge_count):
        raise damaged("its graph is not the one that it describes")
    return graph


def _cells(path: Path) -> int:
    """A few bytes of Parquet can stand for any number of values."""
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(group.column(i).num_values for group in groups for i in range(group.num_columns))


def _within(limits: Limits, name: str, amount: int) -> None:
    if amount > getattr(limits, name):
        raise TooLargeError(
            f"The model's graph passes the limit {name} ({getattr(limits, name):,}). "
            "Download the model with include_graph=false, or have the limit raised."
        )


def main() -> None:
    serve_requests(check_import)
