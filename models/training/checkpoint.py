"""A fit's whole state as safetensors bytes, so that a retry ends as an undisturbed run would."""

import hashlib
import zlib

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from steadygraph.config.model import ModelConfig
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.replicas import ReplicaGroup
from steadygraph.models.training.runtime import Runtime
from steadygraph.schemas.jobs import Epoch

FORMAT_VERSION = 1

_FIGURES = ("train_loss", "train_accuracy", "val_loss", "val_accuracy")


class Checkpoint:
    """Saves `tensors`, torch's generators and the history, and restores them in place.

    Replicas hold the same state, so the first keeps it for all.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: ModelConfig,
        runtime: Runtime,
        group: ReplicaGroup,
        tensors: list[Tensor],
    ) -> None:
        self._store, self._group = runtime.checkpoints if group.rank == 0 else None, group
        self._key = "" if self._store is None else _key(dataset, config, runtime.device)
        self._tensors = tensors
        self._generators = generators(runtime.device)

    def save_if_due(self, history: list[Epoch]) -> None:
        if self._store is None or not self._store.due():
            return
        state = {
            str(position): tensor.detach().cpu().contiguous().clone()
            for position, tensor in enumerate(self._state())
        }
        figures = [[getattr(epoch, name) for name in _FIGURES] for epoch in history]
        state["history"] = torch.from_numpy(np.array(figures, dtype=np.float64))
        self._store.save(self._key, safetensors.torch.save(state))

    def restore(self, candidate: str | None) -> list[Epoch]:
        """The epochs so far. Without a usable state there are none, which costs only time."""
        stored = None if self._store is None else self._store.load(self._key)
        try:
            state = safetensors.torch.load(self._group.from_first(stored or b""))
        except SafetensorError:
            return []
        history = state.pop("history", None)
        shapes = {str(position): tensor.shape for position, tensor in enumerate(self._state())}
        if history is None or shapes != {name: tensor.shape for name, tensor in state.items()}:
            return []
        for position, tensor in enumerate(self._tensors):
            tensor.detach().copy_(state[str(position)])
        for position, generator in enumerate(self._generators, start=len(self._tensors)):
            generator.set_state(state[str(position)])
        return [
            Epoch(
                epoch=number,
                candidate=candidate,
                **{name: None if np.isnan(x) else x for name, x in zip(_FIGURES, row, strict=True)},
            )
            for number, row in enumerate(history.tolist(), start=1)
        ]

    def _state(self) -> list[Tensor]:
        return [*self._tensors, *(generator.get_state() for generator in self._generators)]


def generators(device: str) -> list[torch.Generator]:
    """The sources of randomness that training on `device` draws from."""
    where = torch.device(device)
    if where.type != "cuda":
        return [torch.default_generator]
    current = torch.cuda.current_device()  # This also creates the generators.
    index = current if where.index is None else where.index
    return [torch.default_generator, torch.cuda.default_generators[index]]


def _key(dataset: Dataset, config: ModelConfig, device: str) -> str:
    """One job may fit many times, so the key covers all that a fit depends on.

    It covers the format too: another release finds no state and starts afresh.
    """
    x, edges = dataset.features.x, dataset.graph.adjacency
    arrays = [
        dataset.train,
        dataset.val,
        dataset.labels,
        dataset.visible,
        edges.indices,
        edges.data,
    ]
    arrays += [x] if isinstance(x, np.ndarray) else [x.indices, x.data]
    arrays += [] if dataset.guarded is None else [dataset.guarded]
    arrays += [w for w in (dataset.label_weights, dataset.inverse_chances) if w is not None]
    sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    text = f"{FORMAT_VERSION} {torch.device(device).type} {sums} {config.model_dump_json()}"
    return f"fit-{hashlib.sha256(text.encode()).hexdigest()[:24]}"
