"""Brings the database to this release's schema. Any number of processes may try at once."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from steadygraph.errors import ConflictError
from steadygraph.store.database import Database

_alembic_in_use = threading.Lock()  # Alembic keeps its context in module globals.


def migrate(database: Database) -> None:
    config = _config()
    with _alembic_in_use, database.write() as connection:
        if _is_behind(connection, config):
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def needs_migration(database: Database) -> bool:
    with database.write() as connection:
        return _is_behind(connection, _config())


def _config() -> Config:
    config = Config()
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    return config


def _is_behind(connection: Connection, config: Config) -> bool:
    newest_first = [each.revision for each in ScriptDirectory.from_config(config).walk_revisions()]
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in newest_first:
        raise ConflictError(
            f"The database has schema {current!r}, from a newer release. Upgrade steadygraph.",
            code="newer_format",
        )
    return current != newest_first[0]
