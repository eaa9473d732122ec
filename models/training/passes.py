"""A network's forward and backward passes: by its program if it has one, or else by autograd."""

import weakref

import torch
from torch import Tensor

from steadygraph.models.nn.backbones.network import Network, Output
from steadygraph.models.nn.ops.convolutions import Convolutions
from steadygraph.models.nn.ops.view import View


class Passes:
    """All in one mode, training or not. A pass may overwrite the output of the one before."""

    _output: Output

    def __init__(self, network: Network) -> None:
        self._network = network
        self._view: weakref.ref[View] | None = None
        self._program: Convolutions | None = None

    def forward(self, view: View) -> Output:
        if self._view is None or self._view() is not view:
            self._view, self._program = weakref.ref(view), None  # Frees it for the next one.
            self._program = self._network.program(view)
            if self._program is not None:
                logits = self._program.logits.detach().requires_grad_()
                self._output = Output(logits, self._program.embeddings)
        if self._program is None:
            return self._network(view)
        self._program.forward()
        return self._output

    def backward(self, logits: Tensor, gradient: Tensor, extra: list[Tensor]) -> None:
        """Set each parameter's `grad`, from that by the last logits and from `extra` losses."""
        if self._program is None:
            torch.autograd.backward([logits, *extra], [gradient, *map(torch.ones_like, extra)])
            return
        if extra:
            logits.grad = gradient  # The terms that read the logits add to it.
            torch.autograd.backward(extra)
            gradient = logits.grad
        self._program.backward(gradient)
