"""A job's stored explanations, with what they say of known cases kept true after verdicts."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from steadygraph.graphs.graph import Graph
from steadygraph.models.features.columns import Topic
from steadygraph.models.review.findings import Findings, main_reason
from steadygraph.models.review.ledger import Case, Known
from steadygraph.schemas.reasons import Explanation
from steadygraph.store.node_table import NodeTable
from steadygraph.store.reasons import read_reasons


class StoredReasons:
    def __init__(self, folder: Path, graph: Callable[[], Graph]) -> None:
        (self._stored, self._as_of), self._graph = read_reasons(folder), graph
        self._lock, self._verdicts = Lock(), 0
        self._known: Known | None = None
        """None while the known cases are those of the job."""
        self._restated: dict[str, dict[str, Any]] = {}

    def of(self, table: NodeTable, ids: Iterable[str] | None = None) -> dict[str, dict[str, Any]]:
        """Those of these nodes that are stored, or all. `table` has today's verdicts."""
        ids = [node for node in (self._stored if ids is None else ids) if node in self._stored]
        with self._lock:
            if ids and table.verdict_count != self._verdicts:
                self._catch_up(table, self._stored[ids[0]]["toward"])
            if (known := self._known) is None:
                return {node: self._stored[node] for node in ids}
            for node in set(ids) - set(self._restated):
                self._restated[node] = self._restate(node, table.find(node), known)
            return {node: self._restated[node] for node in ids}

    @cached_property
    def _findings(self) -> Findings:
        return Findings(self._graph(), self._as_of)

    def _catch_up(self, table: NodeTable, name: str) -> None:
        then, verdicts = _are(table.column("label"), name), table.column("verdict")
        now = np.where(verdicts.is_valid(), _are(verdicts, name), then)
        if not np.array_equal(now, then if self._known is None else self._known.nodes):
            self._known, self._restated = Known(self._findings.ledger.graph, now, name), {}
        self._verdicts = table.verdict_count

    def _restate(self, name: str, node: int, known: Known) -> dict[str, Any]:
        ledger, why = self._findings.ledger, Explanation.model_validate(self._stored[name])
        case = Case(ledger, node, ledger.type_of(node), known, self._as_of, ledger.neighbours(node))
        for at, old in enumerate(why.findings):
            if old.kind == "known":
                leads = [(Topic("known", old.about), 0)]
                why.findings[at] = self._findings.finding(case, "known", leads, old.effect)
        why.why, why.paths = main_reason(why.findings), case.paths()
        return why.model_dump()


def _are(column: pa.DictionaryArray, name: str) -> NDArray[np.bool_]:
    matches = np.array([*(each == name for each in column.dictionary.tolist()), False])
    return np.asarray(matches[column.indices.fill_null(-1).to_numpy()])
