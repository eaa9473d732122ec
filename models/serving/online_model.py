"""Answers one online request: new nodes, changed nodes, or a graph of their own."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.features.ages import in_days
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Attributes, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.values import categories_of, text_of
from steadygraph.graphs.wording import listed
from steadygraph.ingest.columns.ids import locate
from steadygraph.models.features.edit import Edit
from steadygraph.models.serving.answer import Answer
from steadygraph.models.serving.change import Change, apply_edges
from steadygraph.models.serving.explainer import Explainer
from steadygraph.models.serving.request import Request
from steadygraph.models.serving.rows import PatchedRows, Positions, Reals
from steadygraph.models.serving.sent_edges import EdgeReader, SentEdges
from steadygraph.models.serving.sent_events import EventReader
from steadygraph.models.serving.sent_nodes import NodeReader
from steadygraph.models.serving.state import ServingState
from steadygraph.models.serving.stored_model import MISSING_WEIGHTS, StoredModel
from steadygraph.models.serving.tail import Tail
from steadygraph.schemas.common import Message

_NO_GRAPH = (
    "The model's training graph is not stored here. To attach nodes to it, import the model from "
    "a download that includes the graph."
)
_ONLY_SENT_EDGES = Message(
    code="unfamiliar_graph",
    message="The model was trained without features, so it knows a node by the ids of its "
    "neighbours in the training graph. A standalone graph tells it little unless it has those ids.",
)
_AFTER_ITS_TIME = Message(
    code="later_edges",
    message="This model scores a node as of its time, and some edges are later, so they change "
    "nothing. Send the node with a later time to score it as of then.",
)


class OnlineModel:
    """`graph` is the model's training graph, if that is at hand. A `foreign` one, such as a predict
    job's or a stream's, does not serve `score`."""

    def __init__(self, model: StoredModel, graph: Graph | None, foreign: bool = False) -> None:
        if graph is not None and not foreign and graph.node_count != len(model.origin.split):
            raise ValueError("it was not trained on this graph")
        self.model, self._transform = model, model.classifier.transform
        self.state = None if graph is None else ServingState(model, graph)
        self._reads_rows = model.classifier.featurizer is not None or model.classifier.as_of
        self._active = self._reads_rows and bool(model.card.config.params.edge_activity)
        schema = self._transform.schema if graph is None else Schema.of(graph)
        rows = graph.edges if graph and self._reads_rows else None
        if graph and graph.edge_rows is None and rows is not None:
            schema.note_edges(rows)  # A graph of format 1 has only the weights of its pairs.
        self._nodes = NodeReader(self._transform, schema, graph, self._reads_rows)
        self._edges = EdgeReader(schema, rows, self._reads_rows, self._active)
        self.events: EventReader | None = None
        if self.state and schema.events:
            self.events = EventReader(self.state, schema, self._nodes)
        description, arrays = model.classifier.estimator.to_state()
        self._own_bytes = len(str(description)) + sum(array.nbytes for array in arrays.values())

    @property
    def size_bytes(self) -> int:
        return self._own_bytes + (self.state.size_bytes if self.state else 0)

    def is_ready(self, only_to_explain: bool) -> bool:
        """Whether a request can be answered without a pass over the whole graph."""
        if self.state is None or self.state.is_recorded:
            return True
        return only_to_explain and not self.explainer.needs_recording

    def get_ready(self, only_to_explain: bool) -> None:
        if not self.is_ready(only_to_explain):
            required(self.state).recording()

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(required(self.state))

    def score(self, request: Request, verdicts: Mapping[str, str] | None = None) -> Answer:
        """`verdicts` on the training graph tell an explanation where its paths may end."""
        if request.standalone or self.state is None:
            return self._score_alone(request)
        return self._score_attached(request, self.state, verdicts or {})

    def try_out(self) -> None:
        """Score a node without values, which passes through every part of the model."""
        record = {} if self._transform.structural else dict.fromkeys(self._transform.columns.names)
        self.score(Request([""], [record], [], []))

    def _score_alone(self, request: Request) -> Answer:
        nodes, ends = _located(request, None)
        count, nowhere = len(nodes), np.full(len(nodes), -1)
        edges = self._edges.read(request.edges, ends, count)
        nothing = PatchedRows(sparse.csr_array((0, 0), dtype=np.float32))
        change = apply_edges(nothing, nodes, count, ends, edges.weights)
        ids = pl.Series(request.ids, dtype=pl.String)
        types = self._nodes.types(request.ids, request.records, nowhere)
        features, times = self._features(request, nowhere, [None] * count, edges, change, None)
        if self._transform.structural and self.model.classifier.estimator.reads_features:
            features.warnings.append(_ONLY_SENT_EDGES)
        if not request.standalone:
            alone = f"The nodes were scored as a graph of their own. {_NO_GRAPH}"
            features.warnings.append(Message(code="no_training_graph", message=alone))
        graph = Graph(
            ids,
            change.rows.as_matrix(count),
            Attributes(np.empty((count, 0), np.float32), ()),
            labels=nowhere.astype(np.int32),
            classes=(),
            node_types=categories_of(types),
        )
        classifier, table = self.model.classifier, None
        if self._reads_rows:
            graph = replace(graph, edge_rows=edges.rows, node_times=times)
        if classifier.featurizer is not None:
            table = classifier.featurizer.table(graph, features, graph.labels)
        batch = classifier.batch(graph, features, self.model.guarded(features), table=table)
        scores = self.model.score(graph, features, batch)[0]
        answer = self._answer(request, [None] * count, types, edges, change, scores, features)
        if not request.explain:
            return answer
        explainer = Explainer(ServingState(self.model, graph, features))
        return replace(answer, explanations=explainer.of_stored(request.ids, _labels(answer)))

    def tail(
        self, request: Request, nodes: Positions, ends: Positions, edges: SentEdges
    ) -> tuple[Tail, list[str | None]]:
        """Also the types of the sent nodes. `nodes` and `ends` are as `_located` gives them."""
        state, sent = required(self.state), len(request.ids)
        graph, classifier = state.graph, self.model.classifier
        stored = np.where(nodes[:sent] < graph.node_count, nodes[:sent], -1)
        new_ids = [request.ids[place] for place in np.flatnonzero(nodes >= len(state.index))]
        types = self._nodes.types(request.ids, request.records, stored)
        added, removed, weights = edges.over(state.links)
        change = apply_edges(state.links, nodes, sent, ends, weights)
        features, times = self._features(request, stored, types, edges, change, new_ids)
        changed = nodes[: len(features.missing)]
        if self._reads_rows and graph.node_times is not None:
            times = np.append(required(times), graph.node_times[changed[sent:]])
            as_of = classifier.as_of or required(classifier.featurizer).plan.as_of
            if as_of and _any_later(added, nodes[:sent], times[:sent]):
                features.warnings.append(_AFTER_ITS_TIME)
        features.warnings.extend(self._nodes.type_warnings(types))
        edit = Edit(changed, features, times, added, removed)
        return Tail(state, change, edit, new_ids, sent), types

    def _score_attached(
        self, request: Request, state: ServingState, verdicts: Mapping[str, str]
    ) -> Answer:
        graph, sent = state.graph, len(request.ids)
        nodes, ends = _located(request, state)
        stored = np.where(nodes[:sent] < graph.node_count, nodes[:sent], -1)
        count = max(graph.node_count, int(nodes.max()) + 1)
        edges = self._edges.read(request.edges, nodes[ends], count)
        if not self._reads_rows:  # Then an edge is only a pair, whatever fields it has.
            edges = replace(edges, detailed=np.zeros_like(edges.detailed))
        types: list[str | None]
        if self.events and self.events.are_rows(request, stored):
            tail, types = self.events.what_if(request, nodes), [self.events.columns.noun] * sent
        else:
            tail, types = self.tail(request, nodes, ends, edges)
        change, features = tail.change, required(tail.edit.features)
        kinds, times = categories_of(types), tail.edit.times
        scores = self.model.judge(tail.estimate, tail.evidence(), kinds, times)[0]

        split = np.where(stored < 0, NO_SPLIT, self.model.origin.split[stored]).astype(np.int8)
        labels = np.where(stored < 0, UNLABELLED, graph.labels[stored])
        if self.model.origin.positives_only:
            split[labels == UNLABELLED] = NO_SPLIT
        names = [None if label == UNLABELLED else graph.classes[label] for label in labels]
        answer = self._answer(
            request, names, types, edges, change, replace(scores, split=split), features
        )
        if not request.explain:
            return answer
        logits = tail.estimate.logits[:sent]
        found = self.explainer.explain(tail, nodes[:sent], logits, types, verdicts)
        return replace(answer, explanations=found)

    def _features(
        self,
        request: Request,
        stored: Positions,
        types: list[str | None],
        edges: SentEdges,
        change: Change,
        new_ids: list[str] | None,
    ) -> tuple[Features, Reals | None]:
        """Of the sent nodes, with their times. `new_ids` is None if they are a graph of their own.

        Without attributes, every node whose edges changed has new features too."""
        times, warnings = self._nodes.times(request.records, stored)
        if not self._transform.structural:
            today = self._today(edges.rows)
            features = self._nodes.features(request.records, stored, types, times, today)
        else:
            columns, spans = change.rows.columns, pairwise(change.rows.starts.tolist())
            if new_ids is None:
                names = [request.ids[node] for node in columns.tolist()]
            else:
                names = required(self.state).names(columns, new_ids)
            neighbours = [names[start:end] for start, end in spans]
            features = self._nodes.from_neighbours(request.records, neighbours)
        features.warnings.extend(warnings)
        return features, times

    def _today(self, sent: EdgeRows) -> float | None:
        """The stored graph's last day, unless an edge that was sent is later."""
        if self.state is None or (today := self.state.features.today) is None:
            return None
        if not (self._active and self.state.graph.dated):
            return today
        return float(np.nanmax(np.append(np.ceil(in_days(required(sent.times))), today)))

    def _answer(
        self,
        request: Request,
        stored_labels: list[str | None],
        types: list[str | None],
        edges: SentEdges,
        change: Change,
        scores: NodeScores,
        features: Features,
    ) -> Answer:
        labels = [
            text_of(record["label"]) if "label" in record else stored
            for record, stored in zip(request.records, stored_labels, strict=True)
        ]
        degrees = np.diff(change.rows.starts[: len(labels) + 1]).tolist()
        unweighted = np.isnan(edges.weights) & ~(edges.detailed & self._active)
        if self.model.origin.weighted and unweighted.any():
            edges.warnings.append(MISSING_WEIGHTS)
        warnings = [*edges.warnings, *change.warnings, *features.warnings]
        return Answer(request.ids, labels, types, degrees, scores, warnings)


