"""A weighted sum of other estimators' logits, and the table of all kinds of estimator."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

from steadygraph.config.model import ModelConfig
from steadygraph.models.estimators.batch import Batch, Floats, Reader
from steadygraph.models.estimators.estimator import (
    Estimator,
    Fitting,
    Prediction,
    Shape,
    State,
    Weights,
    nested,
    unnested,
)
from steadygraph.models.estimators.files import Arrays
from steadygraph.models.estimators.network import NetworkEstimator, fit_network
from steadygraph.models.estimators.trees import Trees, fit_trees
from steadygraph.models.training.dataset import Dataset

KINDS: dict[str, tuple[type[Estimator], Fitting]] = {
    "network": (NetworkEstimator, fit_network),
    "trees": (Trees, fit_trees),
}
"""A `model` that is not listed is a backbone, and so a network."""

_MOST_MEMBERS = 16


def fitting_of(config: ModelConfig) -> Fitting:
    return KINDS.get(config.model, KINDS["network"])[1]


def weighted_sum(weights: Iterable[float], logits: list[Floats]) -> Floats:
    first, *others = (float(weight) * each for weight, each in zip(weights, logits, strict=True))
    return sum(others, first)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A lone model is the case of one member with weight 1."""

    kind: ClassVar[str] = "ensemble"

    members: tuple[Estimator, ...]
    """The one with the largest share first."""
    weights: tuple[float, ...]

    @property
    def hops(self) -> int:
        return max(member.hops for member in self.members)

    @property
    def readers(self) -> tuple[Reader, ...]:
        return tuple(reader for member in self.members for reader in member.readers)

    @property
    def reads_features(self) -> bool:
        """Whether a member reads the transform's output itself, and not through the table."""
        return not all(member.readers for member in self.members)

    @property
    def reads_table(self) -> bool:
        return bool(self.readers)

    @property
    def has_amp(self) -> bool:
        return any(member.has_amp for member in self.members)

    def estimate(self, batch: Batch) -> Prediction:
        estimates = [member.estimate(batch) for member in self.members]
        logits = weighted_sum(self.weights, [each.logits for each in estimates])
        own = weighted_sum(self.weights, [each.own_logits for each in estimates])
        amp = next((each for each in estimates if each.beta is not None), estimates[0])
        return Prediction(logits, own, amp.beta, amp.residual)

    def learn_weights(self, dataset: Dataset, config: ModelConfig, device: str) -> Weights:
        """Those of the first member, whose `config` this is."""
        return self.members[0].learn_weights(dataset, config, device)

    def to_state(self) -> State:
        members = []
        arrays: Arrays = {}
        for place, (member, weight) in enumerate(zip(self.members, self.weights, strict=True)):
            description, own = member.to_state()
            members.append(description | {"kind": member.kind, "weight": weight})
            arrays |= nested(own, f"{place}.")
        return {"members": members}, arrays

    @classmethod
    def from_state(cls, state: State, shape: Shape) -> Self:
        stored, arrays = state[0]["members"], state[1]
        weights = tuple(float(member["weight"]) for member in stored)
        if not (0 < len(weights) <= _MOST_MEMBERS and all(map(math.isfinite, weights))):
            raise ValueError("its members are wrong")
        members = (
            KINDS[member["kind"]][0].from_state((member, unnested(arrays, f"{place}.")), shape)
            for place, member in enumerate(stored)
        )
        return cls(tuple(members), weights)
