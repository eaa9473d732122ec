"""Answers one online request: new nodes, changed nodes, or a graph of their own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.config.params import required
from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.features.ages import in_days
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Attributes, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.values import text_of
from steadygraph.graphs.wording import listed
from steadygraph.models.features.edit import Edit
from steadygraph.models.serving.answer import Answer
from steadygraph.models.serving.change import Change, apply_edges
from steadygraph.models.serving.edge_rows import (
    StoredFields,
    any_later,
    as_rows,
    categories_of,
    rows_of,
    time_of,
    unused_warning,
)
from steadygraph.models.serving.explainer import Explainer
from steadygraph.models.serving.request import Request
from steadygraph.models.serving.rows import Positions
from steadygraph.models.serving.sent_nodes import SentNodes
from steadygraph.models.serving.state import ServingState
from steadygraph.models.serving.stored_model import MISSING_WEIGHTS, StoredModel
from steadygraph.models.serving.subject import Setting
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
    job's, serves only `explainer`."""

    def __init__(self, model: StoredModel, graph: Graph | None, foreign: bool = False) -> None:
        if graph is not None and not foreign and graph.node_count != len(model.origin.split):
            raise ValueError("it was not trained on this graph")
        self.model, self._transform = model, model.classifier.transform
        self.state = None if graph is None else ServingState(model, graph)
        self._reads_rows = model.classifier.featurizer is not None
        self._sent = SentNodes(model.classifier, graph)
        self._active = self._reads_rows and bool(model.card.config.params.edge_activity)
        self._fields = StoredFields(graph.edges) if graph and self._active else None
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
        if self._fields is not None:
            request = replace(request, edges=list(map(self._fields.with_roles, request.edges)))
        ends = [node for edge in request.edges for node in edge[:2]]
        named = list(dict.fromkeys([*request.ids, *ends]))
        if request.standalone or self.state is None:
            return self._score_alone(request, named[len(request.ids) :])
        return self._score_attached(request, named, self.state, verdicts or {})

    def try_out(self) -> None:
        """Score a node without values, which passes through every part of the model."""
        record = {} if self._transform.structural else dict.fromkeys(self._transform.columns.names)
        self.score(Request([""], [record], [], standalone=False))

    def _score_alone(self, request: Request, unknown: list[str]) -> Answer:
        if unknown and not request.standalone:
            raise ConflictError(
                f"Edges lead to {listed(unknown)}, which were not sent. {_NO_GRAPH}",
                code="no_training_graph",
            )
        if unknown:
            raise _unknown_nodes(unknown, "not among the nodes of this standalone graph")
        count, ends = len(request.ids), _ends(request, request.ids)
        weights = np.array([edge.weight for edge in request.edges], np.float64)
        nothing = sparse.csr_array((0, 0), dtype=np.float32)
        change = apply_edges(nothing, np.arange(count), count, ends, weights)
        ids, nowhere = pl.Series(request.ids, dtype=pl.String), np.full(count, -1)
        times = self._sent.times(request, nowhere)
        if self._transform.structural:
            features = self._sent.from_edges(
                request, change, ids.gather(change.rows.columns).to_list()
            )
            if self.model.classifier.estimator.reads_features:
                features.warnings.append(_ONLY_SENT_EDGES)
        else:
            features = self._transform.apply_records(
                list(map(self._sent.attributes, request.records)), times, self._today(request)
            )
        if not request.standalone:
            alone = f"The nodes were scored as a graph of their own. {_NO_GRAPH}"
            features.warnings.append(Message(code="no_training_graph", message=alone))
        types, no_columns = self._sent.types(request, nowhere), np.empty((count, 0), np.float32)
        graph = Graph(
            ids,
            change.rows.as_matrix(count),
            Attributes(no_columns, ()),
            labels=nowhere.astype(np.int32),
            classes=(),
            node_types=categories_of(types),
        )
        classifier, table = self.model.classifier, None
        if classifier.featurizer is not None:
            rows = rows_of(
                request.edges, ends, count, self.state.graph.edges if self.state else None
            )
            graph = replace(graph, edge_rows=rows, node_times=times)
            table = classifier.featurizer.table(graph, features, graph.labels)
        batch = classifier.batch(graph, features, self.model.guarded(features), table=table)
        scores = self.model.score(graph, features, batch)[0]
        answer = self._answer(request, [None] * count, types, change, scores, features)
        if not request.explain:
            return answer
        explainer = Explainer(ServingState(self.model, graph, features))
        return replace(answer, explanations=explainer.of_stored(request.ids, _labels(answer)))

    def _score_attached(
        self, request: Request, named: list[str], state: ServingState, verdicts: Mapping[str, str]
    ) -> Answer:
        graph, sent = state.graph, len(request.ids)
        nodes = state.index.find(named)
        if unknown := [named[place] for place in np.flatnonzero(nodes < 0) if place >= sent]:
            raise _unknown_nodes(unknown, "neither sent nor in the model's training graph")
        stored, new = nodes[:sent].copy(), np.flatnonzero(nodes < 0)
        nodes[new] = graph.node_count + np.arange(len(new))
        new_ids = [named[place] for place in new]

        ends, types = _ends(request, named), self._sent.types(request, stored)
        weights = np.array([edge.weight for edge in request.edges], np.float64)
        added, removed = None, ends[:0]
        if self._reads_rows:
            count = graph.node_count + len(new)
            added, removed, weights = as_rows(request.edges, nodes[ends], count, graph)
        change = apply_edges(graph.adjacency, nodes, sent, ends, weights)
        times = self._sent.times(request, stored)
        if self._transform.structural:
            features = self._sent.from_edges(
                request, change, state.names(change.rows.columns, new_ids)
            )
        else:
            records = [
                self._sent.newcomer(record, kind)
                if node < 0
                else self._sent.what_if(graph, node, record)
                for node, kind, record in zip(stored.tolist(), types, request.records, strict=True)
            ]
            features = self._transform.apply_records(records, times, self._today(request))
        changed = nodes[: len(features.missing)]
        if self._reads_rows and graph.node_times is not None:
            times = np.append(required(times), graph.node_times[changed[sent:]])
            as_of = required(self.model.classifier.featurizer).plan.as_of
            if as_of and any_later(required(added), nodes[:sent], times[:sent]):
                features.warnings.append(_AFTER_ITS_TIME)
        edit = Edit(changed, features, times, added, removed)
        features.warnings.extend(self._sent.type_warnings(types))
        estimate, evidence = state.read(change, sent, edit, new_ids)
        scores = self.model.judge(estimate, evidence, categories_of(types))[0]

        split = np.where(stored < 0, NO_SPLIT, self.model.origin.split[stored]).astype(np.int8)
        labels = np.where(stored < 0, UNLABELLED, graph.labels[stored])
        if self.model.origin.positives_only:
            split[labels == UNLABELLED] = NO_SPLIT
        names = [None if label == UNLABELLED else graph.classes[label] for label in labels]
        answer = self._answer(request, names, types, change, replace(scores, split=split), features)
        if not request.explain:
            return answer
        setting = Setting(state, change, edit, new_ids)
        found = self.explainer.explain(
            setting, nodes[:sent], estimate.logits[:sent], types, verdicts
        )
        return replace(answer, explanations=found)

    def _today(self, request: Request) -> float | None:
        """The stored graph's last day, unless an edge that was sent is later."""
        if self.state is None or (today := self.state.features.today) is None:
            return None
        edges = request.edges if self._active and self.state.graph.dated else []
        times = np.array([time_of(edge.details.get("time")) for edge in edges])
        return float(np.nanmax(np.append(in_days(times), today)))

    def _answer(
        self,
        request: Request,
        stored_labels: list[str | None],
        types: list[str | None],
        change: Change,
        scores: NodeScores,
        features: Features,
    ) -> Answer:
        labels = [
            text_of(record["label"]) if "label" in record else stored
            for record, stored in zip(request.records, stored_labels, strict=True)
        ]
        degrees = np.diff(change.rows.starts[: len(labels) + 1]).tolist()
        warnings = [*self._edge_warnings(request), *change.warnings, *features.warnings]
        return Answer(request.ids, labels, types, degrees, scores, warnings)

    def _edge_warnings(self, request: Request) -> Iterator[Message]:
        given = dict.fromkeys(name for edge in request.edges for name in edge.details)
        if self._fields is not None:
            yield from self._fields.warnings(request.edges)
        elif given and not self._active:
            yield unused_warning(list(given), ["weight"])
        if self.model.origin.weighted and any(
            edge.weight is None and not (self._active and edge.details) for edge in request.edges
        ):
            yield MISSING_WEIGHTS


def _labels(answer: Answer) -> dict[str, str]:
    return {node: label for node, label in zip(answer.ids, answer.labels, strict=True) if label}


def _ends(request: Request, named: list[str]) -> Positions:
    """Edges x 2, as places in `named`."""
    places = {name: place for place, name in enumerate(named)}
    ends = [(places[edge.source], places[edge.target]) for edge in request.edges]
    return np.array(ends, dtype=np.int64).reshape(-1, 2)


def _unknown_nodes(ids: list[str], where: str) -> InvalidInputError:
    return InvalidInputError(
        f"Edges lead to {listed(ids)}, {where}. Send such a node too, or leave its edges out.",
        code="unknown_nodes",
    )
