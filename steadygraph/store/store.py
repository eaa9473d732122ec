"""Everything that the service keeps, behind one object. It is synchronous and thread-safe."""

import fcntl
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from sqlalchemy import select

from steadygraph.errors import InvalidInputError, UnavailableError
from steadygraph.settings import Settings
from steadygraph.store.claims import Claims
from steadygraph.store.database import DATABASE_FILE, Database
from steadygraph.store.figures import JobFigures, job_figures
from steadygraph.store.files import open_files
from steadygraph.store.folders import Folders
from steadygraph.store.graphs import Graphs
from steadygraph.store.jobs import Jobs
from steadygraph.store.migrate import migrate
from steadygraph.store.models import Models
from steadygraph.store.outbox import Outbox
from steadygraph.store.permissions import make_private
from steadygraph.store.queue import JobQueue
from steadygraph.store.retention import expire
from steadygraph.store.retraining import Retrainings
from steadygraph.store.scratch import ScratchSpace
from steadygraph.store.seats import SeatGroups
from steadygraph.store.stream_view import StreamView
from steadygraph.store.streams import Streams
from steadygraph.store.suggestions import Draws
from steadygraph.store.tables import graphs
from steadygraph.store.verdicts import Verdicts
from steadygraph.store.workers import Workers

_START_SECONDS = 60
_DATA_ENTRIES = (
    *(name + end for name in (DATABASE_FILE, "broker.db") for end in ("", "-wal", "-shm")),
    *("files", "scratch", "cache", "kernels", "locks", "start.lock", "service.log"),
)


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        make_private(settings.data_dir, _DATA_ENTRIES)
        self._database = database = Database(settings)
        self.scratch_space = ScratchSpace(settings.data_dir / "scratch")
        self._files = open_files(settings, self.scratch_space)
        self.folders = Folders(database, self._files, settings.orphan_seconds)
        self.graphs = Graphs(database, self.folders)
        self.verdicts = Verdicts(database)
        self.claims = Claims(database, self.verdicts)
        self.suggestions = Draws(database)
        self.models = Models(database, self.folders)
        self.jobs = Jobs(database, self.folders, settings)
        self.streams = Streams(database, self.folders, self.graphs, self.verdicts, settings)
        self.stream_view = StreamView(database, self.streams)
        self.retrainings = Retrainings(database, self.jobs, self.models)
        self.outbox = Outbox(database)
        self.queue = JobQueue(database, self.folders, settings.lease_seconds)
        self.workers = Workers(database, settings.lease_seconds)
        self.groups = SeatGroups(database, self.workers)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect, and create or upgrade the schema."""
        try:
            store = cls(settings)
        except OSError as error:
            raise InvalidInputError(
                f"The folder {error.filename} cannot be used: {error.strerror}. Choose another "
                "with STEADYGRAPH_DATA_DIR or STEADYGRAPH_STORAGE_URL.",
                code="invalid_setting",
            ) from None
        try:
            # SQLite does not wait its turn while another process switches a new file to WAL.
            with (settings.data_dir / "start.lock").open("wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                migrate(store._database)
        except BaseException:
            store.close()
            raise
        return store

    @classmethod
    def open_when_available(cls, settings: Settings, give_up: Callable[[], bool]) -> Self:
        """As `open`, but wait up to a minute for a database that is starting beside us."""
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                return cls.open(settings)
            except UnavailableError:
                if give_up() or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def check(self) -> None:
        """Raise `UnavailableError` unless the database and the file storage both answer."""
        self._database.read(select(graphs.c.seq).limit(1))
        self._files.check()

    def scratch(self) -> AbstractContextManager[Path]:
        """An empty folder, removed after the block. A full disk becomes `StorageFullError`."""
        return self.scratch_space.folder()

    def figures(self) -> JobFigures:
        return job_figures(self._database)

    def expire(self) -> list[str]:
        """Apply the retention period, and return the ids of what went."""
        days = self.settings.retention_days
        return [] if days is None else expire(self._database, self.folders, days)

    def close(self) -> None:
        self._database.close()
        self.scratch_space.close()
