"""One epoch of training, and the state that it changes."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from steadygraph.config.backbones import DECORRELATING
from steadygraph.config.model import ModelConfig, backbone_of
from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.mlp import Mlp
from steadygraph.models.nn.backbones.network import Network, build_network
from steadygraph.models.nn.methods.centroids import discriminant
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.batches import FullBatch, MiniBatch, source_for
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.hooks import Hook, Pass, loss_hooks
from steadygraph.models.training.loss import Figure, cross_entropy
from steadygraph.models.training.optimiser import Adam
from steadygraph.models.training.passes import Passes
from steadygraph.models.training.replicas import ALONE, ReplicaGroup
from steadygraph.models.training.runtime import Runtime
from steadygraph.models.training.weighting import Decorrelation, Gnm


class Learner:
    """A fresh network with its hooks and optimiser. Seed torch's generator before building it."""

    def __init__(
        self, dataset: Dataset, config: ModelConfig, runtime: Runtime, group: ReplicaGroup = ALONE
    ) -> None:
        params, device = config.params, runtime.device
        self._live = build_network(
            runtime.backbone or backbone_of(config.model), params, dataset.sizes
        )
        if params.from_centroids:
            _start_from_centroids(self._live, dataset)
        self.weighting = _weighting(dataset, config, group)
        source, self.group = source_for(dataset, config), group
        self.hooks = loss_hooks(
            dataset, params, self._live, source is not FullBatch or group.size > 1
        )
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
        everywhere = any(hook.trains_on_all_nodes for hook in self.hooks)
        self.source = source(dataset, config, self.network.hops, device, everywhere, group)
        self.work = _work(next(self.source.batches(1)).view, self.network, params)
        """About how many multiplications a step's forward passes take."""
        if len(dataset.val):
            view = next(self.source.validation()).view
            self.work += _work(view, self.network, params) // required(params.validate_every)
        self._layers = list(self._live.modules())
        self.network.eval()
        self.forget_passes()

    def forget_passes(self) -> None:
        """Frees the memory of the last ones."""
        self._training, self._scoring = Passes(self._live), Passes(self.network)

    def passing_state(self) -> list[Tensor]:
        """What training changes besides `modules`, and only a checkpoint has to keep."""
        return [*self._optimiser.moments, *(self._weights[1] if self._averaging else [])]

    def train(self, epoch: int) -> tuple[Figure, Figure]:
        """Take a step for each batch; return the mean loss and accuracy of their passes."""
        source, figures = self.source, []
        for step, batch in enumerate(source.batches(epoch), start=(epoch - 1) * source.steps + 1):
            self._set_training(True)
            current = Pass(epoch, self._live, batch, self._training.forward(batch.view))
            figures.append((*self._learn_from(current, step), batch.labels.shape[0]))
        with torch.no_grad():
            for hook in self.hooks:
                hook.after_epoch(current, (epoch - 1) // source.epochs_a_pass + 1)
        return self._mean(figures)

    def _learn_from(self, current: Pass, step: int) -> tuple[Figure, Figure]:
        batch, output, weights = current.batch, current.output, current.batch.weights
        if self.weighting is not None:
            learned = required(self.weighting.sample_weights())
            weights = weights * (learned if batch.places is None else learned[batch.places])
        loss, accuracy, gradient = cross_entropy(output.logits, batch.labels, weights)
        terms = [self._live.extra_loss(batch.view, output)]
        terms += [hook.loss(current) for hook in self.hooks]
        extra = [term for term in terms if term is not None]
        for term in extra:
            loss = loss + term.detach()
        self._training.backward(output.logits, gradient, extra)
        if self.group.size > 1:
            own = [each.grad for each in self._optimiser.parameters if each.grad is not None]
            for part, mean in zip(own, self.group.mean(own, len(batch.labels)), strict=True):
                part.copy_(mean)
        self._optimiser.step(step)
        if self._averaging:
            # The decay starts at 0, so that the average does not cling to the random start.
            decay = min(self._averaging, (step - 1) / (step + 3))
            # Left out are counters, such as BatchNorm's, which no prediction reads.
            average, live = ([x for x in each if x.is_floating_point()] for each in self._weights)
            get_ema_multi_avg_fn(decay)(average, live, step)
        with torch.no_grad():
            for hook in self.hooks:
                hook.after_step(current)
        return loss, accuracy

    def score(self, batches: Iterable[MiniBatch]) -> tuple[Figure, Figure]:
        """The loss and the accuracy without dropout."""
        self._set_training(False)
        figures = []
        with torch.no_grad():
            for batch in batches:
                logits = self._scoring.forward(batch.view).logits
                loss, accuracy, _ = cross_entropy(logits, batch.labels, batch.weights)
                figures.append((loss, accuracy, batch.labels.shape[0]))
        return self._mean(figures)

    def _mean(self, figures: list[tuple[Figure, Figure, int]]) -> tuple[Figure, Figure]:
        """Over all batches and replicas, of a loss and an accuracy for a number of nodes."""
        if len(figures) == self.group.size == 1:
            return figures[0][:2]
        count = sum(each[2] for each in figures)
        own = (sum(each[place] * each[2] for each in figures) / count for place in (0, 1))
        loss, accuracy = self.group.mean(list(map(torch.as_tensor, own)), count)
        return loss, accuracy

    def _set_training(self, training: bool) -> None:
        for layer in self._layers:  # `Module.train` takes a twentieth of an epoch on Cora.
            vars(layer)["training"] = training


@torch.no_grad()
def _start_from_centroids(network: Network, dataset: Dataset) -> None:
    if isinstance(network, Mlp) and not (network.later or network.unit_rows):
        x, labels = dataset.seen("train")[0][dataset.train], dataset.labels[dataset.train]
        start = discriminant(x, labels, len(dataset.classes))
        for parameter, values in zip(network.first.parameters(), start, strict=True):
            parameter.copy_(torch.from_numpy(values))


def _work(view: View, network: Network, params: Params) -> int:
    width, classes = network.last_weight().shape
    width = min(width, (params.hidden or classes) * (params.heads or 1))
    dense = len(view.nodes) * width * (classes + width * max((params.layers or 0) - 2, 0))
    edges = view.adjacency.nnz * network.hops * max(classes if params.steps else width, 8)
    return int(view.features.size * width + dense + edges)


def _weighting(dataset: Dataset, config: ModelConfig, group: ReplicaGroup) -> Hook | None:
    if config.debias in DECORRELATING:
        return Decorrelation(dataset, config, group)
    return Gnm(dataset, config.params) if config.debias == "gnm" else None
