"""The `run` command: from files to a ranked table, on a service that lasts just as long."""

import tempfile
import threading
from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from steadygraph.cli import display, findings, options, outputs
from steadygraph.cli.graphs import uploaded
from steadygraph.cli.results import estimates_of
from steadygraph.cli.review import queue_rows
from steadygraph.cli.service import Device, checked_device
from steadygraph.client import Client

_SUFFIXES = (".csv", ".jsonl", ".parquet")


def run(
    training: options.Training,
    files: options.Files = None,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    labels: options.Labels = None,
    events: options.Events = None,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="A .csv, .jsonl or .parquet file.")
    ] = Path("results.csv"),
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    option: options.UploadOptions = None,
    seed: options.Seed = 0,
    param: options.Params = None,
    device: Device = "auto",
    top: options.Top = 20,
    as_json: options.AsJson = False,
) -> None:
    """Rank the rows of a table of payments, or the nodes of a graph, with no server to start.

    With known bad ids or two classes, it shows the unlabelled nodes by risk. Otherwise it shows the most abnormal nodes.
    """  # noqa: E501
    from steadygraph.cli.embedded import embedded_service

    tables = options.tables_of(files, nodes, edges, labels, events)
    _check_output(output, [path for paths in tables.values() for path in paths])
    before = outputs.digest(output)
    chosen = options.parse_query(option, id_column=id_column, label_column=label_column)
    config = options.given(**vars(training), seed=seed, params=options.parse_params(param))
    offered = [training.text_model] if training.text_model else None
    with (
        tempfile.TemporaryDirectory(prefix="steadygraph-") as folder,
        embedded_service(Path(folder), None, checked_device(device), text_models=offered) as url,
        options.connect(url) as client,
    ):
        graph = uploaded(client, files, tables | chosen)
        if not as_json:
            display.show_graph(graph)
        # The client's tables need it, and a core is free while the job prepares.
        threading.Thread(target=import_module, args=("polars",)).start()
        is_partly_labelled = 0 < graph.profile.labelled < graph.profile.nodes
        if is_partly_labelled or len(graph.profile.classes) > 1 or training != options.Training():
            job = client.train(graph, **config)
        else:
            job = client.detect(graph, seed=seed, params=config["params"])
        if outputs.digest(output) not in (before, None):
            kept = outputs.copy_aside(output)
            display.complain("note", f"{output} changed meanwhile, and is kept as {kept}.")
        table = graph.profile.events
        client.export(job, output, sort=table and "-risk")
        result = client.result(job)
        estimates = estimates_of(client, job.id, result)
        anomalies = display.rows_of(client.anomalies(job, limit=top))
        queue = _queue(client, job.id, top) if result.positive_class else None
    if as_json:
        found = {"estimates": estimates, "result": result, "anomalies": anomalies, "queue": queue}
        display.show_json({"graph": graph, **found, "file": str(output)})
        return
    if job.kind == "detect":
        display.say(
            "Scored without labels. To train, give known bad ids with --labels, or name a column "
            "with --label-column."
        )
    findings.show_result(result, estimates)
    if queue is None:
        findings.show_anomalies(anomalies)
    else:
        findings.show_queue(queue, result)
    noun = table.noun if table else "node"
    count = graph.profile.node_types[noun] if table else graph.profile.nodes
    display.say(f"Wrote all {count:,} {noun}s to {output}")


def _queue(client: Client, job: str, top: int) -> list[display.Row]:
    """The test nodes stand in where every node has a label."""
    rows = queue_rows(client, job, limit=top)
    return rows or queue_rows(client, job, limit=top, labelled=None, split="test")


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which would otherwise be lost."""
    if output.suffix.lower() not in _SUFFIXES:
        raise BadParameter(f"it must end in {', '.join(_SUFFIXES)}", param_hint="--output")
    if not output.parent.is_dir():
        raise BadParameter(f"there is no folder {output.parent}", param_hint="--output")
    if output.exists() and any(map(output.samefile, inputs)):
        raise BadParameter("it would overwrite one of the input files", param_hint="--output")
