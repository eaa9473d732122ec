"""Under biased labels, a job's weights undo the choice, and its figures are true of the queue."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.biased.payments import payments
from steadygraph.graphs.graph import UNLABELLED, Attributes
from steadygraph.graphs.synthetic import random_graph
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.evaluation.propensity import Observed, Propensity
from steadygraph.models.review.expectation import expect
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.models.tasks.examples import Examples
from tests.support.changes import ask
from tests.support.transfers import trained_on

COUNT = 6000
RANDOM = np.random.default_rng(0)
FRAUD = RANDOM.random(COUNT) < 0.1
AMOUNT, SPEED, AGE = RANDOM.normal(size=(3, COUNT)) + np.outer([1, 3, 0], FRAUD)
FLAGGED = AMOUNT > 1.2
GRAPH = replace(
    random_graph(COUNT, COUNT, 3, 2, 0),
    attributes=Attributes(
        np.column_stack([AMOUNT, SPEED, AGE]).astype(np.float32),
        ("amount", "speed", "age"),
        pl.DataFrame(),
    ),
    classes=("fraud", "good"),
    split=None,
)
CHANCES = {
    "random": np.full(COUNT, 0.15),
    "rule": np.where(FLAGGED, 0.8, 0.04),
    "cases": np.where(FRAUD, 0.4, 0.045),
    "both": expit(np.where(FLAGGED, -0.5, -3.5) + 2 * FRAUD),
    "two rules": np.where(FLAGGED | (AGE < -1.5), 0.7, 0.04),
}
SAID = {
    "random": ["at random"],
    "rule": ["'amount' is above 1.2"],
    "cases": ["for 'fraud' nodes"],
    "both": ["'amount' is above 1.2", "for 'fraud' nodes"],
    "two rules": ["'amount'", "'age'"],
}


def labelled_by(chances, seed=1):
    kept = np.random.default_rng(seed).random(COUNT) < chances
    return replace(GRAPH, labels=np.where(kept, ~FRAUD, UNLABELLED).astype(np.int32)), ~kept


def trained(graph):
    return trained_on(graph, params={"epochs": 60, "learning_rate": 0.15})


def true_of_the_queue(chances, known=False):
    """Checks three draws, as one in ten intervals should miss. Returns the first one's outcome."""
    outcomes, ratios, errors, held = [], [], [], 0
    for seed in (1, 2, 3):
        graph, queue = labelled_by(chances, seed)
        given = np.where(queue, np.nan, chances) if known else None
        outcomes.append(outcome := trained(replace(graph, label_chances=given)))
        nodes, result, left = outcome.nodes, outcome.result, FRAUD[queue].sum()
        ratios.append(nodes.risk[queue].sum() / left)
        errors.append(abs(result.operating_point.precision - FRAUD[queue & nodes.alert].mean()))
        held += result.expected.positives_left.low <= left <= result.expected.positives_left.high
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
    assert np.median(errors) < 0.2
    assert held >= 2
    return outcomes[0]


@pytest.mark.parametrize("scheme", CHANCES)
def test_the_figures_are_true_of_the_queue(scheme):
    outcome = true_of_the_queue(CHANCES[scheme])
    weights = outcome.nodes.sample_weight
    weighted = ~np.isnan(weights)
    assert weights[weighted].mean() == pytest.approx(1)
    inverse = 1 / CHANCES[scheme][weighted]
    assert np.abs(np.log(weights[weighted] * inverse.mean() / inverse)).mean() < 0.25
    assert [
        said for said in SAID[scheme] if said not in outcome.result.bias_report.how_chosen
    ] == []


def test_known_chances_are_used_as_given():
    chances = expit(AMOUNT * AGE - 2 + FRAUD)  # No few rules could tell these.
    outcome = true_of_the_queue(chances, known=True)
    ratios = outcome.nodes.sample_weight * chances
    assert np.nanmin(ratios) == pytest.approx(np.nanmax(ratios), rel=1e-4)


def test_a_drawn_batch_narrows_what_the_labels_cannot_tell():
    graph, queue = labelled_by(np.where(SPEED > 1.5, np.where(FRAUD, 0.3, 0.05), 0.002))
    drawn = np.flatnonzero(queue)[::8]
    verdicts = {graph.ids[int(node)]: graph.classes[int(~FRAUD[node])] for node in drawn}
    before = trained(graph).result
    assert "speed" in before.bias_report.blind_spot
    after = trained(with_verdicts(graph, verdicts, dict.fromkeys(verdicts, 1 / 8)))
    queue[drawn] = False
    assert after.nodes.risk[queue].sum() == pytest.approx(FRAUD[queue].sum(), rel=0.25)
    wide, narrow = before.expected.positives_left, after.result.expected.positives_left
    assert narrow.low <= FRAUD[queue].sum() <= narrow.high
    assert narrow.high / narrow.low < wide.high / wide.low


