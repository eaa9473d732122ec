"""CSV, TSV and whitespace tables.

Polars reads a regular file. One that it refuses is read again with the standard library's
reader, which forgives more and knows the line of a fault.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import counted
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake, Limit
from steadygraph.ingest.readers.failures import malformed
from steadygraph.ingest.readers.header import Header, Row, find_header, tidy
from steadygraph.ingest.table import Table, header_role, plain_name

SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 2**20
_LARGE_BYTES = 2**20
_BATCH_ROWS = 50_000
_COMMENT = re.compile(r"[#%]+(\s|$)|##|%%|//\s|```")
_NO_DATA = re.compile(rf"{_COMMENT.pattern}|\W*$|\(\d+ rows?")
_SPACED_FIELD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\{.*\}|\S+)')
_WHOLE = re.compile(r"(-?(0|[1-9]\d{0,14}))?")
_DECIMAL = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")

csv.field_size_limit(2**30)


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: Header
    skipped_lines: int
    sample: list[Row]
    regular: bool
    """Whether Polars would split the sample as the standard library does."""


def read_delimited(path: Path, title: str, intake: Intake, limit: Limit) -> Table:
    layout = _find_layout(path, title, intake)
    most = getattr(intake.limits, f"max_{limit}")
    # Reading stops soon after the limit. Blank rows may yet bring the count back under it.
    for rows in (most + _SAMPLE_LINES, None):
        read = _read_regular(path, layout, rows, intake) if layout.regular else None
        frame, place = read or _read_irregular(path, layout, rows, title)
        table = Table(
            frame,
            title,
            place,
            headed=layout.header.present,
            typed_by_hand=True,
            separator=layout.separator,
        )
        table = tidy(table, intake)
        intake.check(limit, table.height, title)
        if frame.height != rows:
            break
    if table.headed and table.frame.to_series(-1).has_nulls():
        _warn_of_short_rows(path, layout, title, intake)
    return table


def _warn_of_short_rows(path: Path, layout: _Layout, title: str, intake: Intake) -> None:
    """Some exports leave out empty last fields, but a cut or a lost field looks the same."""
    width = sum(not name.startswith("Unnamed: ") for name in layout.header.names)
    separator, short, quoted = layout.separator, [], False
    with path.open(encoding="utf-8") as file:
        for number, line in islice(enumerate(file, 1), layout.skipped_lines, None):
            continued = quoted
            quoted ^= '"' in line and line.count('"') % 2 == 1
            fields = len(line.split()) if separator == " " else line.count(separator) + 1
            if fields < width and not (continued or quoted or _NO_DATA.match(line)):
                short.append(number)
    if short:
        intake.warn(
            "short_rows",
            f"{title} has {counted(len(short), 'row')} with fewer fields than its header, the "
            f"first on line {short[0]}. The last columns are read as empty there.",
        )


def _find_layout(path: Path, title: str, intake: Intake) -> _Layout:
    lines: list[str] = []
    size = 0
    with path.open(encoding="utf-8") as file:
        while (size < _SAMPLE_BYTES or len(lines) < 5) and len(lines) < _SAMPLE_LINES:
            if not (line := file.readline()):
                break
            lines.append(line)
            size += len(line)
    stated = re.fullmatch(r'"?sep=(.)"?\n', lines[0]) if lines else None
    start = 1 if stated else 0
    while start < len(lines) and (_COMMENT.match(lines[start]) or not lines[start].strip()):
        start += 1
    separator = stated[1] if stated else _find_separator(lines[start:])
    if separator in '"\0':
        raise malformed(title, "CSV", "its sep= line names a character that cannot separate.")
    start += _other_preamble(lines, start, separator, title)

    ends, rows = [start], []
    for end, row in _split(lines[start:], separator, strict=False):
        ends.append(start + end)
        rows.append(row)
    above = lines[start - 1].lstrip("#%/ \t") if start and not stated else ""
    comment = next((row for _, row in _split([above], separator, strict=False)), None)
    header = find_header(rows, title, intake, comment)
    body = lines[ends[header.first_row] :]
    irregular = r'^ | $|  |\t|[{"]' if separator == " " else rf'(^|{re.escape(separator)}) +"'
    regular = separator.isascii() and not re.search(irregular, "".join(body), re.M)
    return _Layout(separator, header, ends[header.first_row], rows[header.first_row :], regular)


def _other_preamble(lines: list[str], start: int, separator: str, title: str) -> int:
    """Lines that are no rows: Matrix Market's sizes, or comments with no space after the #."""
    if lines and lines[0].startswith("%%MatrixMarket"):
        return int(start < len(lines))
    if start < len(lines) and re.match(
        r"\*(vertices|network)|(di)?graph\b.*\{", lines[start], re.I
    ):
        raise InvalidInputError(
            f"{title} is a Pajek or DOT file, which cannot be read. Export GraphML or CSV.",
            code="unknown_format",
        )
    marked = list(takewhile(lambda line: line[0] in "#%", lines[start:]))
    rows = _split(lines[start : start + len(marked) + 1], separator, strict=False)
    widths = [len(row) for _, row in rows]
    # Ids can begin with # too, as hashtags do, so a line as wide as the table is kept.
    return max((at + 1 for at, width in enumerate(widths[:-1]) if width != widths[-1]), default=0)


