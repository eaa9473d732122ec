from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadygraph.models.training.runtime import Runtime, Step
from steadygraph.schemas.jobs import Epoch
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


def curve(candidate, epochs, validate_every=1):
    return [
        Epoch(
            epoch=at, candidate=candidate, train_loss=1, val_loss=None if at % validate_every else 1
        )
        for at in range(1, epochs + 1)
    ]


def kept(epochs, stored=(), ends=True):
    """The stored history, and the last progress."""
    history, shown = list(stored), []

    def report(state, points):
        shown.append(state)
        history.extend(Epoch(**point) for point in points)

    log = progress.ProgressLog(SimpleNamespace(report=report), stored)
    log.add(0.5, "training", [epoch.model_dump() for epoch in epochs])
    if ends:
        log.end_curve()
    log.save()
    return history, shown[-1]


def test_the_history_is_thinned_but_keeps_both_ends_and_counts_every_epoch():
    history, state = kept([epoch for name in "abcdef" for epoch in curve(name, 217)])
    assert len(history) < 200
    assert state.epoch == 1302
    assert [point.candidate for point in history if point.epoch in (1, 217)] == list("aabbccddeeff")
    assert kept(curve(None, 50))[0] == curve(None, 50)
    assert len(kept(curve(None, 10_000))[0]) < 400


def test_rare_validations_are_kept():
    history, _ = kept(curve("a", 200, validate_every=37))
    assert [point.epoch for point in history if point.val_loss] == [37, 74, 111, 148, 185]


@given(st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(1, 90))), st.data())
def test_a_retry_leaves_the_history_of_an_undisturbed_job(curves, data):
    epochs = [epoch for name, length in curves for epoch in curve(name, length)]
    stored, _ = kept(epochs[: data.draw(st.integers(0, len(epochs)))], ends=False)
    (retried, state), (undisturbed, _) = kept(epochs, stored), kept(epochs)
    assert (retried, state.epoch) == (undisturbed, len(epochs))
