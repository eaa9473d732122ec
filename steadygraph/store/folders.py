"""Keeps files and rows in step, so that a crash leaves neither half of a thing visible.

A folder is noted as loose before it is written, and stops being loose in the transaction that
gives it an owner. Deleting the owner makes it loose again. Only loose folders are ever removed,
so a wrong or empty database cannot make the service delete files that it does not know.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from steadygraph.errors import SteadygraphError, UnavailableError
from steadygraph.store.database import NOW, Database
from steadygraph.store.files import Files
from steadygraph.store.tables import loose_folders


class Folders:
    def __init__(self, database: Database, files: Files, orphan_seconds: float) -> None:
        self._database = database
        self._files = files
        self._orphan_seconds = orphan_seconds

    def local(self, key: str) -> Path:
        return self._files.get(key)

    @contextmanager
    def adding(self, sources: Mapping[str, Path]) -> Iterator[Connection]:
        """Store each source under its new key, then open the transaction that gives them owners."""
        if sources:
            with self._database.write() as connection:
                note = insert(loose_folders).values(remove_at=NOW + self._orphan_seconds)
                connection.execute(note, [{"folder": key} for key in sources])
        may_be_committed = False
        try:
            for key, source in sources.items():
                self._files.put(key, source)
            with self._database.write() as connection:
                _adopt(connection, list(sources))
                yield connection
                # A commit whose answer was lost may still have happened.
                may_be_committed = True
        except BaseException:
            if not may_be_committed:
                with suppress(SteadygraphError):
                    self._remove(list(sources))
            raise

    @contextmanager
    def removing(self) -> Iterator[tuple[Connection, list[str]]]:
        """A transaction, and a list for the keys of the folders whose owners it deletes."""
        keys: list[str] = []
        with self._database.write() as connection:
            yield connection, keys
            release(connection, keys)
        with suppress(SteadygraphError):  # Whatever stays is loose, and goes later.
            self._remove(keys)

    def remove_orphans(self) -> int:
        """Remove the loose folders whose time has come, and return how many there were."""
        due = select(loose_folders.c.folder).where(loose_folders.c.remove_at <= NOW).limit(500)
        if not self._database.read(due):
            return 0
        # Asked again as a writer, in case one is being adopted at this moment.
        with self._database.write() as connection:
            keys = list(connection.scalars(due))
        self._remove(keys)
        return len(keys)

    def _remove(self, keys: list[str]) -> None:
        if not keys:
            return
        self._files.check()
        gone = []
        for key in keys:
            with suppress(UnavailableError):  # One stuck folder must not hold up the rest.
                self._files.remove(key)
                gone.append(key)
        with self._database.write() as connection:
            connection.execute(delete(loose_folders).where(loose_folders.c.folder.in_(gone)))


def graph_key(graph_id: str) -> str:
    return f"graphs/{graph_id}"


def model_key(model_id: str) -> str:
    return f"models/{model_id}"


def release(connection: Connection, keys: Iterable[str]) -> None:
    """Mark folders for removal, as part of the transaction that deletes their owners."""
    if rows := [{"folder": key} for key in keys]:
        connection.execute(insert(loose_folders).values(remove_at=0.0), rows)


def _adopt(connection: Connection, keys: list[str]) -> None:
    in_time = loose_folders.c.folder.in_(keys) & (loose_folders.c.remove_at > NOW)
    if keys and connection.execute(delete(loose_folders).where(in_time)).rowcount != len(keys):
        raise UnavailableError(
            "Storing the files took longer than STEADYGRAPH_ORPHAN_SECONDS allows; try again.",
            code="storage_unavailable",
        )
