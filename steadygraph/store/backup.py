"""Copies the database and the files of a running service into a new data folder."""

import shutil
from contextlib import closing
from pathlib import Path

from sqlalchemy import inspect, select

from steadygraph.errors import ConflictError, InvalidInputError, UnavailableError
from steadygraph.settings import Settings
from steadygraph.store.database import DATABASE_FILE, Database
from steadygraph.store.files import Files, flush, open_files
from steadygraph.store.folders import graph_key, model_key
from steadygraph.store.permissions import restrict
from steadygraph.store.scratch import ScratchSpace
from steadygraph.store.tables import graphs, jobs, models, shared_segments

_MOST_ROUNDS = 50


def back_up(settings: Settings, target: Path) -> list[str]:
    """Returns the keys of the folders that the service has lost, and so the backup lacks too.

    It takes no lock and migrates nothing, so the service may be of an earlier release.
    """
    with closing(Database(settings)) as live:
        _check(live, target)
        target.mkdir(parents=True, exist_ok=True)
        restrict(target, None)
        try:
            with closing(ScratchSpace(settings.data_dir / "scratch")) as scratch:
                return _copy(live, open_files(settings, scratch), target)
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise


def _check(live: Database, target: Path) -> None:
    if live.file is None:
        raise InvalidInputError(
            "This command backs up SQLite, and STEADYGRAPH_DATABASE_URL names PostgreSQL. Run "
            "pg_dump, and then copy the folder or bucket that STEADYGRAPH_STORAGE_URL names."
        )
    if not live.file.is_file():
        raise InvalidInputError(f"There is no database at {live.file}. Check --data-dir.")
    if target.exists() and any(target.iterdir()):
        raise InvalidInputError(f"{target} is not empty. Name a new folder.")


def _copy(live: Database, files: Files, target: Path) -> list[str]:
    """A folder never changes, and is removed only after its row. So a copy is whole if the row
    still stands afterwards. If one went, a new snapshot is taken, and only new folders are copied.
    """
    # Until the database has moved out of this folder, the backup is plainly unfinished.
    inside = Settings(data_dir=target / "unfinished", database_url=None)
    snapshot, root = inside.data_dir / DATABASE_FILE, target / "files"
    inside.data_dir.mkdir()
    root.mkdir()
    whole: dict[str, bool] = {}
    for _ in range(_MOST_ROUNDS):
        snapshot.unlink(missing_ok=True)
        live.copy_to(snapshot)
        with closing(Database(inside)) as copy:
            with copy.write() as connection:  # An earlier release lacks the table.
                shares = inspect(connection).has_table(shared_segments.name)
            needed = _owned_folders(copy, shares)
        whole |= {key: _copy_folder(files, key, root) for key in needed - whole.keys()}
        if needed <= _owned_folders(live, shares):
            break
    else:
        raise UnavailableError("Things were deleted throughout the backup. Try again later.")
    for key in whole.keys() - needed:
        shutil.rmtree(root / key, ignore_errors=True)
    for path in target.rglob("*"):
        flush(path)
    snapshot.rename(target / DATABASE_FILE)
    shutil.rmtree(inside.data_dir)
    flush(target)
    return sorted(key for key in needed if not whole[key])


def _owned_folders(database: Database, shares: bool) -> set[str]:
    """Not checkpoints, which are replaced all the time. Without one, a job starts over."""
    segments = select(graphs.c.id, graphs.c.id)
    if shares:
        segments = select(graphs.c.id, shared_segments.c.segment).outerjoin(shared_segments)
    return {
        *(graph_key(name) for row in database.read(segments) for name in row if name),
        *(model_key(row.id) for row in database.read(select(models.c.id))),
        *(key for (key,) in database.read(select(jobs.c.result_folder)) if key),
    }


def _copy_folder(files: Files, key: str, root: Path) -> bool:
    try:
        sources = list(files.get(key).iterdir())
        (root / key).mkdir(parents=True)
        for source in sources:
            shutil.copyfile(source, root / key / source.name)
    except (ConflictError, UnavailableError, FileNotFoundError):
        files.check()  # An outage is not a deletion.
        return False
    return True
