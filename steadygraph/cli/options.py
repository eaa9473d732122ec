"""Arguments and flags that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from steadygraph.client import Client


def _at_most_three(files: list[Path]) -> list[Path]:
    if len(files) > 3:
        raise BadParameter("give at most three files: nodes, edges and features")
    return files


Url = Annotated[
    str | None,
    Option(
        envvar="STEADYGRAPH_URL",
        help="The service's address.",
        show_default="http://127.0.0.1:8000",
    ),
]
ApiKey = Annotated[str | None, Option(envvar="STEADYGRAPH_API_KEY", help="The API key.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Wait = Annotated[bool, Option(help="Wait for the result.")]
Top = Annotated[int, Option(min=1, help="How many of the most suspect nodes to show.")]
GraphId = Annotated[str, Argument(help="A graph's id.")]
JobId = Annotated[str, Argument(help="A job's id.")]

Files = Annotated[
    list[Path],
    Argument(
        exists=True,
        dir_okay=False,
        callback=_at_most_three,
        help="One graph file, or the node table, the edge table and optionally a feature table.",
    ),
]
IdColumn = Annotated[str | None, Option(help="The column of node ids.")]
LabelColumn = Annotated[str | None, Option(help="The column of classes.")]
UploadOptions = Annotated[
    list[str] | None,
    Option(
        "--option", "-O", metavar="NAME=VALUE", help="Any upload option: -O unknown_nodes=drop."
    ),
]

Model = Annotated[str, Option(help="auto, dgnn, airgnn, gcn, gat, sage, appnp and others.")]
Debias = Annotated[str | None, Option(help="none, vd, dvd or gnm.")]
Seed = Annotated[int, Option(help="Seeds the split, weights and dropout.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Params = Annotated[
    list[str] | None,
    Option("--param", "-p", metavar="NAME=VALUE", help="A model setting: -p epochs=100."),
]


def connect(url: str | None, api_key: str | None) -> "Client":
    # Imported late so that --help and the service's commands start quickly.
    from steadygraph.client import Client

    return Client(url, api_key, retries=3)


def parse_params(assignments: list[str] | None) -> dict[str, Any]:
    return {name: _json_or_text(value) for name, value in map(_split, assignments or [])}


def parse_upload_options(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    repeated: dict[str, list[str]] = {}
    for name, value in map(_split, assignments or []):
        repeated.setdefault(name, []).append(value)
    return repeated | {name: value for name, value in flags.items() if value is not None}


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
