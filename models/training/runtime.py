"""What passes between a computation and whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from steadygraph.schemas.jobs import Epoch

if TYPE_CHECKING:
    from steadygraph.models.backbones.network import Builder


@dataclass(frozen=True)
class Step:
    """A sign of life, with the share of the whole computation that is done."""

    fraction: float
    stage: str
    epoch: Epoch | None = None


class Checkpoints(Protocol):
    """Where a computation keeps its state, so that a retry ends as an undisturbed run would."""

    def due(self) -> bool:
        """Whether enough time has passed for a save to be worth its cost."""

    def save(self, key: str, state: bytes) -> None: ...

    def load(self, key: str) -> bytes | None: ...


@dataclass(frozen=True, eq=False)
class Replica:
    """One of `size` workers that make the same fits together. Rank 0 listens at `host`."""

    rank: int
    size: int
    host: str
    port: int
    timeout_seconds: float
    """How long one waits for another, at the start and at each exchange."""


@dataclass(frozen=True)
class Runtime:
    """The surroundings of one computation. `on_step` may raise to stop it."""

    device: str = "cpu"
    on_step: Callable[[Step], None] = lambda step: None
    checkpoints: Checkpoints | None = None
    backbone: "Builder | None" = None
    """Makes the network in place of the one that the config names."""
    replica: Replica | None = None

    def within(self, start: float, end: float) -> "Runtime":
        """For a part of the computation, whose progress runs between these two fractions."""

        def on_step(step: Step) -> None:
            self.on_step(replace(step, fraction=start + step.fraction * (end - start)))

        return replace(self, on_step=on_step)
