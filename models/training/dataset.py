"""A graph made ready for training, once for any number of fits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from steadygraph.config.params import required
from steadygraph.errors import JobError
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import TEST, TRAIN, UNLABELLED, VAL, Graph, Matrix
from steadygraph.graphs.schema import Schema
from steadygraph.models.features.events import AnyFeaturizer, EventFeaturizer
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.nn.backbones.network import Sizes
from steadygraph.models.nn.ops.view import Nodes, View
from steadygraph.models.tasks.split import choose_split, untrained_classes
from steadygraph.models.tasks.timeline import Timeline, Times, heard_along
from steadygraph.schemas.common import Message

Role = Literal["train", "visible", "val"]

_CACHED_VIEWS = 4
_NODES_THAT_FIT_THE_CACHE = 50_000
_MOST_NODES_REORDERED = 2_000_000
_NO_VALIDATION = Message(
    code="no_validation",
    message="No labelled node is left for validation, so the last epoch was kept.",
)


@dataclass(frozen=True)
class Dataset:
    """Node positions are the graph's. `dataclasses.replace` gives a variant with its own views."""

    graph: Graph
    inductive: bool
    split: NDArray[np.int8]
    classes: tuple[str, ...]
    """Those seen among training and validation labels, so a test label changes nothing."""
    labels: NDArray[np.int32]
    """Positions in `classes`; `UNLABELLED` also for a class that the model does not have."""
    train: Nodes
    """The labelled training nodes, in the order of `Fit.sample_weights`; not sorted."""
    val: Nodes
    """The labelled validation nodes. There may be none."""
    visible: NDArray[np.bool_]
    """The nodes that training may see: if inductive, neither validation nor test nodes."""
    transform: FeatureTransform
    """Fitted on the visible nodes."""
    features: Features
    """Of all nodes."""
    warnings: tuple[Message, ...]
    """About the split and the classes; those about features are in `features.warnings`."""
    rank: Nodes
    """The order in which kernels visit nodes fastest."""
    positions: Nodes | slice = field(default_factory=lambda: slice(None))
    """Of its nodes in the job's graph, of which it may be the earlier part."""
    guarded: NDArray[np.bool_] | None = None
    """Nodes whose features are kept out of propagation, in training too."""
    label_weights: NDArray[np.float32] | None = None
    """What each node's label counts for in the loss, where that is not 1 for all."""
    inverse_chances: NDArray[np.float64] | None = None
    """For each training node: 1 / its chance of having been labelled, if that was estimated."""
    mixture: NDArray[np.bool_] | None = None
    """With positives only: the unlabelled nodes, which `labels` takes to be negative."""
    as_of: bool = False
    """Whether a node that has a time is described as of that time, and hears nothing later."""
    earlier_labels: bool = False
    """Whether such a node sees only earlier labels, at least."""
    cutoffs: NDArray[np.float64] | None = None
    """If set, the table reads each node's own edges only up to these times."""
    featurizer: AnyFeaturizer | None = None
    table: Table | None = None
    """The featurizer's, for all nodes."""
    local: int | None = None
    """If `features.x` is the table, scaled: how many of its first columns need no neighbour."""
    _views: dict[tuple[Role, int, str], View] = field(default_factory=dict, init=False, repr=False)

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.features.x.shape[1], len(self.classes), self.local)

    @property
    def known(self) -> NDArray[np.int32]:
        """`labels` of the training nodes alone."""
        known = np.full(len(self.labels), UNLABELLED, np.int32)
        known[self.train] = self.labels[self.train]
        return known

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """What messages pass along."""
        return self._heard(self.graph)

    def _heard(self, graph: Graph) -> sparse.csr_array:
        heard = heard_as_of(graph, self.featurizer) if self.as_of else None
        return graph.adjacency if heard is None else heard

    def view(self, role: Role, hops: int, device: str = "cpu") -> View:
        """Around the training nodes, all visible nodes (training ones first) or validation nodes.

        If inductive, training sees only visible nodes, and validation all but the test nodes.
        """
        key = (role, 0 if role == "visible" else hops, device)
        view = self._views.pop(key, None) or self._build_view(*key)
        self._views[key] = view
        if len(self._views) > _CACHED_VIEWS:
            del self._views[next(iter(self._views))]
        return view

    def without_table(self) -> "Dataset":
        """A copy that holds no large table, and no cached views either."""
        return replace(self, table=None)

    def forget_views(self) -> None:
        """Frees their memory, on a GPU too."""
        self._views.clear()

    def seen(self, role: Role) -> tuple[Matrix, sparse.csr_array]:
        """The features and edges of all nodes, without the edges that are hidden from `role`."""
        x, graph = self.features.x, self.graph
        if not self.inductive:
            return x, self.adjacency
        seen = self.split != TEST if role == "val" else self.visible
        graph = replace(graph, adjacency=_edges_among(graph.adjacency, seen))
        if self.as_of and (rows := graph.edge_rows) is not None:
            among = np.flatnonzero(seen[rows.source] & seen[rows.target])
            graph = replace(graph, edge_rows=rows.take(among))
        # Features made from the edges would tell of the hidden ones.
        if self.transform.structural and self.local is None:
            x = self.transform.apply(graph).x
        return x, self._heard(graph)

    def _build_view(self, role: Role, hops: int, device: str) -> View:
        x, adjacency = self.seen(role)
        targets = self.val if role == "val" else self.train
        if role == "visible":
            others = self.visible.copy()
            others[self.train] = False
            targets = np.concatenate([targets, _ranked(others, self.rank)])
        return View.around(
            x, adjacency, targets, hops, guarded=self.guarded, rank=self.rank, device=device
        )