def _find_separator(lines: list[str]) -> str:
    lines = [line for line in lines[:200] if line.strip() and not _COMMENT.match(line)]

    def agreement(separator: str) -> float:
        rows = [row for _, row in _split(lines, separator, strict=False)]
        widths = [len(row) for row in rows]
        width, count = Counter(widths[len(widths) // 4 :] or [0]).most_common(1)[0]
        if width < 2:
            return 0
        score = (sum(found > 1 for found in widths) + count / 10) / len(widths)
        # Spaces stand inside cells too, so any other separator that splits most rows wins.
        if separator == " ":
            return 0.6 * score
        cells = (cell for row in rows[:10] if len(row) == width for cell in row[:5] + row[-2:])
        return score + 0.3 * any(roles.key(cell) in roles.KNOWN for cell in cells)

    if lines and all(line.rstrip().endswith("}") and " {" in line for line in lines):
        return " "
    best = max(SEPARATORS, key=agreement)
    if not agreement(best):
        return ","
    return " " if best not in lines[0] and _has_spaced_header(lines) else best


def _has_spaced_header(lines: list[str]) -> bool:
    """A header such as "id age" settles it, even if every row below holds a comma."""
    header, *rows = (row for _, row in _split(lines, " ", strict=False))
    named = any(roles.key(name) in roles.KNOWN for name in header)
    return named and len(header) > 1 and all(len(row) == len(header) for row in rows)


def _split(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line that it ends on."""
    if separator == " ":
        for number, line in enumerate(lines, 1):
            if '"' in line or "{" in line:
                fields = _SPACED_FIELD.findall(line)
                yield number, [plain or quoted.replace('""', '"') for quoted, plain in fields]
            else:
                yield number, line.split()
        return
    # A space between a closing quote and the separator is padding, which strict mode refuses.
    padded = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')
    unpadded = (padded.sub("", line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        yield reader.line_num, row


def _read_regular(
    path: Path, layout: _Layout, rows: int | None, intake: Intake
) -> tuple[pl.DataFrame, Callable[[int], str]] | None:
    text: dict[str, type[pl.DataType]] = dict.fromkeys(layout.header.names, pl.String)
    large = path.stat().st_size > _LARGE_BYTES or len(text) > 50
    numbers = _number_types(layout, intake) if large else {}
    for schema in (text | numbers, text) if numbers else (text,):
        try:
            frame = pl.read_csv(
                path,
                has_header=False,
                separator=layout.separator,
                skip_lines=layout.skipped_lines,
                schema=schema,
                n_rows=rows,
                glob=False,
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            continue
        return frame, _line_finder(frame.select(pl.col(pl.String)), layout.skipped_lines)
    return None


def _line_finder(texts: pl.DataFrame, skipped: int) -> Callable[[int], str]:
    def place(row: int) -> str:
        breaks = sum(int(column.str.count_matches("\n").sum()) for column in texts.head(row))
        return f"line {skipped + row + breaks + 1}"

    return place


def _number_types(layout: _Layout, intake: Intake) -> dict[str, type[pl.DataType]]:
    """The columns that are surely plain numbers, which Polars parses far quicker as it reads."""
    names = layout.header.names
    with_role = roles.KNOWN | roles.named_keys(intake.options)
    full_rows = (row for row in layout.sample if len(row) == len(names))
    types: dict[str, type[pl.DataType]] = {}
    for at, cells in enumerate(zip(*full_rows, strict=True)):
        name, values = names[at], set(cells)
        if at < 3 or at == len(names) - 1 or not any(values):
            continue
        if roles.key(plain_name(name)) in with_role or header_role(name) or name.endswith("[]"):
            continue
        if all(map(_WHOLE.fullmatch, values)):
            types |= {name: pl.Float64} if layout.separator != ";" else {}
        elif all(map(_DECIMAL.fullmatch, values)) and any(
            "." in value and not _GROUPED.fullmatch(value) for value in values
        ):
            # Large numbers keep their digits until they are checked for a loss of precision.
            is_small = all(len(value.partition(".")[0]) < 6 for value in values)
            types[name] = pl.Float32 if is_small else pl.Float64
    return types


def _read_irregular(
    path: Path, layout: _Layout, rows: int | None, title: str
) -> tuple[pl.DataFrame, Callable[[int], str]]:
    schema = dict.fromkeys(layout.header.names, pl.String)
    starts: list[int] = []
    frames = [pl.DataFrame(schema=schema)]
    with path.open(encoding="utf-8") as file:
        padded = islice(_padded_rows(file, layout, title, starts), rows)
        while batch := list(islice(padded, _BATCH_ROWS)):
            frames.append(pl.DataFrame(batch, schema=schema, orient="row"))
    lines = pl.Series(starts, dtype=pl.Int64)
    return pl.concat(frames), lambda row: f"line {lines[row]}"


def _padded_rows(
    file: Iterable[str], layout: _Layout, title: str, starts: list[int]
) -> Iterator[list[str | None]]:
    width, skipped = len(layout.header.names), layout.skipped_lines
    line = skipped + 1
    try:
        for end, row in _split(islice(file, skipped, None), layout.separator, strict=True):
            if any(cell.strip() for cell in row[width:]):
                if not _COMMENT.match(row[0]):
                    raise malformed(
                        title,
                        "CSV",
                        f"line {line} has {len(row)} fields, but the table has {width} columns. "
                        "Put quotes round a value that holds the separator.",
                    )
            else:
                starts.append(line)
                yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
            line = skipped + end + 1
    except csv.Error as error:
        raise malformed(
            title,
            "CSV",
            f"a quote on line {line} is not closed at the end of its field. Write a quote inside "
            'a quoted value as "".',
        ) from error
