"""Brings the database to this release's schema. Any number of processes may try at once."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from steadygraph.errors import ConflictError
from steadygraph.store.database import Database

_alembic_in_use = threading.Lock()  # Alembic keeps its context in module globals.


def migrate(database: Database) -> None:
    config = Config()
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    with _alembic_in_use, database.write() as connection:
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        current = MigrationContext.configure(connection).get_current_revision()
        if current is not None and current not in known:
            raise ConflictError(
                f"The database has schema {current!r}, from a newer release. Upgrade steadygraph.",
                code="newer_format",
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
