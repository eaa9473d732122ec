from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.models.evaluation.weights import training_weights
from steadygraph.models.review.estimates import History, estimate
from steadygraph.models.review.sampling import draw
from steadygraph.models.review.scored import ScoredGraph


def world(count=1500, rate=0.05):
    """A job and the true labels. Old accounts have labels; the last 100 nodes are cards."""
    rng = np.random.default_rng(0)
    truth = (rng.random(count) < rate).astype(np.int32)
    risk = 1 / (1 + np.exp(3.5 - 3 * truth - rng.normal(0, 1.2, count)))
    nodes = np.arange(count)
    graph = Graph(
        ids=pl.Series(nodes).cast(pl.String),
        adjacency=sparse.csr_array(sparse.eye_array(count, k=1) + sparse.eye_array(count, k=-1)),
        attributes=Attributes(-nodes[:, None].astype(np.float32), ("age",)),
        labels=np.where((nodes < count / 10) & (nodes % 2 == 0), truth, -1).astype(np.int32),
        classes=("good", "fraud"),
        node_types=Categories((nodes >= count - 100).astype(np.int32), ("account", "card")),
    )
    prediction, confidence = (risk > 0.5).astype(int), np.maximum(risk, 1 - risk)
    return ScoredGraph(
        graph, risk, risk > 0.25, "fraud", graph.classes, prediction, confidence
    ), truth


def review(job, truth, rng, rounds=1, pick=lambda batch: batch.nodes, size=60):
    labels, reviewed_at, batches = job.graph.labels.copy(), np.full(len(truth), np.nan), []
    for _ in range(rounds):
        logged = int(np.isfinite(reviewed_at).sum())
        batches.append(draw(job, labels < 0, size, logged, rng))
        nodes = pick(batches[-1])
        labels[nodes], reviewed_at[nodes] = truth[nodes], logged + np.arange(len(nodes))
    now = replace(job.graph, labels=labels)
    return History(now, reviewed_at, [(batch, True) for batch in batches])


def test_every_node_is_drawn_as_often_as_its_stated_chance():
    job, _ = world(300, 0.2)
    pool, rng = job.judged & (job.graph.labels < 0), np.random.default_rng(1)
    times, stated = np.zeros((2, 300))
    for _ in range(600):
        batch = draw(job, job.graph.labels < 0, 40, 0, rng)
        times[batch.nodes] += 1
        stated[batch.nodes] = batch.chances
    assert ((times > 0) == pool).all()
    assert stated.sum() == pytest.approx(40)
    assert (np.abs(times - 600 * stated) <= 4.5 * np.sqrt(600 * stated * (1 - stated))).all()


@pytest.mark.parametrize("positive", ["fraud", None])
@pytest.mark.parametrize("alerts", [0, 1, 30, 1500])
def test_strata_divide_the_population_at_any_size(positive, alerts):
    job, _ = world()
    alert = np.argsort(np.argsort(-job.suspicion)) < alerts
    job = replace(job, positive_class=positive, alert=alert)
    for left, size in ((0, 5), (1, 5), (13, 12), (500, 1), (500, 47), (500, 499), (500, 900)):
        unlabelled = (np.arange(1500) >= 200) & (np.arange(1500) < 200 + left)
        batch = draw(job, unlabelled, size, 0, np.random.default_rng(0))
        assert len(set(batch.nodes)) == len(batch.nodes) == min(max(size, 10), left)
        assert sum(1 / chance for chance in batch.chances) == pytest.approx(left)


def test_a_batch_mixes_risk_doubt_and_what_the_labels_miss():
    job, _ = world()
    batch = draw(job, job.graph.labels < 0, 100, 0, np.random.default_rng(0))
    nodes = np.array(batch.nodes)
    reasons = np.array([batch.strata[at].reason for at in batch.stratum_of])
    risks = [job.suspicion[nodes[reasons == reason]] for reason in ("high_risk", "uncertain")]
    assert risks[0].min() > risks[1].max() > risks[1].min() > np.median(job.suspicion)
    assert nodes[reasons == "unlike_labelled"].min() > 900


def riskiest_and_a_few(batch):
    """A reviewer who takes every alert, and from the rest only the top of the list."""
    alerts = [batch.strata[at].alert for at in batch.stratum_of]
    return [node for at, node in enumerate(batch.nodes) if alerts[at] or at < 25]


