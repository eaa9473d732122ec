"""Workers that train one network together. Each takes a part of every batch."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import psutil
import torch
from torch import Tensor

from steadygraph.errors import JobError
from steadygraph.models.training.runtime import Replica

_distributed: Any = torch.distributed


class ReplicaGroup:
    """Every exchange is a sum over the replicas. Without a `replica`, it is a group of one."""

    def __init__(self, replica: Replica | None = None, device: str = "cpu") -> None:
        self.rank, self.size = (0, 1) if replica is None else (replica.rank, replica.size)
        self.bytes_summed = 0
        self._backend: Any = None
        if replica is not None and replica.size > 1:
            with _losses():
                self._backend, self._device = _connect(replica, device)

    def sum(self, values: Tensor) -> Tensor:
        if self.size == 1:
            return values
        total = values.to(self._device, copy=True).contiguous()
        with _losses():
            self._backend.allreduce([total]).wait()
        self.bytes_summed += total.nbytes
        return total.to(values.device)

    def each(self, number: int) -> list[int]:
        """Every replica's `number`."""
        if self.size == 1:
            return [number]
        return self.sum((torch.arange(self.size) == self.rank) * number).tolist()

    def gather(self, rows: Tensor) -> Tensor:
        """Every replica's `rows`, in the order of the ranks."""
        if self.size == 1:
            return rows
        counts = self.each(len(rows))
        table = rows.new_zeros(sum(counts), *rows.shape[1:])
        table.split(counts)[self.rank].copy_(rows)
        return self.sum(table)

    def from_first(self, content: bytes) -> bytes:
        own = np.frombuffer(content if self.rank == 0 else b"", np.uint8)
        return content if self.size == 1 else self.gather(torch.tensor(own)).numpy().tobytes()

    def mean(self, values: list[Tensor], count: int) -> list[Tensor]:
        """Of what each replica found for its `count` nodes, in one exchange."""
        if self.size == 1:
            return values
        flat = torch.cat([*(each.flatten() for each in values), values[0].new_ones(1)])
        total = self.sum(flat * count)
        parts = (total[:-1] / total[-1]).split([each.numel() for each in values])
        return [part.view(each.shape) for part, each in zip(parts, values, strict=True)]

    def leave(self) -> None:
        self._backend = None


ALONE = ReplicaGroup()
_groups: WeakKeyDictionary[Replica, ReplicaGroup] = WeakKeyDictionary()


@contextmanager
def joined(replica: Replica | None, device: str) -> Iterator[ReplicaGroup]:
    """The group lasts for all of a job's fits. A failure leaves it, so that no peer waits."""
    if replica is None:
        yield ALONE
        return
    group = _groups[replica] = _groups.get(replica) or ReplicaGroup(replica, device)
    try:
        yield group
    except BaseException:
        _groups.pop(replica).leave()
        raise


def _connect(replica: Replica, device: str) -> tuple[Any, str]:
    """NCCL if each replica has a GPU of its own, else gloo. Left alone, torch would listen on
    every interface, and not only on the one that leads to rank 0.
    """
    rank, size, timeout = replica.rank, replica.size, timedelta(seconds=replica.timeout_seconds)
    family, *_, first = socket.getaddrinfo(replica.host, replica.port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as route:
        route.connect(first)  # Sends nothing.
        address = route.getsockname()[0]
    listener = socket.create_server(first, family=family).detach() if rank == 0 else None
    store = _distributed.TCPStore(
        replica.host, replica.port, size, rank == 0, timeout, master_listen_fd=listener
    )
    on_gpu = torch.device(device).type == "cuda" and _distributed.is_nccl_available()
    store.set(f"gpu{rank}", str(torch.cuda.get_device_properties(device).uuid) if on_gpu else "")
    if len({store.get(f"gpu{each}") for each in range(size)} - {b""}) == size:
        _point_nccl_at(address, family)
        return _distributed.ProcessGroupNCCL(store, rank, size, timeout), device
    gloo = _distributed.ProcessGroupGloo
    options = gloo._Options()
    options._devices, options._timeout = [gloo.create_device(hostname=address)], timeout
    return gloo(store, rank, size, options), "cpu"


def _point_nccl_at(address: str, family: int) -> None:
    """NCCL opens sockets of its own, and takes an interface only from the environment."""
    for name, entries in psutil.net_if_addrs().items():
        if any(entry.address.partition("%")[0] == address for entry in entries):
            os.environ.setdefault("NCCL_SOCKET_IFNAME", f"={name}")  # Without "=", it is a prefix.
            os.environ.setdefault("NCCL_SOCKET_FAMILY", socket.AddressFamily(family).name)


@contextmanager
def _losses() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise JobError(
            "A replica stopped, or did not answer in time. See that the workers can reach each "
            "other, or lower replicas.",
            code="replica_lost",
        ) from error
