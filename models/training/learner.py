"""One epoch of full-batch training, and the state that it changes."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from steadygraph.config.model import ModelConfig, backbone_of
from steadygraph.config.params import Params, required
from steadygraph.models.backbones.network import Network, build_network
from steadygraph.models.ops.view import Nodes, View
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass, loss_hooks
from steadygraph.models.training.loss import Figure, cross_entropy, node_weights
from steadygraph.models.training.optimiser import Adam
from steadygraph.models.training.runtime import Runtime
from steadygraph.models.training.weighting import Decorrelation, Gnm


class Learner:
    """A fresh network with its hooks and optimiser. Seed torch's generator before building it."""

    def __init__(self, dataset: Dataset, config: ModelConfig, runtime: Runtime) -> None:
        params, device = config.params, runtime.device
        self._live = build_network(
            runtime.backbone or backbone_of(config.model), params, dataset.sizes
        )
        self.weighting = _weighting(dataset, config)
        self.hooks = loss_hooks(dataset, params, self._live)
        if self.weighting is not None:
            self.hooks.append(self.weighting)
        learners = nn.ModuleList([self._live, *self.hooks]).to(device)
        self._averaging = required(params.weight_averaging)
        self.network = self._live
        """What is validated and kept: the learner, or a running average of its weights."""
        if self._averaging:
            self.network = copy.deepcopy(self._live)
        self.modules = nn.ModuleList([self.network, *self.hooks])
        self._weights = [list(each.state_dict().values()) for each in (self.network, self._live)]
        self._optimiser = Adam(
            learners.parameters(),
            self._live.decayed_parameters(),
            required(params.learning_rate),
            required(params.weight_decay),
        )

        def labelled(nodes: Nodes) -> tuple[Tensor, Tensor]:
            labels, balanced = dataset.labels[nodes], params.class_weights == "balanced"
            weights = node_weights(labels, dataset.labels[dataset.train], balanced)
            return torch.tensor(labels.astype(np.int64), device=device), torch.tensor(
                weights, device=device
            )

        everywhere = any(hook.trains_on_all_nodes for hook in self.hooks)
        self._view = dataset.view("visible" if everywhere else "train", self.network.hops, device)
        self._train = labelled(dataset.train)
        self.work = _work(self._view, self.network, params)
        """About how many multiplications an epoch's forward passes take."""
        if len(dataset.val):
            self._val_view = dataset.view("val", self.network.hops, device)
            self._val = labelled(dataset.val)
            self.work += _work(self._val_view, self.network, params) // required(
                params.validate_every
            )
        self._layers = list(self._live.modules())
        self.network.eval()

    def passing_state(self) -> list[Tensor]:
        """What training changes besides `modules`, and only a checkpoint has to keep."""
        return [*self._optimiser.moments, *(self._weights[1] if self._averaging else [])]

    def train(self, epoch: int) -> tuple[Figure, Figure]:
        """Take one step; return the loss and the accuracy of its pass."""
        self._set_training(True)
        labels, weights = self._train
        output = self._live(self._view)
        current = Pass(epoch, self._live, self._view, output, labels)
        if self.weighting is not None:
            weights = weights * required(self.weighting.sample_weights())
        loss, accuracy, gradient = cross_entropy(output.logits, labels, weights)
        terms = [self._live.extra_loss(self._view, output)]
        terms += [hook.loss(current) for hook in self.hooks]
        extra = [term for term in terms if term is not None]
        for term in extra:
            loss = loss + term.detach()
        torch.autograd.backward([output.logits, *extra], [gradient, *map(torch.ones_like, extra)])
        self._optimiser.step(epoch)
        if self._averaging:
            # The decay starts at 0, so that the average does not cling to the random start.
            decay = min(self._averaging, (epoch - 1) / (epoch + 3))
            for average, weights in zip(*self._weights, strict=True):
                if average.is_floating_point():
                    average.lerp_(weights, 1 - decay)
                else:  # Such as the count of batches in BatchNorm.
                    average.copy_(weights)
        with torch.no_grad():
            for hook in self.hooks:
                hook.after_step(current)
        return loss, accuracy

    def validate(self) -> tuple[Figure, Figure, Tensor]:
        """The validation nodes' loss, accuracy and logits. There must be some."""
        self._set_training(False)
        with torch.no_grad():
            logits = self.network(self._val_view).logits
        loss, accuracy, _ = cross_entropy(logits, *self._val)
        return loss, accuracy, logits

    def final_loss(self) -> float:
        """The training nodes' loss without dropout."""
        self._set_training(False)
        with torch.no_grad():
            return float(cross_entropy(self.network(self._view).logits, *self._train)[0])

    def _set_training(self, training: bool) -> None:
        for layer in self._layers:  # `Module.train` takes a twentieth of an epoch on Cora.
            vars(layer)["training"] = training


def _work(view: View, network: Network, params: Params) -> int:
    width, classes = network.last_weight().shape
    width = min(width, (params.hidden or classes) * (params.heads or 1))
    dense = len(view.nodes) * width * (classes + width * max((params.layers or 0) - 2, 0))
    edges = view.adjacency.nnz * network.hops * max(classes if params.steps else width, 8)
    return int(view.features.size * width + dense + edges)


def _weighting(dataset: Dataset, config: ModelConfig) -> Hook | None:
    if config.debias in ("vd", "dvd"):
        return Decorrelation(dataset, config.params, differentiated=config.debias == "dvd")
    return Gnm(dataset, config.params) if config.debias == "gnm" else None
