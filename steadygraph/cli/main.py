"""The `steadygraph` command."""

import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Annotated

import typer

from steadygraph import errors
from steadygraph.cli import (
    example,
    files,
    graphs,
    jobs,
    models,
    results,
    review,
    service,
    streams,
    verdicts,
)
from steadygraph.cli.display import complain
from steadygraph.cli.doctor import doctor
from steadygraph.cli.outputs import careful
from steadygraph.cli.signatures import with_shared_flags

_REFUSED = (
    errors.InvalidInputError,
    errors.NotFoundError,
    errors.ConflictError,
    errors.TooLargeError,
)
_PANELS = {
    "Start here": (files.run, example.example),
    "Run the service": (service.serve, service.api, service.worker, service.backup, doctor),
    "Graphs": (
        graphs.upload, graphs.append, graphs.graphs, graphs.versions, graphs.edges,
        graphs.name_graph, graphs.delete_graph,
    ),
    "Jobs and models": (
        jobs.train, jobs.detect, jobs.predict, jobs.jobs, jobs.cancel, jobs.delete_job,
        models.models, models.name_model, models.delete_model,
    ),
    "Results": (results.result, results.curve, results.anomalies, results.export),
    "Review": (
        review.queue, review.entities, review.claim, review.explain, review.groups, review.subgraph,
        verdicts.verdict, verdicts.withdraw, verdicts.note, verdicts.verdicts, review.suggestions,
        review.estimates,
    ),
}  # fmt: skip
_START_PROCESSES = ("run", "serve", "api", "worker", "backup", "doctor")


def _show_version(asked: bool) -> None:
    if asked:
        found = (*distributions(name="steadygraph"), *distributions(name="steadygraph-client"))
        print(f"steadygraph {found[0].version}")
        raise typer.Exit


def _root(
    context: typer.Context,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify nodes and find abnormal ones in graphs with biased labels and faulty features.

    Exit codes: 0 done, 1 the job failed or was cancelled, 2 bad input, 3 the service is out of reach or refuses the key.
    """  # noqa: E501
    command = context.invoked_subcommand
    if command in _START_PROCESSES and sys.platform == "win32":
        raise errors.InvalidInputError(
            f"'{command}' needs Linux. On Windows, run it in WSL or Docker; the commands "
            "that use a running service work here, with --url."
        )
    if command in (*_START_PROCESSES, "example") and not find_spec("steadygraph.store"):
        raise errors.InvalidInputError(
            f"'{command}' needs the whole of steadygraph, and only its client is installed. "
            "Uninstall steadygraph-client and install steadygraph."
        )


def main() -> None:
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    cli.callback()(_root)
    for panel, commands in _PANELS.items():
        for command in commands:
            cli.command(rich_help_panel=panel)(careful(with_shared_flags(command)))
    stream = typer.Typer(no_args_is_help=True, help="Score events as they come, and retrain.")
    for subcommand in streams.COMMANDS:
        stream.command()(with_shared_flags(subcommand))
    cli.add_typer(stream, name="stream", rich_help_panel="Streams")
    try:
        cli(prog_name="steadygraph")
    except errors.SteadygraphError as error:
        complain("error", error.detail)
        status = 2 if isinstance(error, _REFUSED) else 3
        sys.exit(1 if isinstance(error, errors.JobError) else status)
