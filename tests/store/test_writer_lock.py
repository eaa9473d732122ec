"""On PostgreSQL, a writer that falls silent loses its turn, wherever it stopped."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from steadygraph.errors import UnavailableError
from steadygraph.settings import Settings
from steadygraph.store import database
from steadygraph.store.database import Database
from tests.support.service import until


@pytest.fixture
def writers(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_SILENT_SECONDS", 1)
    settings = Settings(data_dir=tmp_path, database_url=postgres.new_database())
    with (
        contextlib.closing(Database(settings)) as first,
        contextlib.closing(Database(settings)) as second,
    ):
        with first.write() as connection:
            connection.exec_driver_sql("CREATE TABLE notes (author text)")
        yield first, second


def write_note(writer, author):
    with writer.write() as connection:
        connection.execute(text("INSERT INTO notes VALUES (:author)"), {"author": author})


def authors(reader):
    return sorted(author for (author,) in reader.read(text("SELECT author FROM notes")))


@pytest.mark.parametrize("in_a_batch", [False, True])
def test_a_silent_writer_is_cut_off_and_writes_nothing(writers, in_a_batch):
    silent, waiting = writers

    def stop_halfway():
        with silent.write() as connection:
            driver = connection.connection.driver_connection
            with contextlib.suppress(Exception), contextlib.ExitStack() as batch:
                if in_a_batch:  # As in `executemany`: the server does not count this as idle.
                    batch.enter_context(driver.pipeline())
                driver.execute("INSERT INTO notes VALUES ('silent') RETURNING 1").fetchall()
                write_note(waiting, "waiting")

    with pytest.raises(UnavailableError):
        stop_halfway()
    assert authors(waiting) == ["waiting"]
    write_note(silent, "awake")
    assert authors(silent) == ["awake", "waiting"]


def test_a_slow_statement_keeps_its_turn(writers):
    slow, waiting = writers

    def write_slowly():
        with slow.write() as connection:
            connection.exec_driver_sql("INSERT INTO notes SELECT 'slow' FROM pg_sleep(3)")

    sleepers = text("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write_slowly)
        until(lambda: written.done() or waiting.read(sleepers))
        with contextlib.suppress(UnavailableError):
            write_note(waiting, "waiting")
        written.result()
    assert "slow" in authors(slow)
