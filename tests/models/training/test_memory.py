import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from steadygraph.errors import JobError
from steadygraph.graphs import scratch
from steadygraph.graphs.storage import load_graph, save_graph
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.nn.ops import feature_rows, view
from steadygraph.models.training import memory
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.equations import assert_same, config_of
from tests.support.topics import topic_graph


def test_a_fit_that_cannot_fit_fails_before_any_epoch():
    steps = []
    config = config_of("gat", hidden=8192, heads=64, layers=16)
    with pytest.raises(
        JobError, match=r"about [\d,.]+ GB.*the weights: lower params.hidden"
    ) as caught:
        fit(prepare(topic_graph()), config, Runtime(on_step=steps.append))
    assert (caught.value.code, steps) == ("insufficient_memory", [])


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (
            "0::/pod/worker\n",
            {
                "pod/worker/memory.max": "max\n",
                "pod/worker/memory.current": "10\n",
                "pod/memory.max": "1000\n",
                "pod/memory.current": "700\n",
                "pod/memory.stat": "active_file 5\ninactive_file 200\n",
            },
            [500],
        ),
        (
            "5:cpu:/other\n4:memory:/docker/abc\n",
            {"memory/memory.limit_in_bytes": "900\n", "memory/memory.usage_in_bytes": "100\n"},
            [800],
        ),
        ("", {}, []),
    ],
    ids=["v2 with a limit on the parent", "v1 in a container", "none"],
)
def test_container_limits_are_read(tmp_path, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory.cgroup_room(tmp_path / "membership", tmp_path)) == expected


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    """Its features take 12 MB, and so do its edges."""
    folder = tmp_path_factory.mktemp("graph")
    save_graph(random_graph(12_000, 750_000, 256, 3), folder)
    return replace(prepare(load_graph(folder)), guarded=np.arange(12_000) % 50 == 0)


@pytest.mark.parametrize(
    ("model", "params"),
    [("dgnn", {}), ("airgnn", {"steps": 2}), ("sage", {"unit_rows": True})],
)
def test_batches_and_inference_copy_neither_features_nor_edges(mapped, model, params, monkeypatch):
    dataset = replace(mapped, train=mapped.train[:8], val=mapped.val[:8])
    config = config_of(model, "dvd", epochs=1, batch_size=4, hidden=24, **params)
    expected = fit(dataset, config).val_logits  # This also loads the kernels.
    monkeypatch.setattr(scratch, "LEAST_MAPPED_BYTES", 2**22)
    monkeypatch.setattr(scratch, "_CHUNK_BYTES", 2**16)
    monkeypatch.setattr(view, "BLOCK_ROWS", 500)
    monkeypatch.setattr(feature_rows, "_BLOCK_ROWS", 200)
    tracemalloc.start()
    try:
        actual, peak = fit(dataset, config).val_logits, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < dataset.graph.adjacency.data.nbytes
    assert_same(actual, expected)


def test_a_failed_allocation_becomes_advice():
    with pytest.raises(JobError, match="worker ran out of memory"), memory.device_errors():
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(JobError, match="device 'cpu'") as caught, memory.device_errors():
        raise torch.OutOfMemoryError("CUDA out of memory.")
    assert caught.value.code == "out_of_memory"


def test_other_errors_pass_through():
    with pytest.raises(RuntimeError, match="size"), memory.device_errors():
        torch.ones(2) + torch.ones(3)
