"""What passes between a computation and whoever runs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from steadygraph.schemas.jobs import Epoch

if TYPE_CHECKING:
    from steadygraph.models.nn.backbones.network import Builder


@dataclass(frozen=True)
class Step:
    """A sign of life, with the share of the whole computation that is done."""

    fraction: float
    stage: str
    epoch: Epoch | None = None
    limit: tuple[float, float] | None = None
    """Under a time budget: the seconds that are left, and the fraction that they will reach."""


class Checkpoints(Protocol):
    """Where a computation keeps its state, so that a retry ends as an undisturbed run would."""

    def due(self) -> bool:
        """Whether enough time has passed for a save to be worth its cost."""

    def save(self, key: str, state: bytes) -> None: ...

    def load(self, key: str) -> bytes | None: ...


class Team(Protocol):
    """Idle workers, who may take over blocks of a large job's scoring."""

    def call(self, plan: bytes) -> None: ...

    def received(self, key: str) -> bytes | None:
        """What another worker of the job has saved under this key."""

    def dismiss(self) -> None: ...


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
    team: Team | None = None

    def stage(self, name: str) -> Callable[[float], None]:
        """Reports the share that is done, under this name."""
        return lambda share: self.on_step(Step(share, name))

    def within(self, start: float, end: float) -> "Runtime":
        """For a part of the computation, whose progress runs between these two fractions."""

        def placed(fraction: float) -> float:
            return start + fraction * (end - start)

        def on_step(step: Step) -> None:
            limit = step.limit and (step.limit[0], placed(step.limit[1]))
            self.on_step(Step(placed(step.fraction), step.stage, step.epoch, limit))

        return replace(self, on_step=on_step)
