"""Finding the column names among the first rows of a text table or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_low

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.values import MISSING_WORDS, PADDING
from steadygraph.graphs.wording import counted, quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.failures import LARGEST_CELL, cell_too_large
from steadygraph.ingest.table import Part, header_role, plain_name, safe_name

Row = list[str]
LONGEST_PREAMBLE = 30
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_QUOTED = re.compile("^'(.*)'$")
IN_LABELS = {*roles.HOLDERS, "verdict", "note", "isfraud", "status", "outcome"}


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    """Where the data begins among the rows given."""
    present: bool


def find_header(
    rows: list[Row],
    title: str,
    intake: Intake,
    comment: Row | None = None,
    part: Part | None = None,
) -> Header:
    """`comment` is the comment just above the rows, which may hold the names."""
    if any(max(map(len, row), default=0) > LARGEST_CELL for row in rows):
        raise cell_too_large(f"one of the first lines of {title}")
    rows = [[_QUOTED.sub(r"\1", cell.strip(PADDING)) for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InvalidInputError(f"{title} is empty. Export it again.", code="empty_file")
    known = intake.known_keys | (IN_LABELS if part == "labels" else set())
    wanted = intake.options.header
    start = None if wanted is False else _row_with_known_names(rows, known)
    start = 0 if wanted is not False and _heads_a_matrix(rows) else start
    present = is_sure = start is not None
    if start is None:
        start = _first_full_row(rows) or _below_a_title(rows)
        present = _looks_like_names(rows[start], rows[start + 1 :]) if wanted is None else wanted
    skipped = [row for row in rows[:start] if any(row)]
    # A short line above a header with known names is surely a title.
    if any(not is_sure or _filled(row) >= _filled(rows[start]) for row in skipped):
        intake.warn(
            "title_skipped",
            f"Skipped {counted(len(skipped), 'row')} above the table in {title}, beginning with "
            f"{quote(' '.join(skipped[0]).strip())}.",
        )

    body = rows[start + present :]
    width = len(rows[start]) if present else max(map(len, body))
    intake.check("features", width - 8, title)
    if present:
        names = _with_repeats_apart(rows[start], part)
        return Header(_names(names, body, title, intake), start + 1, True)
    if comment and len(comment) == width and _known_names(comment, body, known):
        return Header(_names([cell.strip() for cell in comment], body, title, intake), start, True)
    return Header([f"column_{number + 1}" for number in range(width)], start, False)


def given_header(names: Row, rows: list[Row], title: str, intake: Intake) -> Header:
    """For a file that is known to begin with its data. Without `names` the columns are numbered."""
    if names:
        return Header(_names([name.strip(PADDING) for name in names], [], title, intake), 0, True)
    width = max([1, *map(len, rows)])
    intake.check("features", width, title)
    return Header([f"column_{number + 1}" for number in range(width)], 0, False)


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _usual_width(rows: list[Row]) -> int:
    widths = [_filled(row) for row in rows if any(row)]
    return median_low(widths[len(widths) // 2 :])


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _known_names(row: Row, below: list[Row], known: frozenset[str]) -> int:
    """How many cells name a role. `node1` does not, above `node2` and `node3`."""
    names = [cell for cell in row if header_role(cell) or roles.key(plain_name(cell)) in known]
    if not names:
        return 0
    if tuple(map(roles.key, row[:2])) == roles.ENDS[0]:  # even if nodes have these names too
        return len(names)
    cells = {cell for other in below[:200] if other != row for cell in other[:20]}
    values = set(_shape("\0".join(cells)).split("\0"))
    return sum(_shape(name) not in values and not _NUMBER.fullmatch(name) for name in names)


def _row_with_known_names(rows: list[Row], known: frozenset[str]) -> int | None:
    usual, full_rows_above = _usual_width(rows), 0
    for position, row in enumerate(rows[:LONGEST_PREAMBLE]):
        below = rows[position + 1 :]
        count = _known_names(row, below, known) if _filled(row) >= 0.6 * usual else 0
        # Words such as "class" occur in data too, so below a full row more proof is needed.
        proven = not full_rows_above or (count >= 2 and not any(map(_NUMBER.fullmatch, row)))
        if count and (proven or _breaks_type(row, below)) and not _is_detail(row, below, known):
            return position
        full_rows_above = full_rows_above + (_filled(row) >= usual) if any(row) else 0
    return None


def _is_detail(row: Row, below: list[Row], known: frozenset[str]) -> bool:
    """Whether this is a line such as "Source: CRM", with a better header soon after."""
    if _filled(row) > 2 or _known_names(row, below, known) >= 2:
        return False
    return any(
        _known_names(other, below[at + 1 :], known) >= 2 for at, other in enumerate(below[:10])
    )


def _heads_a_matrix(rows: list[Row]) -> bool:
    """An empty corner, and then the names that the rows below begin with."""
    top, side = rows[0], {row[0] for row in rows[1:] if any(row)}
    return len(top) > 2 and not top[0] and len(side) > 1 and side <= set(top[1:])


def _first_full_row(rows: list[Row]) -> int:
    usual = _usual_width(rows)
    filled = [position for position, row in enumerate(rows) if any(row)]
    for position in filled[:LONGEST_PREAMBLE]:
        row = rows[position]
        if _filled(row) * 2 > usual or not row[0] or _NUMBER.fullmatch(row[0]):
            return position
    return filled[0]


def _below_a_title(rows: list[Row]) -> int:
    """Above one column a title is as wide as the table, and only the gap below sets it apart."""
    top = list(takewhile(any, rows[:5]))
    below = [at for at, row in enumerate(rows[:LONGEST_PREAMBLE]) if at > len(top) and any(row)]
    if not 0 < len(top) <= 3 or not below or _usual_width(rows) > 1 or " " not in top[0][0]:
        return 0
    return 0 if any(" " in "".join(row) for row in rows[below[0] + 1 :]) else below[0]


def _columns_below(row: Row, below: list[Row]) -> list[tuple[str, list[str]]]:
    body = [other for other in below[:200] if other != row]
    columns = [
        (cell, [other[at] for other in body if len(other) > at and other[at]])
        for at, cell in enumerate(row)
        if at < 50 or at == len(row) - 1
    ]
    return [(cell, values) for cell, values in columns if values]


def _breaks_type(row: Row, below: list[Row]) -> bool:
    """Whether text stands above a column of numbers."""
    return any(
        cell.casefold() not in MISSING_WORDS
        and not _NUMBER.fullmatch(cell)
        and sum(bool(_NUMBER.fullmatch(value)) for value in values) > 0.8 * len(values)
        for cell, values in _columns_below(row, below)
    )


def _looks_like_names(row: Row, below: list[Row]) -> bool:
    counting = [str(number) for number in range(len(row))]
    if (row == counting and len(row) > 3) or (not row[0] and row[1:] == counting[:-1]):
        return True
    if row == counting and any("." in other[0].rstrip("0.") for other in below if other):
        return True  # pandas' names above a matrix, whose first column cannot be ids
    if any(map(_NUMBER.fullmatch, row)):
        return _breaks_type(row[:1], below)
    if not row[0] or _breaks_type(row, below):
        return True
    columns = _columns_below(row, below)
    shapes = {_shape(value) for _, values in columns for value in values}
    if any(_shape(cell) in shapes for cell in row):
        return False
    return any(len({_shape(value) for value in values}) * 2 <= len(values) for _, values in columns)


def _lacks_cell_for_row_names(row: Row, body: list[Row]) -> bool:
    """R writes row names with no header cell above them."""
    longer = all(len(other) == len(row) + 1 and other[-1] for other in body)
    firsts = [other[0] for other in body]
    if longer and len(row) > 1 and firsts == row:  # an adjacency matrix
        return True
    if not longer or firsts[:3] != ["1", "2", "3"] or len(set(firsts)) < len(firsts):
        return False
    # A few edges from 1, 2 and 3 with a nameless weight look the same.
    is_edges = tuple(map(roles.key, row[:2])) in roles.ENDS
    return not (is_edges and len(body) < 10 and all(_NUMBER.fullmatch(other[-1]) for other in body))


def _with_repeats_apart(row: Row, part: Part | None) -> Row:
    """An edge list may use a name once for each end. One with a role would be ambiguous."""
    repeats = [name for name, n in Counter(row).items() if n > 1 and name and not header_role(name)]
    if part not in ("edges", None) or not repeats:
        return row
    ids = [name for name in repeats if row.count(name) == 2 and roles.may_name_nodes(name)]
    if row[0] == row[1] and row[0] in ids:
        return _with_repeats_apart([*roles.ENDS[0], *row[2:]], "edges")
    has_ends = any(map(set(map(roles.key, row)).issuperset, roles.ENDS))
    ids = [name for name in ids if roles.key(name) != "id" and not has_ends]
    with_role = roles.KNOWN.union(roles.TIME, roles.EDGE_TYPE)
    if any(roles.key(name) in with_role and name not in ids for name in repeats):
        return row
    if part is None and not (has_ends or ids):
        return row
    counts: Counter[str] = Counter()
    names = []
    for name in row:
        names.append(f"{name}.{counts[name]}" if counts[name] and name in repeats else name)
        counts[name] += 1
    return names


def _names(row: Row, body: list[Row], title: str, intake: Intake) -> list[str]:
    if _lacks_cell_for_row_names(row, [other for other in body if any(other)]):
        row = ["", *row]
        intake.warn(
            "columns_guessed",
            f"The rows of {title} have one field more than its header, so the first is read as a "
            "row number, as R writes it. If it is not, give every column a name.",
        )
    names = [safe_name(" ".join(cell.split()) or f"Unnamed: {at}") for at, cell in enumerate(row)]
    for at, name in enumerate(names[1:50], 1):
        if name in names[:at] and header_role(name):  # the parts of a composite id
            names[at] = f"{name}{{{at}}}"
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InvalidInputError(
            f"{title} has {count} columns named {quote(name)}. Rename all but one, or set "
            "header=false if its first row is data.",
            code="duplicate_column",
        )
    return names
