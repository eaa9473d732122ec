"""Train one network: epochs, early stopping, progress and checkpoints."""

import gc
import math
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.errors import JobError
from steadygraph.models.kernels.recycling import recycling
from steadygraph.models.nn.backbones.network import Network
from steadygraph.models.training.checkpoint import Checkpoint, generators
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.learner import Learner
from steadygraph.models.training.loss import cross_entropy
from steadygraph.models.training.memory import (
    device_errors,
    require_memory,
    smaller_batches,
    with_batch_size,
)
from steadygraph.models.training.replicas import ReplicaGroup, joined
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.models.training.weighting import summarise_weights, training_embeddings
from steadygraph.schemas.jobs import Epoch
from steadygraph.schemas.results import DebiasSummary

_WORK_FOR_A_THREAD = 20_000_000


@dataclass(frozen=True)
class Fit:
    """A trained network, in evaluation mode, as it was after `best_epoch`."""

    network: Network
    config: ModelConfig
    """With the `batch_size` that was used."""
    sample_weights: NDArray[np.float32] | None
    """At mean 1, in the order of `dataset.train`; None without debiasing."""
    debias: DebiasSummary
    epochs: int
    best_epoch: int
    history: list[Epoch]
    val_logits: NDArray[np.float32]
    """In the order of `dataset.val`."""
    val_loss: float | None
    val_accuracy: float | None
    seconds: float


def fit(
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime | None = None,
    *,
    name: str | None = None,
    stop: Callable[[int], bool] | None = None,
) -> Fit:
    """Train the backbone that the resolved `config` names. A seed repeats on one machine.

    `name` labels the epochs in the history. If `stop(epoch)` is true, that epoch is the last.
    Without a `batch_size`, one is chosen if the graph needs it, and lowered if memory runs out.
    """
    runtime = runtime or Runtime()
    may_shrink = config.params.batch_size is None and runtime.replica is None
    with joined(runtime.replica, runtime.device) as group:
        with device_errors():
            config = require_memory(dataset, config, runtime.device, runtime.backbone)
        config = _agreed(dataset, config, group)
        while True:
            try:
                with device_errors(), _seeded(config.seed, runtime.device), torch.enable_grad():
                    return _fit(dataset, config, runtime, group, name, stop)
            except JobError as error:
                smaller = next(smaller_batches(dataset, config), None)
                if error.code != "out_of_memory" or not may_shrink or smaller is None:
                    raise
            config = smaller
            dataset.forget_views()
            gc.collect()


def _agreed(dataset: Dataset, config: ModelConfig, group: ReplicaGroup) -> ModelConfig:
    """With the smallest batches that any replica needs."""
    if group.size == 1:
        return config
    sizes = group.each(config.params.batch_size or 0)
    config = with_batch_size(config, min(filter(None, sizes), default=None))
    if (
        len(
            set(group.each(zlib.crc32(config.model_dump_json().encode() + dataset.train.tobytes())))
        )
        > 1
    ):
        raise JobError(
            "The replicas were given different settings or training nodes. Run the same release "
            "on every worker.",
            code="replicas_differ",
        )
    return config


def _fit(
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime,
    group: ReplicaGroup,
    name: str | None,
    stop: Callable[[int], bool] | None,
) -> Fit:
    started, learner = time.perf_counter(), Learner(dataset, config, runtime, group)
    with _threads_for(learner.work), recycling():
        history, best_epoch = _run_epochs(learner, dataset, config, runtime, name, stop)
    learner.forget_passes()
    val_logits = np.empty((0, len(dataset.classes)), np.float32)
    val_loss = val_accuracy = None
    if len(dataset.val):
        val_logits = learner.source.validation_logits(learner.network.eval())
        logits = torch.tensor(val_logits, device=runtime.device)
        figures = cross_entropy(logits, *learner.source.labelled(dataset.val))
        val_loss, val_accuracy = map(float, figures[:2])
    weights, debias = None, DebiasSummary(method="none", applied=False)
    if learner.weighting is not None:
        h = training_embeddings(learner.network, learner.source)
        raw = learner.weighting.learned_weights()
        weights, debias = summarise_weights(raw, h, required(config.debias), applied=True)
        _require_finite([debias.correlation_after], len(history), config.params)
    return Fit(
        network=learner.network.eval(),
        config=config,
        sample_weights=weights,
        debias=debias,
        epochs=len(history),
        best_epoch=best_epoch,
        history=history,
        val_logits=val_logits,
        val_loss=val_loss,
        val_accuracy=val_accuracy,
        seconds=time.perf_counter() - started,
    )


