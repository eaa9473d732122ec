"""One run of an experiment: train once, then score the test nodes under each condition."""

import time
from collections.abc import Mapping
from typing import get_args

import numpy as np
from scipy.special import softmax

from steadygraph.config.experiment import Metric, Run
from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import NO_SPLIT, TEST, Graph
from steadygraph.models.classifier import Classifier, Reading
from steadygraph.models.experiments.scenario import Sample, Scenario
from steadygraph.models.memory import device_errors
from steadygraph.models.metrics import evaluate, split_metrics
from steadygraph.models.outcome import Runtime, Step
from steadygraph.models.train import fit_model
from steadygraph.models.training.loop import Fit
from steadygraph.models.view import View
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
    problem, config = scenario.problem, run.config().resolved()
    started = time.perf_counter()
    fitted = fit_model(problem, config, runtime)
    trained = fitted.fit
    of_training = _present(trained.debias.model_dump(include=_DEBIAS_FIGURES)) | {
        "training_nodes": len(problem.train),
        "train_seconds": time.perf_counter() - started,
    }
    record = RunRecord(index=run.index, validation=_validation(scenario, trained), figures=[])
    for position, condition in enumerate(run.conditions):
        runtime.on_step(Step(1.0, "scoring"))
        try:
            sample = scenario.sample(condition)
        except (InvalidInputError, TooLargeError) as error:
            # A corruption that this graph does not allow must not cost the other conditions.
            record.unscored[position] = Message(code=error.code, message=error.detail)
            record.figures.append({})
            continue
        reading = _read(fitted.classifier, sample, problem.graph, runtime.device)
        record.figures.append(of_training | _test_figures(scenario, sample, reading))
    return record


def _read(classifier: Classifier, sample: Sample, graph: Graph, device: str) -> Reading:
    guarded = classifier.guarded(sample.features)
    with device_errors():
        return classifier.read(
            View(sample.features.x, graph.adjacency, guarded=guarded, device=device)
        )


def _validation(scenario: Scenario, trained: Fit) -> dict[str, float]:
    problem = scenario.problem
    probabilities, labels = softmax(trained.val_logits, axis=1), problem.labels[problem.val]
    return _quality(split_metrics(probabilities, labels, problem.classes, scenario.positive_class))


def _test_figures(scenario: Scenario, sample: Sample, reading: Reading) -> dict[str, float]:
    problem, graph, test = scenario.problem, scenario.problem.graph, scenario.test
    only_test = np.where(problem.split == TEST, TEST, NO_SPLIT).astype(np.int8)
    metrics = evaluate(
        reading.probabilities, problem.classes, graph, only_test, scenario.positive_class
    )
    assert metrics.test is not None
    figures = _quality(metrics.test)

    right = reading.logits[test].argmax(axis=1) == problem.labels[test]
    for group, members in (("abnormal", sample.abnormal), ("normal", ~sample.abnormal)):
        if members.any():
            figures[f"{group}_accuracy"] = float(right[members].mean())
            if reading.beta is not None:
                figures[f"{group}_beta"] = float(reading.beta[test[members]].mean())
    return figures


def _quality(metrics: SplitMetrics) -> dict[str, float]:
    return _present(metrics.model_dump(include=set(get_args(Metric))))


def _present(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}
