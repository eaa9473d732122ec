"""What every backbone offers to training, scoring and storage."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module

from torch import Tensor, nn

from steadygraph.config.params import Params
from steadygraph.models.view import View


@dataclass(frozen=True)
class Sizes:
    features: int
    classes: int


@dataclass
class Output:
    """One pass of a network. Each tensor has a row for each of the view's targets."""

    logits: Tensor
    embeddings: Tensor
    """H, which `Network.last_weight` multiplies."""
    beta: Tensor | None = None
    residual: Tensor | None = None


class Network(nn.Module):
    """A backbone. Its file names it in `NETWORK`; it is built as `NETWORK(params, sizes)`.

    It keeps nothing of any graph, and takes its randomness from torch's global generator.
    """

    hops: int
    """How far from a node its output looks."""
    trains_on_all_nodes = False
    """Whether `extra_loss` needs every visible node as a target."""
    normalises_alpha = False
    """Whether DVD scales α to sum to 1."""

    def forward(self, view: View) -> Output:
        raise NotImplementedError

    def __call__(self, view: View) -> Output:
        # Skips the dispatch of module hooks, which shows in an epoch of a small graph.
        return self.forward(view)

    def last_weight(self) -> Tensor:
        """W, embedding width x classes."""
        raise NotImplementedError

    def own_logits(self, view: View) -> Tensor:
        """What each target's own features say, with no neighbours and no guard."""
        return self(view.isolated()).logits

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        """Those that `weight_decay` applies to."""
        return self.parameters()

    def extra_loss(self, view: View, output: Output) -> Tensor | None:
        """A term of the backbone's own, added to the cross-entropy."""
        return None


def build_network(backbone: str, params: Params, sizes: Sizes) -> Network:
    """A fresh network. Its file is imported only now, because importing PyG takes seconds."""
    module = import_module(f"steadygraph.models.architectures.{backbone}")
    network: Network = module.NETWORK(params, sizes)
    return network
