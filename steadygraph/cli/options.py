"""Arguments and flags that several commands share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from steadygraph.client.client import DEFAULT_URL, Client


def _at_most_three(files: list[Path] | None) -> list[Path] | None:
    if len(files or ()) > 3:
        raise BadParameter("give at most three files this way, and more with --nodes and --edges")
    return files


Url = Annotated[
    str | None,
    Option(envvar="STEADYGRAPH_URL", help="The service's address.", show_default=DEFAULT_URL),
]
ApiKey = Annotated[str | None, Option(envvar="STEADYGRAPH_API_KEY", help="The API key.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only the new id, for scripts.")]
Top = Annotated[int, Option(min=1, help="How many of the most suspect nodes to show.")]
GraphId = Annotated[str, Argument(help="A graph's id.")]
ModelId = Annotated[str, Argument(help="A model's id or name.")]
NodeIds = Annotated[list[str], Argument(help="The nodes' ids.")]
Limit = Annotated[int, Option(min=1, help="How many to list.")]
Type = Annotated[str | None, Option("--type", help="Only those of this type.")]
Alerts = Annotated[bool, Option("--alerts", help="Only nodes whose risk reaches the threshold.")]
JobId = Annotated[str, Argument(help="A job's id.")]

Files = Annotated[
    list[Path] | None,
    Argument(
        exists=True,
        dir_okay=False,
        callback=_at_most_three,
        help="A table of payments; one graph file or edge table; edges and a list of known bad "
        "ids; or nodes, edges and optionally features.",
    ),
]
Events = Annotated[
    list[Path] | None,
    Option(exists=True, dir_okay=False, help="A table in which each row is to be scored."),
]
Nodes = Annotated[
    list[Path] | None, Option(exists=True, dir_okay=False, help="A node table; may be repeated.")
]
Edges = Annotated[
    list[Path] | None, Option(exists=True, dir_okay=False, help="An edge table; may be repeated.")
]
Labels = Annotated[
    list[Path] | None,
    Option(exists=True, dir_okay=False, help="A table of ids and classes, or known bad ids."),
]
IdColumn = Annotated[str | None, Option(help="The column of node ids.")]
LabelColumn = Annotated[str | None, Option(help="The column of classes.")]
UploadOptions = Annotated[
    list[str] | None,
    Option(
        "--option", "-O", metavar="NAME=VALUE", help="Any upload option: -O unknown_nodes=drop."
    ),
]

Seed = Annotated[int, Option(help="Seeds the split, weights and dropout.")]
Params = Annotated[
    list[str] | None,
    Option("--param", "-p", metavar="NAME=VALUE", help="A model setting: -p epochs=100."),
]


@dataclass
class Training:
    """The flags that `run` and `train` pass on as a job's fields."""

    model: Annotated[str, Option(help="auto, trees, dgnn, airgnn, gcn, gat and others.")] = "auto"
    debias: Annotated[str | None, Option(help="none, vd, dvd, ipw-dvd or gnm.")] = None
    effort: Annotated[str | None, Option(help="For auto: fast, balanced or best.")] = None
    positive_class: Annotated[
        str | None, Option(help="The class that is looked for.", show_default="told by the labels")
    ] = None
    positives_only: Annotated[
        bool | None,
        Option(help="Treat unlabelled nodes as a mixture.", show_default="if there is one class"),
    ] = None
    split_by: Annotated[str | None, Option(help="random, own, or time to test on the latest.")] = (
        None
    )
    test_from: Annotated[str | None, Option(help="Where the test period begins.")] = None
    label_delay: Annotated[
        str | None,
        Option(help="How long until 'not fraud' is believed, as P14D.", show_default="estimated"),
    ] = None
    alert_budget: Annotated[int | None, Option(help="Give this many alerts.")] = None
    target_precision: Annotated[float | None, Option(help="Give alerts of this precision.")] = None
    refit: Annotated[bool | None, Option(help="Train again on all labels.")] = None
    text_model: Annotated[
        str | None, Option(help="A sentence-embedding model for prose: a hub id or a folder.")
    ] = None


def connect(url: Url = None, api_key: ApiKey = None) -> Client:
    return Client(url, api_key, retries=3)


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def tables_of(
    files: list[Path] | None,
    nodes: list[Path] | None,
    edges: list[Path] | None,
    labels: list[Path] | None,
    events: list[Path] | None,
) -> dict[str, Any]:
    """The files as arguments of the client's `upload`."""
    if files and (nodes or edges or events):
        raise BadParameter("with --events, --nodes or --edges, name every file by such a flag")
    if not (files or nodes or edges or labels or events):
        raise BadParameter("name the graph's files")
    places = zip(("nodes", "edges", "features"), files or (), strict=False)
    flagged = given(nodes=nodes or None, edges=edges or None, labels=labels or None)
    return {field: [path] for field, path in places} | flagged | given(events=events or None)


def parse_params(assignments: list[str] | None) -> dict[str, Any]:
    return {name: _json_or_text(value) for name, value in map(_split, assignments or [])}


def parse_query(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    repeated: dict[str, list[str]] = {}
    for name, value in map(_split, assignments or []):
        repeated.setdefault(name, []).append(value)
    return repeated | given(**flags)


def _split(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise BadParameter(f"write {assignment!r} as NAME=VALUE")
    return name.strip(), value


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value, parse_constant=str)
    except ValueError:
        return value
