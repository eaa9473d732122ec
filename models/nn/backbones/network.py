"""What every backbone offers to training, scoring and storage."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module

from torch import Tensor, nn

from steadygraph.config.params import Params
from steadygraph.models.nn.ops.convolutions import Convolutions
from steadygraph.models.nn.ops.view import View


@dataclass(frozen=True)
class Sizes:
    features: int
    classes: int
    local: int | None = None
    """With `edge_activity`: how many of the first features need no neighbour."""


@dataclass
class Output:
    """One pass of a network. Each tensor has a row for each of the view's targets."""

    logits: Tensor
    embeddings: Tensor
    """What enters the last layer."""
    beta: Tensor | None = None
    """With AMP, `infer` gives this and the residual."""
    residual: Tensor | None = None


class Network(nn.Module):
    """A backbone. Its file names it in `NETWORK`; it is built as `NETWORK(params, sizes)`.

    A network keeps nothing of any graph, and takes its randomness from torch's global generator.
    """

    hops: int
    """How far from a node its output looks."""
    normalises_alpha = False
    """Whether DVD scales α to sum to 1."""
    layers_held = 6
    """The most hidden layers' worth of values that `infer` holds for all nodes at once."""

    def forward(self, view: View) -> Output:
        raise NotImplementedError

    def __call__(self, view: View) -> Output:
        # Skips the dispatch of module hooks, which shows in an epoch of a small graph.
        return self.forward(view)

    def infer(self, view: View) -> Output:
        """A pass without gradient, which holds one layer at a time and may omit the embeddings."""
        return self(view)

    def program(self, view: View) -> Convolutions | None:
        """`forward` on this view, in the present mode, without autograd. Only GCN has one."""
        return None

    def last_weight(self) -> Tensor:
        """W, embedding width x classes."""
        raise NotImplementedError

    @property
    def embedding_width(self) -> int:
        return len(self.last_weight())

    def embeddings(self, view: View, output: Output) -> Tensor:
        """H, which W multiplies. Override it where a pass does not come by H for free."""
        return output.embeddings

    def own_logits(self, view: View) -> Tensor:
        """What each target's own features say, with no neighbours and no guard."""
        return self(view.isolated()).logits

    def decayed_parameters(self) -> Iterable[nn.Parameter]:
        """Those that `weight_decay` applies to."""
        return self.parameters()

    def extra_loss(self, view: View, output: Output) -> Tensor | None:
        """A term of the backbone's own, added to the cross-entropy."""
        return None


Builder = Callable[[Params, Sizes], Network]


def build_network(backbone: str | Builder, params: Params, sizes: Sizes) -> Network:
    build: Builder = (
        import_module(f"steadygraph.models.nn.backbones.{backbone}").NETWORK
        if isinstance(backbone, str)
        else backbone
    )
    if sizes.local is None:
        return build(params, sizes)
    wrapper = import_module("steadygraph.models.nn.backbones.own_and_around").OwnAndAround
    network: Network = wrapper(build(params, Sizes(sizes.local, sizes.classes)), params, sizes)
    return network
