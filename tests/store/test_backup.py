import shutil

import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.settings import Settings
from steadygraph.store import backup
from steadygraph.store.backup import back_up
from steadygraph.store.tables import shared_segments
from tests.support.stores import add_graph, folder_with, give, stored_folders, submit, succeed


@pytest.fixture
def database_url():
    return None


@pytest.fixture
def target(tmp_path_factory):
    return tmp_path_factory.mktemp("it's #?% odd") / "backup"


def test_a_backup_opens_as_a_data_folder(store, open_store, graph, target):
    give(store, graph, n1="a")
    done, running = submit(store, graph), submit(store, graph)
    succeed(store, store.queue.claim("w", False), b"rows")
    with store.scratch() as scratch:
        store.queue.claim("w", False).save_checkpoint("state", folder_with(scratch))

    assert back_up(store.settings, target) == []
    assert sorted(path.name for path in target.iterdir()) == ["files", "steadygraph.db"]
    restored = open_store(data_dir=target)
    assert (restored.jobs.result_folder(done.id) / "file").read_bytes() == b"rows"
    assert restored.models.folder(restored.jobs.get(done.id).model_id).is_dir()
    assert restored.verdicts.log(graph.id, None) == store.verdicts.log(graph.id, None) != []
    restored.workers.remove("w")
    assert restored.queue.expire_leases() == [running.id]
    assert restored.queue.claim("w", False).checkpoints() == {}


@pytest.mark.parametrize("copied_before", range(3))
def test_rows_and_files_agree_whenever_a_delete_comes(
    store, open_store, target, monkeypatch, copied_before
):
    graphs, copied, copy = [add_graph(store) for _ in range(3)], [], shutil.copyfile

    def copy_amid_changes(source, destination):
        if len(copied) == copied_before:
            store.graphs.delete(source.parent.name)
            store.graphs.delete(next(each.id for each in graphs if each.id != source.parent.name))
            add_graph(store)
        copied.append(source)
        copy(source, destination)

    monkeypatch.setattr(backup.shutil, "copyfile", copy_amid_changes)
    assert back_up(store.settings, target) == []
    restored = open_store(data_dir=target)
    assert restored.graphs.list() == store.graphs.list()
    assert stored_folders(restored) == stored_folders(store)
    assert [file.read_bytes() for file in target.glob("files/*/*/*")] == [b"content"] * 2


def test_files_in_s3_come_along(open_store, s3, target):
    store = open_store(**s3.new_storage())
    graph = add_graph(store)
    back_up(store.settings, target)
    assert (open_store(data_dir=target).graphs.folder(graph.id) / "file").read_bytes() == b"content"


def test_segments_come_along_after_the_version_that_wrote_them_is_deleted(open_store, s3, target):
    store = open_store(**s3.new_storage())
    first = add_graph(store, content=b"first")
    later = add_graph(store, parent=first, shared=[first.id])
    store.graphs.delete(first.id)
    assert back_up(store.settings, target) == []
    for each in (store, open_store(data_dir=target)):
        assert (each.graphs.folder(later.id).with_name(first.id) / "file").read_bytes() == b"first"


def test_the_database_of_an_earlier_release_is_backed_up(store, graph, target):
    with store._database.write() as connection:
        shared_segments.drop(connection)
    assert back_up(store.settings, target) == []
    assert (target / "files" / "graphs" / graph.id / "file").exists()


def test_files_that_were_lost_before_are_named(store, graph, target):
    shutil.rmtree(store.graphs.folder(graph.id))
    assert back_up(store.settings, target) == [f"graphs/{graph.id}"]


def test_what_cannot_be_backed_up_is_refused_and_leaves_nothing(store, target, postgres, tmp_path):
    for settings, folder, cause in (
        (Settings(database_url=postgres.new_database()), target, "pg_dump"),
        (Settings(data_dir=tmp_path / "typo"), target, "no database"),
        (store.settings, tmp_path, "not empty"),
    ):
        with pytest.raises(InvalidInputError, match=cause):
            back_up(settings, folder)
    assert not target.exists()
    store.check()
