"""A trained network's outputs as arrays."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from steadygraph.models.nn.backbones.network import Network
from steadygraph.models.nn.ops.view import View

Result = TypeVar("Result")


@dataclass(frozen=True)
class NodeOutputs:
    """One row for each of the view's targets. β and the residual are None without AMP."""

    logits: NDArray[np.float32]
    beta: NDArray[np.float32] | None
    residual: NDArray[np.float32] | None


def run_network(network: Network, view: View) -> NodeOutputs:
    """Evaluate without dropout. `View(x, adjacency)` covers a whole graph."""
    output = _evaluated(type(network).infer, network, view)
    return NodeOutputs(
        _array(output.logits),
        None if output.beta is None else _array(output.beta),
        None if output.residual is None else _array(output.residual),
    )


def own_logits(network: Network, view: View) -> NDArray[np.float32]:
    """What each target's own features say, with no neighbours and no guard."""
    own, blocks = type(network).own_logits, view.blocks(view.rows(0))
    return np.concatenate([_array(_evaluated(own, network, block)) for block in blocks])


@torch.no_grad()
def _evaluated(method: Callable[[Network, View], Result], network: Network, view: View) -> Result:
    """On the CPU, if it does not fit the GPU."""
    if network.training:
        network.eval()
    with suppress(torch.OutOfMemoryError):
        return method(network, view)
    return method(copy.deepcopy(network).cpu(), view.on_cpu())


def _array(values: Tensor) -> NDArray[np.float32]:
    return values.cpu().numpy()
