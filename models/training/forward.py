"""A trained network's outputs as arrays."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.models.backbones.network import Network
from steadygraph.models.ops.view import View


@dataclass(frozen=True)
class NodeOutputs:
    """One row for each of the view's targets. β and the residual are None without AMP."""

    logits: NDArray[np.float32]
    beta: NDArray[np.float32] | None
    residual: NDArray[np.float32] | None


def run_network(network: Network, view: View) -> NodeOutputs:
    """Evaluate without dropout. `View(x, adjacency)` covers a whole graph."""
    if network.training:
        network.eval()
    with torch.no_grad():
        output = network(view)
    return NodeOutputs(
        _array(output.logits),
        None if output.beta is None else _array(output.beta),
        None if output.residual is None else _array(output.residual),
    )


def own_logits(network: Network, view: View) -> NDArray[np.float32]:
    """What each target's own features say, with no neighbours and no guard."""
    if network.training:
        network.eval()
    with torch.no_grad():
        return _array(network.own_logits(view))


def _array(values: Tensor) -> NDArray[np.float32]:
    return values.cpu().numpy()
