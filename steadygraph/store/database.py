"""Connections to SQLite or PostgreSQL, made to behave alike.

Writers take turns on both: `BEGIN IMMEDIATE` on SQLite, an advisory lock on PostgreSQL. Every
write is a few short statements, so this costs little, and what a transaction has read stays true
until it commits. Readers never wait.
"""

import fcntl
import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Double,
    Engine,
    Row,
    Select,
    create_engine,
    event,
    exc,
    make_url,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import Executable
from sqlalchemy.sql.expression import FunctionElement

from steadygraph.errors import (
    InvalidInputError,
    SteadygraphError,
    UnavailableError,
    disk_full_error,
    is_disk_full,
)
from steadygraph.settings import Settings

log = logging.getLogger(__name__)

AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]

DATABASE_FILE = "steadygraph.db"

_WAIT_SECONDS = 20
_SILENT_SECONDS = 10
_LOCK_KEY = "hashtext('steadygraph')"
_LOCK_TIMED_OUT = "55P03"
_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


class _Now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(_Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


NOW = _Now()
"""The database's clock, so that leases do not depend on the clocks of the machines agreeing."""


class Database:
    def __init__(self, settings: Settings) -> None:
        url = make_url(settings.database_url) if settings.database_url else None
        url = url or URL.create("sqlite", database=str(settings.data_dir / DATABASE_FILE))
        is_sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if is_sqlite else _postgresql_engine(url)
        self.file = Path(str(url.database)) if is_sqlite else None
        # Threads queue here, which is fairer and quicker than SQLite's sleep and retry.
        self._turn = threading.Lock()

    def read(
        self, query: Executable, parameters: Mapping[str, Any] | None = None
    ) -> Sequence[AnyRow]:
        with self.reading() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection outside any transaction: each statement sees what is committed by then."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except _OUTAGES as error:
            raise _explained(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that no other writer overlaps. It commits unless the block raises."""
        if not self._turn.acquire(timeout=_WAIT_SECONDS):
            raise _unavailable()
        try:
            with self.reading() as connection:
                try:
                    if self._engine.name == "sqlite":
                        connection.exec_driver_sql("BEGIN IMMEDIATE")
                    else:
                        _begin_on_postgresql(connection)
                    yield connection
                    connection.commit()
                except BaseException:
                    connection.rollback()
                    raise
        finally:
            self._turn.release()

    @contextmanager
    def turn(self, name: str) -> Iterator[Connection]:
        """Exclusive among those who ask for the turn of this name, while other writers go on.

        Call `start_writing` before the first write. It commits unless the block raises. `write` may
        be used inside a turn, but never a turn inside `write`: the two would wait for each other.
        """
        with ExitStack() as stack:
            if self.file:
                stack.enter_context(_file_lock(self.file.with_name("locks") / name))
            connection = stack.enter_context(self.reading())
            try:
                if not self.file:
                    _begin_on_postgresql(connection, f"{zlib.crc32(name.encode()) + 2**32}")
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def start_writing(self, turn: Connection) -> None:
        if self.file:
            turn.exec_driver_sql("BEGIN IMMEDIATE")

    def copy_to(self, file: Path) -> None:
        """A snapshot of SQLite. Its backup API would start again at every write, and never end."""
        try:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
        except exc.DatabaseError as error:
            raise OSError(str(error.orig)) from error

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def _file_lock(path: Path) -> Iterator[None]:
    path.parent.mkdir(exist_ok=True)
    give_up_at = time.monotonic() + _WAIT_SECONDS
    with path.open("ab", buffering=0) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:  # A blocking call could not give up on a frozen holder.
                if time.monotonic() > give_up_at:
                    raise _unavailable() from None
                time.sleep(0.001)
        yield


def _begin_on_postgresql(connection: Connection, key: str = _LOCK_KEY) -> None:
    """Take the lock, from a writer that was frozen or cut off while it held it if need be."""
    begin = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{_SILENT_SECONDS}s'; "
        f"SET LOCAL lock_timeout = '{_SILENT_SECONDS + 1}s'; "
        f"SELECT pg_advisory_xact_lock({key})"
    )
    try:
        connection.exec_driver_sql(begin)
    except exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_TIMED_OUT:
            raise
        connection.rollback()
        # The idle timeout does not run within a batch of statements, or while rows are sent.
        connection.exec_driver_sql(
            "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
            "WHERE locktype = 'advisory' AND granted AND datname = current_database() "
            f"AND objsubid = 1 AND ((classid::bigint << 32) | objid::bigint) = {key} "
            "AND wait_event_type = 'Client' "
            f"AND state_change < now() - interval '{_SILENT_SECONDS}s'"
        )
        connection.exec_driver_sql(begin)


def _sqlite_engine(url: URL) -> Engine:
    if url.database in (None, "", ":memory:"):
        raise InvalidInputError(
            "STEADYGRAPH_DATABASE_URL must name a file, since several processes share it.",
            code="invalid_setting",
        )
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", max_overflow=-1, connect_args={"timeout": _WAIT_SECONDS}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in ("journal_mode = WAL", "foreign_keys = ON", "synchronous = FULL"):
            connection.execute(f"PRAGMA {pragma}").close()

    return engine


def _postgresql_engine(url: URL) -> Engine:
    patience = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "20000"}
    url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
    try:
        return create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            max_overflow=15,
            pool_pre_ping=True,
            # Behind PgBouncer, the next transaction may meet a server that has prepared nothing.
            connect_args={"prepare_threshold": None},
        )
    except ImportError:
        raise InvalidInputError(
            "PostgreSQL needs a driver: pip install '/path/to/clone[postgres]'.",
            code="invalid_setting",
        ) from None


def _explained(error: Exception) -> SteadygraphError:
    cause = getattr(error, "orig", error)
    log.warning("The database failed", extra={"cause": str(cause)})
    return disk_full_error() if is_disk_full(cause) else _unavailable()


def _unavailable() -> UnavailableError:
    return UnavailableError(
        "The database is not answering; try again shortly.", code="database_unavailable"
    )
