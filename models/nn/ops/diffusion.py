"""K steps of X = X_in + β (Ã X − X_in) as one fused operation, for AMP and APPNP."""

from collections.abc import Hashable
from functools import partial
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
from steadygraph.models.nn.ops.view import View

_MOST_VALUES_TO_REPLAY = 2_000_000  # Beyond this, launches no longer dominate.
_replays: WeakKeyDictionary[View, dict[Hashable, Replayed | None]] = WeakKeyDictionary()


def diffuse(x_in: Tensor, view: View, steps: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """The targets' X and, without gradient, the last step's Ã X − X_in.

    `x_in` needs the view's first `rows(steps)` rows.
    """
    training = torch.is_grad_enabled() and x_in.requires_grad
    # The kernels' backward pass does not lead through a stepwise view's `sources`.
    if has_kernels(x_in) and not (training and view.stepwise):
        result: tuple[Tensor, Tensor] = _Fused.run(x_in, view, steps, rule, training)
        return result
    # A replay captures a backward pass, which inference mode forbids.
    may_replay = x_in.is_cuda and not (view.stepwise or torch.is_inference_mode_enabled())
    if may_replay and x_in.numel() <= _MOST_VALUES_TO_REPLAY:
        return _replayed(x_in, view, steps, rule)
    return _plain(x_in, view, steps, rule)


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


def padded_width(width: int) -> int:
    return 4 if width <= 4 else 8 if width <= 8 else -(-width // 16) * 16


def _padded(x: Floats) -> Floats:
    result = empty(len(x), padded_width(x.shape[1]))
    kernels.pad(x, result)
    return result


class _Fused(Differentiable):
    """One kernel a step, on two arrays of a padded width that take turns."""

    @staticmethod
    def forward(
        ctx: Any, x_in: Tensor, view: View, steps: int, rule: Rule, training: bool
    ) -> tuple[Tensor, Tensor]:
        if len(x_in) < view.rows(steps):  # The kernels check no bounds.
            raise ValueError(f"{steps} steps need {view.rows(steps)} rows, not {len(x_in)}")
        ctx.operator, ctx.rule, ctx.width, ctx.steps = view.operator(), rule, x_in.shape[1], []
        x = start = _padded(floats(x_in))
        ctx.buffers = empty(2, *start.shape)
        sizes = [view.rows(hops_left) for hops_left in reversed(range(steps))]
        # The backward pass needs each step's gaps; otherwise they pass through X's own array.
        room = empty(sum(sizes) if training else sizes[-1], start.shape[1])
        for step, rows in enumerate(sizes, start=1):
            sources = view.sources(torch.from_numpy(x)).numpy() if view.stepwise else x
            gaps = x = ctx.buffers[(steps - step) % 2, :rows]
            if training or step == steps:
                gaps, room = room[:rows], room[rows:]
            parts = parts_for(ctx.operator.work(*x.shape))
            kernels.step(parts, ctx.operator.arrays, rule, start, sources, gaps, x)
            ctx.steps.append((parts, gaps, x))
        gap = torch.from_numpy(gaps[:, : ctx.width])
        ctx.mark_non_differentiable(gap)
        ctx.set_materialize_grads(False)
        return torch.from_numpy(x[:, : ctx.width].copy()), gap

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        later, by_input = _padded(floats(gradients[0])), zeros(*ctx.buffers[0].shape)
        # The last step's gradient is given, not gathered, which is a product with the identity.
        count = len(later)
        matrix = np.arange(count + 1), np.arange(count, dtype="u4"), np.ones(count, "f4")
        for parts, gaps, out in reversed(ctx.steps):
            kernels.step_back(parts, matrix, ctx.rule, later, gaps, by_input, out)
            later, matrix = out, ctx.operator.transposed
        by_first_x = ctx.buffers[len(ctx.steps) % 2]
        products.gather(parts, matrix, later, by_first_x)
        by_input += by_first_x
        return torch.from_numpy(by_input[:, : ctx.width]), None, None, None, None