def _labels(answer: Answer) -> dict[str, str]:
    return {node: label for node, label in zip(answer.ids, answer.labels, strict=True) if label}


def _located(request: Request, state: ServingState | None) -> tuple[Positions, Positions]:
    """The sent nodes and then the other ends of edges, as positions, where new nodes follow the
    stored ones; and edges x 2, as places among those."""
    sent, others = len(request.ids), set(request.ids)
    names = [*request.ids, *(end for end in dict.fromkeys(request.ends) if end not in others)]
    found = state.index.find(names) if state else np.full(len(names), -1)
    new = np.flatnonzero(found[:sent] < 0)
    numbers = {names[at]: number for number, at in enumerate(new.tolist())}
    found[new] = [(len(state.index) if state else 0) + numbers[names[at]] for at in new]
    uses = Counter(found[:sent].tolist())
    if len(uses) < sent:
        repeated = dict.fromkeys(names[at] for at in range(sent) if uses[found[at]] > 1)
        raise InvalidInputError(
            f"Several nodes have the id {listed(repeated)}. Send each node once.",
            code="duplicate_ids",
        )
    if len(lost := np.flatnonzero(found < 0)):  # They may be sent nodes in another spelling.
        among = locate(pl.Series([names[at] for at in lost]), pl.Series(request.ids))
        if unknown := [names[at] for at in lost[among < 0]]:
            raise _unknown_nodes(unknown, request.standalone, state is not None)
        found[lost] = found[among]
    places = {node: place for place, node in enumerate(dict.fromkeys(found.tolist()))}
    by_name = {name: places[node] for name, node in zip(names, found.tolist(), strict=True)}
    ends = np.array([by_name[end] for end in request.ends], np.int64)
    return np.array(list(places), np.int64), ends.reshape(-1, 2)


def _unknown_nodes(ids: list[str], standalone: bool, has_graph: bool) -> Exception:
    if not (standalone or has_graph):
        return ConflictError(
            f"Edges lead to {listed(ids)}, which were not sent. {_NO_GRAPH}",
            code="no_training_graph",
        )
    where = (
        "not among the nodes of this standalone graph"
        if standalone
        else "neither sent nor in the model's training graph"
    )
    return InvalidInputError(
        f"Edges lead to {listed(ids)}, {where}. Send such a node too, or leave its edges out.",
        code="unknown_nodes",
    )


def _any_later(rows: EdgeRows, nodes: Positions, times: Reals) -> bool:
    """Whether a row at one of these nodes is later than that node's time."""
    limits = dict(zip(nodes.tolist(), times.tolist(), strict=True))
    ends = zip(rows.source.tolist(), rows.target.tolist(), required(rows.times), strict=True)
    return any(time > limits.get(end, np.inf) for *pair, time in ends for end in pair)
