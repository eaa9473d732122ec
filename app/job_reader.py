"""Reads jobs for pollers, so that many polls cost one query."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from anyio import to_thread

from steadygraph.app.conditional import Tagged
from steadygraph.schemas.jobs import FINAL_STATUSES, Job
from steadygraph.store.rows import not_found

_POLL_SECONDS = 0.04
_MOST_IN_A_QUERY = 500


@dataclass(frozen=True)
class Snapshot:
    document: Tagged
    final: bool


class JobReader:
    """A poll joins only a read that has not begun, so it never sees a state older than itself."""

    def __init__(self, get_jobs: Callable[[list[str]], dict[str, Job]]) -> None:
        self._get_jobs = get_jobs
        self._waiting: dict[str, list[asyncio.Future[Snapshot]]] = {}
        self._reading: asyncio.Task[None] | None = None

    async def read(self, job_id: str) -> Snapshot:
        answer: asyncio.Future[Snapshot] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(job_id, []).append(answer)
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._serve_waiting())
        return await answer

    async def read_when_final(self, job_id: str, wait_seconds: float) -> Snapshot:
        clock = asyncio.get_running_loop().time
        deadline = clock() + wait_seconds
        while not (snapshot := await self.read(job_id)).final and clock() < deadline:
            # On a shared beat, so that all who wait fall into one read.
            await asyncio.sleep(_POLL_SECONDS - clock() % _POLL_SECONDS)
        return snapshot

    async def _serve_waiting(self) -> None:
        while self._waiting:
            oldest = list(islice(self._waiting, _MOST_IN_A_QUERY))
            batch = {job_id: self._waiting.pop(job_id) for job_id in oldest}
            outcomes = await to_thread.run_sync(self._read_all, list(batch))
            for answers, outcome in zip(batch.values(), outcomes, strict=True):
                for answer in (answer for answer in answers if not answer.done()):
                    if isinstance(outcome, Exception):
                        answer.set_exception(outcome)
                    else:
                        answer.set_result(outcome)

    def _read_all(self, job_ids: list[str]) -> list[Snapshot | Exception]:
        try:
            found = {
                job_id: Snapshot(Tagged.of(job), job.status in FINAL_STATUSES)
                for job_id, job in self._get_jobs(job_ids).items()
            }
        except Exception as error:
            return [error] * len(job_ids)
        return [found.get(job_id) or not_found("job", job_id) for job_id in job_ids]
