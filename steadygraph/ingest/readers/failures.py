"""Damaged and oversized files, as errors that a user can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from steadygraph.errors import InvalidInputError, SteadygraphError, StorageFullError, TooLargeError
from steadygraph.graphs.wording import counted, quote
from steadygraph.ingest.intake import Intake, Limit
from steadygraph.ingest.table import Part, Table

LARGEST_CELL = 16 * 2**20
FREE_COLUMNS = 10_000
COLUMNS_A_ROW = 100


def check_width(columns: int, rows: int, title: str) -> None:
    """Each column takes time however short it is, so a small file may not have very many."""
    if columns > max(FREE_COLUMNS, COLUMNS_A_ROW * rows):
        raise TooLargeError(
            f"{title} has {columns:,} columns and {counted(rows, 'row')}. Past {FREE_COLUMNS:,} "
            f"columns, a table needs a row for every {COLUMNS_A_ROW}. Give each node or edge a "
            "row, and send long vectors as one list column or as NPZ.",
            code="too_large",
        )


def check_cells(table: Table) -> None:
    for column in table.frame.select(pl.col(pl.String)):
        # No cell is larger than its column, whose size is known without looking at each.
        may_be = column.estimated_size() > LARGEST_CELL
        if may_be and (large := column.str.len_bytes() > LARGEST_CELL).any():
            raise cell_too_large(f"{table.where(large.arg_true()[0])}, in {quote(column.name)},")


def cell_too_large(place: str) -> TooLargeError:
    return TooLargeError(
        f"A cell on {place} holds more than {LARGEST_CELL // 2**20} MiB, the most that one may. "
        "Shorten it, or look for a quote that is not closed.",
        code="too_large",
    )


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


def not_this_layout(table: Table, expected: str) -> InvalidInputError:
    return InvalidInputError(
        f"{table.title} does not hold {expected}. Check layout, or list one edge a row, as source "
        "and target.",
        code="no_edge_columns",
    )
