"""What training, `auto`, stored models, online scoring and anomaly scores ask of any model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.models.estimators.batch import Batch, Floats, Reader
from steadygraph.models.nn.backbones.network import Builder
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime
from steadygraph.schemas.results import DebiasSummary

State = tuple[dict[str, Any], dict[str, NDArray[Any]]]
"""A description in JSON values, and named arrays."""
Weights = tuple[Floats, DebiasSummary]
"""Sample weights at mean 1, in the order of `Dataset.train`, and their summary."""
Stop = Callable[[int], bool]
"""Asked after each epoch or round, by its number, whether that one is the last."""


@dataclass(frozen=True)
class Prediction:
    """A row for each node of a batch."""

    logits: Floats
    own_logits: Floats
    """What a node's own features and edges say, without its neighbours and without the guard."""
    beta: Floats | None = None
    residual: Floats | None = None


@dataclass(frozen=True)
class Shape:
    """What a stored estimator must fit."""

    features: int
    classes: int
    columns: int
    """Those of the featurizer's table, of which the first `local` need no neighbour."""
    local: int
    backbone: Builder | None = None
    """Makes a network whose code is the user's own."""


class Estimator(Protocol):
    kind: ClassVar[str]
    """Its name in stored models."""

    @property
    def hops(self) -> int:
        """How far it passes messages itself. The featurizer's table has a reach of its own."""

    @property
    def readers(self) -> tuple[Reader, ...]:
        """All that `estimate` asks of the featurizer's table, through `Batch.each`."""

    @property
    def has_amp(self) -> bool:
        """Whether its estimates have β, which then shapes them."""

    def estimate(self, batch: Batch) -> Prediction: ...

    def learn_weights(self, dataset: Dataset, config: ModelConfig, device: str) -> Weights:
        """DVD weights as a diagnostic, for the dataset and config of a fit that had none."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        """The state may come from anywhere. Whatever is wrong with it raises `ValueError`."""


@dataclass(frozen=True)
class Fitted:
    """An estimator, and how its fit went."""

    estimator: Estimator
    config: ModelConfig
    """As it was asked for."""
    val_logits: Floats
    """In the order of `Dataset.val`."""
    sample_weights: Floats | None
    debias: DebiasSummary
    epochs: int
    best_epoch: int
    seconds: float
    weight: float = 1.0
    """Of its logits, among the members of an ensemble."""


class Fitting(Protocol):
    def __call__(
        self,
        dataset: Dataset,
        config: ModelConfig,
        runtime: Runtime,
        name: str | None = None,
        stop: Stop | None = None,
    ) -> Fitted:
        """`config` is resolved, and `name` labels the epochs in the history."""


def nested(arrays: dict[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    return {prefix + name: np.asarray(array) for name, array in arrays.items()}


def unnested(arrays: dict[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    names = (name for name in arrays if name.startswith(prefix))
    return {name.removeprefix(prefix): arrays[name] for name in names}
