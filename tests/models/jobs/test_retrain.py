import numpy as np
import polars as pl
import pytest

from steadygraph.config.model import ModelConfig
from steadygraph.ingest.upload import read_graph
from steadygraph.models.jobs.retrain import compare, retrain
from tests.support.payments import TREES, payments


def test_a_worse_model_is_not_promoted_and_an_equal_one_is():
    random = np.random.default_rng(0)
    truth = np.arange(400) < 40
    good, noise = truth + random.normal(0, 0.3, 400), random.random(400)
    worse, equal = compare(good, noise, truth), compare(good, good, truth)
    assert not worse.promoted
    assert worse.difference.low < worse.difference.estimate < worse.difference.high < 0
    assert equal.promoted
    assert not compare(noise[31:], good[31:], truth[31:]).promoted


def test_the_new_model_sees_earlier_labels_but_no_event_its_own(tmp_path):
    # Labels are a coin's, but the same for both payments of a card. Only the second can be known.
    table = payments()[0].head(1200).drop("device")
    times = np.arange(1200)
    cards, is_second = times // 200 * 100 + times % 100, times // 100 % 2 == 1
    coins = np.random.default_rng(0).integers(2, size=600)[cards]
    table = table.with_columns(card=pl.Series(cards).cast(str) + "c", is_fraud=coins, time=times)
    table.write_csv(tmp_path / "payments.csv")
    graph = read_graph(tmp_path / "payments.csv")
    config = ModelConfig(**TREES, label_delay=0, refit=False).for_graph(True).resolved()
    for rows, quality in ((~is_second, 0.5), (is_second, 1)):
        ids = table["payment_id"].filter(rows & (times >= 600))
        outcome = retrain(graph, config, pl.DataFrame({"id": ids, "risk": 0.5}), None)
        assert outcome.result.comparison.challenger == pytest.approx(quality, abs=0.15)
