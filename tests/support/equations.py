"""Small weighted graphs, and dense float64 forms of what the kernels compute."""

import numpy as np
import torch
from scipy import sparse

from steadygraph.config.model import ModelConfig


def weighted_edges(nodes, seed=0, degree=3):
    """Symmetric, with uneven weights. The last two nodes are isolated."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((nodes, nodes)) < degree / nodes, 1) * rng.uniform(
        0.2, 3, (nodes, nodes)
    )
    upper[-2:] = upper[:, -2:] = 0
    return sparse.csr_array(upper + upper.T, dtype=np.float32)


def directed_edges(nodes, seed=0):
    """Some edges go one way, and the others have a different weight each way."""
    both = weighted_edges(nodes, seed, degree=5)
    both.data *= np.random.default_rng(seed).choice([0, 0.5, 2], both.nnz)
    both.eliminate_zeros()
    return both


def dense_operator(adjacency, kind="symmetric"):
    a = torch.tensor(adjacency.toarray(), dtype=torch.float64)
    if kind == "symmetric":
        a = a + torch.eye(len(a))
    inverse = (1 / a.sum(1)).nan_to_num(posinf=0)
    return inverse[:, None] * a if kind == "mean" else inverse.sqrt()[:, None] * a * inverse.sqrt()


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def assert_same(actual, expected, tolerance=1e-4):
    """Within `tolerance` of the largest expected value."""
    actual, expected = (
        torch.as_tensor(each).detach().double().cpu() for each in (actual, expected)
    )
    scale = float(expected.abs().max()) if expected.numel() else 0
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * scale + 1e-7)


def assert_same_with_gradients(actual, inputs, expected, twins):
    assert_same(actual, expected)
    pull = noise(*actual.shape, seed=99)
    ours = torch.autograd.grad(actual, inputs, pull.to(actual))
    theirs = torch.autograd.grad(expected, twins, pull.to(expected))
    for one, other in zip(ours, theirs, strict=True):
        assert_same(one, other)


def leaves(*tensors, dtype=torch.float32):
    return [tensor.detach().to(dtype).clone().requires_grad_() for tensor in tensors]


def config_of(model, debias=None, seed=0, **params):
    settings = {"model": model, "debias": debias, "seed": seed, "params": params}
    return ModelConfig.model_validate(settings).resolved()
