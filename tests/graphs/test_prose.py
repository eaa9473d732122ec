import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import Attributes
from steadygraph.graphs.node_records import record_of
from steadygraph.graphs.synthetic import random_graph
from tests.support.changes import as_sent

TITLES = ["Neural networks", "A neural network", "Genetic search", "A genetic code", None, "?"]


def graph_of(texts, held_as="texts"):
    column = pl.DataFrame({"title": texts}, schema={"title": pl.String})
    attributes = Attributes(np.empty((len(texts), 0), np.float32), (), **{held_as: column})
    return replace(random_graph(len(texts), 10, 1, 1), attributes=attributes)


def fitted(texts):
    stored = json.dumps(FeatureTransform.fit(graph_of(texts)).to_json())
    return FeatureTransform.from_json(json.loads(stored))


def test_shared_words_and_stems_count_by_their_rarity():
    features = fitted([*TITLES, "a"]).apply(graph_of(TITLES))
    terms = [name.removeprefix("title=") for name in features.names]
    assert terms == ["a", "genet*", "genetic", "netwo*", "neura*", "neural"]
    assert features.raw.toarray()[1].tolist() == [1, 0, 0, 1, 1, 1]
    rarity = 1 + np.log(7 / np.array([4, 3, 3, 3]))
    assert features.x[[1]].data == pytest.approx(rarity / np.linalg.norm(rarity), abs=1e-4)
    assert features.missing.tolist() == [0, 0, 0, 0, 1, 0]
    assert features.warnings == []


@pytest.mark.parametrize(
    ("first", "second", "new"),
    [
        ("Подозрительный перевод", "Оплата аренды", "ПОДОЗРИТЕЛЬНЫЕ переводы"),
        ("图神经网络研究", "遗传算法综述", "关于神经网络"),
        ("ニューラルネット", "いでんてきアルゴリズム", "ﾆｭｰﾗﾙの話"),
        ("โอนเงินด่วน", "ค่าเช่าบ้าน", "การโอนเงิน"),
        ("신경망을 연구", "유전 알고리즘", "신경망이"),
        ("संदिग्ध भुगतान", "घर का किराया", "भुगतान"),
        ("تحويل مشبوه", "دفع الإيجار", "تحويل عاجل"),
    ],
)
def test_new_text_in_any_script_is_nearest_to_its_topic(first, second, new):
    transform = fitted([first, second] * 2)
    known = transform.apply(graph_of([first, second])).x
    near, far = (known @ as_sent(transform, [{"title": new}]).x.T).toarray().ravel()
    assert near > 0.3 > far


@settings(max_examples=15)
@given(st.lists(st.none() | st.text("ab c.é图网ー😀", min_size=1), min_size=2, max_size=6))
def test_records_equal_the_stored_graph(texts):
    transform = fitted([*texts, "ab 图网", "ab 图网"])
    graph = graph_of(texts)
    records = [record_of(graph.attributes, node) for node in range(len(texts))]
    expected = transform.apply(graph).x.toarray()
    assert np.array_equal(as_sent(transform, records).x.toarray(), expected)
    assert np.array_equal(transform.apply(graph_of(texts, "others")).x.toarray(), expected)


def test_text_without_a_known_word_draws_a_warning():
    (warning,) = as_sent(fitted(TITLES), [{"title": "Réseaux"}]).warnings
    assert "Réseaux" in warning.message


def test_a_column_without_words_leaves_the_structure():
    assert fitted(["?", "...", None]).structural


def test_damaged_weights_are_refused():
    stored = fitted(TITLES).to_json()
    stored["vocabularies"][0]["weights"] = [1.0]
    with pytest.raises(InvalidInputError, match="damaged"):
        FeatureTransform.from_json(stored)
