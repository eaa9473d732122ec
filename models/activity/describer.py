"""From a graph to a table of named columns, one row a node."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Graph
from steadygraph.models.activity.anchored import Anchored
from steadygraph.models.activity.labels import Seen, seen_of
from steadygraph.models.activity.layout import Times
from steadygraph.models.activity.links import Links, link
from steadygraph.models.activity.own import Own, Table
from steadygraph.models.activity.plan import Plan
from steadygraph.models.activity.survey import Ground, Survey
from steadygraph.schemas.common import Message

Known = NDArray[np.integer]
"""The class of each node whose label may be seen, else -1."""


class Describer:
    """The local columns come first, and those that read labels last."""

    hops = 2
    """How far features and labels are read. Edges are read further, along cycles."""

    def __init__(self, own: Own, plan: Plan) -> None:
        self.own, self.plan = own, plan
        self._survey = survey = Survey(plan, own.columns)
        self.columns, self.local_width = survey.columns, survey.local_width
        self.label_columns = survey.label_columns

    @classmethod
    def fit(
        cls,
        graph: Graph,
        transform: FeatureTransform,
        features: Features,
        classes: int | Sequence[str],
        *,
        edge_activity: bool,
        as_of: bool,
    ) -> Self:
        """`classes` is their number or their names. With none there are no label columns.

        Without `edge_activity` there are only own columns, the degree, and their means around.
        With `as_of`, a node that has a time is described from nothing later.
        """
        if isinstance(classes, int):
            named = classes == len(graph.classes)
            classes = graph.classes if named else [f"class {at}" for at in range(classes)]
        own = Own.fit(graph, transform, features)
        table = own.table(features)
        return cls(own, Plan.fit(graph, own, table, classes, detailed=edge_activity, as_of=as_of))

    def warnings(self, graph: Graph) -> list[Message]:
        """What the graph lacks of the edges that were fitted."""
        return self.plan.layout.warnings(graph)

    def table(
        self, graph: Graph, features: Features, known: Known, nodes: Known | None = None
    ) -> Table:
        """`nodes`, or all, x `columns`. NaN marks what is undefined."""
        ground = self._ground(graph, features)
        return self._survey.rows(ground, _asked(graph, nodes), self._seen(graph, known))

    def label_table(
        self, graph: Graph, features: Features, known: Known, nodes: Known | None = None
    ) -> Table:
        """`table(...)[:, label_columns]`, at a small part of its cost."""
        links, times = self._links(graph)
        return self._survey.labels(links, times, _asked(graph, nodes), self._seen(graph, known))

    def local_table(self, graph: Graph, features: Features) -> Table:
        """`table(...)[:, :local_width]`, at a small part of its cost."""
        return self._ground(graph, features).local

    def anchored(self, graph: Graph, features: Features, known: Known) -> Anchored:
        ground, seen = self._ground(graph, features), self._seen(graph, known)
        return Anchored(self.plan, self._survey, self.own, graph.edges, ground, seen)

    def _links(self, graph: Graph) -> tuple[Links, Times]:
        layout, as_of = self.plan.layout, self.plan.as_of
        times = layout.ticks(graph.node_times, graph.node_count)
        return link(layout.code(graph.edges), times, directed=layout.directed, as_of=as_of), times

    def _ground(self, graph: Graph, features: Features) -> Ground:
        links, times = self._links(graph)
        local = self._survey.local(links, _asked(graph, None), times, self.own.table(features))
        return Ground(links, times, local)

    def _seen(self, graph: Graph, known: Known) -> Seen:
        if len(known) != graph.node_count:
            raise ValueError("`known` must have an entry for each node")
        return seen_of(graph.ids, known, len(self.plan.classes))

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return self.plan.model_dump(mode="json"), self.own.to_arrays()

    @classmethod
    def from_state(
        cls, stored: dict[str, Any], arrays: dict[str, NDArray[Any]], transform: FeatureTransform
    ) -> Self:
        try:
            return cls(Own.from_arrays(arrays, transform), Plan.model_validate(stored))
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(
                "The model's description of its columns is damaged. Download the model again.",
                code="damaged_model",
            ) from error


def _asked(graph: Graph, nodes: Known | None) -> NDArray[np.int64]:
    everyone = np.arange(graph.node_count)
    return everyone if nodes is None else everyone[nodes]
