"""Replicas over gloo on loopback. tests/workers runs them in processes of their own."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from steadygraph.errors import JobError
from steadygraph.models.training import learner, loop, replicas
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Replica, Runtime
from tests.support.checkpoints import Shelf
from tests.support.equations import assert_same, config_of
from tests.support.topics import topic_graph

GRAPH = topic_graph(nodes=153)


@pytest.fixture(autouse=True)
def same_start(monkeypatch):
    """Threads share torch's generator, which processes do not, so it is seeded only in a lock."""
    lock, build = threading.Lock(), learner.build_network
    monkeypatch.setattr(loop, "_seeded", lambda *_: nullcontext())

    def seeded(*arguments):
        with lock:
            torch.manual_seed(0)
            return build(*arguments)

    monkeypatch.setattr(learner, "build_network", seeded)


def together(work, size=2, timeout_seconds=30):
    """What `work(replica)` returns or raises for each rank."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    group = [Replica(rank, size, "127.0.0.1", port, timeout_seconds) for rank in range(size)]
    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(work, replica) for replica in group]
    return [future.exception() or future.result() for future in futures]


@pytest.mark.parametrize(("given", "used"), [({}, "=lo"), ({"NCCL_SOCKET_IFNAME": "ib"}, "ib")])
def test_nccl_gets_the_interface_of_the_first_replica_unless_one_is_set(given, used, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda gpu: SimpleNamespace(uuid=gpu))
    seen = []

    def nccl(store, *_):
        seen.append((os.environ["NCCL_SOCKET_IFNAME"], os.environ["NCCL_SOCKET_FAMILY"]))
        return store

    monkeypatch.setattr(torch.distributed, "ProcessGroupNCCL", nccl, raising=False)
    together(lambda replica: replicas.ReplicaGroup(replica, f"cuda:{replica.rank}"))
    assert seen == [(used, "AF_INET")] * 2


@pytest.mark.parametrize(("model", "size"), [("dgnn", 2), ("airgnn", 3)])
def test_replicas_take_the_steps_of_one(model, size, monkeypatch):
    config, steps = config_of(model, "dvd", epochs=5, dropout=0.0, lambda1=1e-3), {}
    step = learner.Adam.step

    def note(self, number):
        steps.setdefault(number, []).append(
            torch.cat([each.grad.flatten() for each in self.parameters])
        )
        step(self, number)

    monkeypatch.setattr(learner.Adam, "step", note)
    alone = fit(prepare(GRAPH), config)
    for result in together(lambda each: fit(prepare(GRAPH), config, Runtime(replica=each)), size):
        assert_same(result.val_logits, alone.val_logits, 1e-3)
        assert_same(result.sample_weights, alone.sample_weights, 1e-3)
        assert result.history[-1].val_loss == pytest.approx(alone.history[-1].val_loss, rel=1e-4)
    for expected, *others in steps.values():
        assert_same(torch.stack(others), expected.expand(size, -1), 1e-3)


def test_a_group_restarts_from_the_checkpoint_of_its_first_replica():
    config, shelves = config_of("dgnn", epochs=6, dropout=0.0, batch_size=20), [Shelf(), Shelf()]

    def crashing(replica):
        def on_step(step):
            if replica.rank == 1 and step.epoch.epoch == 3:
                raise MemoryError

        runtime = Runtime(on_step=on_step, checkpoints=shelves[replica.rank], replica=replica)
        return fit(prepare(GRAPH), config, runtime)

    def twice(replica):
        runtimes = (
            Runtime(checkpoints=shelves[replica.rank], replica=replica),
            Runtime(replica=replica),
        )
        return [fit(prepare(GRAPH), config, runtime) for runtime in runtimes]

    assert [error.code for error in together(crashing)] == ["replica_lost", "out_of_memory"]
    for resumed, undisturbed in together(twice):
        assert resumed.history == undisturbed.history
        assert np.array_equal(resumed.val_logits, undisturbed.val_logits)
    assert [shelf.saves for shelf in shelves] == [6, 0]


def test_a_step_exchanges_the_gradients_and_little_else():
    def exchanged(replica):
        network = fit(prepare(GRAPH), config_of("gcn", epochs=10), Runtime(replica=replica)).network
        weights = sum(parameter.nbytes for parameter in network.parameters())
        return replicas._groups[replica].bytes_summed / (10 * weights)

    assert all(1 < ratio < 1.01 for ratio in together(exchanged))


def test_a_replica_that_never_comes_or_has_other_settings_is_an_error():
    def first_alone(replica):
        return replica.rank or fit(prepare(GRAPH), config_of("mlp"), Runtime(replica=replica))

    def own_seed(replica):
        return fit(prepare(GRAPH), config_of("mlp", seed=replica.rank), Runtime(replica=replica))

    lost = together(first_alone, timeout_seconds=0.5)[0]
    assert (type(lost), lost.code) == (JobError, "replica_lost")
    assert [error.code for error in together(own_seed)] == ["replicas_differ"] * 2
