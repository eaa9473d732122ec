"""Labels that have times, that ripen late, and that come after a model was trained."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.biased.payments import DAYS, as_reported, payments
from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.adjacency import adjacency_of
from steadygraph.graphs.graph import NO_SPLIT, TEST, UNLABELLED
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.evaluation.metrics import ranking_quality
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.examples import Examples
from steadygraph.models.tasks.task import Task
from tests.support.changes import ask
from tests.support.transfers import codes, graph_of, trained_on, transfers

TRUTH, CHARGED_AT = payments(4000)
FRAUD, TIMES = Examples(TRUTH).of_class("fraud"), np.nan_to_num(TRUTH.node_times, nan=-1)
REPORTED = as_reported(TRUTH, CHARGED_AT, timed=False)
QUICK = {"params": {"epochs": 40, "learning_rate": 0.15}}
DAY = 86_400


def task_of(graph, **fields):
    return Task.of(graph, ModelConfig(**fields))


def labelled_until(day):
    return replace(TRUTH, labels=np.where(day >= TIMES, TRUTH.labels, UNLABELLED).astype(np.int32))


def as_a_list(graph):
    cases = np.where(Examples(graph).of_class("fraud"), 0, UNLABELLED).astype(np.int32)
    return replace(graph, labels=cases, classes=("fraud",))


def verdicts_on(nodes):
    return {f"p{n}": "fraud" if FRAUD[n] else "good" for n in np.flatnonzero(nodes)}


def risks_online(model, graph, nodes):
    request = {"nodes": [{"id": name} for name in graph.ids.gather(nodes)]}
    return ask(OnlineModel(model, graph), request).scores.risk


@pytest.mark.parametrize("shape", [lambda graph: graph, as_a_list])
@pytest.mark.parametrize(("timed", "least", "most"), [(True, 13, 14), (False, 9, 25)])
def test_the_delay_is_found(shape, timed, least, most):
    task = task_of(shape(as_reported(TRUTH, CHARGED_AT, timed=timed)))
    assert least <= task.ripening.delay <= most
    assert TIMES[task.split > NO_SPLIT].max() <= DAYS - least


def test_labels_that_come_at_once_have_no_delay():
    assert task_of(TRUTH).ripening is None
    assert task_of(labelled_until(60)).ripening is None
    assert task_of(REPORTED, label_delay=0).ripening is None


@pytest.mark.parametrize("shape", [lambda graph: graph, as_a_list])
@pytest.mark.parametrize("timed", [False, True])
def test_unripe_payments_are_in_the_queue_with_their_risks(shape, timed, tmp_path):
    graph = shape(as_reported(TRUTH, CHARGED_AT, timed=timed))
    outcome = trained_on(graph, **QUICK)
    result, risk = outcome.result, outcome.nodes.risk
    waiting = (DAYS - result.label_delay < TIMES) & ~Examples(graph).of_class("fraud")
    assert 0.4 < risk[waiting].sum() / FRAUD[waiting].sum() < 2  # A few cards make the total.
    assert result.metrics.test.auprc > 0.4
    assert result.test_from < result.test_until <= DAYS - result.label_delay
    if not result.positives_only:
        assert result.expected.population == result.unripe_labels
        assert result.unripe_labels == pytest.approx(waiting.sum(), abs=3)
        assert codes(outcome) == ["unripe_labels"]

    outcome.model.save(tmp_path)
    model, queue = StoredModel.load(tmp_path), np.flatnonzero(waiting)[5:]
    np.testing.assert_array_equal(predict(model, graph).nodes.risk[queue], risk[queue])
    np.testing.assert_allclose(
        risks_online(model, graph, queue[-50:]), risk[queue[-50:]], atol=1e-6
    )


def test_a_verdict_is_ripe_at_once():
    reviewed = (TIMES > 88) & ~FRAUD
    task = task_of(with_verdicts(REPORTED, verdicts_on(reviewed)), label_delay=14)
    learned = task.with_all_labels(TRUTH.classes).graph.split > NO_SPLIT
    np.testing.assert_array_equal(learned & (TIMES > 76), reviewed)


def test_fields_are_read_in_the_unit_of_the_graph():
    edges = replace(TRUTH.edges, times=TRUTH.edges.times * DAY)
    dated = replace(REPORTED, node_times=TRUTH.node_times * DAY, edge_rows=edges, dated=True)
    by_name = task_of(dated, label_delay="P14D", test_from="1970-02-20")
    by_number = task_of(REPORTED, label_delay="14", test_from=50)
    np.testing.assert_array_equal(by_name.split, by_number.split)
    np.testing.assert_array_equal(
        by_name.split == TEST, (TIMES >= 50) & (TIMES.max() - 14 >= TIMES)
    )
    assert by_name.test_period[0].startswith("1970-02-20T")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"label_delay": "P14D"}, "no_dates"),
        ({"label_delay": 500}, "no_ripe_labels"),
        ({"test_from": 500}, "empty_period"),
        ({"test_from": -5}, "empty_period"),
    ],
)
def test_fields_that_do_not_fit_the_graph_are_refused(fields, code):
    with pytest.raises(JobError) as refusal:
        task_of(REPORTED, **fields)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    "fields",
    [
        {"label_delay": "two weeks"},
        {"label_delay": -1},
        {"label_delay": "inf"},
        {"test_from": "March"},
        {"test_from": 5, "split_by": "random"},
    ],
)
def test_fields_that_mean_nothing_are_refused(fields):
    with pytest.raises(ValidationError):
        ModelConfig(**fields)


def test_a_test_without_a_positive_says_so():
    task = task_of(REPORTED, label_delay=0, test_from=88)
    assert [warning.code for warning in task.warnings] == ["no_test_positives"]


def test_the_test_moves_on_and_a_refit_learns_every_label():
    later = with_verdicts(labelled_until(60), verdicts_on((TIMES > 60) & (TIMES <= 80)))
    assert task_of(labelled_until(60)).test_period == pytest.approx([48, 60], abs=1)
    task = task_of(later)
    assert task.test_period == pytest.approx([64, 80], abs=1)
    assert task.refit
    learned = task.with_all_labels(TRUTH.classes).graph.split > NO_SPLIT
    np.testing.assert_array_equal(learned, later.labels != UNLABELLED)


@pytest.fixture(scope="module")
def of_60_days():
    return trained_on(labelled_until(60), **QUICK)


@pytest.mark.parametrize("as_verdicts", [False, True])
def test_new_labels_count_at_once_and_test_the_model(of_60_days, as_verdicts):
    new, graph = (TIMES > 60) & (TIMES <= 80), labelled_until(80)
    if as_verdicts:
        graph = with_verdicts(labelled_until(60), verdicts_on(new))
    before, after = of_60_days.nodes.risk, predict(of_60_days.model, graph)
    to_come = (TIMES > 80) & FRAUD
    assert after.nodes.risk[to_come].sum() > 1.05 * before[to_come].sum()
    old, now = (
        ranking_quality(each[TIMES > 80], FRAUD[TIMES > 80]) for each in (before, after.nodes.risk)
    )
    assert now[1] > old[1] + 0.05
    # The model has seen none of the new labels, and is measured without them.
    np.testing.assert_array_equal(after.nodes.split == TEST, new)
    assert after.result.metrics.test.auprc == ranking_quality(before[new], FRAUD[new])[1]
    nodes = np.flatnonzero(to_come)
    online = risks_online(of_60_days.model, graph, nodes)
    np.testing.assert_allclose(online, after.nodes.risk[nodes], atol=1e-6)


def test_a_label_that_a_verdict_overruled_before_training_is_no_news():
    uploaded = labelled_until(60)
    overruled = dict.fromkeys(verdicts_on((TIMES > 55) & (TIMES < 60)), "fraud")
    outcome = trained_on(with_verdicts(uploaded, overruled), label_delay=0, params={"epochs": 3})
    known = outcome.model.classifier.known
    assert not known.news(uploaded, outcome.model.classes).any()
    undone = with_verdicts(uploaded, dict.fromkeys(overruled, "good"))
    assert known.news(undone, outcome.model.classes).sum() == len(overruled)


def changed_after(graph, time, random):
    """With other values and edges after that time, and other outcomes where they came later."""
    later, edges = time < TIMES, graph.edges
    numbers = graph.attributes.numbers.copy()
    numbers[later, graph.attributes.number_names.index("amount")] *= 50
    moved = np.flatnonzero((edges.times > time) & (TIMES[edges.source] < 0))
    source = edges.source.copy()
    source[moved] = random.permutation(source[moved])
    edges = replace(edges, source=source)
    still_open = (TIMES >= 0) & ~(graph.label_times <= time)
    is_case = still_open & (random.random(len(TIMES)) < 0.1)
    other = graph.classes.index("good") if "good" in graph.classes else UNLABELLED
    labels = np.select([is_case, still_open], [graph.classes.index("fraud"), other], graph.labels)
    found = np.maximum(TIMES, time) + random.uniform(0.01, 1, len(TIMES))
    times = np.select([is_case, still_open], [found.clip(max=DAYS - 1), np.nan], graph.label_times)
    return replace(
        graph,
        attributes=replace(graph.attributes, numbers=numbers),
        edge_rows=edges,
        adjacency=adjacency_of(edges),
        labels=labels.astype(np.int32),
        label_times=times,
    )


@pytest.mark.parametrize(("seed", "shape"), [(0, lambda graph: graph), (1, as_a_list)])
def test_nothing_that_is_known_after_a_time_changes_a_weight_or_score_before_it(seed, shape):
    random = np.random.default_rng(seed)
    graph, time = shape(as_reported(TRUTH, CHARGED_AT, timed=True)), random.uniform(60, 70)
    changed, before = changed_after(graph, time, random), (TIMES >= 0) & (time >= TIMES)
    fields = {"test_from": 60, "label_delay": 14, "refit": False, "params": {"epochs": 10}}
    first, second = (trained_on(each, **fields) for each in (graph, changed))
    assert not np.array_equal(first.nodes.risk, second.nodes.risk, equal_nan=True)
    for column in ("risk", "probabilities", "alert", "sample_weight", "label_suspicion"):
        if getattr(first.nodes, column) is not None:
            values = (getattr(each.nodes, column)[before] for each in (first, second))
            np.testing.assert_array_equal(*values, err_msg=column)


def test_a_payment_sees_a_chargeback_only_once_it_has_come(of_60_days):
    graph, new = labelled_until(80), (TIMES > 60) & (TIMES <= 80)
    graph = replace(graph, label_times=np.where(new, 85, np.nan))
    risks, before = predict(of_60_days.model, graph).nodes.risk, of_60_days.nodes.risk
    waiting = (TIMES > 80) & (TIMES < 85)
    np.testing.assert_array_equal(risks[waiting], before[waiting])
    assert (risks[TIMES > 85] != before[TIMES > 85]).any()


def banned_at_random(seed=0):
    """Accounts that are all alike, but the banned ones stop. Nothing tells who is next."""
    random = np.random.default_rng(seed)
    banned_at = np.where(random.random(900) < 0.15, random.uniform(20, 100, 900), np.inf)
    edges = [
        {"source": f"u{n}", "target": f"u{random.integers(900, 1000)}", "time": round(time, 2)}
        for n in range(900)
        for time in random.uniform(0, 100, 16)
        if time < banned_at[n]
    ]
    nodes = [{"id": f"u{n}", "type": "user" if n < 900 else "page"} for n in range(1000)]
    graph = graph_of({"directed": True, "nodes": nodes, "edges": edges})
    found_at = np.r_[np.where(banned_at < 100, banned_at, np.nan), np.full(100, np.nan)]
    labels = np.where(np.isnan(found_at), UNLABELLED, 0).astype(np.int32)
    return replace(graph, labels=labels, classes=("banned",), label_times=found_at)


def test_the_silence_after_a_ban_promises_nothing():
    graph = banned_at_random()
    undated = trained_on(replace(graph, label_times=None), **QUICK)
    assert undated.result.metrics.test.auroc > 0.8
    assert "random_split" in codes(undated)
    outcome = trained_on(graph, **QUICK)
    assert outcome.result.metrics.test.auroc < 0.65
    assert outcome.result.test_from == pytest.approx(84, abs=4)
    assert np.sort(outcome.nodes.risk[:900][graph.labels[:900] == UNLABELLED])[-100:].mean() < 0.4


@pytest.mark.parametrize("with_good_ones", [False, True])
def test_accounts_are_tested_on_what_was_found_later(with_good_ones):
    graph = graph_of(transfers(800))
    fraud, appeared = Examples(graph).of_class("fraud"), Examples(graph).times
    found_at = np.where(fraud, appeared + np.random.default_rng(0).uniform(1, 60, 800), np.nan)
    hidden = (found_at > 108) | (~fraud & (np.arange(800) % 2 == 0))
    labels = np.where(hidden, UNLABELLED, graph.labels).astype(np.int32)
    graph = replace(graph, labels=labels, label_times=np.where(hidden, np.nan, found_at))
    graph = graph if with_good_ones else as_a_list(graph)
    outcome, queue = trained_on(graph, test_from=85, **QUICK), graph.labels == UNLABELLED
    tested = (outcome.nodes.split == TEST) & fraud & ~hidden
    np.testing.assert_array_equal(tested, (found_at >= 85) & ~hidden & (appeared < 85))
    assert outcome.result.metrics.test.auroc > 0.85
    left = outcome.result.expected.positives_left
    assert left.low < fraud[queue].sum() < left.high

    # The fit that is tested is the same if nothing had been found since.
    fewer = np.where((found_at > 90) & fraud, UNLABELLED, graph.labels).astype(np.int32)
    first, second = (
        task_of(each, test_from=85).before_the_test()
        for each in (graph, replace(graph, labels=fewer))
    )
    for seen in (lambda fit: fit.graph.labels, lambda fit: fit.graph.split, lambda fit: fit[1:]):
        np.testing.assert_equal(seen(first), seen(second))
