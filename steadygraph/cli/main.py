"""The `steadygraph` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from steadygraph import errors
from steadygraph.cli import example, files, graphs, jobs, results, service
from steadygraph.cli.display import complain

_REFUSED = (
    errors.InvalidInputError,
    errors.NotFoundError,
    errors.ConflictError,
    errors.TooLargeError,
)
_PANELS = {
    "Start here": (files.run, example.example),
    "Run the service": (service.serve, service.api, service.worker),
    "Use a running service": (
        graphs.upload,
        jobs.train,
        jobs.detect,
        jobs.predict,
        jobs.jobs,
        jobs.cancel,
        results.anomalies,
        results.export,
    ),
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"steadygraph {version('steadygraph')}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify nodes and find abnormal ones in graphs with biased labels and faulty features.

    Exit codes: 0 done, 1 the job failed or was cancelled, 2 bad input, 3 the service is out of reach or refuses the key.
    """  # noqa: E501


def _exit_code(error: errors.SteadygraphError) -> int:
    if isinstance(error, errors.JobError):
        return 1
    return 2 if isinstance(error, _REFUSED) else 3


def main() -> None:
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    cli.callback()(_root)
    for panel, commands in _PANELS.items():
        for command in commands:
            cli.command(rich_help_panel=panel)(command)
    try:
        cli(prog_name="steadygraph")
    except errors.SteadygraphError as error:
        complain("error", error.detail)
        sys.exit(_exit_code(error))
