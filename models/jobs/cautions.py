"""What a reader of a train job's result could otherwise get wrong."""

import math
from collections.abc import Iterator

import numpy as np

from steadygraph.config.model import ModelConfig
from steadygraph.graphs.wording import listed
from steadygraph.models.estimators.network import NetworkEstimator
from steadygraph.models.estimators.trees import Trees
from steadygraph.models.features.plan import MOST_FOR_ALL_COLUMNS
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.table import FittedRows
from steadygraph.schemas.common import Message
from steadygraph.schemas.metrics import SplitMetrics
from steadygraph.schemas.results import JobResult

_LOW_AUROC = 0.65
_SLACK = 0.02


def cautions(result: JobResult, model: StoredModel, dataset: Dataset) -> list[Message]:
    found = (*_of_the_model(model, dataset), *_of_the_result(result, model.card.config))
    return [Message(code=code, message=message) for code, message in found]


def _of_the_model(model: StoredModel, dataset: Dataset) -> Iterator[tuple[str, str]]:
    classifier = model.classifier
    if dataset.as_of and classifier.transform.structural and classifier.estimator.reads_features:
        yield (
            "looks_ahead",
            "This model knows a node by the ids of all its neighbours, later ones too. Set "
            "params.edge_activity to score each node as of its time.",
        )
    if (alerts := model.alerts) and alerts.threshold == 0.5 and not model.card.config.alert_budget:
        yield (
            "default_threshold",
            "No validation node has the positive class, so the threshold is a risk of 0.5.",
        )
    networks = (
        each for each in model.classifier.estimator.members if isinstance(each, NetworkEstimator)
    )
    size = max((each.config.params.batch_size or 0 for each in networks), default=0)
    if size and not model.card.config.params.batch_size:
        yield (
            "sampled_batches",
            f"The graph did not fit in memory at once, so it was trained in batches of {size:,} "
            "nodes. Set params.batch_size to that to repeat the result.",
        )
    featurizer = model.classifier.featurizer
    if featurizer is not None and featurizer.plan.left_out:
        yield (
            "fewer_columns",
            f"The graph has more than {MOST_FOR_ALL_COLUMNS:,} edge rows, so fewer columns of a "
            "node's partners were read, and costly columns that did not help on a sample of the "
            f"labels were left out ({', '.join(featurizer.plan.left_out)}).",
        )
    has_trees = any(isinstance(each, Trees) for each in model.classifier.estimator.members)
    if has_trees and (count := len(FittedRows.of(dataset).train)) < len(dataset.train):
        yield (
            "sampled_labels",
            f"The trees learned from {count:,} of the {len(dataset.train):,} training nodes, to "
            "bound their memory. The largest classes were thinned, and weighted to make up for it.",
        )


def _of_the_result(result: JobResult, config: ModelConfig) -> Iterator[tuple[str, str]]:
    if (point := result.operating_point) and point.alerts > (config.alert_budget or point.alerts):
        yield (
            "tied_risks",
            f"The model cannot tell the {point.alerts:,} riskiest nodes apart, so all are alerts, "
            "which is more than alert_budget.",
        )
    if (
        point
        and config.target_precision
        and (point.precision or 0) < config.target_precision - _SLACK
    ):
        yield (
            "precision_not_reached",
            f"The alerts have a precision of {point.precision or 0:.2f}, short of the "
            f"{config.target_precision:g} that was asked for.",
        )
    if result.selection is not None and result.selection.cut_short:
        yield (
            "time_budget",
            "The time budget ended the search early. A larger params.time_budget_seconds may find "
            "a better model.",
        )
    held_out = (result.metrics.test or result.metrics.val) if result.metrics else None
    if held_out is not None and _is_guessing(held_out):
        yield (
            "no_better_than_chance",
            f"The held-out AUROC is {held_out.auroc:.2f}, which guessing could reach, so do not "
            "trust these risks or their reasons. Check the upload's warnings for columns that "
            "were left out, or add labels.",
        )
    if held_out is not None and not result.positives_only:
        predicted = np.sum(held_out.confusion_matrix, axis=0)
        never = [
            name
            for name, count in zip(result.classes, predicted, strict=True)
            # The class that is looked for has a threshold of its own.
            if not count and held_out.per_class[name].support and name != result.positive_class
        ]
        if never:
            yield (
                "never_predicted",
                f"No held-out node is predicted to be {listed(never)}, which is never the "
                "likeliest class, so accuracy says little. Set positive_class to rank by one, or "
                "params.class_weights to 'balanced'.",
            )


def _is_guessing(metrics: SplitMetrics) -> bool:
    """Whether a low AUROC is within two standard errors of a random ranking's (Mann-Whitney)."""
    if metrics.auroc is None or not metrics.base_rate or metrics.base_rate == 1:
        return False
    pairs = metrics.nodes**2 * metrics.base_rate * (1 - metrics.base_rate)
    error = math.sqrt((metrics.nodes + 1) / (12 * pairs))
    return metrics.auroc < min(_LOW_AUROC, 0.5 + 2 * error)
