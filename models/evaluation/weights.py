"""Sample weights: those that a fit applies, and those that a job serves."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.estimators.estimator import Weights
from steadygraph.models.evaluation.chances import LabelChances
from steadygraph.models.evaluation.selection import LabelSelection
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.weighting import starting_weights
from steadygraph.schemas.results import DebiasSummary

_TEMPER = 0.5
_MOST = 4.0


def training_weights(
    inclusion: NDArray[np.float32] | None, labels: NDArray[np.int32]
) -> NDArray[np.float32] | None:
    """One weight a node, which is 1 for a label that came from no draw. None if none did.

    A drawn node stands for 1/π nodes. Those weights span three orders of magnitude, which would
    leave a few verdicts to decide everything, so they are tempered, scaled to mean 1 and clipped.
    """
    if inclusion is None or not (drawn := (inclusion > 0) & (labels != UNLABELLED)).any():
        return None
    tempered = inclusion[drawn] ** -_TEMPER
    weights = np.ones(len(labels), np.float32)
    weights[drawn] = np.clip(tempered / tempered.mean(), 1 / _MOST, _MOST)
    return weights


def with_chances(dataset: Dataset, chances: LabelChances) -> Dataset:
    """`ipw-dvd` weighs a drawn training node by its chance, so nothing else may do so again."""
    given = dataset.label_weights
    if given is not None:
        given = np.where(dataset.known == UNLABELLED, given, np.float32(1))
    return replace(dataset, inverse_chances=chances.weights, label_weights=given)


def served_weights(
    dataset: Dataset,
    learned: Weights | None,
    chosen: LabelSelection | None,
    chances: LabelChances | None,
) -> tuple[NDArray[np.float32] | None, DebiasSummary]:
    """For the dataset's nodes, at mean 1 over those that train: the inverse of the chance of a
    label, times the weight that the fit learned, if it was trained with one."""
    inverse = None if chances is None else chances.weights
    if chosen is not None:
        inverse = chosen.weights[dataset.positions]
    if learned is None and inverse is None:
        return None, DebiasSummary(method="none", applied=False)
    own, summary = learned or (np.ones(len(dataset.train)), DebiasSummary(method="ipw"))
    if inverse is not None:
        inverse = inverse[dataset.train]
        if (start := starting_weights(dataset, summary.method)) is not None:
            own = own / start.numpy()  # The chances must not count twice.
        # A refit also trains on the test's labels, whose chances were not estimated.
        own = np.nan_to_num(inverse, nan=np.nanmedian(inverse)) * own
        own /= own.mean()
        size = float(len(own) / np.mean(own**2))
        found = {"selection": chosen is not None, "effective_sample_size": size}
        summary = summary.model_copy(update=found)
    weights = np.full(len(dataset.labels), np.nan, np.float32)
    weights[dataset.train] = own
    return weights, summary
