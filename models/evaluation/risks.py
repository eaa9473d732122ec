"""From a fit's logits to risks that are true of the unlabelled nodes, and a threshold for them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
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
_LEAST_DRIFT = 0.15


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
    positive = dataset.classes.index(sought.name)
    truth, weights = labels == positive, np.ones(len(labels))
    of_events = task.periods is not None and task.examples.are_events
    drift = _drift(dataset, task, positive) if of_events else _DRIFT
    doubt = doubt_of_a_sample(calibration.risks(val_logits, positive), drift)
    unlabelled = ~task.examples.labelled[dataset.positions] & _is_ranked(dataset, positive)
    found, risks, passed_over = None, np.empty(0), None
    if dataset.mixture is not None and dataset.mixture.any() and truth.any():
        unlabelled, found = dataset.mixture, hidden_positives(dataset, logits, positive, of_events)
        weights = truth * weights  # The others are not known to be negative.
    elif chosen is not None:
        found = chosen.sample, chosen.shares if positive == chosen.positive else 1 - chosen.shares
        weights = np.nan_to_num(chosen.weights[dataset.positions][dataset.val] - (not of_events))
    held_out = val_logits, truth, weights
    if found is not None and of_events:
        # A new event may yet get a label, so it is like all of the validation period. An old one
        # that was passed over is like the unlabelled ones, which may hold far fewer cases.
        (sample, shares), times = found, task.examples.times[dataset.positions]
        blank = np.flatnonzero(unlabelled & (times > required(task.periods).end_of_training))
        period = np.union1d(blank, dataset.val)
        cases = truth.sum() + len(blank) * shares
        share = float(np.median(cases)) / len(period)
        calibration = _with_share(calibration, positive, logits[period], share, held_out)
        odds = calibration.log_odds(logits[sample], positive)
        shift = shift_to(odds, float(np.median(shares)) * len(odds))
        until, waiting = _end_of_labelling(task), task.examples.times[~task.examples.labelled]
        delay = task.ripening.delay if task.ripening and task.mixture is not None else 0
        passed_over = until, shift, delay
        risks = np.r_[
            calibration.risks(logits[period], positive),
            calibration.risks(logits[blank], positive, shift),
        ]
        old = (np.isfinite(waiting) & (waiting <= until)).sum()
        left = max((waiting > until).sum(), 1) * cases / len(period) + old * shares
        reach = np.hypot(np.log(doubt), np.log(_doubt_of(left)))
        doubt = float(np.exp(-reach[0])), float(np.exp(reach[1]))
    elif found is not None:
        sample, share, doubt = found[0], float(np.median(found[1])), _doubt_of(found[1])
        calibration = _with_share(calibration, positive, logits[sample], share, held_out)
        risks = calibration.risks(logits[unlabelled], positive)

    if len(risks) >= FEWEST_UNLABELLED:
        threshold = threshold_on(risks, risks, config.target_precision)
    else:
        risks = calibration.risks(val_logits, positive)
        threshold = threshold_on(risks, truth, config.target_precision)
    types = _unranked_types(dataset, positive)
    return calibration, Alerts(
        positive, calibration, threshold, types, sought.reason, doubt, passed_over=passed_over
    )


def _doubt_of(draws: Floats) -> Doubt:
    low, middle, high = np.quantile(draws, [0.04, 0.5, 0.96])
    return float(low / middle), float(high / middle)


def _end_of_labelling(task: Task) -> float:
    """Of the upload's labels. A few late ones do not show that all up to them was looked at."""
    examples, end = task.examples, required(task.periods).end_of_validation
    times = examples.times[examples.labelled & ~examples.reviewed & ~task.too_young]
    return max(float(np.quantile(times, 0.99, method="higher")), end) if len(times) else end


def _drift(dataset: Dataset, task: Task, positive: int) -> float:
    """How far the log odds of the class have moved from one fifth of the labels to the next."""
    nodes = np.r_[dataset.train, dataset.val]
    nodes = nodes[np.argsort(task.examples.times[dataset.positions][nodes], kind="stable")]
    ends = np.linspace(0, len(nodes), 21).astype(int)
    running = np.r_[0, np.cumsum(dataset.labels[nodes] == positive)][ends]
    cases = running[4:] - running[:-4] + 0.5
    others = ends[4:] - ends[:-4] + 1 - cases
    odds, noise = np.log(cases / others), 1 / cases + 1 / others
    excess = np.mean((odds[4:] - odds[:-4]) ** 2 - noise[4:] - noise[:-4])
    return float(np.sqrt(max(excess, _LEAST_DRIFT**2)))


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


def doubt_of_a_sample(risks: Floats, drift: float = _DRIFT) -> Doubt:
    """Of a calibration on validation nodes with these risks, for nodes that come later."""
    reach = 1.645 * np.sqrt(1 / (risks @ (1 - risks) + 0.25) + drift**2)
    odds = np.log(risks) - np.log1p(-risks) if len(risks) else np.zeros(1)
    low, middle, high = (expit(odds + shift).sum() for shift in (-reach, 0, reach))
    return float(low / middle), float(high / middle)


def _rarer_class(
    dataset: Dataset, val_logits: Logits, logits: Logits, presumed: Sought | None
) -> Sought:
    labelled = dataset.graph.labels != UNLABELLED
    rest = logits[~labelled & dataset.graph.of_their_types(labelled)]
    counts = np.bincount(dataset.labels[dataset.labels != UNLABELLED], minlength=2)
    # Events are labelled in bulk, by account or by kind, so the others' scores say little. They
    # do not overrule a 1 that is also the rarer label.
    if dataset.as_of and presumed and presumed.name == dataset.classes[counts.argmin()]:
        return presumed
    return by_rarity(
        dataset.classes,
        counts,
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
