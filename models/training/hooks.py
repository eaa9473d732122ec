"""The way to add a term to the loss, or sample weights, without touching the training loop."""

from dataclasses import dataclass

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.network import Network, Output
from steadygraph.models.nn.backbones.planetoid import Planetoid
from steadygraph.models.nn.methods.consistency import Consistency
from steadygraph.models.nn.methods.contexts import Contexts
from steadygraph.models.nn.ops.view import View
from steadygraph.models.training.batches import MiniBatch
from steadygraph.models.training.dataset import Dataset

# Planetoid's authors pretrain on contexts alone. A heavy weight does the same job in a single
# phase: it keeps the few labels from shaping the embedding.
_CONTEXT_WEIGHT = 30


@dataclass(frozen=True)
class Pass:
    """One step's forward pass, with dropout."""

    epoch: int
    """Counted from 1."""
    network: Network
    batch: MiniBatch
    output: Output


class Hook(nn.Module):
    """Built under the job's seed, then moved to the device.

    Its parameters are trained with the network's, without weight decay. Whatever else it learns
    belongs in buffers: checkpoints and the best epoch keep its `state_dict` and nothing more.
    """

    trains_on_all_nodes = False
    """Whether all visible nodes are drawn as targets; otherwise only the training nodes are."""

    def sample_weights(self) -> Tensor | None:
        """What multiplies each training node's cross-entropy, without gradient."""
        return None

    def learned_weights(self) -> Tensor:
        """The sample weights to report, for a hook that has some."""
        return required(self.sample_weights())

    def loss(self, current: Pass) -> Tensor | None:
        """A term added to the loss."""
        return None

    def after_step(self, current: Pass) -> None:
        """Called without gradients, once the network has taken its step."""

    def after_epoch(self, last: Pass, passes: int) -> None:
        """Likewise. This epoch's training nodes have now been drawn `passes` times."""


class ConsistencyTraining(Hook):
    trains_on_all_nodes = True

    def __init__(self, dataset: Dataset, params: Params, partial: bool) -> None:
        super().__init__()
        counts = torch.tensor(dataset.labels[dataset.train]).bincount(None, len(dataset.classes))
        self.method = Consistency(params, counts, 0 if partial else int(dataset.visible.sum()))

    def loss(self, current: Pass) -> Tensor:
        calm = None
        if current.batch.places is not None:  # A running average needs every node in every step.
            with torch.no_grad():
                calm = current.network.eval()(current.batch.view).logits
        return self.method.loss(current.output.logits, current.epoch, calm)


class ContextPrediction(Hook):
    """Trains Planetoid's embedding by negative sampling."""

    def __init__(self, dataset: Dataset, params: Params) -> None:
        super().__init__()
        self.visible = dataset.view("visible", 0)
        labels = torch.from_numpy(dataset.labels[dataset.train]).long()
        self.contexts = Contexts(self.visible.adjacency, labels)
        self.vectors = nn.Parameter(torch.zeros(self.visible.rows(0), required(params.hidden)))

    def loss(self, current: Pass) -> Tensor:
        assert isinstance(current.network, Planetoid)
        (nodes, contexts), device = self.contexts.draw(), current.batch.view.device
        no_edges = sparse.csr_array((len(nodes), len(nodes)), dtype="float32")
        x = View(self.visible.features[nodes.numpy()], no_edges, device=device).x
        embedded = current.network.encoder(x).relu()
        true, false = (functional.embedding(contexts.to(device), self.vectors) * embedded).sum(2)
        return _CONTEXT_WEIGHT * (functional.softplus(-true) + functional.softplus(false)).mean()


def loss_hooks(dataset: Dataset, params: Params, network: Network, partial: bool) -> list[Hook]:
    """`partial` says that a batch has only some of the nodes."""
    hooks: list[Hook] = (
        [ConsistencyTraining(dataset, params, partial)] if params.consistency else []
    )
    return [*hooks, ContextPrediction(dataset, params)] if isinstance(network, Planetoid) else hooks
