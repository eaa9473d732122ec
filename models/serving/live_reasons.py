"""Explains a stream's rows, with facts from its graph and from all that has come since."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadygraph.config.params import required
from steadygraph.graphs.edges import NO_CATEGORY, Categories, EdgeRows
from steadygraph.graphs.graph import UNLABELLED
from steadygraph.models.features.edit import Edit, put
from steadygraph.models.serving.effects import Scored
from steadygraph.models.serving.reasons import Reasons
from steadygraph.models.serving.rows import Positions
from steadygraph.models.serving.state import ServingState
from steadygraph.schemas.reasons import Explanation


class LiveReasons:
    def __init__(self, state: ServingState) -> None:
        self._state, self._count = state, 0
        self._columns = self._columns_of(state.graph.edges.take(np.empty(0, np.int64)))
        self._codes = {name: code for code, name in enumerate(state.model.classes)}
        self._labels = np.zeros(0, np.int32)
        """By node, one more than the class that came in its row."""
        self._verdicts: dict[int, int] = {}
        self._indexed, self._runs = 0, list[Positions]()
        """Each run is sorted, holds a node and one of its rows in each number, and is more than
        twice as long as the next. So there are few, and a new row is seldom sorted again."""

    def add(self, edit: Edit, labels: list[str | None]) -> None:
        """The first nodes of the edit have these labels."""
        added = required(edit.added)
        rows = np.arange(self._count, self._count + len(added))
        pairs = zip(self._columns, self._columns_of(added), strict=True)
        self._columns = [put(old, rows, new) for old, new in pairs]
        self._count += len(rows)
        codes = [self._codes.get(label or "", UNLABELLED) + 1 for label in labels]
        self._labels = put(self._labels, edit.nodes[: len(codes)], codes)

    def review(self, nodes: Positions, labels: list[str | None]) -> None:
        for node, label in zip(nodes.tolist(), labels, strict=True):
            self._verdicts.pop(node, None)
            if node >= 0 and label is not None:
                self._verdicts[node] = self._codes.get(label, UNLABELLED)

    def explain(self, nodes: list[Scored], edit: Edit) -> list[Explanation]:
        """Of the edit that was added last. Its nodes' neighbours are looked up here."""
        reasons, index = self._reasons, self._state.index
        times = {} if edit.times is None else dict(zip(edit.nodes, edit.times, strict=True))
        self._extend_index(rows := self._rows())
        ledger = reasons.ledger.after(rows, edit.removed, index.added, times, self._touching)
        labels = np.full(len(index), UNLABELLED, np.int32)
        labels[: len(self._labels)] = self._labels[: len(index)] - 1
        labels[: len(reasons.labels)] = reasons.labels
        labels[list(self._verdicts)] = list(self._verdicts.values())
        nodes = [
            each._replace(neighbours=np.setdiff1d(ledger.of(each.node)["other"], [each.node]))
            for each in nodes
        ]
        return reasons.explain(nodes, ledger, labels)

    def _extend_index(self, rows: EdgeRows) -> None:
        new, self._indexed = np.arange(self._indexed, len(rows)), len(rows)
        run = (np.array([rows.source[new], rows.target[new]], np.int64) << 32 | new).ravel()
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.append(self._runs.pop(), run)
        self._runs.append(np.sort(run))

    def _touching(self, node: int) -> Positions:
        span = node << 32, (node + 1) << 32
        found = [run[slice(*run.searchsorted(span))] for run in self._runs]
        rows = np.concatenate(found) - span[0]
        return np.asarray(rows[np.diff(rows, prepend=-1) > 0])  # A loop is there twice.

    @cached_property
    def _reasons(self) -> Reasons:
        state = self._state
        return Reasons(state.model, state.graph, state.features, state.stored_table)

    def _columns_of(self, rows: EdgeRows) -> list[NDArray[Any]]:
        """Those that the graph's rows have, with its codes for categories."""
        stored, blank = self._state.graph.edges, np.full(len(rows), np.nan)
        coded = [(rows.types, stored.types)]
        coded += [(rows.categories.get(name), own) for name, own in stored.categories.items()]
        return [
            rows.source,
            rows.target,
            blank if rows.times is None else rows.times,
            *(rows.numbers.get(name, blank) for name in stored.numbers),
            *(
                sent.recoded(own.names)
                if sent and own
                else np.full(len(rows), NO_CATEGORY, np.int32)
                for sent, own in coded
            ),
        ]

    def _rows(self) -> EdgeRows:
        stored, columns = self._state.graph.edges, (each[: self._count] for each in self._columns)
        return replace(
            stored.take(np.empty(0, np.int64)),
            node_count=len(self._state.index),
            source=next(columns),
            target=next(columns),
            times=next(columns),
            numbers={name: next(columns) for name in stored.numbers},
            types=Categories(next(columns), stored.types.names if stored.types else ()),
            categories={
                name: Categories(next(columns), own.names)
                for name, own in stored.categories.items()
            },
        )
