"""The two sparse matrices of a graph network, with gradients: features and normalised edges."""

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from steadygraph.graphs.scratch import scratch_array
from steadygraph.models.kernels.jit import (
    Differentiable,
    Floats,
    empty,
    floats,
    has_kernels,
    parts_for,
    zeros,
)
from steadygraph.models.nn.ops import product_kernels as products
from steadygraph.models.nn.ops.dropout import draw
from steadygraph.models.nn.ops.product_kernels import Csr, Drop


def _kernel_arrays(matrix: sparse.csr_array) -> Csr:
    """One set of types, so that each kernel is compiled once."""
    indices = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
    return (
        np.array(matrix.indptr, np.int64),
        indices,
        np.require(matrix.data, np.float32, ["C", "W"]),
    )


def _row_of_each_entry(starts: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _torch_csr(starts: Tensor, indices: Tensor, values: Tensor, width: int) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        shape = (len(starts) - 1, width)
        return torch.sparse_csr_tensor(starts, indices, values, shape, check_invariants=False)


class _PlainProduct(Differentiable):
    """`matrix @ dense` in torch. Left to itself, torch would transpose in each backward pass."""

    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed @ gradient.contiguous(), None, None


class _DeviceMatrix:
    """A CSR matrix and its transpose as torch tensors."""

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        numbered = sparse.csr_array(
            (np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape
        ).tocsc()

        def indices(array: NDArray[np.integer]) -> Tensor:
            return torch.tensor(array, dtype=torch.int64, device=device)

        self.shape = matrix.shape
        self.values = torch.tensor(matrix.data, device=device)
        self.by_row = indices(matrix.indptr), indices(matrix.indices)
        self.by_column = indices(numbered.indptr), indices(numbered.indices)
        self.column_order = indices(numbered.data)

    def multiply(self, dense: Tensor, rate: float = 0.0) -> Tensor:
        values = functional.dropout(self.values.to(dense.dtype), rate)
        matrix = _torch_csr(*self.by_row, values, self.shape[1])
        if not (torch.is_grad_enabled() and dense.requires_grad):
            return matrix @ dense
        transposed = _torch_csr(*self.by_column, values[self.column_order], self.shape[0])
        result: Tensor = _PlainProduct.run(dense, matrix, transposed)
        return result


class SparseRows:
    """Sparse features. Dropout touches the stored values only, as a dropped zero stays zero."""

    def __init__(self, matrix: sparse.csr_array, device: str = "cpu") -> None:
        self.matrix = matrix
        self.arrays = _kernel_arrays(matrix)
        self.device = torch.device(device)

    def dense(self) -> Tensor:
        return torch.from_numpy(self.matrix.toarray()).to(self.device)

    def multiply(self, weight: Tensor, bias: Tensor | None = None, rate: float = 0.0) -> Tensor:
        """`dropout(self, rate) @ weight + bias`."""
        self.require_features(weight.shape[0])
        if has_kernels(weight):
            result: Tensor = _Projection.run(weight, bias, self.arrays, draw(rate))
            return result
        product = self._on_device.multiply(weight, rate)
        return product if bias is None else product + bias

    def require_features(self, count: int) -> None:
        if count != self.matrix.shape[1]:  # The kernels check no bounds.
            raise ValueError(f"{self.matrix.shape[1]} features meet {count} rows of weights")

    @cached_property
    def _on_device(self) -> _DeviceMatrix:
        return _DeviceMatrix(self.matrix, self.device)


def offsets(bias: Tensor | None, width: int) -> Floats:
    return np.zeros(width, np.float32) if bias is None else floats(bias)


def column_sums(gradient: Floats) -> Tensor:
    """The gradient by a bias."""
    return torch.from_numpy(np.einsum("ij->j", gradient))


def parts_for_scattering(x: Csr, features: int, width: int) -> int:
    """Each thread sums xᵀ @ gradient in its own copy, which pays only if features recur often."""
    entries = len(x[1])
    return min(parts_for(entries * width), 1 + entries // (32 * features + 1))


def summed(shares: Floats) -> Tensor:
    """The first thread's share, with those of the others added."""
    total = shares[0]
    for part in range(1, len(shares)):
        total += shares[part]
    return torch.from_numpy(total)


class _Projection(Differentiable):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, x: Csr, drop: Drop) -> Tensor:
        dense = floats(weight)
        ctx.x, ctx.drop, ctx.shape, width = x, drop, dense.shape, dense.shape[1]
        out = empty(len(x[0]) - 1, width)
        products.project(parts_for(len(x[1]) * width), x, drop, dense, offsets(bias, width), out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        slopes = floats(gradient)
        shares = zeros(parts_for_scattering(ctx.x, *ctx.shape), *ctx.shape)
        products.project_back(len(shares), ctx.x, ctx.drop, slopes, shares)
        by_bias = column_sums(slopes) if ctx.needs_input_grad[1] else None
        return summed(shares), by_bias, None, None


class Operator:
    """A square sparse matrix with sorted indices. It need not be symmetric."""

    def __init__(self, arrays: Csr, device: str = "cpu") -> None:
        self.arrays = arrays
        self.device = torch.device(device)
        self.size = len(arrays[0]) - 1
        self._blocks: dict[tuple[int, int], _DeviceMatrix] = {}

    @classmethod
    def scaled(
        cls,
        adjacency: sparse.csr_array,
        left: NDArray[np.float64],
        right: NDArray[np.float64],
        loops: bool,
        device: str = "cpu",
    ) -> Self:
        """diag(left) (A + I if `loops` else A) diag(right)."""
        if not adjacency.has_sorted_indices:
            adjacency = adjacency.sorted_indices()
        edges = _kernel_arrays(adjacency)
        size = adjacency.nnz + loops * len(left)
        arrays = np.empty_like(edges[0]), scratch_array(size, "u4"), scratch_array(size, "f4")
        products.scale_edges(edges, left, right, loops, arrays)
        return cls(arrays, device)

    @property
    def matrix(self) -> sparse.csr_array:
        starts, indices, values = self.arrays
        narrow = starts.astype(sparse.get_index_dtype(maxval=len(values)))  # Or SciPy would copy.
        return sparse.csr_array((values, indices.view(np.int32), narrow), (self.size, self.size))

    @cached_property
    def transposed(self) -> Csr:
        """Made at the first backward pass. What symmetry leaves the same is held only once."""
        theirs = _kernel_arrays(self.matrix.T.tocsr())
        starts, indices, values = self.arrays
        if not (np.array_equal(starts, theirs[0]) and np.array_equal(indices, theirs[1])):
            return theirs
        return starts, indices, values if np.array_equal(values, theirs[2]) else theirs[2]

    def entries(self, rows: int) -> int:
        """How many values the first `rows` rows store."""
        return int(self.arrays[0][rows])

    def require_sources(self, rows: int, sources: int) -> None:
        """The first `rows` rows may read no column past `sources`. The kernels check no bounds."""
        if sources < self.size and self.arrays[1][: self.entries(rows)].max(initial=0) >= sources:
            raise ValueError(f"{rows} rows have neighbours beyond the {sources} given")

    def work(self, rows: int, width: int) -> int:
        """What a product for the first `rows` rows costs, in the unit of `parts_for`."""
        return (self.entries(rows) + 4 * rows) * max(width, 24)

    def multiply(self, dense: Tensor, rows: int) -> Tensor:
        """`self[:rows, :len(dense)] @ dense`."""
        if rows > self.size or len(dense) > self.size:  # The kernels check no bounds.
            raise ValueError(f"{len(dense)} rows meet an operator of size {self.size}")
        if has_kernels(dense):
            result: Tensor = _Propagation.run(dense, self, rows)
            return result
        shape = (rows, len(dense))
        if shape not in self._blocks:
            self._blocks[shape] = _DeviceMatrix(self.matrix[:rows, : len(dense)], self.device)
        return self._blocks[shape].multiply(dense)

    def edges(self, rows: int) -> tuple[Tensor, Tensor]:
        """The entries of the first `rows` rows: their columns over their rows, and the values."""
        edge_index, values = self._all_edges
        return edge_index[:, : self.entries(rows)], values[: self.entries(rows)]

    @cached_property
    def _all_edges(self) -> tuple[Tensor, Tensor]:
        starts, indices, values = self.arrays
        edge_index = np.stack([indices.astype(np.int64), _row_of_each_entry(starts)])
        return torch.from_numpy(edge_index).to(self.device), torch.from_numpy(values).to(
            self.device
        )


def _gathered(operator: Operator, arrays: Csr, dense: Tensor, rows: int) -> Tensor:
    out = empty(rows, dense.shape[1])
    parts = parts_for(operator.work(min(rows, len(dense)), dense.shape[1]))
    products.gather(parts, arrays, floats(dense), out)
    return torch.from_numpy(out)


class _Propagation(Differentiable):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, operator: Operator, rows: int) -> Tensor:
        ctx.operator, ctx.rows_in = operator, len(dense)
        return _gathered(operator, operator.arrays, dense, rows)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _gathered(ctx.operator, ctx.operator.transposed, gradient, ctx.rows_in), None, None
