"""Answers one online request: new nodes, changed nodes, or a graph of their own."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.features.matching import extra_warning
from steadygraph.graphs.features.records import names_a_column, record_of
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import NO_SPLIT, UNLABELLED, Graph
from steadygraph.graphs.node_scores import NodeScores
from steadygraph.graphs.values import text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.models.online.anchor import Anchor
from steadygraph.models.online.answer import Answer
from steadygraph.models.online.change import Change, apply_edges
from steadygraph.models.online.request import Request
from steadygraph.models.online.rows import Positions
from steadygraph.models.stored import MISSING_WEIGHTS, StoredModel
from steadygraph.schemas.common import Message

_NOT_FEATURES = ("label", "split")
_NO_GRAPH = (
    "The model's training graph is not stored here. To attach nodes to it, import the model from "
    "a download that includes the graph."
)
_ONLY_SENT_EDGES = Message(
    code="unfamiliar_graph",
    message="The model was trained without features, so it knows a node by the ids of its "
    "neighbours in the training graph. A standalone graph tells it little unless it has those ids.",
)


class OnlineModel:
    """`graph` is the model's training graph, if that is at hand."""

    def __init__(self, model: StoredModel, graph: Graph | None) -> None:
        self._model = model
        self._transform = model.classifier.transform
        self._anchor = None if graph is None else Anchor(model.classifier, graph)
        if graph is not None and graph.node_count != len(model.origin.split):
            raise ValueError("it was not trained on this graph")
        weights = sum(tensor.nbytes for tensor in model.classifier.network.state_dict().values())
        self.size_bytes = weights + (self._anchor.size_bytes if self._anchor else 0)

    def score(self, request: Request) -> Answer:
        if self._model.origin.weighted and any(edge.weight is None for edge in request.edges):
            request = replace(request, warnings=[*request.warnings, MISSING_WEIGHTS])
        ends = [node for edge in request.edges for node in edge[:2]]
        named = list(dict.fromkeys([*request.ids, *ends]))
        if request.standalone or self._anchor is None:
            return self._score_alone(request, named[len(request.ids) :])
        return self._score_attached(request, named, self._anchor)

    def try_out(self) -> None:
        """Score a node without values, which passes through every part of the model."""
        record = {} if self._transform.structural else dict.fromkeys(self._transform.columns.names)
        self.score(Request([""], [record], [], standalone=False, warnings=[]))

    def _score_alone(self, request: Request, unknown: list[str]) -> Answer:
        if unknown and not request.standalone:
            raise ConflictError(
                f"Edges lead to {listed(unknown)}, which were not sent. {_NO_GRAPH}",
                code="no_training_graph",
            )
        if unknown:
            raise _unknown_nodes(unknown, "not among the nodes of this standalone graph")
        count = len(request.ids)
        change = _change_of(
            request, request.ids, np.arange(count), sparse.csr_array((0, 0), dtype=np.float32)
        )
        rows, ids = change.rows, pl.Series(request.ids, dtype=pl.String)
        adjacency = rows.as_matrix(count)
        if self._transform.structural:
            features = self._from_edges(request, change, ids.gather(rows.columns).to_list())
            features.warnings.append(_ONLY_SENT_EDGES)
        else:
            features = self._transform.apply_records(list(map(self._attributes, request.records)))
        warnings = [*request.warnings, *change.warnings, *features.warnings]
        if not request.standalone:
            alone = "The nodes were scored as a graph of their own."
            warnings.append(Message(code="no_training_graph", message=f"{alone} {_NO_GRAPH}"))
        scores = self._model.score(features, adjacency, ids)[0]
        return _answer(request, [None] * count, change, scores, warnings)

    def _score_attached(self, request: Request, named: list[str], anchor: Anchor) -> Answer:
        graph, sent = anchor.graph, len(request.ids)
        nodes = anchor.index.find(named)
        if unknown := [named[place] for place in np.flatnonzero(nodes < 0) if place >= sent]:
            raise _unknown_nodes(unknown, "neither sent nor in the model's training graph")
        stored, new = nodes[:sent].copy(), np.flatnonzero(nodes < 0)
        nodes[new] = graph.node_count + np.arange(len(new))
        new_ids = [named[place] for place in new]

        change = _change_of(request, named, nodes, graph.adjacency)
        if self._transform.structural:
            features = self._from_edges(request, change, anchor.names(change.rows.columns, new_ids))
        else:
            records = [
                self._attributes(record) if node < 0 else self._what_if(graph, node, record)
                for node, record in zip(stored.tolist(), request.records, strict=True)
            ]
            features = self._transform.apply_records(records)
        scores = self._model.judge(*anchor.read(change, sent, features, new_ids))[0]

        split = np.where(stored < 0, NO_SPLIT, self._model.origin.split[stored]).astype(np.int8)
        labels = np.where(stored < 0, UNLABELLED, graph.labels[stored])
        names = [None if label == UNLABELLED else graph.classes[label] for label in labels]
        warnings = [*request.warnings, *change.warnings, *features.warnings]
        return _answer(request, names, change, replace(scores, split=split), warnings)

    def _attributes(self, record: dict[str, Any]) -> dict[str, Any]:
        """A column called "label" or "split" is a feature only if the model was trained on it."""
        columns = self._transform.columns
        return {
            name: value
            for name, value in record.items()
            if name not in _NOT_FEATURES or columns.position(name) is not None
        }

    def _what_if(self, graph: Graph, node: int, record: dict[str, Any]) -> dict[str, Any]:
        sent, columns = self._attributes(record), self._transform.columns
        # A warning would be too quiet here: the answer would say that the change does nothing.
        if sent and not names_a_column(columns, sent):
            raise InvalidInputError(
                f"Node {quote(graph.ids[node])} changes only {listed(sent)}, which the model was "
                f"trained without. It takes {listed(columns.names)}.",
                code="feature_mismatch",
            )
        return record_of(graph.attributes, node) | sent

    def _from_edges(self, request: Request, change: Change, neighbours: list[str]) -> Features:
        """Without attributes, the features of every node whose edges changed are new."""
        starts = change.rows.starts.tolist()
        features = self._transform.apply_neighbours(
            [neighbours[start:end] for start, end in pairwise(starts)]
        )
        given = (name for record in request.records for name in self._attributes(record))
        if unused := list(dict.fromkeys(given)):
            features.warnings.append(extra_warning(unused))
        return features


def _change_of(
    request: Request, named: list[str], nodes: Positions, stored: sparse.csr_array
) -> Change:
    places = {name: place for place, name in enumerate(named)}
    ends = [(places[edge.source], places[edge.target]) for edge in request.edges]
    weights = np.array([edge.weight for edge in request.edges], dtype=np.float64)
    pairs = np.array(ends, dtype=np.int64).reshape(-1, 2)
    return apply_edges(stored, nodes, len(request.ids), pairs, weights)


def _answer(
    request: Request,
    stored_labels: list[str | None],
    change: Change,
    scores: NodeScores,
    warnings: list[Message],
) -> Answer:
    labels = [
        text_of(record["label"]) if "label" in record else stored
        for record, stored in zip(request.records, stored_labels, strict=True)
    ]
    degrees = np.diff(change.rows.starts[: len(labels) + 1]).tolist()
    return Answer(request.ids, labels, degrees, scores, warnings)


def _unknown_nodes(ids: list[str], where: str) -> InvalidInputError:
    return InvalidInputError(
        f"Edges lead to {listed(ids)}, {where}. Send such a node too, or leave its edges out.",
        code="unknown_nodes",
    )
