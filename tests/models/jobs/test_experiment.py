from dataclasses import replace

import numpy as np
import pytest

from steadygraph.config.conditions import Condition
from steadygraph.config.experiment import ExperimentConfig
from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.graph import NO_SPLIT, TEST, TRAIN, UNLABELLED, VAL, Attributes
from steadygraph.models.experiments.scenario import Scenario
from steadygraph.models.experiments.summary import summarise
from steadygraph.models.jobs.experiment import execute
from steadygraph.models.jobs.train import train
from steadygraph.models.training.runtime import Runtime
from tests.support.topics import topic_graph

GRAPH = topic_graph()
LOUD_NOISE = {"name": "loud", "corruption": "noise", "share": 0.2, "after_normalisation": True}


def table(graph=GRAPH, **fields):
    config = ExperimentConfig.model_validate({"seeds": 1, "params": {"epochs": 40}} | fields)
    records = [execute(graph, run, Runtime()) for run in config.runs()]
    return {(row.model, row.condition): row for row in summarise(config, records, {}).rows}


def changed_rows(features, other):
    return np.flatnonzero(abs(features.x - other.x).sum(axis=1) > 1e-6)


def test_the_clean_column_equals_a_training_job():
    row = table(models=["dgnn"], conditions=["clean"], seeds=[3])["dgnn", "clean"]
    config = ModelConfig.model_validate({"model": "dgnn", "seed": 3, "params": {"epochs": 40}})
    result = train(GRAPH, config.resolved()).result
    assert row.accuracy.mean == result.metrics.test.accuracy
    assert row.auroc.mean == pytest.approx(result.metrics.test.auroc)
    assert row.correlation_after.mean == pytest.approx(result.debias.correlation_after)
    assert (row.abnormal_accuracy, row.normal_beta) == (None, None)


def test_noise_shows_in_accuracy_and_beta_and_meets_the_guard():
    guarded = {"name": "guarded", "model": "airgnn", "params": {"guard": True}}
    rows = table(models=["airgnn", guarded], conditions=[LOUD_NOISE], params={"epochs": 150})
    row = rows["airgnn", "loud"]
    assert row.abnormal_accuracy.mean < row.normal_accuracy.mean
    assert row.accuracy.mean == pytest.approx(
        0.2 * row.abnormal_accuracy.mean + 0.8 * row.normal_accuracy.mean
    )
    assert row.abnormal_beta.mean > row.normal_beta.mean + 0.05
    assert row.abnormal_beta.mean < rows["guarded", "loud"].abnormal_beta.mean == 1


def test_auto_runs_under_biased_labels_on_a_graph_without_a_split():
    rows = table(
        replace(GRAPH, split=None),
        models=["auto"],
        conditions=[{"name": "biased", "bias": 0.8, "labels_per_class": 15}],
    )
    assert rows["auto", "biased"].training_nodes.mean == 45
    assert rows["auto", "biased"].accuracy.mean > 0.6


def test_a_corruption_that_cannot_apply_costs_no_other_condition():
    featureless = replace(GRAPH, attributes=Attributes(np.zeros((300, 0), np.float32), ()))
    config = ExperimentConfig.model_validate({"models": ["sgc"], "seeds": 1})
    result = summarise(config, [execute(featureless, run, Runtime()) for run in config.runs()], {})
    assert [row.condition for row in result.rows if row.accuracy] == ["clean", "heavy_bias"]
    assert [(each.conditions, each.code) for each in result.failures] == [
        (["noise"], "nothing_to_corrupt")
    ]
    assert result.findings[0].startswith("noise: not measured. The graph has no features")


def test_test_labels_and_corruptions_leave_validation_alone():
    config = ExperimentConfig.model_validate(
        {"models": ["gcn"], "conditions": ["heavy_bias"], "seeds": 1, "params": {"epochs": 20}}
    )
    (run,) = config.runs()
    attacked = run.model_copy(update={"conditions": [Condition(bias=0.9, corruption="swap")]})
    relabelled = replace(GRAPH, labels=np.where(GRAPH.split == TEST, 0, GRAPH.labels))
    first, second = execute(GRAPH, run, Runtime()), execute(relabelled, attacked, Runtime())
    assert first.validation == second.validation
    assert first.figures[0]["accuracy"] != second.figures[0]["accuracy"]


@pytest.mark.parametrize("when", ["after_training", "before_training"])
@pytest.mark.parametrize(
    "kind",
    [{"corruption": name} for name in ("noise", "missing", "swap", "adversarial")]
    + [{"corruption": "noise", "after_normalisation": True}],
    ids=str,
)
def test_training_sees_a_corruption_only_if_it_comes_before(kind, when):
    condition = Condition(when=when, bias=0.7, **kind)
    clean = Scenario(GRAPH, Condition(bias=0.7), 0, False).dataset
    scenario = Scenario(GRAPH, condition, 0, False)
    sample = scenario.sample(condition)
    seen = changed_rows(scenario.dataset.features, clean.features)
    scored = changed_rows(sample.features, clean.features)

    assert (scenario.dataset.train == clean.train).all()
    assert np.intersect1d(scored, scenario.test).tolist() == scenario.test[sample.abnormal].tolist()
    assert sample.abnormal.sum() == 12
    assert (len(seen), len(scored)) == ((30, 30) if when == "before_training" else (0, 12))


@pytest.mark.parametrize("parts", [[TRAIN], [TRAIN, VAL], [TRAIN, TEST]])
def test_a_partial_split_is_completed(parts):
    split = np.where(np.isin(GRAPH.split, parts), GRAPH.split, NO_SPLIT).astype(np.int8)
    labels = np.where(split == NO_SPLIT, UNLABELLED, GRAPH.labels)
    scenario = Scenario(replace(GRAPH, split=split, labels=labels), Condition(), 0, False)
    completed = scenario.dataset.split
    assert set(completed[labels != UNLABELLED]) == {TRAIN, VAL, TEST}
    assert (completed[split > TRAIN] == split[split > TRAIN]).all()


def test_the_rarer_class_stays_positive_when_a_redraw_balances_the_classes():
    graph = replace(GRAPH, labels=(GRAPH.labels > 0).astype(np.int32), classes=("fraud", "honest"))
    assert Scenario(graph, Condition(labels_per_class=10), 0, False).positive_class == "fraud"


@pytest.mark.parametrize("labelled", [0, 3])
def test_too_few_labels_are_refused(labelled):
    labels = np.where(np.arange(GRAPH.node_count) < labelled, GRAPH.labels, UNLABELLED)
    with pytest.raises(JobError, match=f"graph's {labelled} "):
        Scenario(replace(GRAPH, labels=labels, split=None), Condition(), 0, False)
