import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.matching import landmark_warnings
from steadygraph.graphs.features.transform import FeatureTransform
from steadygraph.graphs.graph import Attributes, vector_names
from steadygraph.graphs.node_records import record_of
from steadygraph.graphs.synthetic import random_graph
from tests.support.changes import as_sent
from tests.support.uploads import EDGES, upload

RANDOM = np.random.default_rng(0)
WORDS = (RANDOM.random((400, 200)) < 0.05).astype(np.float32)
NODES = [
    {"id": "a", "age": 30, "vip": True, "zone": "x", "since": "2024-01-31", "tags": ["p"]},
    {"id": "b", "age": None, "vip": False, "zone": 7, "since": None, "tags": ["p", "q"]},
    {
        "id": "c",
        "age": 55,
        "vip": False,
        "zone": None,
        "since": "2025-06-01T08:00+02:00",
        "tags": [],
    },
]


def graph_of(numbers):
    numbers = numbers.astype(np.float32)
    attributes = Attributes(numbers, vector_names("features", numbers.shape[1]))
    return replace(random_graph(numbers.shape[0], 10, 1, 1), attributes=attributes)


def features(numbers):
    graph = graph_of(numbers)
    return FeatureTransform.fit(graph).apply(graph)


def uploaded(nodes):
    return upload(file={"nodes": nodes}).graph


def dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@pytest.fixture(scope="module")
def transform():
    fitted = FeatureTransform.fit(uploaded(NODES))
    return FeatureTransform.from_json(json.loads(json.dumps(fitted.to_json())))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("noisy", [0, 12, 80])
def test_a_bag_of_words_stays_one_despite_noisy_rows(layout, noisy):
    numbers = WORDS.copy()
    numbers[:noisy] = np.random.default_rng(1).standard_normal((noisy, 200))
    numbers[-5:] = 0
    result = features(layout(numbers))
    assert sparse.issparse(result.x)
    assert np.array_equal(result.raw.toarray(), numbers)
    assert np.allclose(abs(result.x).sum(axis=1), ~result.blank)
    assert result.blank.tolist() == [False] * 395 + [True] * 5


def test_measurements_beside_words_are_not_row_normalised():
    age, score = np.linspace(18, 80, 400), np.linspace(0.1, 0.9, 400)
    graph = graph_of(np.c_[age, WORDS, score])
    fitted = FeatureTransform.fit(graph)
    assert fitted.scaled_names == ("features[0]", "features[201]")
    x = fitted.apply(graph).x.toarray()
    assert np.allclose(x[:, :2].std(axis=0), 1, atol=0.01)
    assert np.allclose(np.linalg.norm(x[:, 2:], axis=1), 1)


def test_columns_are_standardised_and_outliers_stay_far():
    random = np.random.default_rng(2)
    sound = np.c_[
        random.normal(5e6, 300, 2000),
        random.normal(0, 1e-6, 2000),
        random.lognormal(5, 1.5, 2000),
        random.random(2000) < 0.3,
    ]
    corrupt = sound.copy()
    corrupt[:60] = [9e6, 1, 1e9, 50]
    x = features(corrupt).x
    assert np.allclose(x[60:, :3].mean(axis=0), 0, atol=0.15)
    assert np.allclose(x[60:, :3].std(axis=0), 1, atol=0.15)
    assert abs(x[60:]).max() < 5 < x[:60].min()
    assert x.max() < 25
    assert np.array_equal(x[60:, 3], sound[60:, 3])


@settings(max_examples=40)
@given(arrays(np.float32, (12, 2), elements=st.floats(width=32, allow_infinity=False)))
def test_any_numbers_give_finite_input_in_the_same_order(numbers):
    x = features(numbers).x
    assert np.isfinite(x).all()
    known = ~np.isnan(numbers[:, 0])
    assert (np.diff(x[known, 0][np.argsort(numbers[known, 0])]) >= 0).all()


def test_scaling_can_be_undone(transform):
    result = as_sent(transform, [NODES[0] | {"age": 9000, "since": "1970-01-01"}])
    originals = [transform.original(column, result.raw[0, column]) for column in range(3)]
    assert originals == [pytest.approx(9000, rel=1e-4), 1, pytest.approx(20240, abs=1)]


def test_missing_values_are_imputed_and_marked(transform):
    result = transform.apply(uploaded(NODES))
    columns = dict(zip(result.names, dense(result.x).T.tolist(), strict=True))
    assert list(columns) == [
        *("age", "vip", "days since since", "age is missing", "since is missing"),
        *("zone=7", "zone=x", "tags=p", "tags=q"),
    ]
    assert columns["age"] == pytest.approx([-1, 0, 1])
    assert columns["age is missing"] == [0, 1, 0]
    assert result.missing.tolist() == pytest.approx([0, 0.4, 0.2])


def test_records_equal_the_stored_graph(transform):
    graph = uploaded(NODES)
    expected = transform.apply(graph)
    sent = [{key: value for key, value in node.items() if key != "id"} for node in NODES]
    for records in (sent, [record_of(graph.attributes, node) for node in range(3)]):
        result = as_sent(transform, records)
        assert np.array_equal(dense(result.x), dense(expected.x))
        assert np.array_equal(result.missing, expected.missing)
        assert not result.warnings


def test_numbers_are_also_given_as_uploaded(transform):
    np.testing.assert_array_equal(
        transform.apply(uploaded(NODES)).values[:, :2], [[30, 1], [np.nan, 0], [55, 0]]
    )


