"""The commands that list, name and delete models."""

from typing import Annotated

from typer import Argument

from steadygraph.cli import display, options


def models(
    as_json: options.AsJson = False, url: options.Url = None, api_key: options.ApiKey = None
) -> None:
    """List models, newest first."""
    with options.connect(url, api_key) as client:
        display.show(client.models(), display.show_models, as_json)


def name_model(
    model_id: options.ModelId,
    name: Annotated[str, Argument(help="Taken from any model that has it; '' removes the name.")],
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Give a model a name that works wherever its id does."""
    with options.connect(url, api_key) as client:
        model = client.name_model(model_id, name or None)
    state = f"is called {model.name}" if model.name else "has no name"
    display.report(model, f"Model {model.id} {state}", as_json)


def delete_model(
    model_id: options.ModelId,
    as_json: options.AsJson = False,
    url: options.Url = None,
    api_key: options.ApiKey = None,
) -> None:
    """Delete a model."""
    with options.connect(url, api_key) as client:
        client.delete_model(model_id)
    display.report({"deleted": model_id}, f"Deleted {model_id}", as_json)
