"""The client's methods for streams. Those for verdicts take a `Stream` in place of a graph."""

import uuid
import warnings
from typing import Any

from steadygraph.client._base import Connected, id_of, parse, path_of
from steadygraph.client._convert import as_records
from steadygraph.client._frames import Table, frame
from steadygraph.errors import SteadygraphError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job
from steadygraph.schemas.models import ModelInfo
from steadygraph.schemas.reasons import MOST_EXPLAINED
from steadygraph.schemas.streams import Decision, RecordedDecision, Stream, StreamChange

_EVENTS_IN_A_REQUEST = 5000


class StreamMethods(Connected):
    def create_stream(
        self, name: str, model: ModelInfo | str, graph: GraphInfo | str | None = None, **fields: Any
    ) -> Stream:
        """Put a model to work, with `graph` or else its own as the history."""
        body = {
            "name": name,
            "model_id": id_of(model),
            "graph_id": graph and id_of(graph),
            **fields,
        }
        return parse(Stream, self._transport.call("POST", "/v1/streams", body=body, once=True))

    def streams(self) -> list[Stream]:
        return self._list(Stream, "/v1/streams")

    def stream(self, stream: Stream | str) -> Stream:
        return self._get(Stream, path_of("streams", stream))

    def change_stream(self, stream: Stream | str, **fields: Any) -> Stream:
        """Set `model_id`, `threshold` or `webhook_url`. The history keeps `why` and `by`."""
        return parse(Stream, self._transport.call("PATCH", path_of("streams", stream), body=fields))

    def delete_stream(self, stream: Stream | str, *, cascade: bool = False) -> None:
        """One that holds verdicts goes only with `cascade`."""
        self._transport.call(
            "DELETE", path_of("streams", stream), query={"cascade": cascade or None}
        )

    def send_events(
        self,
        stream: Stream | str,
        events: Any,
        *,
        explain: bool = False,
        idempotency_key: str | None = None,
    ) -> Table:
        """Store and score a frame, records or one record. Many go in several requests.

        A retry counts no event twice. For rows without an id, nor does another call with this key.
        """
        rows, key, answers = as_records(events), idempotency_key or uuid.uuid4().hex, []
        size = MOST_EXPLAINED if explain else _EVENTS_IN_A_REQUEST
        for start in range(0, len(rows), size):
            try:
                answer = self._transport.call(
                    "POST",
                    path_of("streams", stream, "events"),
                    body={"items": rows[start : start + size], "explain": explain},
                    headers={"Idempotency-Key": f"{key}-{start}"},
                )
            except SteadygraphError as error:
                if start:
                    error.detail = (
                        f"The first {start:,} rows are stored. After them: {error.detail}"
                    )
                    error.args = (error.detail,)
                raise
            for warning in answer["warnings"]:
                warnings.warn(warning["message"], stacklevel=2)
            answers += answer["items"]
        return frame(answers, list(Decision.model_fields))

    def decisions(self, stream: Stream | str, *, limit: int | None = None, **filters: Any) -> Table:
        """As they were given. `filters` are the API's, such as `alert`, `since` and `sort`."""
        rows = self._transport.items(path_of("streams", stream, "events"), filters, limit)
        return frame(rows, list(RecordedDecision.model_fields))

    def snapshot(self, stream: Stream | str) -> GraphInfo:
        """Store a graph of all that a stream holds."""
        path = path_of("streams", stream, "snapshot")
        return parse(GraphInfo, self._transport.call("POST", path, once=True))

    def retrain(self, stream: Stream | str, **fields: Any) -> Job:
        """Queue a job whose model is promoted if it is no worse. Its result has `comparison`."""
        path = path_of("streams", stream, "retrain")
        return parse(Job, self._transport.call("POST", path, body=fields))

    def stream_history(self, stream: Stream | str) -> list[StreamChange]:
        """Each change of model or threshold, oldest first."""
        return self._list(StreamChange, path_of("streams", stream, "history"))
