"""What `doctor` checks. Each check yields what it finds, and raises at the first fault."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module, metadata
from pathlib import Path

from steadygraph.errors import InvalidInputError, JobError
from steadygraph.logs import configure_logging
from steadygraph.settings import Settings

_MAIN_LIBRARIES = ("torch", "lightgbm", "numba", "polars")


@contextmanager
def usable(settings: Settings) -> Iterator[Settings]:
    """A data folder that does not exist yet is stood in for by a temporary one beside it."""
    # The cause of an outage is in the log, from which secrets are kept.
    configure_logging(settings.model_copy(update={"log_format": "text"}), "doctor")
    folder = settings.data_dir
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        trial = tempfile.TemporaryDirectory(prefix=".doctor-", dir=nearest)
    except OSError as error:
        raise InvalidInputError(
            f"The folder {folder} cannot be written: {error.strerror}. Choose another --data-dir.",
            code="invalid_setting",
        ) from None
    with trial as name:
        yield (
            settings if nearest == folder else settings.model_copy(update={"data_dir": Path(name)})
        )


def installation() -> Iterator[str]:
    for module in (
        "steadygraph.app.main",
        "steadygraph.workers.main",
        "steadygraph.workers.trainer",
    ):
        import_module(module)
    versions = (f"{name} {metadata.version(name)}" for name in ("steadygraph", *_MAIN_LIBRARIES))
    yield f"Python {platform.python_version()}, {', '.join(versions)}"


def database(settings: Settings) -> Iterator[str]:
    from steadygraph.store.database import Database
    from steadygraph.store.migrate import needs_migration
    from steadygraph.store.workers import Workers

    kind = "PostgreSQL" if (settings.database_url or "").startswith("postgres") else "SQLite"
    with closing(Database(settings)) as opened:
        if needs_migration(opened):
            yield f"{kind} answers; the next start creates or upgrades its tables"
        else:
            workers = Workers(opened, settings.lease_seconds).list()
            yield f"{kind} answers and is up to date; live workers: {len(workers)}"


def storage(settings: Settings) -> Iterator[str]:
    from steadygraph.store.files import open_files
    from steadygraph.store.scratch import ScratchSpace

    with closing(ScratchSpace(settings.data_dir / "scratch")) as space, space.folder() as folder:
        files, key = open_files(settings, space), f"doctor/{space.owner}"
        (folder / "probe").write_text(key)
        files.put(key, folder)
        try:
            if (files.get(key) / "probe").read_text() != key:
                raise InvalidInputError("A file came back changed.")
        finally:
            files.remove(key)
    free = shutil.disk_usage(settings.data_dir).free / 2**30
    yield f"a file was written, read and removed; {free:,.1f} GiB are free for the data folder"


def broker(settings: Settings) -> Iterator[str]:
    from steadygraph.broker import Broker

    Broker(settings).check()
    yield f"{'Redis' if settings.broker_url else 'its SQLite file'} answers"


def trees() -> Iterator[str]:
    from steadygraph.config.model import ModelConfig
    from steadygraph.graphs.synthetic import random_graph
    from steadygraph.models.jobs.train import train

    result = train(random_graph(300, 900, 8, 2), ModelConfig(model="trees").resolved()).result
    yield f"a small job took {result.timing.train_seconds:.2f} s, on the CPU as always"


def device(asked: str) -> Iterator[str]:
    from steadygraph.models.training.device_check import compare_with_cpu
    from steadygraph.workers.devices import choose_device

    chosen = choose_device(asked, 0)
    if chosen != asked:
        yield f"{asked} takes {chosen}"
    for fit in compare_with_cpu(chosen):
        if not fit.agrees:
            raise JobError(f"{fit.model} on {chosen} differs from the CPU by {fit.gap:.2g}.")
        yield (
            f"{fit.model} on {chosen}: {fit.device_seconds:.2f} s, {fit.ratio:.1f} times the CPU's "
            f"speed, and within {fit.gap:.1g} of its result"
        )
