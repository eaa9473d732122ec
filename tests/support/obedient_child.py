"""A child process that does what a test of steadygraph.processes asks."""

import itertools
import os
from pathlib import Path

from steadygraph.errors import InvalidInputError
from steadygraph.processes import serve_requests


def obey(request, emit):
    ((order, value),) = request.items()
    if order == "echo":
        emit(1)
        emit(2)
        return value
    if order == "refuse":
        raise InvalidInputError("No good.", code="no_good")
    if order == "write":
        Path(value).write_text("text")
    if order == "die":
        os.kill(os.getpid(), value)
    if order == "spin":
        emit(os.getpid())
        sum(itertools.repeat(0, 10**11))  # One native call, which holds the GIL throughout.
    return os.getpid()


def main():
    serve_requests(obey)
