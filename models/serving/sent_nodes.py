"""What a request says of its nodes: features, types and times, over those that are stored."""

from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.edges import NO_CATEGORY
from steadygraph.graphs.features.matching import extra_warning
from steadygraph.graphs.features.records import names_a_column, record_of
from steadygraph.graphs.features.transform import Features
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.values import text_of
from steadygraph.graphs.wording import listed, quote
from steadygraph.models.serving.change import Change
from steadygraph.models.serving.classifier import Classifier
from steadygraph.models.serving.edge_rows import (
    time_of,
)
from steadygraph.models.serving.request import Request
from steadygraph.models.serving.rows import Positions
from steadygraph.schemas.common import Message

_MOST_TYPES = 100
_SAMPLED = 1000


class SentNodes:
    """`stored` holds each sent node's position in the graph, or -1."""

    def __init__(self, classifier: Classifier, graph: Graph | None) -> None:
        self._graph, self._transform = graph, classifier.transform
        self._reads_rows = classifier.featurizer is not None
        self._type_column = (graph and graph.type_column) or "type"
        named = graph.time_column if graph else next(iter(self._transform.clocks), None)
        self._time_column = named or "time"

    def attributes(self, record: dict[str, Any]) -> dict[str, Any]:
        """A column with a role is a feature only if the model was trained on it."""
        columns = self._transform.columns
        roles: tuple[str, ...] = ("label", "split", self._time_column, *self._transform.clocks)
        roles += (self._type_column,) if self._reads_rows else ()
        return {
            name: value
            for name, value in record.items()
            if name not in roles or columns.position(name) is not None
        }

    def newcomer(self, record: dict[str, Any], kind: str | None) -> dict[str, Any]:
        """The columns that only other types have are blank, not lacking."""
        typed = {self._type_column: kind} if kind and self._reads_rows else {}
        return self._blanks.get(kind or "", {}) | self.attributes(typed | record)

    @cached_property
    def _blanks(self) -> dict[str, dict[str, Any]]:
        if self._graph is None or (types := self._graph.node_types) is None:
            return {}
        blanks = {}
        for code, name in enumerate(types.names[:_MOST_TYPES]):
            theirs = self._graph.attributes.take(np.flatnonzero(types.codes == code)[:_SAMPLED])
            columns = [each.name for each in (*theirs.others, *theirs.texts) if not each.count()]
            if isinstance(theirs.numbers, np.ndarray):
                columns += compress(theirs.number_names, map(np.all, np.isnan(theirs.numbers).T))
            known = self._transform.columns.position
            blanks[name] = dict.fromkeys(each for each in columns if known(each) is not None)
        return blanks

    def type_warnings(self, sent: list[str | None]) -> list[Message]:
        types = self._graph.node_types if self._graph else None
        if types is None or self._transform.columns.position(self._type_column) is not None:
            return []  # As a feature, it has had its warning.
        unseen = [name for name in dict.fromkeys(sent) if name and name not in types.names]
        message = f"No stored node has the type {listed(unseen)}, only {listed(types.names)}."
        return [Message(code="unseen_category", message=message)] if unseen else []

    def what_if(self, graph: Graph, node: int, record: dict[str, Any]) -> dict[str, Any]:
        sent, columns = self.attributes(record), self._transform.columns
        # A warning would be too quiet here: the answer would say that the change does nothing.
        if sent and not names_a_column(columns, sent):
            raise InvalidInputError(
                f"Node {quote(graph.ids[node])} changes only {listed(sent)}, which the model was "
                f"trained without. It takes {listed(columns.names)}.",
                code="feature_mismatch",
            )
        return record_of(graph.attributes, node) | sent

    def from_edges(self, request: Request, change: Change, neighbours: list[str]) -> Features:
        """Without attributes, the features of every node whose edges changed are new."""
        starts = change.rows.starts.tolist()
        features = self._transform.apply_neighbours(
            [neighbours[start:end] for start, end in pairwise(starts)]
        )
        given = (name for record in request.records for name in self.attributes(record))
        if unused := list(dict.fromkeys(given)):
            features.warnings.append(extra_warning(unused))
        return features

    def types(self, request: Request, stored: Positions) -> list[str | None]:
        """The one sent, else the stored one, else the start of an id such as `users:7`."""
        known = self._graph.node_types if self._graph else None

        def usual(name: str, node: int) -> str | None:
            if known is None:
                return None
            if node >= 0:
                return None if known.codes[node] == NO_CATEGORY else known.names[known.codes[node]]
            return next((each for each in known.names if name.startswith(f"{each}:")), None)

        return [
            text_of(record.get(self._type_column)) or usual(name, node)
            for name, node, record in zip(
                request.ids, stored.tolist(), request.records, strict=True
            )
        ]

    def times(self, request: Request, stored: Positions) -> NDArray[np.float64] | None:
        known = self._graph.node_times if self._graph else None
        if (self._graph and known is None) or not (self._reads_rows or self._transform.ages):
            return None
        sent = np.array([time_of(record.get(self._time_column)) for record in request.records])
        return (
            sent if known is None else np.where(np.isnan(sent) & (stored >= 0), known[stored], sent)
        )
