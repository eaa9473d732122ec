from types import SimpleNamespace

import pytest

from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.workers import progress


def test_the_eta_keeps_to_the_budget_and_the_share_of_what_follows(monkeypatch):
    clock, saved = SimpleNamespace(monotonic=lambda: 0), []
    monkeypatch.setattr(progress, "time", clock)
    log = progress.ProgressLog(SimpleNamespace(report=lambda shown, _: saved.append(shown)), [])
    whole = Runtime(on_step=lambda step: log.add(step.fraction, step.stage, [], step.limit))
    # A quick first candidate and then a slow one, whose pace alone would promise hours.
    for second in range(1, 300):
        clock.monotonic = lambda second=second: second
        step = Step(0.5 + second / 10_000, "training", limit=(300 - second, 1.0))
        whole.within(0, 0.8).on_step(step)
        log.save()
    etas = [shown.eta_seconds for shown in saved[1:]]
    assert etas == pytest.approx([300 - second + 75 for second in range(2, 300)])
