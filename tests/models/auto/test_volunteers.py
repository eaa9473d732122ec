"""A search must end the same whichever of its candidates others fit, and whenever they finish."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.auto import trials
from steadygraph.models.jobs.assist import assistance_for
from steadygraph.models.jobs.train import train
from steadygraph.models.training.runtime import Runtime

CONFIG = ModelConfig(effort="best", params=Params(epochs=6, validate_every=2)).resolved()


class Shelf:
    """Each offered part arrives when it has been asked for `delay` times."""

    def __init__(self, fit, delay):
        self.fit, self.delay, self.asked, self.reached = fit, delay, {}, []

    def offer(self, parts):
        self.asked |= dict.fromkeys(parts, 0)

    def reach(self, part):
        self.reached.append(part)

    def finished(self, part):
        if part not in self.asked:
            return None
        self.asked[part] += 1
        return self.fit(part) if self.asked[part] > self.delay else None


def outcome_of(graph, volunteers=None):
    steps = []
    outcome = train(graph, CONFIG, Runtime(on_step=steps.append, volunteers=volunteers))
    selection = outcome.result.selection.model_dump(
        exclude={"candidates": {"__all__": {"seconds"}}}
    )
    rows = [outcome.nodes.probabilities, outcome.nodes.beta, outcome.nodes.sample_weight]
    return selection, [step.epoch for step in steps if step.epoch], [x.tobytes() for x in rows]


@pytest.fixture(scope="module")
def graph():
    return replace(random_graph(300, 1200, 6, 2), split=None)


@pytest.fixture(scope="module")
def alone(graph):
    return outcome_of(graph)


@pytest.fixture(scope="module")
def fit(graph):
    assistance = assistance_for(graph, CONFIG, Runtime())
    return cache(lambda part: assistance.fit(part, Runtime()))


@pytest.fixture
def own_fits(monkeypatch):
    """The names of the candidates that the search finished itself."""
    names, fitting_of = [], trials.fitting_of

    def counting(config):
        def fitting(dataset, config, runtime, name, stop):
            fitted = fitting_of(config)(dataset, config, runtime, name, stop)
            names.append(name)
            return fitted

        return fitting

    monkeypatch.setattr(trials, "fitting_of", counting)
    return names


@pytest.mark.parametrize("delay", [0, 4])
def test_fits_that_arrive_before_or_during_their_turn(graph, alone, fit, own_fits, delay):
    shelf = Shelf(fit, delay)
    assert outcome_of(graph, shelf) == alone
    assert shelf.reached == sorted(shelf.reached)
    assert len(own_fits) == len(alone[0]["candidates"]) - len(shelf.asked) <= 3


def test_a_damaged_or_foreign_fit_is_made_again(graph, alone, fit, own_fits):
    shelf = Shelf(lambda part: fit(0) if part % 2 else fit(0)[:-9], 0)
    assert outcome_of(graph, shelf) == alone
    assert len(own_fits) == len(alone[0]["candidates"])


def test_the_best_effort_averages_each_member_over_seeds(alone):
    members = [each for each in alone[0]["candidates"] if each["share"]]
    seeds = {}
    for member in members:
        seeds.setdefault(member["name"].partition("#")[0], set()).add(member["seed"])
    assert {len(each) for each in seeds.values()} == {4}
    assert np.sum([member["share"] for member in members]) == pytest.approx(1)
    assert alone[0]["time_budget_seconds"] == 1800