def test_vectors_as_records_equal_the_stored_graph():
    graph = graph_of(sparse.csr_array(WORDS))
    fitted = FeatureTransform.fit(graph)
    expected = fitted.apply(graph).x[[3]].toarray()
    indexed = {str(column): 1 for column in np.flatnonzero(WORDS[3])}
    for vector in (WORDS[3].tolist(), indexed):
        record = {"features": vector}
        assert np.array_equal(as_sent(fitted, [record]).x.toarray(), expected)
    with pytest.raises(InvalidInputError, match=r"2 features.*200"):
        as_sent(fitted, [{"features": [1, 2]}])
    with pytest.raises(InvalidInputError, match=r"199 features.*200"):
        fitted.apply(graph_of(WORDS[:, 1:]))


def test_columns_match_by_name_in_any_order_or_case(transform):
    others = [{key.upper(): node[key] for key in reversed(node)} | {"new": 1} for node in NODES]
    result = transform.apply(uploaded(others))
    assert np.array_equal(dense(result.x), dense(transform.apply(uploaded(NODES)).x))
    assert [warning.code for warning in result.warnings] == ["extra_columns"]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"zone": "new"}, "unseen_category"),
        ({"zone": 7}, None),
        (dict.fromkeys(["age", "zone", "since", "tags"]), None),
    ],
)
def test_new_data_that_can_be_used(transform, change, warning):
    record = {key: value for key, value in NODES[0].items() if key != "id"} | change
    online, stored = (
        as_sent(transform, [record]),
        transform.apply(uploaded([record | {"id": 1}])),
    )
    assert np.array_equal(dense(online.x), dense(stored.x))
    assert [found.code for found in online.warnings] == ([warning] if warning else [])


@pytest.mark.parametrize("change", [{"age": "old"}, {"since": 5}, {"zone": ["x"]}, {"age": [1, 2]}])
def test_a_column_of_another_kind_is_refused(transform, change):
    (name,) = change
    with pytest.raises(InvalidInputError, match=name):
        transform.apply(uploaded([NODES[0] | change]))
    with pytest.raises(InvalidInputError, match=name):
        as_sent(transform, [NODES[0] | change])


def test_a_lacking_column_is_never_passed_over(transform):
    lacking = {key: value for key, value in NODES[0].items() if key not in ("id", "age")}
    assert [warning.code for warning in as_sent(transform, [lacking]).warnings] == [
        "missing_values"
    ]
    with pytest.raises(InvalidInputError, match=r"'age'.*'agee'"):
        as_sent(transform, [lacking | {"agee": 3}])
    with pytest.raises(InvalidInputError, match="'age'"):
        transform.apply(uploaded([lacking | {"id": 1}]))


def test_structural_features_tell_communities_apart_and_are_local():
    graph = random_graph(300, 6000, 1, 3)
    graph = replace(graph, attributes=Attributes(np.empty((300, 0), np.float32), ()))
    fitted = FeatureTransform.fit(graph)
    x = fitted.apply(graph).x
    classifier = LogisticRegression().fit(x[:100], graph.labels[:100])
    assert classifier.score(x[100:], graph.labels[100:]) > 0.9
    neighbours = graph.ids.gather(graph.adjacency[[5]].indices).to_list()
    assert np.array_equal(fitted.apply_neighbours([neighbours]).x.toarray(), x[[5]].toarray())
    warnings = landmark_warnings(fitted.vocabularies[0], upload(file=EDGES).graph)
    assert [warning.code for warning in warnings] == ["unfamiliar_graph"]


@pytest.mark.parametrize(
    "change", [{"format_version": 4}, {"measures": [99]}, {"marked": [99]}, {"scaler": {}}]
)
def test_a_stored_transform_that_cannot_be_used_is_refused(transform, change):
    with pytest.raises(InvalidInputError):
        FeatureTransform.from_json(transform.to_json() | change)


@pytest.mark.parametrize("change", [{"column": [1]}, {"kind": "other"}, {"has_other": "no"}])
def test_a_stored_vocabulary_of_the_wrong_types_is_refused(transform, change):
    stored = transform.to_json()
    stored["vocabularies"][0] |= change
    with pytest.raises(InvalidInputError):
        FeatureTransform.from_json(stored)


def test_rare_categories_of_the_training_graph_draw_no_warning():
    nodes = "id,city\n" + "".join(f"n{at},city {at % 300}\n" for at in range(900))
    graph = upload(nodes).graph
    features = FeatureTransform.fit(graph).apply(graph)
    assert features.x[:, [features.names.index("city=(other)")]].sum() == 3 * (300 - 256)
    assert features.warnings == []


@pytest.mark.parametrize("constant", [0, 5])
def test_a_wild_value_in_a_constant_column_does_not_set_its_own_scale(constant):
    numbers = np.full((120, 1), constant)
    numbers[:3] = 1_000_000
    assert features(numbers).x[:3].min() > 10


def column_graph(values):
    rows = "".join(f"n{row + 1},{row},{value}\n" for row, value in enumerate(values))
    return upload(f"id,age,state\n{rows}", "source,target\nn1,n2\n").graph


@pytest.mark.parametrize(
    ("trained", "kept"), [(["N", "N", "Y", "Y"], 2), (["yes", "no", "pending"] * 3, 2)]
)
def test_a_batch_that_lacks_some_values_is_read_as_in_training(trained, kept):
    graph = column_graph(trained)
    transform = FeatureTransform.fit(graph)
    batch = transform.apply(column_graph(trained[:kept]))
    np.testing.assert_array_equal(batch.x, transform.apply(graph).x[:kept])


def test_a_category_that_looks_like_no_value_draws_a_warning():
    transform = FeatureTransform.fit(column_graph(["NA", "EU"] * 3))
    (warning,) = transform.apply(column_graph(["NA", "NA"])).warnings
    assert "categorical_columns=state" in warning.message
