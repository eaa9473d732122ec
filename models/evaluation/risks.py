"""From a fit's logits to risks that are true of the unlabelled nodes, and a threshold for them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.graph import TRAIN, UNLABELLED
from steadygraph.models.evaluation.alerts import Alerts, threshold_on
from steadygraph.models.evaluation.calibration import Calibration, Logits
from steadygraph.models.evaluation.logistic import Floats
from steadygraph.models.evaluation.mixture import hidden_positives
from steadygraph.models.evaluation.selection import FEWEST_UNLABELLED, LabelSelection
from steadygraph.models.review.expectation import Doubt, shift_to
from steadygraph.models.tasks.positive_class import Sought, by_rarity
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.dataset import Dataset

_TEMPERATURE_DEVIATION = 0.35
_DRIFT = 0.3
"""In log odds: how far the base rate of nodes that no label speaks of may be from the labels'."""


def calibrate(
    dataset: Dataset,
    val_logits: Logits,
    task: Task,
    chosen: LabelSelection | None,
    config: ModelConfig,
    logits: Logits,
) -> tuple[Calibration, Alerts | None]:
    """`logits` are those of all of the dataset's nodes."""
    labels, sought = dataset.labels[dataset.val], task.sought
    if not (sought and sought.sure) and len(dataset.classes) == 2 and dataset.mixture is None:
        sought = _rarer_class(dataset, val_logits, logits, sought)
    calibration = Calibration.fit(val_logits, labels)
    if sought is None or sought.name not in dataset.classes:
        return calibration, None
    positive, queue = dataset.classes.index(sought.name), None
    truth = labels == positive
    doubt = doubt_of_a_sample(calibration.risks(val_logits, positive))
    found, weights = None, np.ones(len(labels))
    if dataset.mixture is not None and dataset.mixture.any() and truth.any():
        queue, found = logits[dataset.mixture], hidden_positives(dataset, logits, positive)
        weights = truth * weights  # The others are not known to be negative.
        if task.ripening is not None:  # A new event may also be a case that will be reported.
            shares = truth.mean() + (~truth).mean() * found[1]
            queue, found = val_logits, (dataset.val.astype(np.intp), shares)
    elif chosen is not None:
        queue = logits[~task.examples.labelled[dataset.positions] & _is_ranked(dataset, positive)]
        found = chosen.sample, chosen.shares if positive == chosen.positive else 1 - chosen.shares
        weights = np.nan_to_num(chosen.weights[dataset.positions][dataset.val] - 1)
    if found is not None:
        sample, shares = found
        low, share, high = np.quantile(shares, [0.04, 0.5, 0.96])
        doubt, held_out = (low / share, high / share), (val_logits, truth, weights)
        calibration = _with_share(calibration, positive, logits[sample], share, held_out)

    if queue is not None and len(queue) >= FEWEST_UNLABELLED:
        risks = calibration.risks(queue, positive)
        threshold = threshold_on(risks, risks, config.target_precision)
    else:
        threshold = threshold_on(
            calibration.risks(val_logits, positive), truth, config.target_precision
        )
    types = _unranked_types(dataset, positive)
    return calibration, Alerts(positive, calibration, threshold, types, sought.reason, doubt)


def _with_share(
    calibration: Calibration,
    positive: int,
    unlabelled: Logits,
    share: float,
    held_out: tuple[Logits, NDArray[np.bool_], Floats],
) -> Calibration:
    """The likeliest calibration under which `share` of these unlabelled nodes is positive.

    With the share fixed, a class's held-out nodes are a sample of that class however many were
    labelled. So the positives count in full, though each stands for few unlabelled nodes.
    """
    logits, truth, weights = held_out
    for side in (truth, ~truth):
        own = weights[side]
        weights = np.where(side, weights * own.sum() / max(own @ own, 1e-12), weights)

    def tempered(log_factor: float) -> Calibration:
        plain = Calibration(calibration.temperature * float(np.exp(log_factor)), 0, positive)
        odds = plain.log_odds(unlabelled, positive)
        return replace(plain, shift=shift_to(odds, share * len(odds)))

    def cost(log_factor: float) -> float:
        odds = tempered(log_factor).log_odds(logits, positive)
        fit = weights @ log_expit(np.where(truth, odds, -odds))
        return float(log_factor**2 / (2 * _TEMPERATURE_DEVIATION**2) - fit)

    return tempered(minimize_scalar(cost, bounds=(-2, 2), options={"xatol": 0.01}).x)


def doubt_of_a_sample(risks: Floats) -> Doubt:
    """Of a calibration on validation nodes with these risks, for nodes that come later."""
    reach = 1.645 * np.sqrt(1 / (risks @ (1 - risks) + 0.25) + _DRIFT**2)
    odds = np.log(risks) - np.log1p(-risks) if len(risks) else np.zeros(1)
    low, middle, high = (expit(odds + shift).sum() for shift in (-reach, 0, reach))
    return float(low / middle), float(high / middle)


def _rarer_class(
    dataset: Dataset, val_logits: Logits, logits: Logits, presumed: Sought | None
) -> Sought:
    labelled = dataset.graph.labels != UNLABELLED
    rest = logits[~labelled & dataset.graph.of_their_types(labelled)]
    return by_rarity(
        dataset.classes,
        np.bincount(dataset.labels[dataset.labels != UNLABELLED], minlength=2),
        (val_logits[:, 1] - val_logits[:, 0], dataset.labels[dataset.val]),
        rest[:, 1] - rest[:, 0],
        presumed,
    )


def _is_ranked(dataset: Dataset, positive: int) -> NDArray[np.bool_]:
    """Not so the types without labels, and those whose only labels are positives that all train.

    From a few confirmed products, a model learns that every product is bad, and no figure shows it.
    """
    graph, telling = dataset.graph, dataset.labels != UNLABELLED
    if (held_out := telling & (dataset.split != TRAIN)).any():
        telling &= (dataset.labels != positive) | graph.of_their_types(held_out)
    return graph.of_their_types(telling)


def _unranked_types(dataset: Dataset, positive: int) -> tuple[str, ...]:
    if (types := dataset.graph.node_types) is None:
        return ()
    absent = np.unique(types.codes[~_is_ranked(dataset, positive)])
    return tuple(types.names[code] for code in absent if code >= 0)
