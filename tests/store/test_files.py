import os
import subprocess
import sys

import pytest

from steadygraph.errors import ConflictError, UnavailableError
from steadygraph.settings import Settings
from steadygraph.store.store import Store
from tests.support.service import until
from tests.support.stores import add_graph, stored_folders

DIES_WHILE_STORING = """
import os
from steadygraph.settings import Settings
from steadygraph.store.store import Store
store = Store.open(Settings())
with store.scratch() as scratch:
    (scratch / "file").write_text("content")
    with store.folders.adding({"graphs/g_half": scratch}):
        print(store.scratch_space.owner, end="", flush=True)
        os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_what_a_killed_process_left_is_removed_and_nothing_else(store, open_store, graph):
    environment = store.settings.model_copy(update={"orphan_seconds": 1.0}).environment()
    died = subprocess.run(
        [sys.executable, "-c", DIES_WHILE_STORING], env=environment, capture_output=True, text=True
    )
    (store.settings.data_dir / "files" / "graphs" / "unknown").mkdir()
    with open_store().scratch() as in_use:
        assert store.scratch_space.remove_abandoned() == [died.stdout], died.stderr
        assert in_use.exists()
    assert "graphs/g_half" in stored_folders(store)
    until(store.folders.remove_orphans)
    assert stored_folders(store) == [f"graphs/{graph.id}", "graphs/unknown"]


def test_files_that_may_have_been_removed_as_orphans_get_no_owner(open_store):
    store = open_store(orphan_seconds=1e-6)
    with pytest.raises(UnavailableError, match="ORPHAN_SECONDS"):
        add_graph(store)
    assert (store.graphs.list().total, stored_folders(store)) == (0, [])


def test_a_lost_volume_and_lost_files_are_told_apart(store, graph, tmp_path):
    (tmp_path / "files").rename(tmp_path / "elsewhere")
    for action in (store.check, lambda: store.graphs.folder(graph.id), lambda: add_graph(store)):
        with pytest.raises(UnavailableError):
            action()
    (tmp_path / "files").mkdir()
    with pytest.raises(ConflictError, match="backup") as caught:
        store.graphs.folder(graph.id)
    assert str(tmp_path) not in caught.value.detail


@pytest.fixture
def on_s3(tmp_path, s3):
    shared = s3.new_storage() | {"database_url": f"sqlite:///{tmp_path}/shared.db"}
    return lambda name, **more: Store.open(Settings(data_dir=tmp_path / name, **shared | more))


def test_s3_is_shared_and_deletes(on_s3, s3):
    writer, reader = on_s3("writer"), on_s3("reader")
    graph = add_graph(writer, content=b"shared")
    assert (reader.graphs.folder(graph.id) / "file").read_bytes() == b"shared"
    assert s3.files(reader.settings.storage_url) == [f"graphs/{graph.id}/file"]
    reader.graphs.delete(graph.id)
    assert s3.files(reader.settings.storage_url) == []
    assert list((reader.settings.data_dir / "cache").iterdir()) == []


def test_the_s3_cache_drops_what_was_used_longest_ago(on_s3):
    store = on_s3("reader", cache_bytes=250)
    graphs = [add_graph(store, content=b"x" * 100) for _ in range(3)]
    folders = []
    for age, graph in enumerate(graphs):
        folders.append(store.graphs.folder(graph.id))
        os.utime(folders[-1], (age, age))
    assert [folder.exists() for folder in folders] == [False, True, True]
    assert (store.graphs.folder(graphs[0].id) / "file").stat().st_size == 100


@pytest.mark.parametrize(
    ("wrong", "mention"),
    [({"s3_secret_key": "wrong"}, "denies access"), ({"storage_url": "s3://no-bucket"}, "storage")],
)
def test_wrong_s3_settings_fail_the_readiness_check(on_s3, wrong, mention):
    on_s3("right").check()
    with pytest.raises(UnavailableError, match=mention):
        on_s3("wrong", **wrong).check()


def test_a_failed_multipart_upload_is_aborted(on_s3, monkeypatch):
    store = on_s3("writer")
    connection, begun = store._files._s3, []

    def fail_half_way(_, target):
        bucket, _, key = target.partition("/")
        begun.append(connection.call_s3("create_multipart_upload", Bucket=bucket, Key=key))
        assert connection.list_multipart_uploads("tests")
        raise ConnectionResetError

    monkeypatch.setattr(connection, "put_file", fail_half_way)
    with pytest.raises(UnavailableError):
        add_graph(store)
    assert (len(begun), connection.list_multipart_uploads("tests")) == (1, [])
