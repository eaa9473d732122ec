"""What an epoch trains and validates on: the whole graph at once, or sampled batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.models.nn.backbones.network import Network
from steadygraph.models.nn.ops.sampling import Sampler
from steadygraph.models.nn.ops.view import Nodes, View
from steadygraph.models.training.dataset import Dataset, Role
from steadygraph.models.training.forward import run_network
from steadygraph.models.training.loss import node_weights
from steadygraph.models.training.replicas import ALONE, ReplicaGroup

MOST_BATCHES = 16
"""In an epoch. It keeps progress, checkpoints and early stopping timely on any graph."""

Labelled = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class MiniBatch:
    """The labelled nodes are the view's first targets."""

    view: View
    labels: Tensor
    weights: Tensor
    """What each label counts for, before any sample weight."""
    places: Tensor | None = None
    """Their positions among the training or validation nodes; None for all, in order."""


@dataclass
class FullBatch:
    """One exact batch, of which each replica of the `group` takes a part."""

    dataset: Dataset
    config: ModelConfig
    hops: int
    device: str
    everywhere: bool = False
    """Whether the visible nodes without a label are targets in training too."""
    group: ReplicaGroup = ALONE

    @property
    def steps(self) -> int:
        """Batches in an epoch."""
        return 1

    @property
    def epochs_a_pass(self) -> int:
        """How many epochs it takes to draw every training node once."""
        return 1

    def batches(self, epoch: int) -> Iterator[MiniBatch]:
        yield self._for_training

    def validation(self) -> Iterator[MiniBatch]:
        """The same batches each time."""
        yield self._for_validation

    def training_views(self) -> Iterator[View]:
        """Their targets are all training nodes, in order."""
        yield self.dataset.view("train", self.hops, self.device)

    def validation_logits(self, network: Network) -> NDArray[np.float32]:
        """Of all validation nodes, from all their neighbours."""
        return run_network(network, self.dataset.view("val", self.hops, self.device)).logits

    def labelled(self, nodes: Nodes) -> Labelled:
        """The labels of `nodes`, and weights for them at mean 1."""
        dataset, balanced = self.dataset, self.config.params.class_weights == "balanced"
        labels = dataset.labels[nodes]
        given = None if dataset.label_weights is None else dataset.label_weights[nodes]
        weights = node_weights(labels, dataset.labels[dataset.train], balanced, given)
        return self._tensor(labels.astype(np.int64)), self._tensor(weights)

    @cached_property
    def _for_training(self) -> MiniBatch:
        return self._exact("visible" if self.everywhere else "train", self.dataset.train)

    @cached_property
    def _for_validation(self) -> MiniBatch:
        return self._exact("val", self.dataset.val)

    @cached_property
    def _others(self) -> Nodes:
        others = self.dataset.visible & self.everywhere
        others[self.dataset.train] = False
        return np.flatnonzero(others)

    def _exact(self, role: Role, nodes: Nodes) -> MiniBatch:
        dataset = self.dataset
        if self.group.size == 1:
            return MiniBatch(dataset.view(role, self.hops, self.device), *self.labelled(nodes))
        places = self._own_part(np.arange(len(nodes)))
        others = self._own_part(self._others) if role == "visible" else nodes[:0]
        view = View.around(
            *dataset.seen(role),
            np.concatenate([nodes[places], others]),
            self.hops,
            guarded=dataset.guarded,
            rank=dataset.rank,
            device=self.device,
        )
        return self._batch(view, self.labelled(nodes), places)

    def _own_part(self, items: Nodes) -> Nodes:
        """All of them if they are too few to go round."""
        size = self.group.size
        return items if len(items) < size else np.array_split(items, size)[self.group.rank]

    def _batch(self, view: View, labelled: Labelled, places: Nodes) -> MiniBatch:
        chosen = self._tensor(places)
        return MiniBatch(view, labelled[0][chosen], labelled[1][chosen], chosen)

    def _tensor(self, values: NDArray[np.generic]) -> Tensor:
        return torch.tensor(values, device=self.device)


class SampledBatches(FullBatch):
    """Each draw follows from the seed and the epoch alone, so a resumed fit repeats it."""

    @property
    def size(self) -> int:
        return required(self.config.params.batch_size)

    @property
    def steps(self) -> int:
        return -(-(len(self.dataset.train) // self.epochs_a_pass) // self.size)

    @property
    def epochs_a_pass(self) -> int:
        return -(-len(self.dataset.train) // (MOST_BATCHES * self.size))

    def batches(self, epoch: int) -> Iterator[MiniBatch]:
        passes, turn = divmod(epoch - 1, self.epochs_a_pass)
        order = self._random(0, passes).permutation(len(self.dataset.train))
        random, (sampler, labelled) = self._random(1, epoch, self.group.rank), self._training
        for whole in np.array_split(order[turn :: self.epochs_a_pass], self.steps):
            places, count = self._own_part(whole), min(self.size, len(self._others))
            others = self._own_part(random.choice(self._others, count, replace=False))
            targets = np.concatenate([self.dataset.train[places], others])
            yield self._batch(sampler.around(targets, self.hops, random), labelled, places)

    def validation(self) -> Iterator[MiniBatch]:
        random, nodes, (sampler, labelled) = self._random(2), self.dataset.val, self._validation
        drawn = random.choice(len(nodes), min(len(nodes), MOST_BATCHES * self.size), replace=False)
        for places in map(self._own_part, self._split(drawn)):
            yield self._batch(sampler.around(nodes[places], self.hops, random), labelled, places)

    def training_views(self) -> Iterator[View]:
        random = self._random(3)
        for nodes in self._split(self.dataset.train):
            yield self._training[0].around(nodes, self.hops, random)

    def validation_logits(self, network: Network) -> NDArray[np.float32]:
        view = View(*self.dataset.seen("val"), guarded=self.dataset.guarded, device=self.device)
        return run_network(network, view).logits[self.dataset.val]

    @cached_property
    def _training(self) -> tuple[Sampler, Labelled]:
        return self._sampler("train"), self.labelled(self.dataset.train)

    @cached_property
    def _validation(self) -> tuple[Sampler, Labelled]:
        sampler = self._sampler("val") if self.dataset.inductive else self._training[0]
        return sampler, self.labelled(self.dataset.val)

    def _sampler(self, role: Role) -> Sampler:
        return Sampler(*self.dataset.seen(role), self.dataset.guarded, self.device)

    def _split(self, items: Nodes) -> list[Nodes]:
        return np.array_split(items, -(-len(items) // self.size))

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.config.seed, *purpose])


def source_for(dataset: Dataset, config: ModelConfig) -> type[FullBatch]:
    """A batch as large as the graph is the full batch."""
    sampled = (config.params.batch_size or np.inf) < dataset.graph.node_count
    return SampledBatches if sampled else FullBatch
