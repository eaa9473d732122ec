import pytest
import torch

from steadygraph.errors import JobError
from steadygraph.models.training import memory
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from tests.support.equations import config_of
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


def test_a_failed_allocation_becomes_advice():
    with pytest.raises(JobError, match="worker ran out of memory"), memory.device_errors():
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(JobError, match="device 'cpu'") as caught, memory.device_errors():
        raise torch.OutOfMemoryError("CUDA out of memory.")
    assert caught.value.code == "out_of_memory"


def test_other_errors_pass_through():
    with pytest.raises(RuntimeError, match="size"), memory.device_errors():
        torch.ones(2) + torch.ones(3)
