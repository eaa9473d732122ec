"""One run of an experiment: train once, then score the test nodes under each condition."""

import time
from collections.abc import Mapping
from typing import get_args

import numpy as np
from scipy.special import softmax

from steadygraph.config.experiment import Metric, Run
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import NO_SPLIT, TEST, Graph
from steadygraph.models.estimators.estimator import Prediction
from steadygraph.models.evaluation.metrics import evaluate, split_metrics
from steadygraph.models.experiments.scenario import Scenario, ScoredInputs
from steadygraph.models.jobs.fitting import Fit, fit_model
from steadygraph.models.training.memory import device_errors
from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.common import Message
from steadygraph.schemas.experiments import RunRecord
from steadygraph.schemas.metrics import SplitMetrics

_DEBIAS_FIGURES = {
    "raw_mean_weight",
    "effective_sample_size",
    "correlation_before",
    "correlation_after",
}


def execute(graph: Graph, run: Run, runtime: Runtime) -> RunRecord:
    return execute_in(Scenario(graph, run.conditions[0], run.seed, run.inductive), run, runtime)


def execute_in(scenario: Scenario, run: Run, runtime: Runtime) -> RunRecord:
    """`scenario` may serve every run of the same seed and conditions."""
    dataset, config = scenario.dataset, run.config().resolved()
    started = time.perf_counter()
    fit = fit_model(dataset, config, runtime)
    debias = fit.weights[1].model_dump(include=_DEBIAS_FIGURES) if fit.weights else {}
    of_training = _present(debias) | {
        "training_nodes": len(dataset.train),
        "train_seconds": time.perf_counter() - started,
    }
    record = RunRecord(index=run.index, validation=_validation(scenario, fit), figures=[])
    for position, condition in enumerate(run.conditions):
        runtime.on_step(Step(1.0, "scoring"))
        try:
            sample = scenario.sample(condition)
        except (InvalidInputError, TooLargeError) as error:
            # A corruption that this graph does not allow must not cost the other conditions.
            record.unscored[position] = Message(code=error.code, message=error.detail)
            record.figures.append({})
            continue
        guarded = fit.guard.check(sample.features) if config.params.guard else None
        with device_errors():
            batch = fit.classifier.batch(dataset.graph, sample.features, guarded, runtime.device)
            estimate = fit.classifier.estimate(batch)
        record.figures.append(of_training | _test_figures(scenario, sample, estimate))
    return record


def _validation(scenario: Scenario, fit: Fit) -> dict[str, float]:
    dataset = scenario.dataset
    probabilities, labels = softmax(fit.val_logits, axis=1), dataset.labels[dataset.val]
    return _quality(split_metrics(probabilities, labels, dataset.classes, scenario.positive_class))


def _test_figures(
    scenario: Scenario, sample: ScoredInputs, estimate: Prediction
) -> dict[str, float]:
    dataset, graph, test = scenario.dataset, scenario.dataset.graph, scenario.test
    only_test = np.where(dataset.split == TEST, TEST, NO_SPLIT).astype(np.int8)
    metrics = evaluate(
        softmax(estimate.logits, axis=1), dataset.classes, graph, only_test, scenario.positive_class
    )
    assert metrics.test is not None
    figures = _quality(metrics.test)

    right = estimate.logits[test].argmax(axis=1) == dataset.labels[test]
    for group, members in (("abnormal", sample.abnormal), ("normal", ~sample.abnormal)):
        if members.any():
            figures[f"{group}_accuracy"] = float(right[members].mean())
            if estimate.beta is not None:
                figures[f"{group}_beta"] = float(estimate.beta[test[members]].mean())
    return figures


def _quality(metrics: SplitMetrics) -> dict[str, float]:
    return _present(metrics.model_dump(include=set(get_args(Metric))))


def _present(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}
