"""The `run` command: from files to a ranked table, on a service that lasts just as long."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from steadygraph.cli import display, options

_SUFFIXES = (".csv", ".jsonl", ".parquet")


def run(
    files: options.Files,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="A .csv, .jsonl or .parquet file.")
    ] = Path("results.csv"),
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    option: options.UploadOptions = None,
    model: options.Model = "auto",
    debias: options.Debias = None,
    seed: options.Seed = 0,
    param: options.Params = None,
    top: options.Top = 20,
    as_json: options.AsJson = False,
) -> None:
    """Rank the suspect nodes of a graph in files, with no server to start.

    It trains a model if there are two classes or more, and otherwise scores without labels.
    """
    from steadygraph.cli.embedded import embedded_service

    _check_output(output, files)
    chosen = options.parse_upload_options(option, id_column=id_column, label_column=label_column)
    config: dict[str, Any] = {"model": model, "debias": debias, "seed": seed}
    config["params"] = options.parse_params(param)
    with (
        tempfile.TemporaryDirectory(prefix="steadygraph-") as folder,
        embedded_service(Path(folder)) as url,
        options.connect(url, None) as client,
    ):
        graph = client.upload(*files, **chosen)
        if not as_json:
            display.show_graph(graph)
        can_train = len(graph.profile.classes) >= 2 or model != "auto"
        job = client.wait(client.submit(graph, kind="train" if can_train else "detect", **config))
        result = client.result(job)
        rows = client.anomalies(job, limit=top).to_dicts()
        client.export(job, output)
    if as_json:
        display.show_json(
            {"graph": graph, "result": result, "anomalies": rows, "file": str(output)}
        )
        return
    if not can_train:
        display.say("Scored without labels. To train on a column, name it with --label-column.")
    display.show_result(result)
    display.show_nodes(rows)
    display.say(f"Wrote all {graph.profile.nodes:,} nodes to {output}")


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Before the work, which would otherwise be lost."""
    if output.suffix.lower() not in _SUFFIXES:
        raise BadParameter(f"it must end in {', '.join(_SUFFIXES)}", param_hint="--output")
    if not output.parent.is_dir():
        raise BadParameter(f"there is no folder {output.parent}", param_hint="--output")
    if output.exists() and any(map(output.samefile, inputs)):
        raise BadParameter("it would overwrite one of the input files", param_hint="--output")
