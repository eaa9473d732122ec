import re

import lightgbm
import numpy as np
import pytest
import torch

from steadygraph.errors import InvalidInputError
from steadygraph.models.training.boosting import Forest, Settings

QUICK = Settings(rate=0.3, most_rounds=200, patience=5)


def sample(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    table = rng.normal(size=(rows, 6)).astype(np.float32)
    table[:, :2] += 3 * labels[:, None]
    table[rng.random(rows) < 0.2, 1] = np.nan
    return table, labels


@pytest.mark.parametrize(("rows", "classes"), [(400, 2), (400, 3), (10, 2), (300, 100)])
def test_a_forest_learns_explains_itself_and_survives_its_text(rows, classes):
    table, labels = sample(rows, classes)
    forest = Forest.fit(table, labels, classes, settings=QUICK)
    logits = forest.logits(table)
    assert (logits.argmax(axis=1) == labels).mean() > 0.8
    np.testing.assert_allclose(forest.contributions(table[:9]).sum(axis=2), logits[:9], atol=1e-4)
    again = Forest.from_text(forest.to_text(), 6, classes)
    np.testing.assert_array_equal(again.logits(table), logits)
    assert forest.logits(table[:0]).shape == (0, classes)


@pytest.mark.parametrize(("rows", "classes"), [(1, 2), (129, 3), (70_000, 2)])
def test_logits_are_those_of_lightgbm_also_at_the_cuts_and_for_odd_values(rows, classes):
    forest, rng = Forest.fit(*sample(3000, classes), classes, rounds=60), np.random.default_rng(0)
    cuts = np.array([cut for tree in forest.trees for cut in tree["threshold"] if abs(cut) < 1e30])
    near = [np.nextafter(cuts.astype(np.float32), np.float32(way)) for way in (-np.inf, np.inf)]
    odd = np.tile([np.nan, np.inf, -np.inf, 0], 40)
    table = rng.choice(np.concatenate([cuts, *near, odd], dtype=np.float32), (rows, 6))
    theirs = lightgbm.Booster(model_str=forest.to_text()).predict(table, raw_score=True)
    ours = forest.logits(table)
    np.testing.assert_array_equal(ours if classes > 2 else 2 * ours[:, 1], np.float32(theirs))
    np.testing.assert_array_equal(forest.logits(table[:, ::-1], np.arange(6)[::-1]), ours)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("labels", [[0], [1, 1, 1], [0, 1, 1, 1]])
def test_with_nothing_to_split_on_the_commonest_class_wins(labels, classes):
    table = np.full((len(labels), 2), np.nan, np.float32)
    forest = Forest.from_text(Forest.fit(table, np.array(labels), classes).to_text(), 2, classes)
    assert (forest.logits(table).argmax(axis=1) == labels[-1]).all()
    np.testing.assert_allclose(forest.contributions(table).sum(axis=2), forest.logits(table))


def test_validation_chooses_the_rounds_and_a_callback_can_end_them():
    (table, labels), validation = sample(300, 2), sample(100, 2, seed=1)

    def fit(**options):
        return Forest.fit(table, labels, 2, validation=validation, settings=QUICK, **options)

    forest = fit()
    assert forest.rounds == np.argmin(forest.losses) + 1 == len(forest.losses) - QUICK.patience
    assert fit().to_text() == forest.to_text()
    assert fit(rounds=70).rounds == 70
    assert fit(stop=lambda done, *losses: done == 3).rounds == 3
    leaning = fit(weights=np.where(labels, 50.0, 1), rounds=2).logits(table)
    assert leaning[:, 1].mean() > fit(rounds=2).logits(table)[:, 1].mean() + 0.5


def test_a_missing_value_has_its_own_way_only_if_training_saw_one():
    labels = np.arange(200) % 2
    asked = np.array([[np.nan], [0], [5]], np.float32)
    for marker, like_zero in ((np.nan, False), (5, True)):
        table = np.where(labels, marker, 0).astype(np.float32)[:, None]
        forest = Forest.from_text(Forest.fit(table, labels, 2, rounds=5).to_text(), 1, 2)
        missing, zero, _ = forest.logits(asked)[:, 1]
        assert (missing == zero) == like_zero


def test_threads_change_neither_the_trees_nor_the_setting_that_torch_and_numba_share():
    (table, labels), before, texts = sample(600, 3), torch.get_num_threads(), set()
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            forest = Forest.fit(table, labels, 3, rounds=3)
            forest.logits(table[:1])  # On one thread.
            texts.add(forest.to_text())
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert len(texts) == 1


def test_damaged_text_is_refused_or_harmless():
    table, labels = sample(200, 3)
    text = Forest.fit(table, labels, 3, rounds=2).to_text()
    numbers = list(re.finditer(r"(?<=[= ])-?[\d.]+", text[: text.index("Tree=1")]))
    wrongs = ("-1", "0", "1", "7", "-99", "99999999999999999999", "nan", "inf", "", "\x00")
    damaged = [text[: at.start()] + wrong + text[at.end() :] for at in numbers for wrong in wrongs]
    damaged += [text[:length] for length in range(0, text.index("end of trees"), 200)]
    codes = []
    for each in damaged:
        try:
            forest = Forest.from_text(each, 6, 3)
        except InvalidInputError as error:
            codes.append(error.code)
        else:
            assert np.isfinite(forest.contributions(table[:5])).all()
    assert set(codes) == {"damaged_model"}
    with pytest.raises(InvalidInputError):
        Forest.from_text(text, 5, 3)
