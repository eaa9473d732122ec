"""The featurizer for a table of events: each is described by the past of the entities it names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadygraph.graphs.features.transform import Features, FeatureTransform
from steadygraph.graphs.features.words import of_rare_classes
from steadygraph.graphs.graph import Graph
from steadygraph.models.features.columns import Column, Topic, distinct_names
from steadygraph.models.features.edit import Edit
from steadygraph.models.features.editable_table import EditableTable
from steadygraph.models.features.featurizer import Featurizer, Known, damaged
from steadygraph.models.features.history import History, cycles_of
from steadygraph.models.features.history_columns import HistoryColumns
from steadygraph.models.features.history_plan import (
    MOST_CLASSES,
    Amount,
    HistoryPlan,
    entities_of,
    windows_of,
)
from steadygraph.models.features.hubs import commonest
from steadygraph.models.features.lazy_table import Table
from steadygraph.models.features.own import Own
from steadygraph.models.features.plan import MOST_COMPARED, Unlike, layout_of, redundant, some_of
from steadygraph.models.tasks.examples import Examples
from steadygraph.schemas.common import Message

_SAMPLE, _HUB_SAMPLE = 2000, 500_000
_MOST_JOINED = 48


class EventFeaturizer:
    """An event's own columns come first, then its entities', and those of labels last."""

    def __init__(self, own: Own, plan: HistoryPlan) -> None:
        self.own, self.plan = own, plan
        made = list(HistoryColumns(plan, own.columns))
        kept = [each for at in plan.kept if (each := made[at])]
        if len(kept) < len(plan.kept) or (
            plan.amount and plan.amount.place >= len(own.transform.scaled_names)
        ):
            raise ValueError("no such column")
        local = [
            *own.columns,
            *(Column(name, "own", topic=Topic("timing")) for name in cycles_of(plan)),
        ]
        joined = []
        for column, at in plan.joined:
            theirs, entity = own.columns[at], plan.entities[column].name
            topic = Topic("identity", entity, other=theirs.source)
            joined.append(
                replace(
                    theirs, name=f"{theirs.name} of its {entity}", group="neighbours", topic=topic
                )
            )
        for column, name in plan.hubs:
            entity = plan.entities[column].name
            topic = Topic("identity", entity, value=name)
            joined.append(Column(f"its {entity} is {name}", "neighbours", topic=topic))
        self.local_width = len(local)
        self.columns = distinct_names(
            [*(replace(each, local=True) for each in local), *joined, *kept]
        )

    @classmethod
    def fit(
        cls,
        graph: Graph,
        transform: FeatureTransform,
        features: Features,
        classes: Sequence[str],
        known: Known,
    ) -> tuple[Self, History] | None:
        """With the graph's history. None if it is no table of events."""
        if (found := entities_of(graph)) is None:
            return None
        (entities, flows), rare = found, of_rare_classes(known)
        layout = layout_of(graph, rare[:0], detailed=True)
        if (clock := layout.clock) is None:
            return None
        layout = layout.model_copy(
            update={"numbers": layout.numbers[: layout.has_amount], "categories": ()}
        )
        own, labelled = Own.fit(graph, transform, features, rare), np.flatnonzero(known >= 0)
        counts = np.bincount(known[labelled], minlength=len(classes)) * (
            len(classes) <= MOST_CLASSES
        )
        kinds = graph.node_types.at(labelled[:1]) if graph.node_types else []
        plan = HistoryPlan(
            layout=layout,
            noun=next(filter(None, kinds), "event"),
            entities=entities,
            flows=flows,
            windows=windows_of(clock),
            amount=None if layout.amount else Amount.of(transform.scaled_names, features),
            classes=tuple(classes) if counts.any() else (),
            priors=tuple(counts / counts.sum()) if counts.any() else (),
            compared=(),
            joined=(),
        )
        history = cls(own, plan).editable(graph, features, known)

        # Columns are chosen on a sample, which holds the rare classes too.
        sample = np.union1d(some_of(labelled, _SAMPLE), some_of(rare, _SAMPLE))
        amount = (layout.amount and layout.amount.column) or (plan.amount and plan.amount.name)
        comparable = [at for at in own.comparable if own.columns[at].source != amount]
        varied = Unlike(history.local_rows(sample)[:, comparable], 0)(MOST_COMPARED)
        joined = []
        for column, theirs in enumerate(history.entities(sample).T):
            rows = history.local_rows(np.unique(theirs[theirs >= 0]))[:, : len(own.columns)]
            varies = np.flatnonzero(
                (np.nan_to_num(rows, nan=-np.inf) != np.nan_to_num(rows[:1], nan=-np.inf)).any(
                    axis=0
                )
            )
            joined += [(column, at) for at in varies[:_MOST_JOINED].tolist()]
        plan = plan.model_copy(
            update={"compared": tuple(comparable[at] for at in varied), "joined": tuple(joined)}
        )
        made = list(HistoryColumns(plan, own.columns))
        named = sorted(((each.group == "labels", at) for at, each in enumerate(made) if each))
        plan = plan.model_copy(update={"kept": tuple(at for _, at in named)})
        history.read_as(plan)
        dropped = set(redundant(history.rows(sample)[:, -len(named) :]))
        plan = plan.model_copy(
            update={"kept": tuple(at for place, at in enumerate(plan.kept) if place not in dropped)}
        )
        drawn = some_of(labelled, _HUB_SAMPLE)
        cells, is_rare = history.entities(drawn), np.isin(drawn, rare)
        hubs = [
            (column, graph.ids[node])
            for column, named in enumerate(cells.T.astype(np.int64))
            for node in commonest(named[named >= 0], len(drawn), named[is_rare], int(is_rare.sum()))
        ]
        plan = plan.model_copy(update={"hubs": tuple(hubs)})
        history.read_as(plan)
        history.name(graph.ids)
        return cls(own, plan), history

    def editable(self, graph: Graph, features: Features, known: Known) -> History:
        """`known` has the labels that other events may see."""
        history, count = History(self.own, self.plan, graph.node_count), graph.node_count
        times = np.full(count, np.nan) if graph.node_times is None else graph.node_times
        history.load(
            Edit(np.arange(count), features, times, graph.edges), known, Examples(graph).known_at
        )
        history.name(graph.ids)
        return history

    def table(self, graph: Graph, features: Features, known: Known) -> Table:
        return self.editable(graph, features, known).table()

    def warnings(self, graph: Graph) -> list[Message]:
        return self.plan.layout.warnings(graph)

    def to_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return self.plan.model_dump(mode="json"), self.own.to_arrays()


AnyFeaturizer = Featurizer | EventFeaturizer


def editable_table(
    featurizer: AnyFeaturizer, graph: Graph, features: Features, known: Known
) -> EditableTable | History:
    if isinstance(featurizer, EventFeaturizer):
        return featurizer.editable(graph, features, known)
    return EditableTable(featurizer, graph, features, known)


def featurizer_from(
    stored: dict[str, Any], arrays: dict[str, NDArray[Any]], transform: FeatureTransform
) -> AnyFeaturizer:
    if not (isinstance(stored, dict) and "entities" in stored):
        return Featurizer.from_state(stored, arrays, transform)
    with damaged():
        return EventFeaturizer(
            Own.from_arrays(arrays, transform), HistoryPlan.model_validate(stored)
        )
