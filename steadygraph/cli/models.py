"""The commands that list, name and delete models."""

from typing import Annotated

from typer import Argument, Option

from steadygraph.cli import display, options
from steadygraph.client import Client

Force = Annotated[bool, Option("--force", help="Delete a model even if it has a name.")]


def models(client: Client, as_json: options.AsJson = False) -> None:
    """List models, newest first."""
    display.show(client.models(), display.show_models, as_json)


def name_model(
    client: Client,
    model_id: options.ModelId,
    name: Annotated[str, Argument(help="Taken from any model that has it; '' removes the name.")],
    as_json: options.AsJson = False,
) -> None:
    """Give a model a name that works wherever its id does."""
    model = client.name_model(model_id, name or None)
    state = f"is called {model.name}" if model.name else "has no name"
    display.report(model, f"Model {model.id} {state}", as_json)


def delete_model(
    client: Client,
    model_id: options.ModelId,
    force: Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete a model."""
    client.delete_model(model_id, force=force)
    display.report({"deleted": model_id}, f"Deleted {model_id}", as_json)
