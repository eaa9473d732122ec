"""A progress bar for a job, drawn only where a person can see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from steadygraph.schemas.jobs import Job


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[Job], None]]:
    console = Console(stderr=True)
    with Progress(
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not (wanted and (console.is_terminal or console.is_jupyter)),
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda job: bar.update(task, completed=job.progress.fraction, description=_state(job))


def _state(job: Job) -> str:
    state = job.waiting_reason or job.progress.stage or job.status
    seconds_left = job.progress.eta_seconds
    return state if seconds_left is None else f"{state}, about {seconds_left:.0f} s left"
