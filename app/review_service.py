"""Brings a job's scores, its graph and today's verdicts together, and keeps what was costly."""

from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.verdicts import positions_of, with_verdicts
from steadygraph.models.review.estimates import History, estimate
from steadygraph.models.review.expectation import UNKNOWN_DOUBT
from steadygraph.models.review.groups import Rings
from steadygraph.models.review.sampling import draw
from steadygraph.models.review.scored import ScoredGraph
from steadygraph.schemas.review import DrawnBatch, Estimates, Suggestion, Suggestions

if TYPE_CHECKING:
    from steadygraph.app.services import Services

_KEPT = 4
_MOST_JOBS = 10_000


class ReviewService:
    def __init__(self, services: "Services") -> None:
        self._services = services
        self._store = services.store
        self._scored = lru_cache(_KEPT)(self._read_scores)
        self._reviewed = lru_cache(_KEPT)(self._with_verdicts)
        self._groups = lru_cache(_KEPT)(self._find_groups)

    def forget(self) -> None:
        for kept in (self._scored, self._reviewed, self._groups):
            kept.cache_clear()

    def open(self, job_id: str) -> tuple[ScoredGraph, Graph]:
        """What the job made of its graph, and that graph with all verdicts."""
        now = self._reviewed(job_id, *self._log_of(job_id))
        return self._scored(job_id), now

    def groups(self, job_id: str, min_risk: float | None) -> Rings:
        return self._groups(job_id, *self._log_of(job_id), min_risk)

    def suggestions(
        self, job_id: str, limit: int, fresh: bool, record: bool, may_draw: bool = True
    ) -> Suggestions:
        """The job's latest batch, unless that is used up or smaller than `limit`."""
        graph_id, count = self._log_of(job_id)
        scored = self._scored(job_id)
        unlabelled = self._reviewed(job_id, graph_id, count).labels < 0
        latest = self._store.suggestions.latest(job_id)
        if not may_draw:
            if latest:
                return _to_review(scored, latest.batch, unlabelled, limit, recorded=True)
            return Suggestions(items=[], total=0, drawn=0, population=0, recorded=False)
        if latest and not fresh:
            batch = latest.batch
            population = sum(stratum.size for stratum in batch.strata)
            if unlabelled[batch.nodes].any() and len(batch.nodes) >= min(limit, population):
                return _to_review(scored, batch, unlabelled, limit, recorded=True)
        # Seeded, so that asking again cannot be used to pick a more pleasing batch.
        rng = np.random.default_rng(list(sha256(f"{job_id} {count}".encode()).digest()))
        batch = draw(scored, unlabelled, limit, count, rng)
        if record and batch.nodes:
            untouched = bool(latest and unlabelled[latest.batch.nodes].all())
            batch = self._store.suggestions.add(graph_id, job_id, batch, latest, untouched)
        return _to_review(scored, batch, unlabelled, limit, record and bool(batch.nodes))

    def estimates(self, job_id: str) -> Estimates:
        graph_id, count = self._log_of(job_id)
        graph, since = self._with_verdicts(job_id, graph_id, 0), dict[str, int]()
        for at, entry in enumerate(self._store.verdicts.log(graph_id, count)):
            if entry.label is None:
                since.pop(entry.id, None)
            else:
                since.setdefault(entry.id, at)
        positions = positions_of(graph, list(since))
        reviewed_at = np.full(graph.node_count, np.nan)
        reviewed_at[list(positions.values())] = [since[node] for node in positions]
        reviewed_at[graph.labels != UNLABELLED] = np.nan
        draws = self._store.suggestions.of_graph(graph_id)
        jobs = self._store.jobs.list(graph_id=graph_id, limit=_MOST_JOBS).items if draws else []
        history = History(
            self._reviewed(job_id, graph_id, count),
            reviewed_at,
            [(one.batch, one.job_id == job_id) for one in draws],
            [job.config.verdicts or 0 for job in jobs if job.config.kind == "train"],
        )
        return estimate(self._scored(job_id), history)

    def _log_of(self, job_id: str) -> tuple[str, int]:
        """The job's graph and the length of its log. Refuses if either is gone or damaged."""
        self._services.node_table(job_id)
        graph_id = self._store.jobs.get(job_id).graph_id
        self._services.graph(graph_id)
        return graph_id, self._store.verdicts.count(graph_id)

    def _with_verdicts(self, job_id: str, graph_id: str, count: int) -> Graph:
        graph = self._services.graph(graph_id)
        if self._store.jobs.result(job_id).unripe_labels:  # The job's rows show none of those.
            unripe = np.asarray(self._services.node_table(job_id).column("label").is_null())
            graph = replace(graph, labels=np.where(unripe, UNLABELLED, graph.labels))
        return with_verdicts(graph, self._store.verdicts.current(graph_id, count))

    def _find_groups(self, job_id: str, graph_id: str, count: int, least: float | None) -> Rings:
        return Rings(self._scored(job_id), self._reviewed(job_id, graph_id, count), least)

    def _read_scores(self, job_id: str) -> ScoredGraph:
        table, job = self._services.node_table(job_id), self._store.jobs.get(job_id)
        result = self._store.jobs.result(job_id)
        positive, has_risks = result.sought_class, table.column("risk").null_count < len(table)
        low, high = (result.expected.doubt if result.expected else None) or UNKNOWN_DOUBT
        if has_risks:
            suspicion, alert = _filled(table.column("risk")), _filled(table.column("alert"))
        elif positive in table.classes:  # A result of storage format 1 has no risks.
            suspicion = _filled(table.column("probabilities").field(positive))
            alert = suspicion >= 0.5
        else:
            suspicion, alert = (
                _filled(table.column(each)) for each in ("anomaly_score", "flagged")
            )
        predicts = bool(table.classes)
        return ScoredGraph(
            graph=self._with_verdicts(job_id, job.graph_id, job.config.verdicts or 0),
            suspicion=suspicion.astype(np.float64),
            alert=alert,
            positive_class=positive,
            classes=tuple(table.classes),
            prediction=_filled(table.column("prediction").indices) if predicts else None,
            confidence=_filled(table.column("confidence")) if predicts else None,
            doubt=(low, high),
            chose_types=has_risks,
        )


def _filled(column: pa.Array) -> NDArray[Any]:
    return np.array(column.fill_null(pa.scalar(0).cast(column.type)))


def _to_review(
    scored: ScoredGraph,
    batch: DrawnBatch,
    unlabelled: NDArray[np.bool_],
    limit: int,
    recorded: bool,
) -> Suggestions:
    items = [
        Suggestion(
            id=name,
            reason=batch.strata[stratum].reason,
            inclusion_probability=chance,
            risk=None if scored.positive_class is None else scored.suspicion[node],
        )
        for name, node, stratum, chance in zip(
            batch.ids, batch.nodes, batch.stratum_of, batch.chances, strict=True
        )
        if unlabelled[node]
    ]
    return Suggestions(
        items=items[:limit],
        total=len(items),
        drawn=len(batch.nodes),
        population=sum(stratum.size for stratum in batch.strata),
        recorded=recorded,
    )
