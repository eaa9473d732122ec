"""K steps of X = X_in + β (Ã X − X_in) as one fused operation, for AMP and APPNP."""

from collections.abc import Hashable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from steadygraph.models.ops import diffusion_kernels as kernels
from steadygraph.models.ops import product_kernels as products
from steadygraph.models.ops.cuda_graphs import Replayed
from steadygraph.models.ops.diffusion_kernels import Rule
from steadygraph.models.ops.jit import Differentiable, Floats, empty, has_kernels, parts_for
from steadygraph.models.ops.operators import Operator
from steadygraph.models.ops.view import View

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
    rows = [view.rows(hops_left) for hops_left in range(steps, -1, -1)]
    if len(x_in) < rows[0]:  # The kernels check no bounds.
        raise ValueError(f"{steps} steps need {rows[0]} rows, not {len(x_in)}")
    training = torch.is_grad_enabled() and x_in.requires_grad
    result: tuple[Tensor, Tensor] = _Fused.run(x_in, view.operator(), rows, rule, training)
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
    start = _padded(x_in)
    x, gaps, buffers = start, empty(*start.shape), [empty(*start.shape) for _ in range(2)]
    parts = parts_for(operator.work(rows, start.shape[1]))
    for step in range(steps):
        sources, x = view.sources(torch.from_numpy(x)).numpy(), buffers[step % 2]
        if len(sources) != operator.size:  # The kernels check no bounds.
            raise ValueError(f"{len(sources)} rows meet an operator of size {operator.size}")
        kernels.step(parts, operator.arrays, rule, start, sources, gaps, x)
    return torch.from_numpy(x[:, :width].copy()), torch.from_numpy(gaps[:, :width])


def _padded(x: Tensor) -> Floats:
    rows, width = x.shape
    result = empty(rows, 8 if width <= 8 else -(-width // 16) * 16)
    result.fill(0)
    result[:, :width] = x.detach().numpy()
    return result


class _Fused(Differentiable):
    @staticmethod
    def forward(
        ctx: Any, x_in: Tensor, operator: Operator, rows: list[int], rule: Rule, training: bool
    ) -> tuple[Tensor, Tensor]:
        x = start = _padded(x_in)
        width = start.shape[1]
        buffers = [empty(rows[1], width) for _ in range(2)]
        shared = None if training else empty(rows[1], width)
        ctx.gaps = []
        for step, count in enumerate(rows[1:]):
            gaps = empty(count, width) if shared is None else shared[:count]
            out = buffers[step % 2][:count]
            parts = parts_for(operator.work(count, width))
            kernels.step(parts, operator.arrays, rule, start, x, gaps, out)
            ctx.gaps.append(gaps)
            x = out
        ctx.operator, ctx.rule, ctx.shape = operator, rule, x_in.shape
        gap = torch.from_numpy(gaps[:, : x_in.shape[1]])
        ctx.mark_non_differentiable(gap)
        ctx.set_materialize_grads(False)
        return torch.from_numpy(x[:, : x_in.shape[1]].copy()), gap

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        operator: Operator = ctx.operator
        later = _padded(gradients[0])
        targets, width = later.shape
        by_input = empty(ctx.shape[0], width)
        by_input.fill(0)
        buffers = [empty(ctx.shape[0], width) for _ in range(2)]
        # The last step's gradient is given, not gathered, which is a product with I.
        matrix = np.arange(targets + 1), np.arange(targets, dtype="u4"), np.ones(targets, "f4")
        for step, gaps in enumerate(reversed(ctx.gaps)):
            out = buffers[step % 2][: len(gaps)]
            parts = parts_for(operator.work(len(gaps), width))
            kernels.step_back(parts, matrix, ctx.rule, later, gaps, by_input, out)
            later, matrix = out, operator.transposed
        by_first_x = buffers[len(ctx.gaps) % 2]
        products.gather(parts, matrix, later, by_first_x)
        by_input += by_first_x
        return torch.from_numpy(by_input[:, : ctx.shape[1]]), None, None, None, None
