import os
from pathlib import Path

import pytest

from tests.support.stores import add_graph


@pytest.fixture
def database_url():
    return None


def rights(folder):
    """What the group and others may do, in the folder and below it."""
    paths = (folder, *folder.rglob("*"))
    return {(path.is_dir(), path.stat().st_mode & 0o077) for path in paths}


def open_up(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def test_a_folder_of_an_earlier_release_is_closed(open_store, graph, tmp_path):
    open_up(tmp_path)
    scratch = open_store().scratch_space
    scratch.close()  # It was made under the tests' umask.
    assert rights(tmp_path) == {(True, 0), (False, 0)}


def test_a_folder_that_goes_meanwhile_stops_no_start(open_store, graph, tmp_path, monkeypatch):
    def after_another_process_removed_it(path):
        if not isinstance(path, int) and Path(path) == going and going.exists():
            going.rmdir()
        return scandir(path)

    going, scandir = tmp_path / "files" / "graphs" / "going", os.scandir
    going.mkdir()
    open_up(tmp_path)
    monkeypatch.setattr(os, "scandir", after_another_process_removed_it)
    open_store()
    assert not going.exists()
    assert rights(tmp_path / "files") == {(True, 0), (False, 0)}


def test_only_our_entries_are_closed_in_a_folder_that_holds_others(open_store, graph, tmp_path):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "files" / "graphs" / "link").symlink_to(tmp_path / "notes.txt")
    open_up(tmp_path)
    open_store()
    still_open = [path for path in (tmp_path, *tmp_path.iterdir()) if path.stat().st_mode & 0o077]
    assert still_open == [tmp_path, tmp_path / "notes.txt"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(0o755, {(True, 0), (False, 0)}), (0o2775, {(True, 0o070), (False, 0o060)})],
)
def test_storage_is_shared_only_with_a_group_that_may_write(
    open_store, tmp_path_factory, mode, expected
):
    shared = tmp_path_factory.mktemp("shared")
    add_graph(open_store(storage_url=str(shared)))
    open_up(shared)
    shared.chmod(mode)
    add_graph(open_store(storage_url=str(shared)))
    assert rights(shared) == expected
