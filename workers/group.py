"""How the replicas of a job wait for each other."""

import socket
from collections.abc import Callable

from steadygraph.errors import InvalidInputError
from steadygraph.models.training.runtime import Replica
from steadygraph.settings import Settings
from steadygraph.store.attempts import Attempt, AttemptLostError
from steadygraph.store.store import Store

_PATIENCE = 0.8
"""As a share of `stall_seconds`. A replica that waited longer would be taken for stalled."""


def gather(attempt: Attempt, store: Store, pause: Callable[[], None]) -> tuple[Replica, str]:
    """Wait until the group is whole. Returns this worker's part in it, and `cpu` or `cuda`."""
    while (group := store.groups.of(attempt)).address is None:
        if attempt.rank == 0 and not group.open_seats:
            attempt.start_group(_free_address(store.settings))
            continue
        if attempt.rank == 0 and not group.can_fill:  # Workers have left since the claim.
            attempt.hand_back()
            raise AttemptLostError
        waiting = f"waiting for {group.open_seats} of {attempt.config.replicas} replicas"
        attempt.report(store.jobs.get(attempt.id).progress.model_copy(update={"stage": waiting}))
        pause()
    host, _, port = group.address.rpartition(":")
    size, patience = attempt.config.replicas, _PATIENCE * store.settings.stall_seconds
    return Replica(attempt.rank, size, host, int(port), patience), group.device


def _free_address(settings: Settings) -> str:
    """Embedded, all workers are on one machine, and nothing need listen beyond it."""
    host = settings.replica_host or (socket.gethostname() if settings.broker_url else "127.0.0.1")
    try:
        with socket.create_server((host, 0)) as probe:
            return "{}:{}".format(*probe.getsockname())
    except OSError:
        raise InvalidInputError(
            "The leading worker cannot listen for its replicas. Set its STEADYGRAPH_REPLICA_HOST "
            "to an IPv4 address of its own that the other workers can reach.",
            code="invalid_setting",
        ) from None
