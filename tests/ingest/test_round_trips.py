import pytest

from steadygraph.graphs.graph import SPLIT_NAMES
from tests.support.formats import ID_STYLES, WRITERS, random_tables
from tests.support.mutations import mutated_upload, read_or_refuse
from tests.support.uploads import edges_of, features_of, labels_of, upload


@pytest.mark.parametrize(("seed", "format_name"), list(enumerate(WRITERS)))
def test_a_shuffled_graph_reads_back_equal(seed, format_name):
    for style in range(seed % 2, len(ID_STYLES), 2):
        nodes, edges = random_tables(seed * len(ID_STYLES) + style)
        shuffled = nodes.sample(frac=1, random_state=seed), edges.sample(frac=1, random_state=seed)
        graph = upload(**WRITERS[format_name](*shuffled)).graph

        expected = nodes.set_index("id").loc[graph.ids.to_list()]
        assert len(expected) == len(nodes)
        assert edges_of(graph) == {tuple(sorted(edge[:2])): edge[2] for edge in edges.to_numpy()}
        assert labels_of(graph) == expected["class"].tolist()
        assert [SPLIT_NAMES[part] for part in graph.split] == expected["split"].tolist()
        names = ["amount", "visits", "active"] + ["country"] * (format_name != "npz")
        assert list(features_of(graph).values()) == [expected[name].tolist() for name in names]


@pytest.mark.parametrize("format_name", ["spaces", "german", "xz", *list(WRITERS)[8:]])
def test_a_mutated_file_is_read_or_refused(format_name):
    outcomes = [read_or_refuse(mutated_upload(format_name, seed)) for seed in range(5)]
    assert not all(outcomes)