def test_nodes_unlike_any_that_has_a_label_widen_the_interval():
    graph, queue = labelled_by(np.where(FLAGGED, 0.8, 0))
    result = trained(graph).result
    count = result.expected.positives_left
    assert 2 * count.low < FRAUD[queue].sum() < count.high / 1.5
    assert "'amount'" in result.bias_report.blind_spot


@pytest.mark.parametrize("seed", range(2))
def test_a_choice_that_no_few_rules_explain_says_nothing_of_the_class(seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(COUNT, 30)).astype(np.float32)
    margins = table[:, :15].sum(axis=1) / 2 - 2
    fraud = random.random(COUNT) < expit(margins)
    kept = random.random(COUNT) < expit(table[:, 8:].sum(axis=1) * 0.7)
    order, labels = np.argsort(~kept), fraud[kept].astype(float)
    observed = Observed(table[order], margins[order], labels, labels < 0, np.ones(3))
    model = Propensity.fit(observed, sought=True)
    assert np.median(model.shares(200, random)) == pytest.approx(fraud[~kept].mean(), rel=0.4)


def payments_labelled_by(chances):
    """Up to day 70. The later ones are new."""
    truth = payments(8000)[0]
    fraud, times = Examples(truth).of_class("fraud"), truth.node_times
    kept = (np.random.default_rng(0).random(len(times)) < np.where(fraud, *chances)) & (times < 70)
    graph = replace(truth, labels=np.where(kept, truth.labels, UNLABELLED).astype(np.int32))
    return graph, fraud, ~kept & (times < 70), times >= 70


def test_a_new_event_is_likelier_a_case_than_one_that_was_passed_over(tmp_path):
    graph, fraud, old, new = payments_labelled_by((0.8, 0.2))
    outcome = trained(graph)
    for rows in (old, new):
        assert 0.5 < outcome.nodes.risk[rows].sum() / fraud[rows].sum() < 2
    outcome.model.save(tmp_path)
    model, some = (
        StoredModel.load(tmp_path),
        np.r_[np.flatnonzero(old)[:9], np.flatnonzero(new)[:9]],
    )
    online = ask(OnlineModel(model, graph), {"nodes": [{"id": f"p{n}"} for n in some]})
    np.testing.assert_allclose(online.scores.risk, outcome.nodes.risk[some], atol=1e-6)


def test_a_whole_list_of_bad_payments_leaves_few_among_the_old_ones():
    graph, likely, _, new = payments_labelled_by((1, 0))
    # No payment is surely bad, which alone would suggest that many cases are not listed.
    fraud = np.random.default_rng(1).random(len(new)) < np.where(likely, 0.6, 0.03)
    fraud &= np.isfinite(graph.node_times)
    listed = np.where(fraud & ~new, 0, UNLABELLED).astype(np.int32)
    old = (graph.node_times < 70) & ~fraud
    outcome = trained(replace(graph, labels=listed, classes=("fraud",)))
    assert outcome.nodes.risk[old].sum() < 0.15 * (listed == 0).sum()
    assert 0.5 < outcome.nodes.risk[new].sum() / fraud[new].sum() < 2
    count = outcome.result.expected.positives_left
    assert count.low < fraud[new].sum() < count.high


def test_a_rare_1_is_looked_for_although_the_unlabelled_events_resemble_it():
    graph = payments_labelled_by((0.1, 1))[0]
    assert trained(replace(graph, classes=("1", "0"))).result.positive_class == "1"


def test_events_after_the_last_label_were_not_passed_over():
    outcome = trained_on(payments_labelled_by((1, 1))[0], model="auto", effort="fast")
    assert not outcome.result.bias_report.biased
    assert "none were chosen" in outcome.result.bias_report.how_chosen


def test_known_positives_alone_give_a_count_with_an_interval():
    graph, queue = labelled_by(np.where(FRAUD, 0.5, 0))
    result = trained(replace(graph, classes=("fraud",))).result
    count = result.expected.positives_left
    assert count.low <= FRAUD[queue].sum() <= count.high < 2 * FRAUD[queue].sum()
    assert result.mixture.remaining_positives == round(count.estimate)


@pytest.mark.parametrize("seed", range(5))
def test_intervals_hold_their_estimates_and_widen_with_doubt(seed):
    random = np.random.default_rng(seed)
    risks = expit(random.normal(random.uniform(-6, 2), 3, random.integers(5, 50_000)))
    alerts = risks >= np.quantile(risks, 0.9)
    sure, unsure = expect(risks, alerts, (0.95, 1.05)), expect(risks, alerts, (0.5, 2))
    for name in ("positives_left", "base_rate", "precision", "recall"):
        narrow, wide = getattr(sure, name), getattr(unsure, name)
        assert 0 <= wide.low <= narrow.low <= narrow.estimate <= narrow.high <= wide.high
