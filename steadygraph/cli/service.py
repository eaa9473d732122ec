"""The commands that run the service: `serve` for everything, `api` and `worker` for one role."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from steadygraph.cli.display import say
from steadygraph.errors import ConflictError, InvalidInputError

Host = Annotated[str, Option(help="The address to listen on. Others than loopback need API keys.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]
DataDir = Annotated[
    Path | None,
    Option(help="Where to keep data.", show_default="$STEADYGRAPH_DATA_DIR or ./steadygraph-data"),
]
Device = Annotated[str, Option(help="Where to train: auto, cpu or cuda:N.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = None,
    workers: Annotated[int, Option(min=0, max=256, help="How many jobs run at once.")] = 1,
    device: Device = "auto",
    example: Annotated[bool, Option("--example", help="Train on an example graph.")] = False,
) -> None:
    """Start the API and its workers. Ctrl-C stops them all."""
    from steadygraph.cli.server import listen, run_server
    from steadygraph.settings import Settings

    device = checked_device(device)
    settings = Settings.load(data_dir=data_dir)
    raise Exit(run_server(settings, listen(settings, host, port), workers, device, example))


def api(host: Host = "127.0.0.1", port: Port = 8000, data_dir: DataDir = None) -> None:
    """Start the API alone, as one replica of a cluster."""
    serve(host, port, data_dir, workers=0)


def worker(
    device: Device = "auto",
    threads: Annotated[
        int | None,
        Option(min=1, help="Divide the cores among a machine's workers.", show_default="all cores"),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Start one worker of a cluster. SIGTERM hands its job back."""
    from steadygraph.logs import configure_logging
    from steadygraph.settings import Settings
    from steadygraph.workers.main import run_worker
    from steadygraph.workers.warm_trainer import WarmTrainer

    device = checked_device(device)
    settings = Settings.load(data_dir=data_dir, threads=threads)
    configure_logging(settings, "worker")
    raise Exit(run_worker(settings, WarmTrainer(settings, device, 0)))


def backup(
    folder: Annotated[Path, Argument(file_okay=False, help="A new or empty folder.")],
    data_dir: DataDir = None,
) -> None:
    """Copy all that is stored into a new data folder. The service may keep running."""
    from steadygraph.settings import Settings
    from steadygraph.store.backup import back_up
    from steadygraph.store.permissions import PRIVATE_UMASK

    os.umask(PRIVATE_UMASK)
    try:
        lost = back_up(Settings.load(data_dir=data_dir), folder)
    except OSError as error:
        raise InvalidInputError(f"No backup was made: {error}.") from None
    if lost:
        raise ConflictError(
            f"The backup in {folder} is incomplete. The storage lacks {len(lost):,} of its "
            f"folders, such as {lost[0]}. Check STEADYGRAPH_STORAGE_URL."
        )
    say(f"Backed up to {folder}. To restore, give `serve` a copy of it as --data-dir.")


def checked_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]{0,2}))?", device):
        raise InvalidInputError(f"--device is auto, cpu or cuda:N, not {device!r}.")
    return "cuda:0" if device == "cuda" else device
