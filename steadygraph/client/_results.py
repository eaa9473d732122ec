"""The client's methods that read a finished job."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, cast

from steadygraph.client._base import Connected, FilePath, id_of, path_of
from steadygraph.client._convert import as_ids
from steadygraph.client._frames import Row, Table, frame, node_frame
from steadygraph.client._transport import segment
from steadygraph.errors import InvalidInputError
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.nodes import EntityRow, NodeDetail
from steadygraph.schemas.reasons import MOST_EXPLAINED, Explanation
from steadygraph.schemas.results import JobResult
from steadygraph.schemas.review import Estimates, Group, Subgraph, Suggestions

# Proxies commonly refuse a request line over 8 KiB.
_MOST_ID_CHARACTERS = 7_000


class ResultMethods(Connected):
    def result(self, job: Job | str) -> JobResult:
        return self._get(JobResult, path_of("jobs", job, "result"))

    def history(self, job: Job | str) -> Table:
        """The training curves, one row an epoch."""
        return frame(self._transport.items(path_of("jobs", job, "history"), {}, None))

    def curve(self, job: Job | str, *, labelled: bool = True) -> Table:
        """What each threshold gives on the test nodes, or with `labelled=False` in the queue."""
        query = {} if labelled else {"labelled": False}
        points = self._transport.items(path_of("jobs", job, "curve"), query, None)
        return frame(points, ("threshold", "alerts", "precision", "recall"))

    def nodes(
        self,
        job: Job | str,
        *,
        sort: str | None = None,
        limit: int | None = None,
        ids: Sequence[str] | None = None,
        **filters: Any,
    ) -> Table:
        """Node rows, all of them unless `limit` is given. `filters` are the API's."""
        query = {"sort": sort, **filters}
        if ids is None:
            return node_frame(self._rows(job, query, limit))
        if not (wanted := set(as_ids(ids))):
            return node_frame([])
        if sum(len(f"&id={segment(node)}") for node in wanted) <= _MOST_ID_CHARACTERS:
            return node_frame(self._rows(job, query | {"id": sorted(wanted)}, limit))
        rows = (row for row in self._rows(job, query, None) if row["id"] in wanted)
        return node_frame(islice(rows, limit))

    def anomalies(self, job: Job | str, *, limit: int | None = 20, **filters: Any) -> Table:
        """The most suspect nodes, in that order."""
        return self.nodes(job, sort="-anomaly_score", limit=limit, **filters)

    def queue(
        self, job: Job | str, *, limit: int | None = 20, explain: bool = True, **filters: Any
    ) -> Table:
        """The nodes without a label or a verdict, the riskiest first. `why` is the main reason."""
        if self.result(job).positive_class is None:
            raise InvalidInputError(
                f"Job {id_of(job)} has no positive class, so it gives no risks. Train with one "
                "(positive_class), or rank by anomalies.",
                code="no_positive_class",
            )
        # A lowest risk leaves out the nodes that have none.
        query = {"sort": "-risk", "labelled": False, "min_risk": 0, "explain": explain or None}
        rows = self._rows(job, query | filters, limit)
        return node_frame(
            (row | {"why": (row.get("explanation") or {}).get("why")} for row in rows),
            texts=["why"],
        )

    def entities(
        self, job: Job | str, by: Any = None, *, limit: int | None = 20, **options: Any
    ) -> list[EntityRow]:
        """A queue of events, rolled up to an entity column. `options` are the API's, as `sort`."""
        return self._list(EntityRow, path_of("jobs", job, "entities"), limit, by=by, **options)

    def export_entities(
        self, job: Job | str, path: FilePath, by: Any = None, **options: Any
    ) -> Path:
        """Save all of `entities` as .csv, .jsonl or .parquet."""
        return self._export(path_of("jobs", job, "entities"), {"by": by, **options}, path)

    def node(self, job: Job | str, node_id: str, *, explain: bool = False) -> NodeDetail:
        path = path_of("jobs", job, "nodes", str(node_id))
        return self._get(NodeDetail, path, explain=explain or None)

    def explain(self, job: Job | str, node_id: str) -> Explanation:
        """What moved a prediction: findings, columns and neighbours; and paths to known cases."""
        return cast(Explanation, self.node(job, node_id, explain=True).explanation)

    def groups(self, job: Job | str, *, limit: int | None = 20, **options: Any) -> list[Group]:
        """Rings of risky nodes, the riskiest first."""
        return self._list(Group, path_of("jobs", job, "groups"), limit, **options)

    def subgraph(self, job: Job | str, ids: Any, **options: Any) -> Subgraph:
        """The neighbourhood of one node or several. `options` are `hops` and `limit`."""
        return self._get(Subgraph, path_of("jobs", job, "subgraph"), id=as_ids(ids), **options)

    def export_subgraph(self, job: Job | str, ids: Any, path: FilePath, **options: Any) -> Path:
        """Save a neighbourhood; the suffix (.graphml or .json) chooses the format."""
        query = {"id": as_ids(ids), **options}
        return self._export(path_of("jobs", job, "subgraph"), query, path)

    def suggestions(self, job: Job | str, **options: Any) -> Suggestions:
        """Which nodes to label next. `options` are `limit` and `fresh`."""
        return self._get(Suggestions, path_of("jobs", job, "suggestions"), **options)

    def estimates(self, job: Job | str) -> Estimates:
        """The positives left, and the alerts' precision and recall, among the unlabelled nodes."""
        return self._get(Estimates, path_of("jobs", job, "estimates"))

    def export(self, job: Job | str, path: FilePath, **filters: Any) -> Path:
        """Save node rows, with the API's `sort` and filters, as .csv, .jsonl or .parquet."""
        return self._export(path_of("jobs", job, "export"), filters, path)

    def _export(self, route: str, query: dict[str, Any], path: FilePath) -> Path:
        chosen = {"format": Path(path).suffix.removeprefix(".").lower(), **query}
        return self._transport.download(route, chosen, Path(path))

    def _rows(self, job: Job | str, query: dict[str, Any], limit: int | None) -> Iterator[Row]:
        page_size = MOST_EXPLAINED if query.get("explain") else None
        return self._transport.items(path_of("jobs", job, "nodes"), query, limit, page_size)
