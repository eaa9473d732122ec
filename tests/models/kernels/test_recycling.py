import weakref
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from steadygraph.models.kernels import recycling
from steadygraph.models.kernels.jit import empty
from steadygraph.models.nn.ops import affine
from steadygraph.models.training import loop
from steadygraph.models.training.dataset import prepare
from tests.support.changes import awkward_graph
from tests.support.equations import assert_same_with_gradients, config_of, leaves, noise


def test_a_block_returns_only_once_its_last_view_is_gone():
    with recycling.recycling():
        tensor = torch.from_numpy(empty(100, 64)[10:].T)
        address = tensor.data_ptr()
        second = empty(100, 64)
        assert not np.shares_memory(second, tensor.numpy())
        del tensor
        decoy = np.empty(second.size + 256, np.float32)  # Would take the block, were it freed.
        assert empty(100, 64)[10:].ctypes.data == address != decoy.ctypes.data


def test_arrays_that_vary_in_size_do_not_pile_up():
    with recycling.recycling():
        memories = [weakref.ref(empty(size).base) for size in range(1100, 2000, 50)]
        assert len({id(memory()) for memory in memories if memory() is not None}) == 1


@pytest.mark.parametrize("with_bias", [True, False])
def test_a_large_product_equals_torchs(with_bias, monkeypatch):
    monkeypatch.setattr(affine, "_LARGE", 1024)
    inputs = leaves(noise(50, 20), noise(20, 64, seed=1), noise(64, seed=2))[: 2 + with_bias]
    twins = leaves(*inputs)
    expected = twins[0] @ twins[1] + sum(twins[2:])
    assert_same_with_gradients(affine.affine(*inputs), inputs, expected, twins)


@pytest.mark.parametrize("model", ["airgnn", "gcn", "gat", "sage"])
def test_recycling_changes_no_fit(model, monkeypatch):
    dataset, config = prepare(awkward_graph(nodes=300)), config_of(model, "dvd", epochs=4)
    recycled = loop.fit(dataset, config).val_logits
    monkeypatch.setattr(loop, "recycling", nullcontext)
    np.testing.assert_array_equal(loop.fit(dataset, config).val_logits, recycled)
