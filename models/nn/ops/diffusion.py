"""K steps of X = X_in + β (Ã X − X_in) as one fused operation, for AMP and APPNP."""

from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from steadygraph.models.kernels.jit import (
    Differentiable,
    Floats,
    empty,
    floats,
    has_kernels,
    parts_for,
    zeros,
)
from steadygraph.models.nn.ops import diffusion_kernels as kernels
from steadygraph.models.nn.ops import product_kernels as products
from steadygraph.models.nn.ops.cuda_graphs import Replayed
from steadygraph.models.nn.ops.diffusion_kernels import Rule
from steadygraph.models.nn.ops.product_kernels import Csr
from steadygraph.models.nn.ops.view import View

_MOST_VALUES_TO_REPLAY = 2_000_000  # Beyond this, launches no longer dominate.
_replays: WeakKeyDictionary[View, dict[Hashable, Replayed | None]] = WeakKeyDictionary()


def diffuse(x_in: Tensor, view: View, steps: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """The targets' X and, without gradient, the last step's Ã X − X_in.

    `x_in` needs the view's first `rows(steps)` rows.
    """
    if view.stepwise and has_kernels(x_in) and not x_in.requires_grad:
        return _stepwise(x_in, view, steps, rule)
    # A replay captures a backward pass, which inference mode forbids.
    may_replay = x_in.is_cuda and not (view.stepwise or torch.is_inference_mode_enabled())
    if may_replay and x_in.numel() <= _MOST_VALUES_TO_REPLAY:
        return _replayed(x_in, view, steps, rule)
    if view.stepwise or not has_kernels(x_in):
        return _plain(x_in, view, steps, rule)
    training = torch.is_grad_enabled() and x_in.requires_grad
    result: tuple[Tensor, Tensor] = _Fused.run(x_in, view, steps, rule, training)
    return result


def beta_of(norms: Tensor, rule: Rule) -> Tensor:
    ceiling, threshold = rule
    return ceiling * (1 - threshold / norms.clamp(min=threshold))


def _plain(x_in: Tensor, view: View, steps: int, rule: Rule) -> tuple[Tensor, Tensor]:
    x = gap = x_in
    for hops_left in reversed(range(steps)):
        smooth = view.propagate(x, hops_left)
        own = x_in[: len(smooth)]
        gap = smooth - own
        beta = (
            beta_of(torch.linalg.vector_norm(gap, dim=1, keepdim=True), rule)
            if rule[1]
            else rule[0]
        )
        x = own + beta * gap
    return x, gap.detach()


def _replayed(x_in: Tensor, view: View, steps: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """The plain path, as a CUDA graph from the second call on, since one call is no loop."""
    plain = partial(_plain, view=view, steps=steps, rule=rule)
    known, key = (
        _replays.setdefault(view, {}),
        (x_in.shape, x_in.dtype, steps, rule, x_in.requires_grad),
    )
    if key not in known:
        known[key] = None
        return plain(x_in)
    known[key] = replayed = known[key] or Replayed(plain, x_in, reads=view.operator())
    return replayed(x_in)


def _stepwise(x_in: Tensor, view: View, steps: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """Without gradient, one kernel a step, each reading its rows through `view.sources`."""
    operator, (rows, width) = view.operator(), x_in.shape
    start = _padded(floats(x_in))
    x, gaps, buffers = start, empty(*start.shape), [empty(*start.shape) for _ in range(2)]
    parts = parts_for(operator.work(rows, start.shape[1]))
    for step in range(steps):
        sources, x = view.sources(torch.from_numpy(x)).numpy(), buffers[step % 2]
        if len(sources) != operator.size:  # The kernels check no bounds.
            raise ValueError(f"{len(sources)} rows meet an operator of size {operator.size}")
        kernels.step(parts, operator.arrays, rule, start, sources, gaps, x)
    return torch.from_numpy(x[:, :width].copy()), torch.from_numpy(gaps[:, :width])


def padded_width(width: int) -> int:
    return 4 if width <= 4 else 8 if width <= 8 else -(-width // 16) * 16


def _padded(x: Floats) -> Floats:
    result = empty(len(x), padded_width(x.shape[1]))
    kernels.pad(x, result)
    return result


class Diffusion:
    """The steps on arrays of a padded width. Each pass reads `x_in` anew, and reuses its memory."""

    def __init__(self, x_in: Floats, view: View, steps: int, rule: Rule, training: bool) -> None:
        if len(x_in) < view.rows(steps):  # The kernels check no bounds.
            raise ValueError(f"{steps} steps need {view.rows(steps)} rows, not {len(x_in)}")
        self._x_in, self._operator, self._rule = x_in, view.operator(), rule
        self._buffers = empty(*x_in.shape), empty(*x_in.shape)
        self._steps: list[tuple[int, Floats, Floats]] = []
        for hops_left in reversed(range(steps)):
            out = self._buffers[hops_left % 2][: view.rows(hops_left)]
            gaps = empty(*out.shape) if training or not hops_left else out
            self._steps.append((parts_for(self._operator.work(*out.shape)), gaps, out))

    def forward(self) -> tuple[Floats, Floats]:
        """The targets' X, which `backward` overwrites, and the last step's Ã X − X_in."""
        x = self._x_in
        for parts, gaps, out in self._steps:
            kernels.step(parts, self._operator.arrays, self._rule, self._x_in, x, gaps, out)
            x = out
        return x, gaps

    def backward(self, gradient: Floats) -> Floats:
        """By `x_in`, from that by the targets' X, which need not be padded."""
        later, matrix, by_input = _padded(gradient), self._identity, zeros(*self._x_in.shape)
        for parts, gaps, out in reversed(self._steps):
            kernels.step_back(parts, matrix, self._rule, later, gaps, by_input, out)
            later, matrix = out, self._operator.transposed
        by_first_x = self._buffers[len(self._steps) % 2]
        products.gather(parts, matrix, later, by_first_x)
        by_input += by_first_x
        return by_input

    @cached_property
    def _identity(self) -> Csr:
        """The last step's gradient is given, not gathered, which is a product with I."""
        targets = len(self._steps[-1][1])
        return np.arange(targets + 1), np.arange(targets, dtype="u4"), np.ones(targets, "f4")


class _Fused(Differentiable):
    @staticmethod
    def forward(
        ctx: Any, x_in: Tensor, view: View, steps: int, rule: Rule, training: bool
    ) -> tuple[Tensor, Tensor]:
        ctx.width = x_in.shape[1]
        ctx.diffusion = Diffusion(_padded(floats(x_in)), view, steps, rule, training)
        x, gaps = ctx.diffusion.forward()
        gap = torch.from_numpy(gaps[:, : ctx.width])
        ctx.mark_non_differentiable(gap)
        ctx.set_materialize_grads(False)
        return torch.from_numpy(x[:, : ctx.width].copy()), gap

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        by_input = ctx.diffusion.backward(floats(gradients[0]))
        return torch.from_numpy(by_input[:, : ctx.width]), None, None, None, None
