"""The way to add a term to the loss, or sample weights, without touching the training loop."""

from dataclasses import dataclass

from torch import Tensor, nn

from steadygraph.config.params import required
from steadygraph.models.backbones.network import Network, Output
from steadygraph.models.ops.view import View


@dataclass(frozen=True)
class Pass:
    """One epoch's forward pass, with dropout. The training nodes are the view's first targets."""

    epoch: int
    """Counted from 1."""
    network: Network
    view: View
    output: Output
    labels: Tensor
    """Those of the training nodes, so they go with `output.logits[: len(labels)]`."""


class Hook(nn.Module):
    """Built as `Hook(dataset, params, network)` under the job's seed, then moved to the device.

    Its parameters are trained with the network's, without weight decay. Whatever else it learns
    belongs in buffers: checkpoints and the best epoch keep its `state_dict` and nothing more.
    """

    trains_on_all_nodes = False
    """Whether every visible node must be a target; otherwise only the training nodes are."""

    def sample_weights(self) -> Tensor | None:
        """What multiplies each training node's cross-entropy, without gradient."""
        return None

    def learned_weights(self) -> Tensor:
        """The sample weights to report, for a hook that has some."""
        return required(self.sample_weights())

    def loss(self, current: Pass) -> Tensor | None:
        """A term added to the loss. `current.network(current.view)` gives a second pass."""
        return None

    def after_step(self, current: Pass) -> None:
        """Called without gradients, once the network has taken its step."""
