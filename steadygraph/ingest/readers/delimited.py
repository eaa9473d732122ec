"""CSV, TSV and whitespace tables.

Polars reads them all. It takes only one separator between fields and strict quoting, so a file
that is written more loosely is first copied into that form, line for line.
"""

import csv
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from steadygraph.config.money import is_money
from steadygraph.graphs.wording import counted
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.dialect import COMMENT, SAMPLE_LINES, FirstLines, read_sample, split
from steadygraph.ingest.readers.failures import (
    FREE_COLUMNS,
    check_width,
    malformed,
    reading_as,
    row_limit,
)
from steadygraph.ingest.readers.header import Row, find_header, given_header
from steadygraph.ingest.readers.layouts import is_adjacency_list, listed_neighbours
from steadygraph.ingest.readers.tidying import tidy
from steadygraph.ingest.table import Part, Table, header_role, plain_name

Types = dict[str, type[pl.DataType]]
_LARGE_BYTES = 2**20
_NO_DATA = rf"^({COMMENT.pattern}|\W*$|\(\d+ rows?)"
_TEXT = re.compile(r"\[\]$|:(string|char)", re.I)
_WHOLE = re.compile(r"(-?(0|[1-9]\d{0,14}))?")
_DECIMAL = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_delimited(path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    sample = read_sample(path, title, lone_ids=part == "labels")
    rows = [row for _, row in split(sample.lines[sample.start :], sample.separator)]
    if part not in ("edges", None) or not is_adjacency_list(rows, title, intake):
        return _read_rows(path, title, intake, part, sample)
    divided = any(sample.separator in line for line in sample.lines[sample.start :])
    with path.open(encoding="utf-8") as file:
        lines = (
            "\n" if at < sample.start or COMMENT.match(line) else line
            for at, line in enumerate(file)
        )
        return listed_neighbours(split(lines, sample.separator if divided else " "), title, intake)


def read_under(header: str, path: Path, title: str, intake: Intake, part: Part | None) -> Table:
    """A table whose first line is data. Its names are in `header`, unless that is empty."""
    sample = read_sample(path, title)
    if marks := [mark for mark in (sample.separator, *",\t;|") if mark in header and mark != " "]:
        sample = replace(sample, separator=marks[0])
    return _read_rows(path, title, intake, part, sample, next(split([header], sample.separator))[1])


def _read_rows(
    path: Path,
    title: str,
    intake: Intake,
    part: Part | None,
    sample: FirstLines,
    names: Row | None = None,
) -> Table:
    """`names` are those of the columns, where the file has none of its own."""
    separator, limit = sample.separator, row_limit(part, intake)
    found = list(split(sample.lines[sample.start :], separator))
    rows = [row for _, row in found]
    if (width := max(map(len, rows), default=0)) > FREE_COLUMNS:
        with path.open("rb") as file:
            check_width(width, sum(1 for _ in file) - sample.start - 1, title)
    if names is None:
        header = find_header(rows, title, intake, sample.comment, part)
    else:
        header = given_header(names, rows, title, intake)
    skipped = sample.start + (found[header.first_row - 1][0] if header.first_row else 0)
    text: Types = dict.fromkeys(header.names, pl.String)
    schemas = [text]
    if path.stat().st_size > _LARGE_BYTES or len(text) > 50:
        numbers = _number_columns(header.names, rows[header.first_row :], separator, intake)
        schemas = [text | dict.fromkeys(numbers, pl.Float64), text] if numbers else schemas
    loose = r'^ | $|  |\t|[{"]' if separator == " " else rf'(^|{re.escape(separator)}) +"'
    is_strict = separator.isascii() and not re.search(loose, "".join(sample.lines[skipped:]), re.M)

    # Reading stops soon after the limit. Blank rows may yet bring the count back under it.
    for most in (getattr(intake.limits, f"max_{limit}") + SAMPLE_LINES, None):
        frame = None
        for schema in schemas if is_strict else ():
            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
                frame = _read(path, separator, skipped, schema, most)
                break
        # Polars finds no rows, and no fault, after an open quote in the first one.
        if frame is None or frame.is_empty():
            copy = _strict_copy(path, separator, skipped, len(text), most, title, intake)
            with reading_as(title, "CSV"):
                frame = _read(copy, ",", 0, text, most)
        table = tidy(_table(frame, title, skipped, header.present, separator), intake)
        intake.check(limit, table.height, title)
        if frame.height != most:
            break
    if table.headed and table.frame.to_series(-1).has_nulls():
        _warn_of_short_rows(path, separator, skipped, header.names, title, intake)
    return table


def _read(
    path: Path, separator: str, skipped: int, schema: Types, most: int | None
) -> pl.DataFrame:
    rows = pl.scan_csv(
        path,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        schema=schema,
        n_rows=most,
        glob=False,
        raise_if_empty=False,
    )
    return rows.collect(engine="streaming")


def _table(frame: pl.DataFrame, title: str, skipped: int, headed: bool, separator: str) -> Table:
    texts = frame.select(pl.col(pl.String))

    def place(row: int) -> str:
        breaks = sum(int(column.str.count_matches("\n").sum()) for column in texts.head(row))
        return f"line {skipped + row + breaks + 1}"

    return Table(frame, title, place, headed=headed, typed_by_hand=True, separator=separator)


def _strict_copy(
    path: Path,
    separator: str,
    skipped: int,
    width: int,
    most: int | None,
    title: str,
    intake: Intake,
) -> Path:
    copy, line = intake.new_file(), skipped + 1
    with path.open(encoding="utf-8") as source, copy.open("w", encoding="utf-8") as target:
        write = csv.writer(target, lineterminator="\n").writerow
        try:
            for end, row in islice(split(islice(source, skipped, None), separator, True), most):
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    if not COMMENT.match(row[0]):
                        raise malformed(
                            title,
                            "CSV",
                            f"line {line} has {len(row)} fields, but the table has {width} "
                            "columns. Put quotes round a value that holds the separator.",
                        )
                    row = []
                write(row[:width] + [""] * (width - len(row)))
                line = skipped + end + 1
        except csv.Error as error:
            raise malformed(
                title,
                "CSV",
                f"a quote on line {line} is not closed at the end of its field. Write a quote "
                'inside a quoted value as "".',
            ) from error
    return copy


def _warn_of_short_rows(
    path: Path, separator: str, skipped: int, names: list[str], title: str, intake: Intake
) -> None:
    """Some exports leave out empty last fields, but a cut or a lost field looks the same."""
    width, line = sum(not name.startswith("Unnamed: ") for name in names), pl.col("line")
    odd = line.str.count_matches('"', literal=True) % 2
    in_quotes = (odd == 1) | (odd.cum_sum() % 2 == 1)
    fields = line.str.count_matches(r"\S+" if separator == " " else re.escape(separator))
    lines = pl.scan_lines(path, row_index_name="number", row_index_offset=1, glob=False)
    short = lines.slice(skipped).filter(fields + int(separator != " ") < width, ~in_quotes)
    with reading_as(title, "CSV"):
        numbers = short.filter(~line.str.contains(_NO_DATA)).collect()["number"]
    if len(numbers):
        intake.warn(
            "short_rows",
            f"{title} has {counted(len(numbers), 'row')} with fewer fields than its header, the "
            f"first on line {numbers[0]}. The last columns are read as empty there.",
        )


def _number_columns(names: Row, rows: list[Row], separator: str, intake: Intake) -> list[str]:
    """Those that are surely plain numbers, which Polars parses far quicker as it reads."""
    # Ids and a class lie at the margins, unless the first two columns are the ends of edges.
    are_edges = tuple(map(roles.key, names[:2])) in roles.ENDS
    inner = slice(2, None) if are_edges else slice(3, -1)
    columns = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    known = intake.known_keys
    return [
        name
        for name, cells in list(zip(names, columns, strict=False))[inner]
        if not (_TEXT.search(name) or header_role(name) or roles.key(plain_name(name)) in known)
        if not (roles.names_a_thing(name) or roles.names_an_id(name))  # 007 may yet come.
        if are_edges or not is_money(name, surely=True)  # An export of events shows 11.50 as sent.
        if _are_numbers(set(cells) - {""}, separator)
    ]


def _are_numbers(values: set[str], separator: str) -> bool:
    """Where commas may be decimal marks, 1.500 could be fifteen hundred."""
    if all(map(_WHOLE.fullmatch, values)):
        return bool(values) and separator != ";"
    is_fraction = ("." in value and not _GROUPED.fullmatch(value) for value in values)
    return all(map(_DECIMAL.fullmatch, values)) and any(is_fraction)