class _Best:
    """The epoch with the best validation score so far, and a copy of its weights."""

    def __init__(self, learner: Learner, params: Params) -> None:
        self.live = list(learner.modules.state_dict().values())
        self.kept = [tensor.clone() for tensor in self.live]
        self.epoch = 0
        self._by_accuracy = params.select_by == "accuracy"
        self._score = (math.inf, math.inf)

    def improved_by(self, epoch: Epoch) -> bool:
        if epoch.val_loss is None:
            return False
        score = (-required(epoch.val_accuracy) if self._by_accuracy else 0.0, epoch.val_loss)
        if score >= self._score:
            return False
        self.epoch, self._score = epoch.epoch, score
        return True


def _run_epochs(
    learner: Learner,
    dataset: Dataset,
    config: ModelConfig,
    runtime: Runtime,
    name: str | None,
    stop: Callable[[int], bool] | None,
) -> tuple[list[Epoch], int]:
    """The history and the epoch whose weights the network is left with."""
    params = config.params
    limit = required(params.epochs)
    # Patience cannot run out before the next validation has had its chance.
    patience = max(params.patience or math.inf, required(params.validate_every))
    best = _Best(learner, params)
    state = [*best.live, *best.kept, *learner.passing_state()]
    checkpoint = Checkpoint(dataset, config, runtime, learner.group, state)
    history = checkpoint.restore(name)
    for epoch in history:
        best.improved_by(epoch)
        runtime.on_step(Step(epoch.epoch / limit, "training", epoch))

    def is_last(number: int) -> bool:
        if number and stop is not None and any(learner.group.each(stop(number))):
            return True
        return number >= limit or bool(best.epoch and number - best.epoch >= patience)

    # A restored epoch may have been the last, too.
    while not is_last(len(history)):
        number = len(history) + 1
        due = number % required(params.validate_every) == 0 or number == limit
        history.append(_one_epoch(learner, number, due and len(dataset.val) > 0, name, params))
        if best.improved_by(history[-1]):
            _copy(best.live, best.kept)
        checkpoint.save_if_due(history)
        runtime.on_step(Step(number / limit, "training", history[-1]))

    if best.epoch and params.select_by != "last":
        _copy(best.kept, best.live)
        return history, best.epoch
    # No loss has yet been computed with the weights of the last step.
    loss, _ = learner.score(learner.source.batches(len(history)))
    _require_finite([float(loss)], len(history), params)
    return history, len(history)


def _one_epoch(
    learner: Learner, number: int, validate: bool, name: str | None, params: Params
) -> Epoch:
    figures = [
        *learner.train(number),
        *(learner.score(learner.source.validation()) if validate else ()),
    ]
    # Only here does the host wait for a GPU.
    loss, accuracy, *val = map(float, figures)
    _require_finite([loss, *val], number, params)
    return Epoch(
        epoch=number,
        candidate=name,
        train_loss=loss,
        train_accuracy=accuracy,
        val_loss=val[0] if val else None,
        val_accuracy=val[1] if val else None,
    )


def _require_finite(figures: list[float | None], epoch: int, params: Params) -> None:
    if not all(math.isfinite(figure or 0.0) for figure in figures):
        raise JobError(
            f"The loss stopped being a finite number at epoch {epoch}. Lower params.learning_rate "
            f"(now {params.learning_rate:g}), or use fewer layers.",
            code="non_finite_loss",
        )


def _copy(sources: list[torch.Tensor], targets: list[torch.Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch's generators, and hand them back as they were."""
    before = [(generator, generator.get_state()) for generator in generators(device)]
    for generator, _ in before:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in before:
            generator.set_state(state)


@contextmanager
def _threads_for(work: int) -> Iterator[None]:
    """Fewer threads for a small graph. They gain it little, and on a busy machine each of an
    epoch's many short operations would wait for one that is not running.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, min(before, work // _WORK_FOR_A_THREAD)))
    try:
        yield
    finally:
        torch.set_num_threads(before)
