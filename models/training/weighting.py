"""The hooks that learn a weight for each training node, and what is reported of the weights."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.layers import Linear
from steadygraph.models.nn.backbones.network import Network
from steadygraph.models.nn.methods.debiasing import TINY, decorrelation_gradient
from steadygraph.models.nn.methods.gnm import selection_fit
from steadygraph.models.nn.ops.view import BLOCK_ROWS
from steadygraph.models.training.batches import FullBatch, source_for
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass
from steadygraph.models.training.memory import require_memory
from steadygraph.models.training.optimiser import adam_step
from steadygraph.models.training.replicas import ReplicaGroup
from steadygraph.schemas.results import DebiasSummary

Rule = tuple[Tensor | None, bool, tuple[float, float]]
"""W, or None for VD; whether α is scaled to sum to 1; λ1 and λ2."""

LEARNING_RATE = 0.01
_FROZEN_STEPS, _FROZEN_RATE = 50, 0.03
"""With fixed embeddings, these end about where 200 steps at the usual rate do."""

_MOST_START = 10.0
_LEEWAY = 1.25
"""The factor by which a weight may leave its start. The penalties alone do not hold it, since the
pull on it grows with the fourth power of the embeddings' size."""
_GNM_HIDDEN = 8
# A pass over all nodes costs many training steps, and predictions change slowly.
_EPOCHS_BETWEEN_PREDICTIONS = 20


def starting_weights(dataset: Dataset, method: str | None) -> Tensor | None:
    """For `ipw-dvd`: the inverse chances, in the order of `dataset.train` and at mean 1. They are
    clipped, or a few labels of small chance would decide the whole fit."""
    if method != "ipw-dvd":
        return None
    if dataset.inverse_chances is None:
        return torch.ones(len(dataset.train))
    inverse = torch.tensor(dataset.inverse_chances[dataset.train], dtype=torch.float32)
    clipped = (inverse / inverse.mean()).clamp(1 / _MOST_START, _MOST_START)
    return clipped / clipped.mean()


class Decorrelation(Hook):
    """After each epoch, one Adam step on ω with H and α fixed, over the nodes that it drew."""

    start: Tensor | None
    omega: Tensor
    moments: Tensor

    def __init__(self, dataset: Dataset, config: ModelConfig, group: ReplicaGroup) -> None:
        super().__init__()
        nodes, params = len(dataset.train), config.params
        self.register_buffer("start", starting_weights(dataset, config.debias), persistent=False)
        self.register_buffer("omega", torch.ones(nodes))
        self.register_buffer("moments", torch.zeros(2, nodes))
        self.differentiated = config.debias != "vd"
        self.penalties = _penalties(params)
        self.weighting = params.weighting
        self._group = group
        self._drawn: list[tuple[Tensor, Tensor]] = []

    def learned_weights(self) -> Tensor:
        return _weights(self.omega, self.start)

    def sample_weights(self) -> Tensor:
        w = self.learned_weights()
        if self.weighting == "uniform":
            return w.mean().expand_as(w)
        return w / (w.mean() + TINY) if self.weighting == "rescaled" else w

    def after_step(self, current: Pass) -> None:
        if current.batch.places is not None:
            self._drawn.append((current.batch.places, _embeddings(current).clone()))

    def after_epoch(self, last: Pass, passes: int) -> None:
        w = last.network.last_weight() if self.differentiated else None
        rule = w, last.network.normalises_alpha, self.penalties
        if not self._drawn:
            _step(passes, _embeddings(last), self.omega, self.start, self.moments, rule)
            return
        places, h = (self._group.gather(torch.cat(each)) for each in zip(*self._drawn, strict=True))
        omega, moments, self._drawn = self.omega[places], self.moments[:, places].contiguous(), []
        start = None if self.start is None else self.start[places]
        _step(passes, h, omega, start, moments, rule)
        self.omega[places], self.moments[:, places] = omega, moments


def _weights(omega: Tensor, start: Tensor | None) -> Tensor:
    return omega * omega if start is None else start * omega * omega


def _penalties(params: Params) -> tuple[float, float]:
    return float(required(params.lambda1)), float(required(params.lambda2))


def _step(
    number: int,
    h: Tensor,
    omega: Tensor,
    start: Tensor | None,
    moments: Tensor,
    rule: Rule,
    rate: float = LEARNING_RATE,
) -> None:
    gradient = decorrelation_gradient(h, omega, start, *rule)
    adam_step([(omega, gradient, *moments.unbind())], number, rate)
    if start is not None:
        omega.clamp_(_LEEWAY**-0.5, _LEEWAY**0.5)


def _embeddings(current: Pass) -> Tensor:
    batch = current.batch
    return current.network.embeddings(batch.view, current.output)[: len(batch.labels)]


