"""The featurizer's table for a dataset, made only from what training may see."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.params import required
from steadygraph.graphs.features.words import of_rare_classes
from steadygraph.graphs.graph import TEST
from steadygraph.models.features.edge_lists import Positions
from steadygraph.models.features.events import AnyFeaturizer, EventFeaturizer
from steadygraph.models.features.featurizer import Featurizer
from steadygraph.models.features.lazy_table import LazyTable, Table, table_of
from steadygraph.models.training.column_use import ranked_columns, with_useful_columns
from steadygraph.models.training.dataset import Dataset
from steadygraph.models.training.runtime import Runtime

DESCRIBING = "describing nodes"
MOST_FITTED_CELLS = 2**28
"""Of the training rows that trees hold. They hold a quarter as many validation rows."""

_RANKED_BY, _FAMILIES_JUDGED_BY = 3000, 20_000
_RANKED: WeakKeyDictionary[AnyFeaturizer, Positions] = WeakKeyDictionary()
"""Found once for all networks on one table."""


class FittedRows(NamedTuple):
    """The rows that trees are fitted on: all, unless there are too many."""

    train: NDArray[np.intp]
    val: NDArray[np.intp]
    """Places in `Dataset.train` and `Dataset.val`."""
    weights: NDArray[np.float32]
    val_weights: NDArray[np.float32]
    """How many nodes each of `train` and of `val` stands for."""

    @classmethod
    def of(cls, dataset: Dataset) -> "FittedRows":
        most = MOST_FITTED_CELLS // len(required(dataset.featurizer).columns)
        if isinstance(dataset.featurizer, EventFeaturizer):
            most //= 4  # Their history is held meanwhile.
        train, weights = thinned(dataset.labels[dataset.train], most)
        val, val_weights = thinned(dataset.labels[dataset.val], most / 4)
        return cls(train, val, weights, val_weights)


def thinned(labels: NDArray[np.int32], most: float) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """About `most` rows and their weights. Only the largest classes are thinned."""
    sizes = np.bincount(labels, minlength=1)
    ascending = np.sort(sizes)
    each = ((most - ascending.cumsum() + ascending) / np.arange(len(sizes), 0, -1)).max()
    weights = np.maximum(sizes / each, 1).astype(np.float32)[labels]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) * weights < 1)
    return rows, weights[rows]


def most_useful(dataset: Dataset, most: int) -> Positions:
    """The columns that a few trees gain most from, in ascending order. A quarter are local."""
    featurizer = required(dataset.featurizer)
    if featurizer not in _RANKED:
        nodes = dataset.train[FittedRows.of(dataset).train]
        nodes = nodes[thinned(dataset.labels[nodes], _RANKED_BY)[0]]
        _RANKED[featurizer] = ranked_columns(required(dataset.table)[nodes], dataset.labels[nodes])
    ranked = _RANKED[featurizer]
    local = ranked[ranked < featurizer.local_width][: -(-most // 4)]
    return np.sort(np.r_[local, ranked[~np.isin(ranked, local)]][:most])


def described(dataset: Dataset, edge_activity: bool, runtime: Runtime | None = None) -> Dataset:
    """Of a large table only the rows that fits read are kept."""
    graph, features, known = dataset.graph, dataset.features, dataset.known
    on_progress = (runtime or Runtime()).within(0, 0).stage(DESCRIBING)
    if dataset.inductive:
        graph = graph.subgraph(np.flatnonzero(dataset.visible))
        features, known = dataset.transform.apply(graph), known[dataset.visible]
    featurizer: AnyFeaturizer
    table: Table
    of_events = edge_activity and dataset.as_of and dataset.cutoffs is None
    fitting = graph, dataset.transform, features, dataset.classes
    if of_events and (fitted := EventFeaturizer.fit(*fitting, known)):
        on_progress(0)
        featurizer, table = fitted[0], fitted[1].lazy(stale=True)
    else:
        featurizer, index = Featurizer.fit(
            *fitting,
            edge_activity=edge_activity,
            as_of=dataset.as_of,
            earlier_labels=dataset.earlier_labels,
            rare=of_rare_classes(known),
        )
        on_progress(0)
        times = _cutoffs(dataset, dataset.visible)
        if featurizer.plan.left_out:
            nodes = np.flatnonzero(known >= 0)
            nodes = nodes[thinned(known[nodes], _FAMILIES_JUDGED_BY)[0]]
            index = featurizer.index(graph, features, known, index)
            lean, until = featurizer, None if times is None else times[nodes]
            featurizer = with_useful_columns(
                lean, lambda full: full.transform(index, nodes, until), known[nodes]
            )
            read = np.isin(lean.shared_columns, featurizer.shared_columns)
            index = index._replace(shared=index.shared.compress(read, axis=1))
        table = featurizer.table(graph, features, known, index, times)
    if dataset.inductive:
        table = _with_validation(dataset, featurizer, table)
    dataset = replace(dataset, featurizer=featurizer, table=table)
    if isinstance(table, LazyTable):
        sample = FittedRows.of(dataset)
        table.keep(
            np.sort(np.r_[dataset.train[sample.train], dataset.val[sample.val]]), on_progress
        )
    return dataset


def _cutoffs(dataset: Dataset, nodes: NDArray[np.bool_]) -> NDArray[np.float64] | None:
    return None if dataset.cutoffs is None else dataset.cutoffs[nodes]


def _with_validation(dataset: Dataset, featurizer: AnyFeaturizer, of_visible: Table) -> Table:
    """Validation nodes are described without the test nodes, whose rows are zero."""
    visible, untested = dataset.visible, dataset.split != TEST
    wider = dataset.graph.subgraph(np.flatnonzero(untested))
    features, cutoffs = dataset.transform.apply(wider), _cutoffs(dataset, untested)
    describing = wider, features, dataset.known[untested]
    if isinstance(featurizer, Featurizer):
        of_untested = featurizer.table(*describing, times=cutoffs)
    else:
        of_untested = featurizer.table(*describing)
    parts = (
        (of_visible, visible, visible.cumsum() - 1),
        (of_untested, untested & ~visible, untested.cumsum() - 1),
    )

    def make(nodes: NDArray[np.int64]) -> NDArray[np.float32]:
        rows = np.zeros((len(nodes), len(featurizer.columns)), np.float32)
        for table, members, places in parts:
            rows[members[nodes]] = table[places[nodes[members[nodes]]]]
        return rows

    return table_of(make, len(visible), len(featurizer.columns))
