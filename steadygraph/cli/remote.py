"""Makes a command of a function that takes a client first."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Any

from steadygraph.cli import options

_FLAGS = [
    Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    for name, annotation in (("url", options.Url), ("api_key", options.ApiKey))
]


def remote(function: Callable[..., None]) -> Callable[..., None]:
    """In place of the client, the command has the flags `--url` and `--api-key`."""

    @wraps(function)
    def command(url: str | None, api_key: str | None, **arguments: Any) -> None:
        with options.connect(url, api_key) as client:
            function(client, **arguments)

    _, *own = signature(function).parameters.values()
    flags = [*own, *_FLAGS]
    vars(command)["__signature__"] = signature(function).replace(parameters=flags)
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return command
