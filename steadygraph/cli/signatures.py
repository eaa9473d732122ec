"""Lets commands share flags. Typer itself takes each flag from one parameter."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

from steadygraph.cli.options import connect


def with_shared_flags(function: Callable[..., None]) -> Callable[..., None]:
    """A dataclass parameter stands for its fields, and `client` for those of `connect`."""
    flags: dict[str, Parameter] = {}
    makers: dict[str, Callable[..., Any]] = {}
    for name, parameter in signature(function).parameters.items():
        if name == "client" or is_dataclass(parameter.annotation):
            makers[name] = connect if name == "client" else parameter.annotation
        else:
            flags[name] = parameter
    for make in reversed(makers.values()):
        flags |= signature(make).parameters

    @wraps(function)
    def command(**given: Any) -> None:
        for name, make in makers.items():
            given[name] = make(**{flag: given.pop(flag) for flag in signature(make).parameters})
        with given.get("client", nullcontext()):
            function(**given)

    named = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags.values()]
    vars(command)["__signature__"] = Signature(named)
    command.__annotations__ = {flag.name: flag.annotation for flag in named}
    return command
