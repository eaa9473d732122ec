"""The examples of a graph: each node's label, where that came from, and the times that matter."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steadygraph.errors import JobError
from steadygraph.graphs.graph import UNLABELLED, Graph

Mask = NDArray[np.bool_]
Times = NDArray[np.float64]

_OPENING = re.compile("creat|open|sign|regist|join|since|birth|born|found|start|first", re.I)


@dataclass(frozen=True)
class Examples:
    """A table with a row for each node. Uploaded labels and verdicts are both in it."""

    graph: Graph

    @property
    def labels(self) -> NDArray[np.int32]:
        return self.graph.labels

    @cached_property
    def labelled(self) -> Mask:
        return np.asarray(self.labels != UNLABELLED)

    @cached_property
    def first_labels(self) -> NDArray[np.int32]:
        """Before any append or verdict. A random split is drawn from these, so its test stays."""
        first = self.graph.first_labels
        return self.labels if first is None or (first == UNLABELLED).all() else first

    @cached_property
    def added(self) -> Mask:
        """The nodes that an append or a verdict gave their first label."""
        return np.asarray(self.labelled & (self.first_labels == UNLABELLED))

    @cached_property
    def reviewed(self) -> Mask:
        """The nodes whose label is a verdict."""
        chances = self.graph.inclusion
        return np.zeros(self.graph.node_count, bool) if chances is None else ~np.isnan(chances)

    def of_class(self, name: str) -> Mask:
        classes = self.graph.classes
        return np.isin(self.labels, [classes.index(name)] if name in classes else [])

    @property
    def known_at(self) -> Times | None:
        """When each label became known, in the unit of `times`; NaN where that is not recorded."""
        return self.graph.label_times if self.graph.labels_dated == self.dated else None

    def labels_by(self, time: float, positive: str | None) -> NDArray[np.int32]:
        """The labels as they stood then. Where only cases have a time, as chargebacks do, an event
        read as the other class until its own."""
        if (known_at := self.known_at) is None:
            return self.labels
        late, before = (known_at > time) & self.labelled, UNLABELLED
        if self.are_events and positive and len(self.classes_among(self.first_labels)) == 2:
            others = self.labelled & ~self.of_class(positive)
            if len(self.graph.classes) == 2 and np.isnan(known_at[others & ~late]).mean() > 0.5:
                before = 1 - self.graph.classes.index(positive)
        return np.where(late, before, self.labels).astype(np.int32)

    @property
    def dated(self) -> bool:
        """Whether times are seconds since 1970, and not the user's own unit."""
        return self.graph.dated if self.has_times else self.graph.labels_dated

    @cached_property
    def now(self) -> float:
        """The latest time of a node, an edge or a label."""
        known = (self.graph.node_times, self.graph.edges.times, self.known_at)
        latest = (np.fmax.reduce(each, initial=-np.inf) for each in known if each is not None)
        return float(max(latest, default=-np.inf))

    def in_unit(self, field: str, value: str | float, in_seconds: Callable[[str], float]) -> float:
        """A job's field, which is ISO 8601 or a number, in the unit of `times`."""
        if self.now == -np.inf:
            raise JobError(
                f"{field} needs times, and the graph has none. Upload it with time_column, "
                f"edge_time_column or label_time_column, or leave {field} out.",
                code="no_times",
            )
        if isinstance(value, str) and not self.dated:
            raise JobError(
                f"The graph's times are plain numbers, up to {self.now:.12g}, so give {field} as a "
                "number in their unit.",
                code="no_dates",
            )
        return in_seconds(value) if isinstance(value, str) else value

    @property
    def has_times(self) -> bool:
        rows = self.graph.edge_rows
        return self.graph.node_times is not None or (rows is not None and rows.times is not None)

    @cached_property
    def times(self) -> Times:
        """When each node appeared: its own time, else that of its first edge, else -inf."""
        graph, edges = self.graph, self.graph.edges
        times = np.full(graph.node_count, np.nan)
        if edges.times is not None:
            np.fmin.at(times, edges.source, edges.times)
            np.fmin.at(times, edges.target, edges.times)
        if graph.node_times is not None:
            times = np.where(np.isnan(graph.node_times), times, graph.node_times)
        return np.where(np.isnan(times), -np.inf, times)

    @cached_property
    def are_events(self) -> bool:
        """Whether the labelled nodes happen at their times, so that each is seen as of its own.

        The day on which an account was opened is no such time: all that it does comes afterwards.
        """
        graph, labelled = self.graph, self.first_labels != UNLABELLED
        if (times := graph.node_times) is None or not labelled.any():
            return False
        if np.isnan(times[labelled]).mean() > 0.5:
            return False
        if not _OPENING.search(graph.time_column or ""):
            return True
        edges = graph.edges
        happened = np.fmax(times[edges.source], times[edges.target])
        if edges.times is not None:
            happened = np.where(np.isnan(edges.times), happened, edges.times)
        if "creat" in (graph.time_column or "").lower() and edges.times is not None:
            # Orders have a `created_at` too, and unlike an account, an edge from that moment.
            first = np.full(graph.node_count, np.inf)
            for end in (edges.source, edges.target):
                np.fmin.at(first, end, edges.times)
            if np.mean(first[labelled] <= times[labelled]) > 0.5:
                return True
        later = [(happened > times[end])[labelled[end]] for end in (edges.source, edges.target)]
        return sum(map(np.sum, later)) <= sum(map(len, later)) / 3

    @property
    def only_uploaded_class(self) -> str | None:
        """Of a list of known cases, to which verdicts may have added the other class."""
        uploaded = self.classes_among(self.first_labels)
        return uploaded[0] if len(uploaded) == 1 and len(self.graph.classes) <= 2 else None

    def classes_among(self, labels: NDArray[np.int32]) -> list[str]:
        return [self.graph.classes[code] for code in np.unique(labels) if code != UNLABELLED]
