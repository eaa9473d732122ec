"""The positive class, thresholds, positives only, splits by time, verdicts and refits."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from steadygraph.errors import JobError
from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.evaluation.alerts import threshold_for_budget, threshold_on
from steadygraph.models.evaluation.calibration import Calibration
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.tasks.examples import Examples
from steadygraph.models.tasks.periods import Periods
from tests.support.changes import ask, awkward_graph
from tests.support.recorded import events
from tests.support.transfers import codes, graph_of, trained_on, transfers

UPLOAD = transfers(800)
GRAPH = graph_of(UPLOAD)
FRAUD = GRAPH.labels == GRAPH.classes.index("fraud")
HIDDEN = np.arange(800) % 3 == 0
PARTLY = replace(GRAPH, labels=np.where(HIDDEN, UNLABELLED, GRAPH.labels).astype(np.int32))


def barely_trained_on(graph, **fields):
    """For checks that do not depend on how well the model learns."""
    return trained_on(graph, params={"epochs": 3}, **fields)


@pytest.fixture(scope="module")
def partly():
    return trained_on(PARTLY)


def mostly_fraud(classes, column="label"):
    """Reviews as they really are: 70 cases, and 40 good accounts."""
    kept = np.r_[np.flatnonzero(FRAUD)[:70], np.flatnonzero(~FRAUD)[::17][:40]]
    labels = np.where(np.isin(np.arange(800), kept), ~FRAUD, UNLABELLED).astype(np.int32)
    return replace(GRAPH, labels=labels, classes=classes, provenance={"label_column": column})


@pytest.mark.parametrize(
    ("classes", "column", "why"),
    [
        (("1", "0"), "is_fraud", "is_fraud"),
        (("0", "1"), "is_legit", "is_legit"),
        (("1", "0"), "label", "'1' under 'label'"),
        (("0", "1"), "label", "rarer class among the unlabelled"),
        (("fraud", "legit"), "label", "names what is looked for"),
        (("oszustwo", "uczciwy"), "label", "rarer class among the unlabelled"),
    ],
)
def test_fraud_is_looked_for_though_most_labels_are_fraud(classes, column, why):
    graph = mostly_fraud(classes, column)
    outcome = trained_on(graph)
    assert outcome.result.positive_class == outcome.result.metrics.test.positive_class == classes[0]
    assert why in outcome.result.positive_class_reason
    queue = np.argsort(-np.where(graph.labels == UNLABELLED, outcome.nodes.risk, -1))
    assert FRAUD[queue[:20]].mean() > 0.7


def test_where_nothing_else_tells_the_class_with_fewer_labels_is_looked_for():
    result = barely_trained_on(replace(GRAPH, classes=("b", "a"))).result
    assert (result.positive_class, "fewer labels" in result.positive_class_reason) == ("b", True)


def test_the_job_can_name_the_class():
    assert barely_trained_on(GRAPH, positive_class="good").result.metrics.test.base_rate == 0.875
    with pytest.raises(JobError, match="'Fraud'"):
        trained_on(GRAPH, positive_class="Fraud")


def test_one_of_several_classes_can_be_looked_for():
    graph = awkward_graph(nodes=300)
    assert barely_trained_on(graph).nodes.risk is None
    named = replace(graph, classes=("shop", "mule", "household"))
    assert barely_trained_on(named).result.positive_class == "mule"
    with pytest.raises(JobError, match="positive_class"):
        trained_on(graph, alert_budget=5)
    outcome = barely_trained_on(graph, positive_class="c")
    np.testing.assert_allclose(outcome.nodes.risk, outcome.nodes.probabilities[:, 2], atol=1e-5)
    assert outcome.result.metrics.test.base_rate == pytest.approx(1 / 3)


def test_the_operating_point_is_about_the_unlabelled_nodes(partly):
    nodes, point = partly.nodes, partly.result.operating_point
    np.testing.assert_array_equal(nodes.alert, nodes.risk >= point.threshold)
    assert (point.alerts, point.measured_on) == (nodes.alert[HIDDEN].sum(), "unlabelled")
    assert point.precision == pytest.approx(FRAUD[HIDDEN & nodes.alert].mean(), abs=0.15)
    assert point.recall == pytest.approx(nodes.alert[HIDDEN & FRAUD].mean(), abs=0.15)
    assert "random_split" in codes(partly)


def test_without_unlabelled_nodes_it_is_that_of_the_test_rows():
    outcome = trained_on(GRAPH)
    nodes, point, tested = (
        outcome.nodes,
        outcome.result.operating_point,
        outcome.nodes.split == TEST,
    )
    assert point.precision == FRAUD[tested & nodes.alert].mean() > 0.7
    assert point.recall == nodes.alert[tested & FRAUD].mean() > 0.7


def test_a_budget_counts_the_unlabelled_nodes():
    outcome = trained_on(PARTLY, alert_budget=50, model="mlp", params={"epochs": 5})
    assert outcome.result.operating_point.alerts == outcome.nodes.alert[HIDDEN].sum() == 50


def test_thresholds():
    risks = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.3])
    truth = np.array([0, 1, 1, 0, 1, 0, 0, 0], bool)
    assert threshold_on(risks, truth, None) == pytest.approx(0.45)
    assert threshold_on(risks, truth, 0.65) == pytest.approx(0.65)
    assert threshold_on(risks, truth, 0.9) == pytest.approx(0.65)
    assert threshold_on(risks, risks, 0.8) == pytest.approx(0.65)
    assert [threshold_for_budget(risks, budget) for budget in (2, 7, 99)] == [0.8, 0.4, 0.3]


def test_sure_risks_do_not_tie():
    margins = np.float32([-900, -40, 0, 20, 40, 40.001, 900])
    risks = Calibration().risks(np.column_stack([np.zeros_like(margins), margins]), 1)
    assert (np.diff([0, *risks, 1]) > 0).all()


def test_positives_alone_bring_up_the_hidden_ones_and_count_them():
    labels = np.where(FRAUD & ~HIDDEN, 0, UNLABELLED).astype(np.int32)
    graph = replace(GRAPH, labels=labels, classes=("positive",))
    outcome, hidden = trained_on(graph), int((FRAUD & HIDDEN).sum())
    queue = np.argsort(-np.where(labels == UNLABELLED, outcome.nodes.risk, -1))[:hidden]
    assert FRAUD[queue].mean() > 0.8
    assert (outcome.nodes.split[queue] == TRAIN).mean() > 0.4
    result = outcome.result
    assert (result.classes, result.positives_only) == (["positive", "negative"], True)
    assert hidden / 3 < result.mixture.remaining_positives < hidden * 3
    assert predict(outcome.model, graph).result.metrics == result.metrics
    answer = ask(OnlineModel(outcome.model, graph), {"nodes": [{"id": f"a{n}"} for n in queue]})
    np.testing.assert_allclose(answer.scores.risk, outcome.nodes.risk[queue], atol=1e-6)

    reviewed = barely_trained_on(with_verdicts(graph, {"a0": "negative", "a1": "negative"}))
    assert (reviewed.result.positives_only, reviewed.result.positive_class) == (True, "positive")
    np.testing.assert_array_equal(reviewed.nodes.split[2:], outcome.nodes.split[2:])


def test_a_type_without_labels_is_neither_mixture_nor_at_risk():
    nodes = [
        node | {"type": "shop" if n % 8 == 0 else "person", "label": "bad" if n % 16 == 7 else None}
        for n, node in enumerate(UPLOAD["nodes"])
    ]
    outcome = barely_trained_on(UPLOAD | {"nodes": nodes})
    shops = np.arange(800) % 8 == 0
    assert np.isnan(outcome.nodes.risk).tolist() == shops.tolist()
    np.testing.assert_array_equal(outcome.nodes.split == 0, shops)


def test_one_confirmed_shop_does_not_put_every_shop_at_risk():
    shop = {"type": "shop", "label": None}
    nodes = [
        node | ({"type": "person"} if n % 8 else shop) for n, node in enumerate(UPLOAD["nodes"])
    ]
    graph, shops = graph_of(UPLOAD | {"nodes": nodes}), np.arange(800) % 8 == 0
    outcome = barely_trained_on(with_verdicts(graph, {"a8": "fraud"}))
    assert np.isnan(outcome.nodes.risk).tolist() == shops.tolist()
    both = barely_trained_on(with_verdicts(graph, {"a8": "fraud", "a16": "good"}))
    assert (both.nodes.risk > 0).all()


def test_a_ranking_at_chance_is_called_so(partly):
    shuffled = replace(GRAPH, labels=np.random.default_rng(0).permutation(GRAPH.labels))
    assert "no_better_than_chance" in codes(barely_trained_on(shuffled))
    assert "no_better_than_chance" not in codes(partly)


def test_an_online_edge_is_read_in_any_letter_case(partly):
    online, ends = OnlineModel(partly.model, PARTLY), {"source": "a1", "target": "a300"}
    plain, shouted = (
        ask(online, {"edges": [ends | fields]})
        for fields in ({"amount": 9, "type": "wire"}, {"AMOUNT": 9, "Type": "wire"})
    )
    assert shouted.warnings == plain.warnings
    np.testing.assert_array_equal(shouted.scores.risk, plain.scores.risk)


def test_a_new_node_needs_only_the_columns_of_its_type():
    nodes = [
        {"id": node["id"], "type": "shop", "size": n} if n % 8 == 0 else node | {"type": "person"}
        for n, node in enumerate(UPLOAD["nodes"])
    ]
    graph = graph_of(UPLOAD | {"nodes": nodes})
    online = OnlineModel(barely_trained_on(graph).model, graph)
    new = [{"id": "shop:9", "size": 3}, {"id": "p", "type": "person", "balance": 9}]
    answer = ask(online, {"nodes": new})
    assert (answer.warnings, answer.types) == ([], ["shop", "person"])
    assert np.isnan(answer.scores.risk).tolist() == [True, False]


def test_verdicts_alone_look_for_the_positive_ones_however_many():
    bare = replace(GRAPH, labels=np.full(800, UNLABELLED, np.int32), classes=())
    cleared = {f"a{n}": "negative" for n in range(6)}
    found = {f"a{n}": "positive" for n in range(7, 160, 8)}
    assert (
        barely_trained_on(with_verdicts(bare, cleared | found)).result.positive_class == "positive"
    )
    with pytest.raises(JobError, match="Every label"):
        trained_on(with_verdicts(bare, cleared))


def test_verdicts_all_train_and_move_no_held_out_node(partly):
    verdicts = {f"a{n}": "fraud" if FRAUD[n] else "good" for n in range(0, 60, 3)}
    split = barely_trained_on(with_verdicts(PARTLY, verdicts)).nodes.split
    assert np.flatnonzero(split != partly.nodes.split).tolist() == list(range(0, 60, 3))
    assert (split[:60:3] == TRAIN).all()


def test_a_refit_learns_from_all_labels_and_keeps_the_test(partly):
    refitted = trained_on(PARTLY, refit=True)
    held_out = partly.nodes.split >= VAL
    assert refitted.result.metrics.test == partly.result.metrics.test
    np.testing.assert_array_equal(refitted.nodes.risk[held_out], partly.nodes.risk[held_out])
    assert len(refitted.model.classifier.known.ids) == (~HIDDEN).sum()
    predicted = predict(refitted.model, PARTLY)
    again = predicted.nodes.risk
    assert predicted.result.metrics.test is None
    np.testing.assert_array_equal(again[HIDDEN], refitted.nodes.risk[HIDDEN])
    assert FRAUD[HIDDEN & refitted.nodes.alert].mean() > 0.7


def test_after_a_refit_on_positives_one_model_scores_the_whole_queue():
    labels = np.where(FRAUD & ~HIDDEN, 0, UNLABELLED).astype(np.int32)
    graph, waiting = replace(GRAPH, labels=labels, classes=("positive",)), labels == UNLABELLED
    refitted = barely_trained_on(graph, refit=True)
    again = predict(refitted.model, graph).nodes.risk
    np.testing.assert_array_equal(again[waiting], refitted.nodes.risk[waiting])


def marked_later(split=None, column="time"):
    """Payments with random labels, each fraud followed by a chargeback."""
    random = np.random.default_rng(0)
    nodes, edges = [{"id": f"c{n}"} for n in range(30)] + [{"id": "bank"}], []
    for n, fraud in enumerate(random.random(500) < 0.3):
        nodes.append({"id": f"p{n}", column: n, "size": random.normal(), "label": int(fraud)})
        nodes[-1] |= {"split": split(n)} if split else {}
        edges.append({"source": f"c{random.integers(30)}", "target": f"p{n}", "time": n})
        edges += [{"source": f"p{n}", "target": "bank", "time": n + 3}] * int(fraud)
    return graph_of({"directed": True, "nodes": nodes, "edges": edges})


@pytest.mark.parametrize(
    ("graph", "fields", "first_tested"),
    [
        ({}, {}, 400),
        ({"column": "created_at"}, {}, 400),
        ({"split": lambda n: ("train", "val", "test")[min(n // 150, 2)]}, {}, 300),
        ({"split": lambda n: ("train", "val", "test")[n % 3]}, {}, 400),
        ({"split": lambda n: ("train", "val", "test")[n % 3]}, {"split_by": "own"}, 2),
        ({}, {"split_by": "random"}, None),
    ],
)
def test_nodes_with_times_are_not_judged_by_what_came_later(graph, fields, first_tested):
    graph = marked_later(**graph)
    outcome = trained_on(graph, params={"epochs": 20}, **fields)
    assert outcome.result.metrics.test.auroc < 0.65
    if first_tested is not None:
        assert graph.node_times[outcome.nodes.split == TEST].min() == first_tested
    assert outcome.model.card.config.refit == (not fields)


def test_an_account_is_not_judged_as_of_the_day_it_was_opened():
    timed = with_node_times(transfers())
    nodes = [node | {"created_at": node.pop("time") - 2} for node in timed["nodes"]]
    graph = graph_of(timed | {"nodes": nodes})
    assert graph.node_times is not None
    assert trained_on(graph).result.metrics.test.auroc > 0.9


def with_node_times(upload):
    first = {}
    for edge in sorted(upload["edges"], key=lambda edge: edge["time"]):
        first = {edge["source"]: edge["time"], edge["target"]: edge["time"]} | first
    return upload | {"nodes": [node | {"time": first[node["id"]] + 1} for node in upload["nodes"]]}


@pytest.mark.parametrize(
    ("timed", "fields"),
    [
        (False, {"model": "auto", "params": {"epochs": 10}}),
        (True, {"model": "auto", "params": {"epochs": 10}}),
        (False, {"model": "dgnn", "params": {"epochs": 10}}),
    ],
)
def test_the_test_period_does_not_reach_a_fit_by_time(timed, fields):
    upload = with_node_times(transfers()) if timed else transfers()
    graph = graph_of(upload)
    first = trained_on(graph, split_by="time", refit=False, **fields)
    tested = first.nodes.split == TEST
    assert tested.mean() == pytest.approx(0.2, abs=0.01)
    assert tested[-40:].all()
    names = set(graph.ids.filter(tested))
    start = (
        graph.node_times[tested].min()
        if timed
        else max(
            edge["time"] for edge in upload["edges"] if not {edge["source"], edge["target"]} & names
        )
    )

    later = copy.deepcopy(upload)
    for node in later["nodes"]:
        if node["id"] in names:
            node |= {"balance": -1e6, "label": "mule"}
    for edge in later["edges"]:
        if edge["time"] >= start:
            edge |= {"amount": 1e9, "type": "crypto"}
    later["edges"].append({"source": "a1", "target": "a200", "amount": 5, "time": 500})
    second = trained_on(later, split_by="time", refit=False, **fields)
    states = [each.model.classifier.to_state() for each in (first, second)]
    for description, _ in states:  # These two tell only how to read later data.
        del description["transform"]["schema"]
        (description["known"] or {}).pop("withheld", None)
    np.testing.assert_equal(*states)
    np.testing.assert_equal(second.model.scorer.to_state(), first.model.scorer.to_state())
    assert second.model.alerts == first.model.alerts
    # A node with a time is scored as of that time, and one without on all that is known of it.
    assert np.array_equal(second.nodes.risk[~tested], first.nodes.risk[~tested]) == timed
    assert not {"random_split", "short_past"} & set(codes(first))
    assert "untrained_classes" in codes(second)
    late = {"source": "a1", "target": "a100", "amount": 5, "time": 110}
    answer = ask(OnlineModel(first.model, graph), {"nodes": [{"id": "a100"}], "edges": [late]})
    assert ("later_edges" in [warning.code for warning in answer.warnings]) == timed


@pytest.mark.parametrize("seed", range(3))
def test_nothing_after_a_time_changes_a_row_weight_or_score_before_it(seed):
    random, upload = np.random.default_rng(seed), events()
    for node in upload["nodes"][50:]:
        node["split"] = ("train", "val", "test")[min(node["time"] // 110, 2)]
        node |= {"label": None} if node["time"] % 3 == 0 else {}
    changed, cut = copy.deepcopy(upload), random.integers(221, 280)
    for node in changed["nodes"][50 + cut :]:
        node |= {"size": random.lognormal(8), "label": random.choice(["fraud", "good", None])}
    for edge in changed["edges"][2 * cut :: 2]:
        edge["source"] = f"card{random.integers(25)}"
    fields = {"model": "auto", "refit": False, "params": {"epochs": 10}}
    first, second = (trained_on(each, **fields).nodes for each in (upload, changed))
    for column in ("risk", "probabilities", "alert", "sample_weight", "label_suspicion", "split"):
        before = [getattr(nodes, column)[50 : 50 + cut] for nodes in (first, second)]
        np.testing.assert_array_equal(*before, err_msg=column)


def test_a_split_by_time_that_leaves_few_edge_rows_says_so():
    times = np.random.default_rng(0).uniform(0, 100, len(GRAPH.edges))
    steady = replace(GRAPH, edge_rows=replace(GRAPH.edges, times=times))
    outcome = barely_trained_on(steady, split_by="time")
    (warning,) = (each for each in outcome.result.warnings if each.code == "short_past")
    end = Periods.of(Examples(steady).times, GRAPH.labels >= 0).end_of_validation
    assert f"only {np.mean(times <= end):.0%}" in warning.message


def test_a_split_by_time_needs_times():
    with pytest.raises(JobError, match="time_column"):
        trained_on(awkward_graph(nodes=90), split_by="time")
