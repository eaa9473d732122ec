"""The public Python surface, for code that already uses PyTorch Geometric."""

import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch_geometric.data import Data

from steadygraph.config.backbones import SHARED_DEFAULTS
from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.config.upload import Limits, UploadOptions
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.adjacency import build_adjacency
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.ingest.assembly import assemble
from steadygraph.ingest.build import build_graph
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.pyg import arrays_of
from steadygraph.ingest.readers.npz import graph_tables
from steadygraph.models.auto.traits import say_more
from steadygraph.models.jobs.predict import predict
from steadygraph.models.jobs.train import train
from steadygraph.models.nn.backbones.adapter import Backbone, PygNetwork
from steadygraph.models.nn.backbones.network import Builder
from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.nn.ops.view import View
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.training.runtime import Runtime
from steadygraph.schemas.results import JobResult

__all__ = ["AMP", "Backbone", "JobResult", "Model"]

_TENSOR_COLUMNS = (
    "probabilities", "sample_weight", "beta", "residual", "anomaly_score", "flagged", "guarded",
    "label_suspicion", "risk", "alert",
)  # fmt: skip
_MODELS_FOR_A_BACKBONE = ("gcn", "dgnn", "airgnn")
_THE_BACKBONES_OWN = {
    "hidden",
    "layers",
    "dropout",
    "bias",
    "residual",
    "unit_rows",
    "edge_activity",
}


class Model:
    """What a train job makes, without the service. Get one from `Model.fit` or `Model.load`.

    Node rows come as a `Data` with a CPU tensor for each column that the model produces.
    """

    result: JobResult | None = None
    """The train job's result; None after `load`."""
    nodes: Data | None = None
    """The training graph's rows, with sample weights and label suspicion; None after `load`."""

    def __init__(self, trained: StoredModel) -> None:
        self._trained = trained

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        backbone: Backbone | None = None,
        device: str | torch.device = "cpu",
        **config: Any,
    ) -> Self:
        """`config` takes a train job's fields, such as `model`, `debias`, `seed` and `params`.

        A `backbone` replaces the layers of `gcn` (then the default), `dgnn` or `airgnn`.
        """
        checked = _checked(config) if backbone is None else _around_backbone(config)
        runtime = Runtime(str(device), backbone=_builder(backbone))
        graph = _graph_of(data)
        active = backbone is None and (say_more(graph.edge_rows) or graph.node_times is not None)
        outcome = train(graph, checked.for_graph(active).resolved(), runtime)
        _warn(message.message for message in outcome.result.warnings)
        assert isinstance(outcome.model, StoredModel)
        model = cls(outcome.model)
        model.result, model.nodes = outcome.result, _rows_of(outcome.nodes)
        return model

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, backbone: Backbone | None = None) -> Self:
        """From a folder written by `save`, or an unzipped download from the service.

        No code is stored, so a model that was given a `backbone` needs it again.
        """
        return cls(StoredModel.load(Path(folder), _builder(backbone)))

    @property
    def classes(self) -> list[str]:
        """The names of the columns of `probabilities`."""
        return list(self._trained.classes)

    def predict(self, data: Data, *, device: str | torch.device = "cpu") -> Data:
        """Rows for every node. `prediction` is comparable with `y`.

        If the classes are not whole numbers, it holds positions in `classes` instead.
        """
        outcome = predict(self._trained, _graph_of(data), runtime=Runtime(str(device)))
        # No metrics are returned, so how they were measured is of no interest.
        _warn(note.message for note in outcome.result.warnings if note.code != "no_split")
        return _rows_of(outcome.nodes)

    def save(self, folder: str | os.PathLike[str]) -> None:
        self._trained.save(Path(folder))


