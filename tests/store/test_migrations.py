import json
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from steadygraph.errors import ConflictError
from steadygraph.settings import Settings
from steadygraph.store.database import Database
from steadygraph.store.tables import metadata
from tests.support.stores import add_graph, give, submit, succeed


def test_migrations_equal_the_schema(store):
    with Database(store.settings).write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


# Forked after the imports, so that they start within a millisecond of each other.
THREE_REPLICAS = """
import os, sys
from steadygraph.settings import Settings
from steadygraph.store.store import Store
for folder in sys.argv[1:]:
    if not os.fork():
        Store.open(Settings(data_dir=folder)).check()
        os._exit(0)
sys.exit(any([os.wait()[1] for _ in sys.argv[1:]]))
"""


def test_replicas_migrate_at_the_same_time(tmp_path, database_url, open_store):
    # Replicas of a cluster share nothing but the database.
    folders = [tmp_path / name if database_url else tmp_path for name in "abc"]
    environment = Settings(database_url=database_url).environment()
    subprocess.run([sys.executable, "-c", THREE_REPLICAS, *folders], env=environment, check=True)
    assert open_store().graphs.list().total == 0


def test_a_database_from_a_newer_release_is_refused(store, open_store):
    with Database(store.settings).write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConflictError, match="newer release"):
        open_store()


def test_rows_with_only_the_required_fields_still_parse(store):
    """What an old row looks like once later releases have added fields."""
    graph = add_graph(store)
    job = submit(store, graph)
    succeed(store, store.queue.claim("w", False))
    with Database(store.settings).write() as connection:
        config = f'{{"graph_id": "{graph.id}", "params": {{"epochs": 3}}, "model": "gcn"}}'
        connection.execute(text("UPDATE jobs SET config = :config"), {"config": config})
    assert store.jobs.get(job.id).config.params.epochs == 3
    assert store.jobs.result(job.id).warnings == []


def test_jobs_that_release_0_1_queued_keep_their_keys_and_gain_the_new_defaults(store, graph):
    lines = Path(__file__).with_name("configs-0.1.jsonl").read_text().replace("GRAPH", graph.id)
    cases = [json.loads(line) for line in lines.splitlines()]
    jobs = [submit(store, graph, str(key), **case["request"]) for key, case in enumerate(cases)]
    with Database(store.settings).write() as connection:
        for job, case in zip(jobs, cases, strict=True):
            stored = {"config": json.dumps(case["stored"]), "id": job.id}
            connection.execute(text("UPDATE jobs SET config = :config WHERE id = :id"), stored)
    give(store, graph, n1="a")
    for key, (job, case) in enumerate(zip(jobs, cases, strict=True)):
        assert submit(store, graph, str(key), **case["request"]).id == job.id
        assert store.queue.claim("w", False).config.model_dump() == job.config.model_dump()
