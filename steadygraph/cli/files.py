"""The `run` command: from files to a ranked table, on a service that lasts just as long."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from steadygraph.cli import display, findings, options
from steadygraph.cli.graphs import uploaded
from steadygraph.cli.review import queue_rows
from steadygraph.cli.service import checked_device
from steadygraph.errors import InvalidInputError, JobError
from steadygraph.schemas.graphs import GraphInfo
from steadygraph.schemas.jobs import Job

if TYPE_CHECKING:
    from steadygraph.client import Client

_SUFFIXES = (".csv", ".jsonl", ".parquet")


def run(
    files: options.Files = None,
    nodes: options.Nodes = None,
    edges: options.Edges = None,
    labels: options.Labels = None,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="A .csv, .jsonl or .parquet file.")
    ] = Path("results.csv"),
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    option: options.UploadOptions = None,
    model: options.Model = "auto",
    debias: options.Debias = None,
    effort: options.Effort = None,
    positive_class: options.PositiveClass = None,
    positives_only: options.PositivesOnly = None,
    split_by: options.SplitBy = None,
    alert_budget: options.AlertBudget = None,
    target_precision: options.TargetPrecision = None,
    refit: options.Refit = None,
    text_model: options.TextModel = None,
    seed: options.Seed = 0,
    param: options.Params = None,
    device: Annotated[str, Option(help="Where to train: auto, cpu or cuda:N.")] = "auto",
    top: options.Top = 20,
    as_json: options.AsJson = False,
) -> None:
    """Rank the suspect nodes of a graph in files, with no server to start.

    With known bad ids or two classes, it shows the unlabelled nodes by risk. Otherwise it shows the most abnormal nodes.
    """  # noqa: E501
    from steadygraph.cli.embedded import embedded_service

    tables = options.tables_of(files, nodes, edges, labels)
    _check_output(output, [path for paths in tables.values() for path in paths])
    chosen = options.parse_query(option, id_column=id_column, label_column=label_column)
    training = options.given(
        model=None if model == "auto" else model,
        debias=debias,
        effort=effort,
        positive_class=positive_class,
        positives_only=positives_only,
        split_by=split_by,
        alert_budget=alert_budget,
        target_precision=target_precision,
        refit=refit,
        text_model=text_model,
    )
    config: dict[str, Any] = {"seed": seed, "params": options.parse_params(param)}
    offered = [text_model] if text_model else None
    with (
        tempfile.TemporaryDirectory(prefix="steadygraph-") as folder,
        embedded_service(Path(folder), device=checked_device(device), text_models=offered) as url,
        options.connect(url, None) as client,
    ):
        graph = uploaded(client, files, tables | chosen)
        if not as_json:
            display.show_graph(graph)
        job = _finished_job(client, graph, training, config)
        client.export(job, output)
        result = client.result(job)
        anomalies = display.rows_of(client.anomalies(job, limit=top))
        queue = _queue(client, job, top) if result.positive_class else None
    if as_json:
        found = {"anomalies": anomalies, "queue": queue}
        display.show_json({"graph": graph, "result": result, **found, "file": str(output)})
        return
    if job.kind == "detect":
        display.say(
            "Scored without labels. To train, give known bad ids with --labels, or name a column "
            "with --label-column."
        )
    findings.show_result(result)
    if queue is None:
        findings.show_anomalies(anomalies)
    else:
        findings.show_queue(queue, result)
    display.say(f"Wrote all {graph.profile.nodes:,} nodes to {output}")


def _finished_job(
    client: "Client", graph: GraphInfo, training: dict[str, Any], config: dict[str, Any]
) -> Job:
    profile = graph.profile
    if training or len(profile.classes) >= 2:
        return client.train(graph, **training, **config)
    if 0 < profile.labelled < profile.nodes:
        try:
            return client.train(graph, **config)
        except (InvalidInputError, JobError) as error:  # Such as a param of detect alone.
            display.complain("warning", f"Could not learn from the labels. {error.detail}")
    return client.detect(graph, **config)


def _queue(client: "Client", job: Job, top: int) -> list[display.Row]:
    """Nodes of a type that has no labels have no risk either, and are no queue."""
    rows = [row for row in queue_rows(client, job.id, limit=top) if row["risk"]]
    return rows or queue_rows(client, job.id, limit=top, labelled=None, split="test")


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which would otherwise be lost."""
    if output.suffix.lower() not in _SUFFIXES:
        raise BadParameter(f"it must end in {', '.join(_SUFFIXES)}", param_hint="--output")
    if not output.parent.is_dir():
        raise BadParameter(f"there is no folder {output.parent}", param_hint="--output")
    if output.exists() and any(map(output.samefile, inputs)):
        raise BadParameter("it would overwrite one of the input files", param_hint="--output")
