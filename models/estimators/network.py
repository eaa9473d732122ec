"""A neural network as an estimator, on a node's features or on the featurizer's table."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import sparse

from steadygraph.config.model import ModelConfig, backbone_of
from steadygraph.config.params import required
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.scaling import LINEAR_RANGE, Scaler
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.estimators.batch import Batch, Floats, Nodes, Reader
from steadygraph.models.estimators.estimator import Fitted, Prediction, Shape, State, Stop, Weights
from steadygraph.models.estimators.files import parse
from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.lazy_table import whole
from steadygraph.models.features.threads import in_threads
from steadygraph.models.nn.backbones.network import Network, Sizes, build_network
from steadygraph.models.nn.ops.blocks import CACHED_ROWS, row_blocks
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.forward import NodeOutputs, own_logits, run_network
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from steadygraph.models.training.table import DESCRIBING, most_useful
from steadygraph.models.training.weighting import learn_weights

_SCALED_BY = 2000


@dataclass(frozen=True, eq=False)
class NetworkEstimator:
    kind: ClassVar[str] = "network"

    network: Network
    config: ModelConfig
    scaler: Scaler | None = None
    """Of the table's columns, if it reads those."""
    as_of: bool = False
    """Whether it was trained on messages from earlier nodes only."""
    alone: bool = False
    """Whether it passes no messages at all, like those that format 2 stored for timed nodes."""
    columns: Positions | None = None
    """Those of the table that it reads, in ascending order, if not all."""

    @property
    def hops(self) -> int:
        return 0 if self.alone else self.network.hops

    @property
    def readers(self) -> tuple[Reader, ...]:
        return () if self.scaler is None else (self.inputs,)

    @property
    def has_amp(self) -> bool:
        return self.config.params.amp_lambda is not None and not self.alone

    def estimate(self, batch: Batch) -> Prediction:
        # Even a move to where it is costs as much as a pass over a few nodes.
        if moves := batch.device != "cpu" or next(self.network.parameters()).is_cuda:
            self.network.to(batch.device)
        try:
            if self.alone:
                outputs = NodeOutputs(batch.each(self._logits_alone), None, None)
            else:
                outputs = run_network(self.network, batch.view(batch.each(self.inputs)))
            own = batch.each(self._own_logits) if batch.with_own_logits else outputs.logits
        finally:
            if moves:
                self.network.cpu()
        return Prediction(outputs.logits, own, outputs.beta, outputs.residual)

    def learn_weights(self, dataset: Dataset, config: ModelConfig, device: str) -> Weights:
        dataset = _as_read(dataset, self.scaler, self.columns)
        return learn_weights(self.network.to(device), dataset, self.config, device)

    def inputs(self, nodes: Nodes) -> Matrix:
        if self.scaler is None:
            return nodes.x
        return _scaled(self.scaler, required(nodes.table)[:], self.columns)

    def _own_logits(self, nodes: Nodes) -> Floats:
        return own_logits(self.network, self._without_edges(nodes))

    def _logits_alone(self, nodes: Nodes) -> Floats:
        return run_network(self.network, self._without_edges(nodes)).logits

    def _without_edges(self, nodes: Nodes) -> View:
        x = nodes.each(self.inputs)
        no_edges = sparse.csr_array((x.shape[0],) * 2, dtype=np.float32)
        return View(x, no_edges, degrees=np.zeros(x.shape[0]), device=nodes.device)

    def to_state(self) -> State:
        description = {
            "config": self.config.model_dump(mode="json"),
            "scaler": self.scaler and self.scaler.to_json(),
            "as_of": self.as_of,
            "alone": self.alone,
            "columns": None if self.columns is None else self.columns.tolist(),
        }
        weights = self.network.state_dict()
        return description, {name: tensor.cpu().numpy() for name, tensor in weights.items()}

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        stored, arrays = state
        config, scaler = parse(ModelConfig, stored["config"]), None
        columns = None if stored.get("columns") is None else np.array(stored["columns"], np.int64)
        sizes = Sizes(shape.features, shape.classes)
        if config.params.edge_activity:
            scaler = Scaler.from_json(stored["scaler"])
            every = np.arange(shape.columns)
            read = every if columns is None else np.intersect1d(every, columns)
            sizes = Sizes(len(read), shape.classes, int((read < shape.local).sum()))
            if scaler.fill.shape != read.shape or not (
                columns is None or np.array_equal(read, columns)
            ):
                raise ValueError("its scales do not fit its columns")
        if shape.backbone is None and any(name.startswith("module.") for name in arrays):
            raise InvalidInputError(
                "This model holds the weights of a PyG module, but not its code. Load it in "
                "Python, with Model.load(folder, backbone=...).",
                code="needs_backbone",
            )
        # Built without memory, so that a description cannot claim more than its weights hold.
        with torch.device("meta"):
            network = build_network(
                shape.backbone or backbone_of(config.model), config.params, sizes
            )
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        expected = {name: (slot.shape, slot.dtype) for name, slot in network.state_dict().items()}
        if expected != {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}:
            raise ValueError("its weights do not fit its description")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("its weights are not all finite")
        network.load_state_dict(tensors, assign=True)
        as_of, alone = bool(stored.get("as_of")), bool(stored.get("alone"))
        return cls(network.eval(), config, scaler, as_of, alone, columns)


def fit_network(
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime,
    name: str | None = None,
    stop: Stop | None = None,
) -> Fitted:
    scaler = columns = None
    if config.params.edge_activity:
        table = whole(required(dataset.table), runtime.within(0, 0).stage(DESCRIBING))
        sample = table[np.sort(dataset.train)[:: len(dataset.train) // _SCALED_BY + 1]]
        if (most := config.params.most_columns) and most < table.shape[1]:
            columns = most_useful(dataset, most)
        scaler = Scaler.fit(sample if columns is None else sample[:, columns])
    done = fit(_as_read(dataset, scaler, columns), config, runtime, name=name, stop=stop)
    return Fitted(
        estimator=NetworkEstimator(
            done.network, done.config, scaler, dataset.as_of, columns=columns
        ),
        config=config,
        val_logits=done.val_logits,
        sample_weights=done.sample_weights,
        debias=done.debias,
        epochs=done.epochs,
        best_epoch=done.best_epoch,
        seconds=done.seconds,
    )


def _as_read(dataset: Dataset, scaler: Scaler | None, columns: Positions | None) -> Dataset:
    """For a network on the table, with its scaled rows as the features."""
    if scaler is None:
        return dataset
    features = replace(dataset.features, x=_scaled(scaler, required(dataset.table)[:], columns))
    local = required(dataset.featurizer).local_width
    local = local if columns is None else int((columns < local).sum())
    return replace(dataset, features=features, local=local)


def _scaled(scaler: Scaler, table: Floats, columns: Positions | None) -> Floats:
    """A hub's row may lie anywhere, and must not drown those of its neighbours."""
    scaled = scratch_array((len(table), len(scaler.fill)), np.float32)

    def fill(chunk: slice) -> None:
        rows = table[chunk] if columns is None else table[chunk].take(columns, axis=1)
        np.clip(scaler.apply(rows), -LINEAR_RANGE, LINEAR_RANGE, out=scaled[chunk])

    in_threads(fill, row_blocks(len(table), CACHED_ROWS))
    return scaled
