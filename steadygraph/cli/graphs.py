"""The `upload` command."""

from typing import Annotated

from typer import Option

from steadygraph.cli import display, options


def upload(
    files: options.Files,
    name: Annotated[str | None, Option(help="A name for the graph.")] = None,
    id_column: options.IdColumn = None,
    label_column: options.LabelColumn = None,
    option: options.UploadOptions = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Read it without storing it.")] = False,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Upload a graph and print its id."""
    chosen = options.parse_upload_options(
        option, name=name, id_column=id_column, label_column=label_column, dry_run=dry_run or None
    )
    with options.connect(url, api_key) as client:
        graph = client.upload(*files, **chosen)
    if as_json:
        display.show_json(graph)
    else:
        display.show_graph(graph)
