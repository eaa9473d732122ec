"""Damaged and oversized files, as errors that a user can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from steadygraph.errors import InvalidInputError, SteadygraphError, StorageFullError
from steadygraph.ingest.intake import Intake, Limit
from steadygraph.ingest.table import Part


def row_limit(part: Part | None, intake: Intake) -> Limit:
    """A table of unknown use is held to the larger limit."""
    if part is None:
        return "edges" if intake.limits.max_edges >= intake.limits.max_nodes else "nodes"
    return "edges" if part == "edges" else "nodes"


def malformed(title: str, kind: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"{title} is not valid {kind}: {problem}", code="malformed_file")


@contextmanager
def reading_as(title: str, kind: str) -> Iterator[None]:
    """Decoders raise almost anything on damaged bytes, and their messages may hold paths."""
    try:
        yield
    except (SteadygraphError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageFullError("There is no room to unpack the upload.") from error
        raise malformed(
            title, kind, "it is damaged, cut short or encrypted. Export it again."
        ) from error
