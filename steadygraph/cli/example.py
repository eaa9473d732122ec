"""The generated example graph: as files, and as a first job on a new service."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from steadygraph.cli import display, findings, options
from steadygraph.cli.review import queue_rows
from steadygraph.errors import InvalidInputError

_GRAPH_NAME = "example"
_SOUGHT = "mule"
_SHOWN_NODES = 5
_TABLES = ("payments", "nodes", "edges", "known_bad", "new_edges")


def example(
    folder: Annotated[Path, Argument(file_okay=False, help="Where to write them.")] = Path(),
) -> None:
    """Write generated payments to try the other commands on.

    payments.csv has card payments, the latest without a label. Of a second set, nodes.csv has the accounts, edges.csv their payments, known_bad.csv the accounts known to be mules, and new_edges.csv the next week's payments.
    """  # noqa: E501
    from steadygraph.ingest.example import generate_example

    for name in (f"{table}.csv" for table in _TABLES):
        if (folder / name).exists():
            raise InvalidInputError(f"{folder / name} already exists. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in generate_example().write(folder, _TABLES).values():
        display.say(f"Wrote {file.path}")


def run_example(url: str, api_key: str | None) -> None:
    """Train on the example graph, unless an earlier start did, and print what was found."""
    from steadygraph.ingest.example import generate_example

    with options.connect(url, api_key) as client:
        stored = {graph.id: graph for graph in client.graphs() if graph.name == _GRAPH_NAME}
        done = client.jobs(status="succeeded") if stored else []
        ranked = (job for job in done if job.config.positive_class == _SOUGHT)
        job = next((job for job in ranked if job.graph_id in stored), None)
        graph = stored[job.graph_id] if job else next(iter(stored.values()), None)
        if graph is None:
            tables = generate_example()
            graph = client.upload(tables.nodes, tables.edges, name=_GRAPH_NAME)
        display.show_graph(graph)
        if job is None:
            display.say("Training. The first job after an install also compiles the kernels.")
            job = client.train(graph, positive_class=_SOUGHT)
        result = client.result(job)
        findings.show_expectation(result, client.estimates(job))
        if result.metrics and result.metrics.test:
            display.say(f"Test accuracy: {result.metrics.test.accuracy:.3f}")
        findings.show_queue(queue_rows(client, job.id, limit=_SHOWN_NODES), result)
        display.say("The most abnormal nodes:")
        findings.show_anomalies(client.anomalies(job, limit=_SHOWN_NODES).to_dicts())
    display.say(f"Dashboard: {url}/   API reference: {url}/docs   Stop with Ctrl-C.")
