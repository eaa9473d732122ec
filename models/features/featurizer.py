"""From a graph to a table of named columns, one row a node."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.graph import Graph
from steadygraph.models.features.anchored import Anchored
from steadygraph.models.features.labels import Seen, seen_of
from steadygraph.models.features.layout import Layout, Times
from steadygraph.models.features.linking import link
from steadygraph.models.features.links import Links, Positions
from steadygraph.models.features.own import Own
from steadygraph.models.features.plan import Plan, layout_of
from steadygraph.models.features.rows import Table
from steadygraph.models.features.survey import GraphIndex, Survey
from steadygraph.models.kernels.jit import Floats
from steadygraph.schemas.common import Message

Known = NDArray[np.integer]
"""The class of each node whose label may be seen, else -1."""
_NO_NODES = np.empty(0, np.int64)


class Featurizer:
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
        rare: Positions = _NO_NODES,
    ) -> tuple[Self, GraphIndex]:
        """With the graph's ground. `classes` is their number or their names, and may be none.

        Without `edge_activity` there are only own columns, the degree, and their means around.
        With `as_of`, a node that has a time is described from nothing later.
        Columns are chosen on samples, which all hold the `rare` nodes.
        """
        if isinstance(classes, int):
            named = classes == len(graph.classes)
            classes = graph.classes if named else [f"class {at}" for at in range(classes)]
        own = Own.fit(graph, transform, features, rare)
        table, layout = own.table(features), layout_of(graph, detailed=edge_activity)
        as_of = as_of and bool((layout.ticks(graph.node_times, graph.node_count) > -np.inf).any())
        links, times = _links(graph, layout, as_of)
        featurizer = cls(
            own, Plan.fit(graph, own, table, classes, layout, links, rare, as_of=as_of)
        )
        return featurizer, featurizer._ground_on(links, times, table)

    def warnings(self, graph: Graph) -> list[Message]:
        """What the graph lacks of the edges that were fitted."""
        return self.plan.layout.warnings(graph)

    def table(
        self, graph: Graph, features: Features, known: Known, ground: GraphIndex | None = None
    ) -> Table:
        """Nodes x `columns`. NaN marks what is undefined. `ground` is this graph's, if at hand."""
        ground = ground or self._ground(graph, features)
        return self._survey.table(ground, self._seen(graph, known), graph.node_count)

    def anchored(self, graph: Graph, features: Features, known: Known) -> Anchored:
        ground, seen = self._ground(graph, features), self._seen(graph, known)
        return Anchored(self.plan, self._survey, self.own, graph.edges, ground, seen)

    def _ground(self, graph: Graph, features: Features) -> GraphIndex:
        links, times = _links(graph, self.plan.layout, self.plan.as_of)
        return self._ground_on(links, times, self.own.table(features))

    def _ground_on(self, links: Links, times: Times, own: Floats) -> GraphIndex:
        return GraphIndex(
            links, times, self._survey.shared(links, np.arange(len(times)), times, own)
        )

    def _seen(self, graph: Graph, known: Known) -> Seen:
        if len(known) != graph.node_count:
            raise ValueError("`known` must have an entry for each node")
        return seen_of(graph.ids, known, len(self.plan.classes))

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        unset = set() if self.plan.left_out else {"left_out"}
        return self.plan.model_dump(mode="json", exclude=unset), self.own.to_arrays()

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


def _links(graph: Graph, layout: Layout, as_of: bool) -> tuple[Links, Times]:
    rows, times = graph.edges, layout.ticks(graph.node_times, graph.node_count)
    by_end = rows.leaving, rows.arriving
    return link(layout.code(rows), by_end, times, directed=layout.directed, as_of=as_of), times
