"""How a text table is written: its separator, and the lines that come before its rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile
from pathlib import Path

import clevercsv

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.ingest import roles
from steadygraph.ingest.readers.failures import LARGEST_CELL, malformed
from steadygraph.ingest.readers.header import Row

SAMPLE_LINES = 1000
LONGEST_LINE = 2 * LARGEST_CELL
COMMENT = re.compile(r"[#%]+(\s|$)|##|%%|//\s|```")
_SEPARATORS = "\t;,|"
_SAMPLE_BYTES = 2**20
_SNIFFED_BYTES = 2**13
_IN_FOURS = re.compile(r"(?i)[a-z]{2}\d\d([ \xa0]\w{4}){2,}[ \xa0]\w{1,4}|[2-6]\d{3}( \d{4}){3}")
"""One IBAN or card number as it is printed, which is no row of columns."""
_PAJEK_OR_DOT = re.compile(r"\*(vertices|network)|(di)?graph\b.*\{", re.I)
_SPACED_FIELD = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\{[^{}]*\}(?!\S)|\{\x27.*|\S+)')

csv.field_size_limit(2**30)


@dataclass(frozen=True)
class FirstLines:
    lines: list[str]
    separator: str
    start: int
    """The number of lines before the first row."""
    comment: Row | None
    """The comment just above the rows, which may hold the names of the columns."""


def read_sample(path: Path, title: str, lone_ids: bool = False) -> FirstLines:
    """`lone_ids` says that the file may be one column of names, with spaces in them."""
    with path.open(encoding="utf-8") as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 5))
        lines += file.readlines(_SAMPLE_BYTES)[: SAMPLE_LINES - 5]
    for number, line in enumerate(lines, 1):
        if len(line) > LONGEST_LINE:
            raise TooLargeError(
                f"Line {number} of {title} is longer than {LONGEST_LINE // 2**20} MiB, and a cell "
                f"may hold {LARGEST_CELL // 2**20} MiB. Shorten it, or send the table as Parquet.",
                code="too_large",
            )
    stated = re.fullmatch(r'"?sep=(.)"?\n', "".join(lines[:1]))
    start = 1 if stated else 0
    while start < len(lines) and (COMMENT.match(lines[start]) or not lines[start].strip()):
        start += 1
    separator = stated[1] if stated else _sniff(lines[start:])
    if lone_ids and separator == " " and not _has_classes(lines[start:]):
        separator = "\t"
    if separator in '"\0':
        raise malformed(title, "CSV", "its sep= line names a character that cannot separate.")
    if _PAJEK_OR_DOT.match("".join(lines[start : start + 1])):
        message = f"{title} is a Pajek or DOT file, which cannot be read. Export GraphML or CSV."
        raise InvalidInputError(message, code="unknown_format")
    start += _unspaced_comments(lines, start, separator)
    above = lines[start - 1].lstrip("#%/ \t") if start and not stated else ""
    return FirstLines(lines, separator, start, next(split([above], separator), (0, None))[1])


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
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
    mark = re.escape(separator)
    padded = re.compile(rf'(?<=") +(?={mark}|$)')
    unpadded = (padded.sub("", line) if '" ' in line else line for line in lines)
    # A value in single quotes may hold the separator too.
    wrapped = re.compile(rf"(?<![^{mark} ])'(?:[^'{mark}]|'')++{mark}(?:[^']|'')*+'(?={mark}|$)")
    quoted = (wrapped.sub(r'"\g<0>"', s) if "'" in s and '"' not in s else s for s in unpadded)
    reader = csv.reader(quoted, delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        yield reader.line_num, row


def _sniff(lines: list[str]) -> str:
    # networkx ends a line with the edge's attributes in braces, which have separators of their own.
    lines = [line[:_SNIFFED_BYTES] for line in lines[:200] if not COMMENT.match(line)]
    lines = [re.sub(r" \{['}].*", "", line.rstrip("\n")) for line in lines if line.strip()]
    fitting = sum(size <= _SNIFFED_BYTES for size in accumulate(map(len, lines)))
    if not (lines := lines[: max(3, fitting)]) or roles.key(lines[0]) in roles.ID + roles.HOLDERS:
        return ","
    if all(_IN_FOURS.fullmatch(line.strip()) for line in lines[1:] or lines):
        return ","
    # Spaces and commas stand inside cells too, so they yield to a separator that every line has.
    everywhere = [mark for mark in _SEPARATORS if all(mark in line for line in lines)]
    spaced = 3 * sum(len(line.split(None, 1)) > 1 for line in lines) > len(lines)
    offered = "\t" if "\t" in everywhere else _SEPARATORS
    offered += " " if spaced and not everywhere else ""
    dialect = clevercsv.Detector().detect("\n".join(lines).replace("\0", ""), list(offered))
    return (dialect and dialect.delimiter) or [*everywhere, ","][0]


def _has_classes(lines: list[str]) -> bool:
    """Whether lines that spaces divide end in a class, which repeats, rather than a surname."""
    rows = [row for _, row in split(lines, " ") if row]
    if rows[1:] and 1 < len(rows[0]) < len(rows[1]) and roles.key(rows[0][0]) not in roles.KNOWN:
        return False  # A header of fewer words than the name below it.
    rows = rows[len(rows) // 3 :]
    full = [row for row in rows if len(row) > 1]
    if 2 * len(full) <= len(rows) or len(set(map(len, full))) > 1:
        return False
    firsts, lasts = ({row[at] for row in full} for at in (0, -1))
    return len(firsts) >= len(lasts) and (
        len(lasts) < len(rows) or not all(map(str.istitle, lasts))
    )


def _unspaced_comments(lines: list[str], start: int, separator: str) -> int:
    """How many lines from `start` are comments with no space after the #."""
    marked = list(takewhile(lambda line: line[0] in "#%", lines[start:]))
    widths = [len(row) for _, row in split(lines[start : start + len(marked) + 1], separator)]
    # Ids can begin with # too, as hashtags do, so a line as wide as the table is kept.
    return max((at + 1 for at, width in enumerate(widths[:-1]) if width != widths[-1]), default=0)
