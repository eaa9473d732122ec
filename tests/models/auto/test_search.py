from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.errors import JobError
from steadygraph.graphs.graph import TEST, TRAIN, VAL, Attributes
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.auto import traits, trials
from steadygraph.models.auto.judge import Judge
from steadygraph.models.auto.search import select
from steadygraph.models.auto.trials import FEWEST_EPOCHS
from steadygraph.models.estimators import network
from steadygraph.models.jobs.train import train
from steadygraph.models.training.dataset import prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime, Step
from tests.support.topics import topic_graph


def auto(graph, runtime=None, debias=None, **params):
    config = ModelConfig(debias=debias, params=Params(**{"epochs": 35} | params))
    choice = select(prepare(graph, need_validation=True), config.resolved(), runtime or Runtime())
    return choice.members[0], choice.selection


def without_times(selection):
    return selection.model_dump(exclude={"candidates": {"__all__": {"seconds"}}})


@pytest.fixture(scope="module")
def graph():
    return topic_graph(words=120)


@pytest.fixture(scope="module")
def searched(graph):
    steps = []
    return *auto(graph, Runtime(on_step=steps.append)), steps


def test_lists_every_candidate_beside_gcn(graph, searched):
    dataset = prepare(graph)
    val_labels = dataset.labels[dataset.val]
    best, selection, _ = searched
    by_name = {candidate.name: candidate for candidate in selection.candidates}
    assert {"gcn", "appnp+consistency", "airgnn+consistency", "sage", "mlp"} < by_name.keys()
    assert selection.candidates[-1].debias == "dvd"
    assert {candidate.status for candidate in selection.candidates} == {"trained"}
    assert selection.val_score == by_name[selection.chosen].val_score
    assert selection.val_score == pytest.approx(np.mean(best.val_logits.argmax(1) == val_labels))
    assert selection.baseline_val_score == by_name["gcn"].val_score
    assert not selection.cut_short
    summary = best.estimator.learn_weights(dataset, best.estimator.config, "cpu")[1]
    assert summary.correlation_after < summary.correlation_before


def test_a_listed_candidate_can_be_trained_again_by_name(graph, searched):
    best, selection, _ = searched
    (listed,) = [entry for entry in selection.candidates if entry.name == selection.chosen]
    config = ModelConfig(model=listed.model, debias=listed.debias, params=Params(**listed.params))
    np.testing.assert_array_equal(
        fit(prepare(graph), config.resolved()).val_logits, best.val_logits
    )


def test_progress_only_grows_and_names_the_candidates(searched):
    _, selection, steps = searched
    fractions = [step.fraction for step in steps]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    named = {step.epoch.candidate for step in steps if step.epoch}
    assert named == {candidate.name for candidate in selection.candidates}


def test_repeats_whatever_the_test_labels_are(graph, searched):
    best, selection, _ = searched
    labels = np.where(graph.split == TEST, 0, graph.labels).astype(np.int32)
    again, second = auto(replace(graph, labels=labels))
    np.testing.assert_array_equal(again.val_logits, best.val_logits)
    np.testing.assert_array_equal(again.sample_weights, best.sample_weights)
    assert without_times(second)["candidates"] == without_times(selection)["candidates"]


class Shelf:
    def __init__(self):
        self.states, self.saves = {}, 0

    def due(self):
        return True

    def save(self, key, state):
        self.states[key], self.saves = state, self.saves + 1

    def load(self, key):
        return self.states.get(key)


def test_a_retry_resumes_and_ends_as_an_undisturbed_run(graph, searched):
    best, selection, _ = searched
    shelf = Shelf()

    def crash(step):
        if step.epoch and (step.epoch.candidate, step.epoch.epoch) == moment:
            raise KeyboardInterrupt

    for moment in (("appnp+consistency", 17), ("mlp", 30)):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            auto(graph, Runtime(on_step=crash, checkpoints=shelf))
    resumed, second = auto(graph, Runtime(checkpoints=shelf))
    np.testing.assert_array_equal(resumed.val_logits, best.val_logits)
    assert without_times(second) == without_times(selection)
    assert shelf.saves == sum(candidate.epochs for candidate in second.candidates)


@pytest.mark.parametrize(("debias", "applied"), [("none", False), ("dvd", True)])
def test_the_users_settings_reach_every_candidate(graph, debias, applied):
    given = {"epochs": 7, "hidden": 12, "class_weights": "balanced"}
    outcome = train(graph, ModelConfig(debias=debias, params=Params(**given)).resolved())
    selection, weights = outcome.result.selection, outcome.nodes.sample_weight
    plain, *others = selection.candidates
    assert all(given.items() <= entry.params.items() for entry in selection.candidates)
    assert (plain.debias, {entry.debias for entry in others}) == ("none", {debias})
    assert (outcome.result.debias.method, outcome.result.debias.applied) == ("dvd", applied)
    assert np.nanmean(weights) == pytest.approx(1)
    assert np.nanstd(weights) > 0
    assert selection.baseline_metrics.val.accuracy == pytest.approx(plain.val_score)


