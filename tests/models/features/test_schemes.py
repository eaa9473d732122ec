import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from steadygraph.graphs.graph import TRAIN
from steadygraph.models.training.boosting import Forest, Settings
from tests.support import schemes
from tests.support.ledgers import Described
from tests.support.uploads import upload


def held_out(kind, count):
    """The logits and labels of the labelled nodes that were not trained on."""
    graph = upload(*(table.write_csv() for table in kind(count))).graph
    train = graph.split == TRAIN
    table = Described(graph).table(known=np.where(train, graph.labels, -1))
    settings, rest = Settings(rate=0.2), ~train & (graph.labels >= 0)
    forest = Forest.fit(table[train], graph.labels[train], len(graph.classes), settings=settings)
    return forest.logits(table[rest]), graph.labels[rest]


@pytest.mark.parametrize(
    ("kind", "least"),
    [(schemes.laundering, 0.9), (schemes.review_spam, 0.55), (schemes.social, 0.4)],
)
def test_trees_find_the_tenth_or_less_that_follow_a_scheme(kind, least):
    logits, labels = held_out(kind, 1500)
    assert average_precision_score(labels == 0, logits[:, 0]) > least


def test_trees_tell_four_fields_of_authors_by_their_titles():
    logits, labels = held_out(schemes.authors, 600)
    assert (logits.argmax(axis=1) == labels).mean() > 0.55
