"""The hooks that learn a weight for each training node, and what is reported of the weights."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params, required
from steadygraph.models.backbones.layers import Linear
from steadygraph.models.backbones.network import Network
from steadygraph.models.methods.debiasing import covariance, decorrelation_gradient
from steadygraph.models.methods.gnm import selection_fit
from steadygraph.models.ops.decorrelation_kernels import TINY
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass
from steadygraph.models.training.optimiser import adam_step
from steadygraph.schemas.results import DebiasSummary

LEARNING_RATE = 0.01
FROZEN_STEPS = 200

_GNM_HIDDEN = 8
# A pass over all nodes costs many training steps, and predictions change slowly.
_EPOCHS_BETWEEN_PREDICTIONS = 20


class Decorrelation(Hook):
    """After each step of the network, one Adam step on ω with H and α fixed."""

    omega: Tensor
    moments: Tensor

    def __init__(self, dataset: Dataset, params: Params, differentiated: bool) -> None:
        super().__init__()
        self.register_buffer("omega", torch.ones(len(dataset.train)))
        self.register_buffer("moments", torch.zeros(2, len(dataset.train)))
        self.differentiated = differentiated
        self.penalties = float(required(params.lambda1)), float(required(params.lambda2))
        self.weighting = params.weighting

    def learned_weights(self) -> Tensor:
        return self.omega * self.omega

    def sample_weights(self) -> Tensor:
        w = self.learned_weights()
        if self.weighting == "uniform":
            return w.mean().expand_as(w)
        return w / (w.mean() + TINY) if self.weighting == "rescaled" else w

    def after_step(self, current: Pass) -> None:
        h = current.network.embeddings(current.view, current.output)
        self.step(current.epoch, h[: len(current.labels)], current.network)

    def step(self, number: int, h: Tensor, network: Network) -> None:
        w = network.last_weight() if self.differentiated else None
        gradient = decorrelation_gradient(
            h, self.omega, w, network.normalises_alpha, self.penalties
        )
        adam_step(self.omega, gradient, self.moments, number, LEARNING_RATE)


class Gnm(Hook):
    """The model of which nodes have a label. Neither its nor the network's gradient crosses."""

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
        self.register_buffer("weights", torch.ones(labelled))
        self.register_buffer("log_predictions", torch.full((others, classes), -math.log(classes)))

    def sample_weights(self) -> Tensor:
        return self.weights

    def loss(self, current: Pass) -> Tensor:
        x = self.dataset.view("visible", 0, current.view.device).x
        odds = self.intercept + self.encoder(x).tanh() @ self.gamma + self.phi
        likelihood, weights = selection_fit(odds, current.labels, self.log_predictions)
        self.weights.copy_(weights)
        penalty = self.decay / 2 * (self.encoder.weight.square().sum() + self.gamma.square().sum())
        return penalty - likelihood

    def after_step(self, current: Pass) -> None:
        if current.epoch % _EPOCHS_BETWEEN_PREDICTIONS == 0:
            view = self.dataset.view("visible", 0, current.view.device)
            logits = current.network.eval()(view).logits[len(current.labels) :]
            self.log_predictions.copy_(logits.log_softmax(dim=1))


def summarise_weights(
    weights: Tensor, h: Tensor, method: str, applied: bool
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """The weights at mean 1, and their summary. Small weights alone would lower ‖C‖²."""
    raw_mean = float(weights.mean())
    w = weights.double() / raw_mean if raw_mean > 0 else torch.ones_like(weights).double()
    h = h.double()
    summary = DebiasSummary(
        method=method,
        applied=applied,
        raw_mean_weight=raw_mean,
        effective_sample_size=float(w.sum().square() / w.square().sum()),
        correlation_before=float(covariance(h, torch.ones_like(w)).square().sum()),
        correlation_after=float(covariance(h, w).square().sum()),
    )
    return w.float().cpu().numpy(), summary


@torch.no_grad()
def training_embeddings(network: Network, dataset: Dataset, device: str) -> Tensor:
    """H without dropout, in the order of `dataset.train`."""
    view = dataset.view("train", network.hops, device)
    return network.embeddings(view, network.eval()(view))


@torch.no_grad()
def learn_weights(
    network: Network, dataset: Dataset, config: ModelConfig, device: str = "cpu"
) -> tuple[NDArray[np.float32], DebiasSummary]:
    """DVD weights for a network that was trained without them, from its final embeddings."""
    h = training_embeddings(network, dataset, device)
    learner = Decorrelation(dataset, config.params, differentiated=True).to(device)
    for number in range(1, FROZEN_STEPS + 1):
        learner.step(number, h, network)
    return summarise_weights(learner.learned_weights(), h, "dvd", applied=False)
