"""A job's risks: their calibration, the threshold for alerts, and what that threshold gives."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import required
from steadygraph.graphs.graph import SPLIT_NAMES, TEST, TRAIN, UNLABELLED, VAL, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.models.evaluation.alerts import Alerts, rule_of, threshold_on
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.jobs.fitting import Trained
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.positive_class import Sought, by_rarity
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.dataset import Dataset
from steadygraph.schemas.common import Message
from steadygraph.schemas.results import Mixture, OperatingPoint


@dataclass(frozen=True)
class Calibrated:
    probabilities: Calibration
    """A published model's stay as they are; only its risks are calibrated."""
    alerts: Alerts | None
    label_frequency: float | None
    sought: Sought | None
    warnings: list[Message]


def calibrate(
    trained: Trained, task: Task, config: ModelConfig, everyone: NDArray[np.float32]
) -> Calibrated:
    """`everyone` has the logits of all of the dataset's nodes."""
    dataset, logits = trained.choice.dataset, trained.val_logits
    labels, frequency, sought = dataset.labels[dataset.val], None, task.sought
    if sought is None and len(dataset.classes) == 2:
        sought = _rarer_class(dataset, logits, everyone)
    name = sought and sought.name
    positive = dataset.classes.index(name) if name in dataset.classes else None
    if task.mixture is not None and (labels == positive).any():
        calibration, frequency = Calibration.of_mixture(logits, labels, required(positive))
    else:
        calibration = Calibration.fit(logits, labels)
    probabilities = calibration if config.model in ("auto", "trees") else Calibration()
    if positive is None:
        return Calibrated(probabilities, None, None, None, [])

    alerts = Alerts(positive, calibration, 0.5, _unranked_types(dataset, positive))
    warnings: list[Message] = []
    if config.alert_budget is None:
        risks = calibration.risks(logits, positive)
        threshold, warnings = threshold_on(risks, labels == positive, config.target_precision)
        alerts = replace(alerts, threshold=threshold)
    return Calibrated(probabilities, alerts, frequency, sought, warnings)


def _rarer_class(
    dataset: Dataset, val_logits: NDArray[np.float32], everyone: NDArray[np.float32]
) -> Sought:
    labelled = dataset.graph.labels != UNLABELLED
    rest = everyone[~labelled & dataset.graph.of_their_types(labelled)]
    return by_rarity(
        dataset.classes,
        np.bincount(dataset.labels[dataset.labels != UNLABELLED], minlength=2),
        (val_logits[:, 1] - val_logits[:, 0], dataset.labels[dataset.val]),
        rest[:, 1] - rest[:, 0],
    )


def _unranked_types(dataset: Dataset, positive: int) -> tuple[str, ...]:
    """Those without labels, and those whose only labels are positives that all train.

    From a few confirmed products, a model learns that every product is bad, and no figure shows it.
    """
    if (types := dataset.graph.node_types) is None:
        return ()
    telling = dataset.labels != UNLABELLED
    held_out = types.codes[telling & (dataset.split != TRAIN)]
    if len(held_out):
        telling &= (dataset.labels != positive) | np.isin(types.codes, held_out)
    absent = np.setdiff1d(types.codes, types.codes[telling])
    return tuple(types.names[code] for code in absent if code >= 0)


def operating_point(
    model: StoredModel,
    nodes: NodeScores,
    graph: Graph,
    framed: Graph,
    tested: NodeScores | None = None,
) -> OperatingPoint | None:
    """`framed` is `graph` with the labels that the metrics take. After a refit, `tested` has the
    scores of the fit that had not seen the held-out nodes."""
    if model.alerts is None or nodes.alert is None:
        return None
    point = OperatingPoint(
        threshold=model.alerts.threshold,
        rule=rule_of(model.card.config),
        alerts=int(nodes.alert[graph.labels == UNLABELLED].sum()),
    )
    positive = np.array([*(name == model.positive_class for name in framed.classes), False])
    alerts = required((tested or nodes).risk) >= point.threshold
    for part in (TEST, VAL):
        held_out = (nodes.split == part) & (framed.labels != UNLABELLED)
        truth, alert = positive[framed.labels[held_out]], alerts[held_out]
        if truth.any():
            point.measured_on, point.recall = SPLIT_NAMES[part], float(alert[truth].mean())
            point.precision = float(truth[alert].mean()) if alert.any() else None
            break
    return point


def mixture_of(task: Task, calibrated: Calibrated) -> Mixture | None:
    if (frequency := calibrated.label_frequency) is None:
        return None
    graph = task.graph
    known = int((graph.labels == graph.classes.index(required(task.positive_class))).sum())
    remaining = min(round(known * (1 - frequency) / frequency), int(required(task.mixture).sum()))
    return Mixture(known_positives=known, label_frequency=frequency, remaining_positives=remaining)