def test_a_spent_budget_still_gives_a_model_and_says_so(graph):
    best, selection = auto(graph, time_budget_seconds=1e-6)
    plain, first, *others = selection.candidates
    assert first.status == "cut_short"
    assert all(entry.status == "skipped" and "budget" in entry.note for entry in [plain, *others])
    assert selection.baseline_val_score is None
    assert selection.cut_short
    assert best.epochs == FEWEST_EPOCHS


def test_with_few_labels_the_best_effort_shares_equally_among_the_level(graph):
    config = ModelConfig(effort="best", debias="none", params=Params(epochs=20)).resolved()
    choice = select(prepare(graph), config, Runtime())
    shares = {each.name: each.share for each in choice.selection.candidates if each.share}
    assert len(shares) == len(choice.members) in (8, 12)
    assert len(set(shares.values())) == 1
    assert "mlp" not in shares
    assert choice.selection.chosen == choice.selection.candidates[1].name


def slowed(monkeypatch, seconds_an_epoch):
    """A runtime on a clock that only epochs move, and the steps that it has heard of."""
    clock, steps = SimpleNamespace(now=0), []
    monkeypatch.setattr(trials, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def on_step(step):
        steps.append((clock.now, step))
        clock.now += seconds_an_epoch(step.epoch) if step.epoch else 0

    return Runtime(on_step=on_step), steps


def test_the_first_candidate_may_take_the_budget_and_none_goes_on_that_cannot_end(
    graph, monkeypatch
):
    runtime, steps = slowed(monkeypatch, lambda epoch: 0.1 if epoch.candidate == "gcn" else 8)
    _, selection = auto(graph, runtime, debias="none", time_budget_seconds=400)
    plain, first, *others = selection.candidates
    assert [(each.status, each.epochs) for each in (plain, first)] == [("trained", 35)] * 2
    assert {(each.status, each.epochs) for each in others} == {("skipped", 3)}
    assert others[0].note == "It would take at least 256 s, and 96 s of the time budget were left."
    assert selection.cut_short
    assert all(step.limit[0] <= 400 - now + 1e-6 for now, step in steps)


def test_a_baseline_that_was_cut_short_gives_no_figure(graph, monkeypatch):
    runtime, _ = slowed(
        monkeypatch, lambda epoch: 50 * (epoch.candidate == "gcn" and epoch.epoch > 3)
    )
    config = ModelConfig(debias="none", params=Params(epochs=12)).resolved()
    selection = train(graph, config, runtime).result.selection
    assert selection.candidates[0].status == "cut_short"
    assert (selection.baseline_val_score, selection.baseline_metrics) == (None, None)


def test_networks_on_a_table_too_large_for_the_memory_are_never_started(monkeypatch):
    monkeypatch.setattr(trials, "free_bytes", lambda device: 1000)
    _, selection = auto(replace(random_graph(300, 2000, 6, 2), split=None), epochs=3)
    left_out = {each.name: each for each in selection.candidates if each.status == "skipped"}
    assert all("memory" in each.note and not each.epochs for each in left_out.values())
    assert left_out.keys() == {"airgnn+activity", "gcn+activity+dvd"}
    assert all(name in selection.reason for name in left_out)


def test_a_candidate_that_spends_the_budget_on_preparing_is_left(graph, monkeypatch):
    runtime, _ = slowed(monkeypatch, lambda epoch: 0)

    def prepare_for_ever(dataset, config, runtime, **options):
        while config.model == "sage":
            trials.time.monotonic = lambda: 1000
            runtime.on_step(Step(0, "preparing"))
        return fit(dataset, config, runtime, **options)

    monkeypatch.setattr(network, "fit", prepare_for_ever)
    _, selection = auto(graph, runtime, epochs=3)
    (sage,) = (each for each in selection.candidates if each.name == "sage")
    assert (sage.status, sage.note) == ("skipped", "The time budget was spent.")


def test_a_large_graph_starts_with_the_cheap_candidates(monkeypatch):
    monkeypatch.setattr(traits, "_LARGE_FROM", 0)
    _, selection = auto(replace(random_graph(300, 2000, 6, 2), split=None), debias="none", epochs=3)
    names = [candidate.name for candidate in selection.candidates]
    assert names[:3] == ["gcn", "trees", "trees-random"]
    assert names[3:7] == ["appnp+consistency", "airgnn+consistency", "sage-residual", "mlp"]


def test_a_candidate_without_memory_is_left_out(graph, monkeypatch):
    def fit_all_but_sage(dataset, config, *args, **options):
        if config.model == "sage":
            raise JobError("No memory.", code="insufficient_memory")
        return fit(dataset, config, *args, **options)

    monkeypatch.setattr(network, "fit", fit_all_but_sage)
    _, selection = auto(graph, epochs=5)
    skipped = [(c.name, c.note) for c in selection.candidates if c.status == "skipped"]
    assert skipped == [("sage", "No memory.")]


def test_fails_with_the_cause_if_every_candidate_does(graph):
    with pytest.raises(JobError, match="learning_rate"):
        auto(graph, learning_rate=1e30)


@pytest.mark.parametrize(("nodes", "edges"), [(2, 0), (4, 6)])
def test_tiny_graphs_without_validation_nodes(nodes, edges):
    outcome = train(replace(random_graph(nodes, edges, 3, 2), split=None), ModelConfig().resolved())
    assert outcome.result.selection.val_score is None
    assert "no validation" in outcome.result.selection.reason
    assert np.isfinite(outcome.nodes.probabilities).all()
    assert np.isfinite(outcome.nodes.beta).all()
    assert np.isfinite(outcome.nodes.sample_weight).all()


def test_a_rare_class_is_judged_by_auroc_and_keeps_its_base_rate():
    graph = random_graph(2000, 5000, 6, 2)
    rng = np.random.default_rng(0)
    rare = graph.attributes.numbers[:, 0] + rng.normal(scale=0.5, size=2000) > 2.2
    split = np.resize([TRAIN, TRAIN, VAL, TEST], 2000).astype(np.int8)
    config = ModelConfig(params=Params(epochs=50))
    outcome = train(replace(graph, labels=rare.astype(np.int32), split=split), config.resolved())
    assert rare.mean() < 0.06
    assert outcome.result.selection.metric == "auroc"
    assert outcome.result.metrics.test.auroc > 0.93
    assert outcome.nodes.probabilities[:, 1].mean() == pytest.approx(rare.mean(), abs=0.015)


def test_sage_is_tried_where_neighbours_differ():
    rng = np.random.default_rng(0)
    graph = random_graph(600, 1, 4, 2)
    edges = (graph.labels[:, None] > graph.labels) & (rng.random((600, 600)) < 0.012)
    numbers = rng.standard_normal((600, 4), np.float32) + graph.labels[:, None] / np.float32(2)
    graph = replace(
        graph,
        adjacency=sparse.csr_array(edges | edges.T, dtype=np.float32),
        attributes=Attributes(numbers, tuple("abcd")),
        split=np.resize([TRAIN, VAL], 600).astype(np.int8),
    )
    _, selection = auto(graph, epochs=60)
    assert selection.candidates[-1].name == "sage-residual"
    assert selection.baseline_val_score is None
    plain = fit(prepare(graph), ModelConfig(model="gcn", params=Params(epochs=60)).resolved())
    floor = Judge(graph.labels[prepare(graph).val], 2).marks(plain.val_logits).mean()
    assert min(selection.candidates[-1].val_score, selection.val_score) > floor + 0.05


def test_the_best_effort_keeps_the_default_blend_unless_others_clearly_improve_it():
    graph = replace(random_graph(600, 2000, 6, 2), split=None)
    usual, best = (
        select(prepare(graph), config.resolved(), Runtime()).selection.candidates
        for effort in ("balanced", "best")
        for config in [ModelConfig(effort=effort, params=Params(epochs=8))]
    )
    shares = Counter()
    for each in best:
        shares[each.name.partition("#")[0]] += each.share
    assert len(shares) > len(usual)
    assert +shares == pytest.approx({each.name: each.share for each in usual if each.share})


def test_many_small_classes_are_told_apart_as_well_as_by_their_centroids():
    graph, random = random_graph(900, 2000, 16, 60), np.random.default_rng(0)
    x = (random.normal(0, 1.4, (60, 16))[graph.labels] + random.normal(size=(900, 16))).astype("f")
    split = random.choice([TRAIN, VAL, TEST], 900, p=[0.6, 0.2, 0.2]).astype(np.int8)
    graph = replace(graph, attributes=Attributes(x, tuple(map(str, range(16)))), split=split)
    selection = train(graph, ModelConfig(effort="fast").resolved()).result.selection
    centroids = [x[(graph.labels == each) & (split == TRAIN)].mean(axis=0) for each in range(60)]
    nearest = np.linalg.norm(x[:, None] - centroids, axis=2).argmin(axis=1)
    scores = {each.name: each.val_score for each in selection.candidates}
    assert scores.keys() == {"mlp-centroids", "appnp-centroids"}
    assert scores["mlp-centroids"] > (nearest == graph.labels)[split == VAL].mean() - 0.02
