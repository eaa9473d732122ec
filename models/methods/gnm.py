"""GNM (Zhou et al., NeurIPS 2019): weight each label by the inverse of its chance to be observed.

That chance is π = sigmoid(a + γᵀh(x) + φᵀy). It is fitted by maximum likelihood on all visible
nodes, averaging over the classifier's predicted y where there is no label. The two models
alternate: neither's gradient reaches the other.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadygraph.config.params import Params, required
from steadygraph.models.backbones.layers import Linear
from steadygraph.models.backbones.network import Network
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass

_HIDDEN = 8
# A pass over all nodes costs many training steps, and predictions change slowly.
_EPOCHS_BETWEEN_PREDICTIONS = 20
# No single label may take over the loss.
_MAX_WEIGHT_RATIO = 100


class Gnm(Hook):
    """The model of which nodes have a label."""

    weights: Tensor
    log_predictions: Tensor

    def __init__(self, dataset: Dataset, params: Params, network: Network) -> None:
        super().__init__()
        self.dataset = dataset
        self.decay = required(params.weight_decay)
        labelled, classes = len(dataset.train), dataset.sizes.classes
        unlabelled = int(dataset.visible.sum()) - labelled
        self.encoder = Linear(dataset.sizes.features, _HIDDEN)
        self.gamma = nn.Parameter(torch.zeros(_HIDDEN, 1))
        self.phi = nn.Parameter(torch.zeros(classes))
        self.intercept = nn.Parameter(torch.tensor([math.log(labelled / max(unlabelled, 1))]))
        self.register_buffer("weights", torch.ones(labelled))
        self.register_buffer(
            "log_predictions", torch.full((unlabelled, classes), -math.log(classes))
        )

    def sample_weights(self) -> Tensor:
        return self.weights

    def loss(self, current: Pass) -> Tensor:
        labelled = len(current.labels)
        x = self.dataset.view("visible", 0, current.view.device).x
        odds = self.intercept + self.encoder(x).tanh() @ self.gamma + self.phi
        log_chance = functional.logsigmoid(odds[:labelled].gather(1, current.labels[:, None]))[:, 0]
        log_missed = (self.log_predictions + functional.logsigmoid(-odds[labelled:])).logsumexp(1)

        inverse = (log_chance.max() - log_chance).detach().exp().clamp(max=_MAX_WEIGHT_RATIO)
        self.weights.copy_(inverse / inverse.mean())
        penalty = self.decay / 2 * (self.encoder.weight.square().sum() + self.gamma.square().sum())
        return penalty - (log_chance.sum() + log_missed.sum()) / len(odds)

    def after_step(self, current: Pass) -> None:
        if current.epoch % _EPOCHS_BETWEEN_PREDICTIONS == 0:
            view = self.dataset.view("visible", 0, current.view.device)
            logits = current.network.eval()(view).logits[len(current.labels) :]
            self.log_predictions.copy_(logits.log_softmax(dim=1))
