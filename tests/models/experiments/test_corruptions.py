from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.graph import TEST, TRAIN, Attributes
from steadygraph.models.experiments.corruptions import corrupt, pick_victims, with_noise
from tests.support.topics import topic_graph

KINDS = ["noise", "missing", "swap", "adversarial"]
WORDS = topic_graph()
VICTIMS = pick_victims(WORDS.split == TEST, 0.5, np.random.default_rng(0))


def with_numbers(numbers, others=None):
    names = tuple(map(str, range(numbers.shape[1])))
    others = pl.DataFrame() if others is None else others
    return replace(WORDS, attributes=Attributes(numbers, names, others))


def table_graph():
    numbers = np.random.default_rng(0).normal(WORDS.labels[:, None], 1, (WORDS.node_count, 4))
    numbers[::7, 1] = np.nan
    others = pl.DataFrame(
        {
            "country": [f"c{label}" for label in WORDS.labels],
            "tags": [[f"t{label}"] for label in WORDS.labels],
        }
    )
    return with_numbers((numbers * [1, 10, 100, 1000]).astype(np.float32), others)


def spoil(graph, kind, **options):
    return corrupt(graph, kind, VICTIMS, np.random.default_rng(1), **options)


def values(graph):
    numbers = graph.attributes.numbers
    return numbers.toarray() if sparse.issparse(numbers) else numbers.copy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("graph", [WORDS, table_graph()], ids=["words", "table"])
def test_exactly_the_victims_change(graph, kind):
    before = values(graph)
    spoiled = spoil(graph, kind)
    same = np.isclose(values(spoiled), before, equal_nan=True).all(axis=1)
    assert np.flatnonzero(~same).tolist() == VICTIMS.tolist()
    assert type(spoiled.attributes.numbers) is type(graph.attributes.numbers)
    assert spoiled.attributes.numbers.dtype == np.float32
    assert spoiled.attributes.others.schema == graph.attributes.others.schema
    np.testing.assert_array_equal(values(graph), before)


def test_noise_is_standard_normal():
    noise = values(spoil(WORDS, "noise"))[VICTIMS]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.05)


def test_missing_empties_every_column():
    spoiled = spoil(table_graph(), "missing")
    assert not values(spoiled)[VICTIMS].any()
    for column in spoiled.attributes.others:
        assert column.is_null().arg_true().to_list() == VICTIMS.tolist()


def test_a_swap_takes_the_row_of_another_class():
    graph = table_graph()
    before, after = graph.attributes.others, spoil(graph, "swap").attributes.others
    assert (before["country"] != after["country"]).arg_true().to_list() == VICTIMS.tolist()


@pytest.mark.parametrize("budget", [1, 5])
def test_the_attack_flips_within_its_budget(budget):
    attacked = values(spoil(WORDS, "adversarial", budget=budget))
    assert set(np.unique(attacked)) == {0, 1}
    assert ((attacked != values(WORDS)).sum(axis=1)[VICTIMS] == budget).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_attack_fools_a_model_that_it_has_not_seen(classes):
    graph = topic_graph(classes=classes)
    train = graph.split == TRAIN
    model = LogisticRegression().fit(values(graph)[train], graph.labels[train])
    clean, attacked = (
        model.score(values(each)[VICTIMS], graph.labels[VICTIMS])
        for each in (graph, spoil(graph, "adversarial", budget=10))
    )
    assert clean > 0.6
    assert attacked < 0.1


def test_the_attack_adds_no_word_that_never_occurs_beside_the_nodes_own():
    words = values(WORDS)
    loners = np.flatnonzero((WORDS.labels == 0) & (WORDS.split == TRAIN))[:20]
    words[loners] = 0
    telltale = np.isin(np.arange(len(words)), loners)[:, None]
    graph = with_numbers(sparse.csr_array(np.hstack([words, telltale]), dtype=np.float32))
    assert not values(spoil(graph, "adversarial", budget=1000))[VICTIMS, -1].any()


def test_a_larger_share_keeps_the_victims_of_a_smaller():
    few, many = (
        pick_victims(WORDS.split == TEST, share, np.random.default_rng(3)) for share in (1e-9, 0.5)
    )
    assert len(few) == 1
    assert few[0] in many


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_without_features_is_refused(kind):
    with pytest.raises(InvalidInputError, match="no features"):
        spoil(with_numbers(np.zeros((WORDS.node_count, 0), np.float32)), kind)


def test_noise_that_would_fill_memory_is_refused():
    wide = sparse.csr_array((1000, 10**6), dtype=np.float32)
    with pytest.raises(TooLargeError, match="share"):
        with_noise(wide, np.arange(1000), np.random.default_rng(0))
