"""Keeps commands from overwriting what somebody typed into a file, such as verdicts in a queue."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Any

from typer import get_app_dir

from steadygraph.cli.display import complain
from steadygraph.errors import InvalidInputError


def careful(command: Callable[..., None]) -> Callable[..., None]:
    """A command that writes a file calls that parameter `output`, and needs to do no more."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        with _replacing(output) if (output := arguments.get("output")) else nullcontext():
            command(**arguments)

    return guarded


@contextmanager
def _replacing(output: Path) -> Iterator[None]:
    """A file that changed since a command wrote it is refused. One of unknown origin is kept."""
    try:
        present, written = digest(output), _recorded(output)
        if present and written and present != written:
            raise InvalidInputError(
                f"{output} was changed after steadygraph wrote it, and writing it again would "
                "overwrite those changes. Name another file, or move this one away."
            )
        copy = copy_aside(output) if present and not written else None
    except OSError as error:
        raise InvalidInputError(f"Cannot replace {output}: {error.strerror}.") from None
    is_done = False
    try:
        yield
        is_done = True
    finally:
        now, record = digest(output), _record(output)
        with suppress(OSError):  # Without a record, the next command keeps a copy.
            if is_done:
                record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                record.write_text(now or "")
            elif now != present:  # By the command before it failed, or by somebody else.
                record.unlink()
        if copy and now == present:
            copy.unlink()
        elif copy:
            complain("note", f"The {output} that was there is kept as {copy}.")


def _recorded(output: Path) -> str | None:
    """Its digest when a command last wrote it."""
    with suppress(OSError):
        return _record(output).read_text()
    return None


def copy_aside(output: Path) -> Path:
    names = (output.with_stem(f"{output.stem}.{number}") for number in count(1))
    return Path(shutil.copy2(output, next(name for name in names if not name.exists())))


def _record(output: Path) -> Path:
    name = hashlib.sha256(os.fsencode(output.resolve())).hexdigest()
    return Path(get_app_dir("steadygraph"), "written", name)


def digest(path: Path) -> str | None:
    if not (path.is_file() and path.stat().st_size):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
