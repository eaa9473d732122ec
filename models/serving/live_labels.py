"""The labels that a stream's table shows, which are those that a predict job would see."""

import heapq
from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.config.params import required
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.features.edit import put
from steadygraph.models.features.featurizer import Known
from steadygraph.models.features.history import History
from steadygraph.models.serving.rows import Positions, Reals
from steadygraph.models.serving.state import ServingState
from steadygraph.models.tasks.examples import Examples


class LiveLabels:
    """A verdict counts at once. A label in a row may have to ripen first, as an uploaded one."""

    def __init__(self, state: ServingState) -> None:
        self._state, classifier, graph = state, state.model.classifier, state.graph
        self._codes = {name: code for code, name in enumerate(classifier.classes)}
        self._ripening, examples = classifier.ripening, Examples(graph)
        ripe, are_its_own = classifier.known_on(graph)
        every = replace(classifier, ripening=None).known_on(graph)[0]
        dated = classifier.dated(graph, every)
        self._is_dated, self._known_at = dated is not graph, examples.known_at
        since = Examples(dated).known_at
        # What shows where no verdict stands.
        self._classes = ripe + 1
        """One more than the class, so that the zeros of a grown array mean no label."""
        self._since = np.full(len(ripe), np.nan) if since is None else since.copy()
        self._reviewed: set[int] = set()
        self._unripe = sorted(
            (examples.times[node], node, every[node]) for node in np.flatnonzero(every != ripe)
        )
        self._horizon = self._ripening.horizon(examples) if self._ripening else np.inf
        self._withheld: set[tuple[int, int]] = set()
        """The labels of the model's test, which stay unseen even if a verdict repeats them."""
        if are_its_own and (withheld := required(classifier.known).withheld) is not None:
            nodes = state.index.find(withheld["id"].to_list(), exact=True).tolist()
            self._withheld = set(zip(nodes, withheld["label"], strict=True))

    def arrive(self, nodes: Positions, labels: list[str | None], times: Reals) -> None:
        """New nodes, of which the first have these labels and times."""
        self._classes, self._since = put(self._classes, nodes, 0), put(self._since, nodes, np.nan)
        ripening, ready = self._ripening, []
        for node, label, time in zip(nodes.tolist(), labels, times.tolist(), strict=False):
            if label not in self._codes:
                continue
            if ripening is None or label == ripening.positive:
                ready.append((time, node, self._codes[label]))
            else:
                heapq.heappush(self._unripe, (time, node, self._codes[label]))
                self._since[node] = time + ripening.delay if self._is_dated else np.nan
            if ripening is not None:
                self._horizon = max(self._horizon, time - ripening.delay)
        if ripening is not None and ripening.given:
            self._horizon = np.fmax.reduce(times - ripening.delay, initial=self._horizon)
        while self._unripe and self._unripe[0][0] <= self._horizon:
            ready.append(heapq.heappop(self._unripe))
        for _, node, code in ready:
            self._classes[node] = code + 1
        shown = np.array([node for _, node, _ in ready if node not in self._reviewed], np.int64)
        self._show(shown, self._classes[shown] - 1, self._since[shown])

    def review(self, nodes: Positions, labels: list[str | None], times: list[float]) -> None:
        last = {}
        for node, label, time in zip(nodes.tolist(), labels, times, strict=True):
            if node < 0:
                continue
            code = self._codes.get(label or "", UNLABELLED)
            if time != time and self._known_at is not None and node < len(self._known_at):
                time = self._known_at[node]
            if label is None or (code != UNLABELLED and (node, code) in self._withheld):
                self._reviewed.discard(node)
                last[node] = self._classes[node] - 1, self._since[node]
            else:
                self._reviewed.add(node)
                last[node] = code, time
        codes, since = np.array([*last.values()], np.float64).reshape(-1, 2).T
        self._show(np.array([*last], np.int64), codes.astype(np.int64), since)

    def _show(self, nodes: Positions, classes: Known, since: Reals) -> None:
        if not len(nodes):
            return
        if isinstance(table := required(self._state.table), History):
            table.label(nodes, classes, since)
        else:
            table.label(pl.Series(self._state.names(nodes, [])), nodes, classes, since)
