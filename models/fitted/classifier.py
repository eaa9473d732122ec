"""A trained network with all that stands before and after it: features, guard, temperature."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from scipy import sparse

from steadygraph.config.model import ModelConfig
from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.models.anomaly.evidence import Evidence
from steadygraph.models.anomaly.guard import Guard
from steadygraph.models.backbones.network import Network
from steadygraph.models.methods.amp import AdaptiveMessagePassing
from steadygraph.models.ops.view import View
from steadygraph.models.training.forward import own_logits, run_network

Floats = NDArray[np.float32]

# The AMP that gives β where `auto` chose a network without one.
_ADDED_STEPS = 10
_ADDED_LAMBDA = 0.5


@dataclass(frozen=True)
class Estimate:
    """What a classifier makes of each of a view's targets."""

    logits: Floats
    probabilities: Floats
    own_logits: Floats
    beta: Floats | None
    residual: Floats | None
    uses_edges: bool


@dataclass(frozen=True)
class Classifier:
    network: Network
    config: ModelConfig
    """The network's own, which under `auto` is the winner's."""
    transform: FeatureTransform
    guard: Guard | None
    """None if the guard is off."""
    temperature: float
    adds_beta: bool
    """Whether β comes from AMP on the network's own logits, which changes no prediction."""

    @property
    def hops(self) -> int:
        return max(self.network.hops, _ADDED_STEPS * self.adds_beta)

    def guarded(self, features: Features) -> NDArray[np.bool_] | None:
        return None if self.guard is None else self.guard.check(features)

    def read(self, view: View, own: Floats | None = None) -> Estimate:
        """`own` are the targets' own logits, if they are already known."""
        outputs = run_network(self.network, view)
        own = own_logits(self.network, view) if own is None else own
        if not (np.isfinite(outputs.logits).all() and np.isfinite(own).all()):
            raise InvalidInputError(
                "The model's output is not a finite number for some nodes. Look for extreme edge "
                "weights, or train again with a lower params.learning_rate.",
                code="non_finite_output",
            )
        beta, residual = outputs.beta, outputs.residual
        if self.adds_beta:
            beta, residual = _added_amp(own, view)
        if beta is not None and residual is not None and view.guarded is not None:
            # AMP saw zeros in place of these nodes' logits, and its figures describe the zeros.
            rows = np.flatnonzero(view.guarded)
            residual[rows] = np.linalg.norm(own[rows] - outputs.logits[rows], axis=1)
            beta[rows] = 1
        probabilities = (torch.from_numpy(outputs.logits) / self.temperature).softmax(dim=1).numpy()
        return Estimate(outputs.logits, probabilities, own, beta, residual, self.network.hops > 0)


def evidence_of(
    estimate: Estimate,
    features: Features,
    adjacency: sparse.csr_array,
    ids: pl.Series,
    guarded: NDArray[np.bool_] | None,
) -> Evidence:
    """For the nodes in `ids`, which are the first that `estimate` covers."""
    count = len(ids)
    return Evidence(
        features=features,
        adjacency=adjacency,
        ids=ids,
        guarded=guarded,
        own_logits=estimate.own_logits[:count],
        logits=estimate.logits[:count],
        residual=None if estimate.residual is None else estimate.residual[:count],
        uses_edges=estimate.uses_edges,
    )


def _added_amp(own: Floats, view: View) -> tuple[Floats, Floats]:
    logits = view.silence_guarded(torch.from_numpy(own).to(view.device))
    _, beta, residual = AdaptiveMessagePassing(_ADDED_STEPS, _ADDED_LAMBDA)(logits, view)
    return beta.cpu().numpy(), residual.cpu().numpy()