def prepare(
    graph: Graph, seed: int = 0, inductive: bool = False, *, need_validation: bool = False
) -> Dataset:
    """`need_validation` holds out training nodes if the graph's split has no validation nodes."""
    split, warnings = choose_split(graph, seed, need_validation)
    labelled = graph.labels != UNLABELLED
    train, val = labelled & (split == TRAIN), labelled & (split == VAL)
    _require_two_classes(graph, train)
    seen = np.unique(graph.labels[train | val])
    positions = np.full(len(graph.classes) + 1, UNLABELLED, np.int32)  # The last serves -1.
    positions[seen] = np.arange(len(seen))

    visible = (split != VAL) & (split != TEST) if inductive else np.ones(graph.node_count, bool)
    transform = FeatureTransform.fit(
        graph.subgraph(np.flatnonzero(visible)) if inductive else graph
    )
    if not val.any():
        warnings.append(_NO_VALIDATION)
    rank = _visiting_rank(
        _edges_among(graph.adjacency, split != TEST) if inductive else graph.adjacency
    )
    return Dataset(
        graph=graph,
        inductive=inductive,
        split=split,
        classes=tuple(graph.classes[label] for label in seen),
        labels=positions[graph.labels],
        train=_ranked(train, rank),
        val=_ranked(val, rank),
        visible=visible,
        transform=transform,
        features=transform.apply(graph),
        warnings=(*warnings, *untrained_classes(graph, train, labelled & (split > TRAIN))),
        rank=rank,
    )


def timeline_of(graph: Graph, featurizer: AnyFeaturizer | None) -> Timeline | None:
    """None if no node has a time."""
    if graph.node_times is None:
        return None
    times = times_of(graph, featurizer)
    return Timeline.of(graph.edges, times) if np.isfinite(times).any() else None


def heard_as_of(graph: Graph, featurizer: AnyFeaturizer | None) -> sparse.csr_array | None:
    """The adjacency of `timeline_of`."""
    if graph.node_times is None:
        return None
    times = times_of(graph, featurizer)
    return heard_along(graph.edges, graph.adjacency, times) if np.isfinite(times).any() else None


def times_of(graph: Graph, featurizer: AnyFeaturizer | None) -> Times:
    """In a table of events, one with no time comes right after the rows that arrived before it."""
    times = event_times(required(graph.node_times), featurizer)
    if graph.node_types and (isinstance(featurizer, EventFeaturizer) or Schema.of(graph).events):
        blank = np.isinf(times) & graph.of_their_types(np.isfinite(times))
        times[blank] = np.maximum.accumulate(times)[blank].clip(np.finfo(np.float32).min)
    return times


def event_times(times: NDArray[np.float64], featurizer: AnyFeaturizer | None) -> Times:
    """A time that the table takes for a placeholder is none, as that node's row reads all edges."""
    checked = times
    if featurizer is not None and featurizer.plan.as_of:
        checked = featurizer.plan.layout.ticks(times, len(times))
    return np.where(np.isfinite(checked), times, -np.inf)


def _require_two_classes(graph: Graph, train: NDArray[np.bool_]) -> None:
    found = np.unique(graph.labels[train])
    if len(found) < 2:
        have = f"all have the class {graph.classes[found[0]]!r}" if len(found) else "have no labels"
        raise JobError(
            f"This job needs at least two classes, but the training nodes {have}. Label nodes of "
            "more classes, see that the split leaves them to training, or check label_column. A "
            "train job takes one class beside unlabelled nodes, and kind 'detect' needs no labels.",
            code="too_few_classes",
        )


def _ranked(chosen: NDArray[np.bool_], rank: Nodes) -> Nodes:
    nodes = np.flatnonzero(chosen)
    return nodes[np.argsort(rank[nodes], kind="stable")]


def _visiting_rank(adjacency: sparse.csr_array) -> Nodes:
    """Small graphs go by degree, so that the processor predicts the length of each row's loop.

    Large ones go by reverse Cuthill-McKee, which puts neighbours close together in memory.
    The largest keep their order, as that would copy the edges, and only a full batch gains by it.
    """
    if adjacency.shape[0] <= _NODES_THAT_FIT_THE_CACHE:
        return np.asarray(np.diff(adjacency.indptr))
    if adjacency.shape[0] > _MOST_NODES_REORDERED:
        return np.arange(adjacency.shape[0])
    return np.argsort(reverse_cuthill_mckee(adjacency.copy(), symmetric_mode=True))


def _edges_among(adjacency: sparse.csr_array, kept: NDArray[np.bool_]) -> sparse.csr_array:
    """`adjacency` with the other nodes left in place but cut off."""
    result = adjacency.copy()
    result.data *= np.repeat(kept, np.diff(adjacency.indptr)) & kept[adjacency.indices]
    result.eliminate_zeros()
    return result