class Gnm(Hook):
    """The model of which nodes have a label. Neither its nor the network's gradient crosses."""

    labels: Tensor
    weights: Tensor
    log_predictions: Tensor

    def __init__(self, dataset: Dataset, params: Params) -> None:
        super().__init__()
        self.dataset = dataset
        self.decay = required(params.weight_decay)
        labelled, classes = len(dataset.train), dataset.sizes.classes
        others = int(dataset.visible.sum()) - labelled
        self.encoder = Linear(dataset.sizes.features, _GNM_HIDDEN)
        self.gamma = nn.Parameter(torch.zeros(_GNM_HIDDEN, 1))
        self.phi = nn.Parameter(torch.zeros(classes))
        self.intercept = nn.Parameter(torch.tensor([math.log(labelled / max(others, 1))]))
        self.register_buffer("labels", torch.tensor(dataset.labels[dataset.train]).long(), False)
        self.register_buffer("weights", torch.ones(labelled))
        self.register_buffer("log_predictions", torch.full((others, classes), -math.log(classes)))

    def sample_weights(self) -> Tensor:
        return self.weights

    def loss(self, current: Pass) -> Tensor:
        x = self.dataset.view("visible", 0, current.batch.view.device).x
        odds = self.intercept + self.encoder(x).tanh() @ self.gamma + self.phi
        likelihood, weights = selection_fit(odds, self.labels, self.log_predictions)
        self.weights.copy_(weights)
        penalty = self.decay / 2 * (self.encoder.weight.square().sum() + self.gamma.square().sum())
        return penalty - likelihood

    def after_epoch(self, last: Pass, passes: int) -> None:
        if last.epoch % _EPOCHS_BETWEEN_PREDICTIONS == 0:
            view = self.dataset.view("visible", 0, last.batch.view.device)
            logits = last.network.eval()(view).logits[len(self.labels) :]
            self.log_predictions.copy_(logits.log_softmax(dim=1))


def summarise_weights(
    weights: Tensor, h: Tensor, method: str, applied: bool, stride: int = 1
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """The weights at mean 1, and their summary. Small weights alone would lower ‖C‖².

    `h` has a row for every `stride`-th weight.
    """
    raw_mean = float(weights.mean())
    w = weights.double() / raw_mean if raw_mean > 0 else torch.ones_like(weights).double()
    summary = DebiasSummary(
        method=method,
        applied=applied,
        raw_mean_weight=raw_mean,
        effective_sample_size=float(w.sum().square() / w.square().sum()),
        correlation_before=_squared_covariances(h, torch.ones_like(w[::stride])),
        correlation_after=_squared_covariances(h, w[::stride]),
    )
    return w.float().cpu().numpy(), summary


def _squared_covariances(h: Tensor, w: Tensor) -> float:
    """‖C‖² in the precision of `w`, in which only a block of H is held at a time."""
    products, mean = w.new_zeros(h.shape[1], h.shape[1]), w.new_zeros(h.shape[1])
    for rows, shares in zip(h.split(BLOCK_ROWS), (w / len(w)).split(BLOCK_ROWS), strict=True):
        block = rows.to(w.dtype)
        products += (block.T * shares) @ block
        mean += shares @ block
    return float((products - torch.outer(mean, mean)).fill_diagonal_(0).square().sum())


@torch.no_grad()
def training_embeddings(network: Network, source: FullBatch) -> Tensor:
    """H without dropout, in the order of `dataset.train`."""
    network.eval()
    # Cloned, as these rows may be a slice that holds on to a whole batch's hidden layer.
    parts = (network.embeddings(view, network(view)).clone() for view in source.training_views())
    return torch.cat(list(parts))


@torch.no_grad()
def decorrelating_weights(
    h: Tensor, w: Tensor | None, normalise: bool, params: Params, start: Tensor | None = None
) -> Tensor:
    """The raw weights for fixed embeddings: DVD's, or VD's if `w` is None."""
    omega, moments = h.new_ones(len(h)), h.new_zeros(2, len(h))
    for number in range(1, _FROZEN_STEPS + 1):
        _step(number, h, omega, start, moments, (w, normalise, _penalties(params)), _FROZEN_RATE)
    return _weights(omega, start)


def learn_weights(
    network: Network, dataset: Dataset, config: ModelConfig, device: str = "cpu"
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """DVD weights for a network that was trained without them, from its final embeddings."""
    config = require_memory(dataset, config.model_copy(update={"debias": "dvd"}), device)
    source = source_for(dataset, config)(dataset, config, network.hops, device)
    h = training_embeddings(network, source)
    raw = decorrelating_weights(h, network.last_weight(), network.normalises_alpha, config.params)
    return summarise_weights(raw, h, "dvd", applied=False)
