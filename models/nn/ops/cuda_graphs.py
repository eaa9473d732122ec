"""Replay a chain of small GPU kernels with one launch. Launches are most of AMP's cost."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from steadygraph.models.kernels.jit import Differentiable

Pair = tuple[Tensor, Tensor]


class Replay:
    """`function` captured as a CUDA graph, for inputs shaped like `examples`."""

    def __init__(self, function: Callable[..., tuple[Tensor, ...]], *examples: Tensor) -> None:
        self._inputs = [example.detach().clone() for example in examples]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(examples[0].device):
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                # Libraries set themselves up at first use, which no graph may do.
                for _ in range(3):
                    function(*self._inputs)
            torch.cuda.current_stream().wait_stream(side)
            with _no_collection(), torch.cuda.graph(self._graph, stream=side):
                self._outputs = function(*self._inputs)

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for fixed, given in zip(self._inputs, inputs, strict=True):
            fixed.copy_(given)
        self._graph.replay()
        return tuple(output.clone() for output in self._outputs)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing an earlier graph is a CUDA call that would spoil the capture under way."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Replayed:
    """A function from a tensor to two, of which the first has a gradient.

    The backward graph repeats the forward pass. So nothing is kept between the two, and a second
    pass cannot overwrite what the first one's gradient needs.
    """

    def __init__(self, function: Callable[[Tensor], Pair], example: Tensor, reads: object) -> None:
        """`reads` owns the other tensors of `function`, which a graph knows only by address."""
        self._reads = reads

        def gradient(x: Tensor, by_output: Tensor) -> tuple[Tensor, ...]:
            with torch.enable_grad():
                free = x.detach().requires_grad_()
                return torch.autograd.grad(function(free)[0], free, by_output)

        with torch.no_grad():
            self.forward = Replay(function, example)
            self.backward = Replay(gradient, example, self.forward(example)[0])

    def __call__(self, x: Tensor) -> Pair:
        result: Pair = _Call.run(x, self)
        return result


class _Call(Differentiable):
    @staticmethod
    def forward(ctx: Any, x: Tensor, replayed: Replayed) -> Pair:
        first, second = replayed.forward(x)
        ctx.replayed = replayed
        ctx.save_for_backward(x)
        ctx.mark_non_differentiable(second)
        return first, second

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.replayed.backward(ctx.saved_tensors[0], gradients[0])[0], None
