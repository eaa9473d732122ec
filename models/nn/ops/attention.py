"""The two steps of graph attention, over a node's edges and its self-loop.

PyG's `GATConv` gives the same values, but stores a message for every edge and column.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from steadygraph.models.kernels.jit import Differentiable, floats, has_kernels, parts_for
from steadygraph.models.nn.ops import attention_kernels as kernels
from steadygraph.models.nn.ops.operators import Operator


def attention_shares(operator: Operator, source: Tensor, target: Tensor) -> Tensor:
    """Entries x heads: softmax over j of leaky_relu(source_j + target_i) + operator_ij."""
    if has_kernels(source):
        operator.require_sources(len(target), len(source))
        result: Tensor = _Softmax.run(source, target, operator)
        return result
    (senders, receivers), offsets = operator.edges(len(target))
    scores = functional.leaky_relu(source[senders] + target[receivers], kernels.SLOPE)
    scores = scores + offsets[:, None]
    highest = torch.full_like(target, -torch.inf).scatter_reduce(
        0, receivers[:, None].expand_as(scores), scores.detach(), "amax"
    )
    powers = (scores - highest[receivers]).exp()
    return powers / torch.zeros_like(target).index_add(0, receivers, powers)[receivers]


def attend(operator: Operator, shares: Tensor, values: Tensor, rows: int) -> Tensor:
    """Σ_j share_ij values_j for the first `rows` rows; the columns are split among the heads."""
    if has_kernels(values):
        operator.require_sources(rows, len(values))
        result: Tensor = _Mix.run(shares, values, operator, rows)
        return result
    senders, receivers = operator.edges(rows)[0]
    messages = values[senders].unflatten(1, (shares.shape[1], -1)) * shares[:, :, None]
    return values.new_zeros(rows, values.shape[1]).index_add(0, receivers, messages.flatten(1))


class _Softmax(Differentiable):
    @staticmethod
    def forward(ctx: Any, source: Tensor, target: Tensor, operator: Operator) -> Tensor:
        rows, heads = target.shape
        shares = torch.empty(operator.entries(rows), heads)
        parts = parts_for(operator.work(rows, 4 * heads))
        ctx.edges, ctx.scores = operator.arrays, (floats(source), floats(target))
        kernels.exponents(parts, ctx.edges, ctx.scores[0], ctx.scores[1], shares.numpy())
        kernels.normalise(parts, ctx.edges, rows, shares.exp_().numpy())
        ctx.save_for_backward(shares)
        return shares

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        by_source, by_target = (torch.zeros(scores.shape) for scores in ctx.scores)
        given = floats(ctx.saved_tensors[0]), floats(gradient)
        kernels.softmax_back(ctx.edges, ctx.scores, *given, by_source.numpy(), by_target.numpy())
        return by_source, by_target, None


class _Mix(Differentiable):
    @staticmethod
    def forward(ctx: Any, shares: Tensor, values: Tensor, operator: Operator, rows: int) -> Tensor:
        out = torch.empty(rows, values.shape[1])
        ctx.edges, ctx.parts = operator.arrays, parts_for(operator.work(rows, 2 * values.shape[1]))
        ctx.save_for_backward(shares, values)
        kernels.mix(ctx.parts, ctx.edges, floats(shares), floats(values), out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        shares, values = ctx.saved_tensors
        by_share, by_value = torch.zeros(shares.shape), torch.zeros(values.shape)
        # Threads that shared a cache line of `by_value` would slow each other down.
        parts = min(ctx.parts, shares.shape[1], max(values.shape[1] // 32, 1))
        inputs = floats(shares), floats(values)
        kernels.mix_back(
            parts, ctx.edges, inputs, floats(gradient), by_share.numpy(), by_value.numpy()
        )
        return by_share, by_value, None, None