@pytest.mark.parametrize(
    ("rate", "rounds", "pick"),
    [
        (0.1, 1, lambda batch: batch.nodes),
        (0.01, 3, lambda batch: batch.nodes),
        (0.1, 3, lambda batch: batch.nodes[:30]),
        (0.1, 2, riskiest_and_a_few),
    ],
)
def test_estimates_are_unbiased_and_their_intervals_hold(rate, rounds, pick):
    (job, truth), rng = world(rate=rate), np.random.default_rng(2)
    population = job.judged & (job.graph.labels < 0)
    positive, alert = truth[population] == 1, job.alert[population]
    truths = {"base_rate": positive.mean(), "precision": positive[alert].mean()}
    truths["accuracy"] = (job.prediction == truth)[population].mean()
    runs = [estimate(job, review(job, truth, rng, rounds, pick)) for _ in range(80)]
    for name, true in (truths | {"recall": alert[positive].mean()}).items():
        point, low, high = np.array([list(dict(getattr(run, name)).values()) for run in runs]).T
        assert np.mean((low <= true + 1e-9) & (true - 1e-9 <= high)) >= 0.82, name
        if name in truths:
            assert abs(point.mean() - true) <= 3.5 * point.std() / np.sqrt(80) + 1e-9, name
            assert np.mean(high - low) < 0.4


def test_a_review_of_everything_is_exact():
    job, truth = world(300, 0.2)
    result = estimate(job, review(job, truth, np.random.default_rng(0), size=300))
    rate = truth[job.judged & (job.graph.labels < 0)].mean()
    assert list(dict(result.base_rate).values()) == pytest.approx([rate] * 3)
    assert result.positives_left.high == 0


def test_verdicts_on_the_alerts_alone_leave_all_but_precision_to_the_model():
    job, truth = world()

    def alerts(batch):
        return [node for node in batch.nodes if job.alert[node]]

    result = estimate(job, review(job, truth, np.random.default_rng(0), pick=alerts))
    assert result.precision
    assert (result.basis, result.from_model) == ("model", ["positives_left", "base_rate", "recall"])
    assert [warning.code for warning in result.warnings] == ["wide_interval"]


def test_the_models_figures_become_the_truth_as_the_queue_is_worked_off():
    job, truth = world(300, 0.2)
    population = job.judged & (job.graph.labels < 0)
    queue = np.flatnonzero(population)[np.argsort(-job.suspicion[population])]
    runs = []
    for count in np.linspace(0, len(queue), 12).astype(int):
        labels = job.graph.labels.copy()
        labels[queue[:count]] = truth[queue[:count]]
        now = History(replace(job.graph, labels=labels), np.full(300, np.nan), [])
        runs.append(estimate(job, now))
    left = np.array([list(dict(run.positives_left).values()) for run in runs])
    assert (np.diff(left, axis=0) <= 0).all()
    assert (left[0, 0], left[-1].max()) == (pytest.approx(job.suspicion[queue].sum()), 0)
    positive, alert = truth[queue] == 1, job.alert[queue]
    truths = {"base_rate": positive, "precision": positive[alert], "recall": alert[positive]}
    for name, true in truths.items():
        figures = [getattr(run, name) for run in runs]
        assert all(0 <= each.low <= each.estimate <= each.high <= 1 for each in figures), name
        assert list(dict(figures[-1]).values()) == pytest.approx([true.mean()] * 3), name


def test_positives_that_a_later_model_picks_from_an_abandoned_batch_are_no_sample():
    job, truth = world(rate=0.3)

    def and_later_positives(batch):
        return batch.nodes[:25] + [node for node in batch.nodes[25:] if truth[node]]

    late = review(job, truth, np.random.default_rng(0), pick=and_later_positives)
    assert (
        estimate(job, replace(late, retrained_at=[0, 25])).reviewed < estimate(job, late).reviewed
    )


def test_weights_favour_rare_draws_within_bounds():
    inclusion = np.array([1, 0.1, 0.01, 1e-6, np.nan, 0.5], np.float32)
    weights = training_weights(inclusion, np.array([0, 1, 0, 1, 0, -1], np.int32))
    assert weights[0] <= weights[1] <= weights[2] < weights[3] <= 16 * weights[0]
    assert weights[4] == 1
    assert training_weights(inclusion[4:], np.array([0, -1], np.int32)) is None