class AMP(nn.Module):
    """AirGNN's adaptive message passing as a layer without parameters.

    Shapes: `x` is nodes x any width, `edge_index` 2 x edges, and `edge_weight` has one entry an
    edge and gets no gradient. The graph is read as undirected, and self-loops are added.
    """

    def __init__(self, steps: int = 10, amp_lambda: float = 0.5) -> None:
        super().__init__()
        self._amp = AdaptiveMessagePassing(steps, amp_lambda)
        self._last: tuple[Tensor, Tensor | None, View] | None = None

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        *,
        return_beta: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The new `x`, and if asked for, each node's β in the last step."""
        smoothed, beta, _ = self._amp(x, self._view(x, edge_index, edge_weight))
        return (smoothed, beta) if return_beta else smoothed

    def _view(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> View:
        """Normalising edges costs more than the layer, so it is redone only if they differ."""
        if self._last is not None:
            last_index, last_weight, view = self._last
            same_nodes = (view.rows(0), view.device) == (len(x), str(x.device))
            if same_nodes and _same(edge_index, last_index) and _same(edge_weight, last_weight):
                return view
        weight = None if edge_weight is None else edge_weight.detach().clone()
        view = _view_of(x, edge_index, weight)
        self._last = edge_index.clone(), weight, view
        return view


def _checked(config: dict[str, Any]) -> ModelConfig:
    try:
        return ModelConfig.model_validate(config)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "The config"
        raise InvalidInputError(f"{where}: {fault['msg']}.", code="invalid_request") from None


def _around_backbone(config: dict[str, Any]) -> ModelConfig:
    checked = _checked({"model": "gcn"} | config)
    params = checked.params.model_dump(exclude_unset=True)
    if checked.model not in _MODELS_FOR_A_BACKBONE or params.keys() & _THE_BACKBONES_OWN:
        raise InvalidInputError(
            f"With a backbone, model is one of {', '.join(_MODELS_FOR_A_BACKBONE)}, and params "
            f"cannot set {', '.join(sorted(_THE_BACKBONES_OWN))}.",
            code="invalid_request",
        )
    weights = {name: SHARED_DEFAULTS[name] for name in ("lambda2", "weighting")}
    return checked.model_copy(update={"params": Params(**weights | params)})


def _builder(backbone: Backbone | None) -> Builder | None:
    return None if backbone is None else partial(PygNetwork, backbone)


def _same(first: Tensor | None, second: Tensor | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.device == second.device and torch.equal(first, second)


def _view_of(x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> View:
    count, ends = len(x), edge_index.cpu().numpy()
    if x.ndim != 2 or ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind != "i":
        raise InvalidInputError("x must be nodes x width, and edge_index 2 x edges, of integers.")
    if ends.size and not 0 <= ends.min() <= ends.max() < count:
        raise InvalidInputError(f"edge_index names a node outside the {count:,} rows of x.")
    weights = None if edge_weight is None else edge_weight.double().cpu().numpy()
    if weights is not None and not (
        weights.shape == ends.shape[1:] and (np.isfinite(weights) & (weights >= 0)).all()
    ):
        raise InvalidInputError("edge_weight needs one finite number, 0 or more, for each edge.")
    adjacency = build_adjacency(ends[0], ends[1], weights, count)[0]
    return View(np.empty((count, 0), np.float32), adjacency, device=str(x.device))


def _graph_of(data: Data) -> Graph:
    """Read as the service reads the same arrays. They are copied, so that `data` stays as it is."""
    earlier = Earlier()
    intake = Intake(UploadOptions(), Limits(), Path(), earlier.schema)
    arrays = {key: array.copy() for key, array in arrays_of(data).items()}
    parts = assemble(graph_tables(arrays, "the data", intake), earlier, intake)
    return build_graph(parts, earlier.notes, intake)


def _rows_of(scores: NodeScores) -> Data:
    assert scores.probabilities is not None
    assert scores.reasons is not None
    columns = {name: getattr(scores, name) for name in _TENSOR_COLUMNS}
    numbered = all(name.isdecimal() and len(name) < 19 for name in scores.classes)
    values = np.array(
        [int(name) if numbered else place for place, name in enumerate(scores.classes)]
    )
    columns["prediction"] = values[scores.probabilities.argmax(axis=1)]
    if scores.suggested_label is not None:
        columns["suggested_label"] = np.append(values, -1)[scores.suggested_label]
    tensors = {name: torch.tensor(column) for name, column in columns.items() if column is not None}
    return Data(**tensors, reasons=scores.reasons.to_list(), num_nodes=len(scores.probabilities))


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
