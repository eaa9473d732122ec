"""Edges that are not written one a row: adjacency lists and adjacency matrices."""

import re
from collections.abc import Iterable

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import as_text, clean, is_plain, is_text
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.adjacency_matrices import matrix_edges
from steadygraph.ingest.readers.failures import not_this_layout
from steadygraph.ingest.readers.header import LONGEST_PREAMBLE, Row
from steadygraph.ingest.table import ENDS, Table

_NEIGHBOURS = re.compile(r"neighbou?r|adjacen|friends|targets|links|follow")
_IN_A_CELL = r"""[^\s,;|\[\](){}'"]+"""


def is_adjacency_list(rows: list[Row], title: str, intake: Intake) -> bool:
    """Whether the first rows of a text file are each a node and then its neighbours."""
    rows = [cells for row in rows if (cells := [cell.strip() for cell in row if cell.strip()])]
    known = intake.known_keys
    names = [
        sum(len(cell) > 1 and roles.key(cell) in known for cell in row[:9])
        for row in rows[:LONGEST_PREAMBLE]
    ]
    if not rows or names[0] or max(names) > 1 or intake.options.header:
        return False
    if intake.options.layout is not None:
        return intake.options.layout == "adjacency_list" and not _NEIGHBOURS.search(rows[0][-1])
    if len(rows) > 1 and all(row[0].endswith(":") for row in rows):
        return True
    firsts, widths = {row[0] for row in rows}, {len(row) for row in rows}
    further = [cell for row in rows for cell in row[2:]]
    has_fractions = any("." in cell for cell in further[:99] if cell[0].isdigit())
    if len(firsts) < len(rows) or not further or has_fractions:
        return False
    ends = firsts | {row[1] for row in rows if row[1:]}
    alike = len({cell.isdigit() for row in rows for cell in row}) == 1
    share = sum(cell in ends for cell in further) / len(further)
    # Attributes often repeat an id or each other, which a node's neighbours seldom do.
    repeats = sum(len(set(row)) < len(row) for row in rows) > len(rows) / 10
    if alike and share and len(widths) > 2 and not (repeats and _fits_edges(widths)):
        return True
    if alike and (share > 0.5 if len(widths) > 1 else share > 0.9 and len(rows) > max(widths) > 3):
        doubt = (
            f"The lines of {title} may each be a node and its neighbours, or an edge and its "
            "attributes."
        )
        if not (further[0].isdigit() and _fits_edges(widths)):
            raise InvalidInputError(
                f"{doubt} Set layout=adjacency_list or layout=edge_list.", code="ambiguous_layout"
            )
        advice = "They are read as edges; for neighbours, set layout=adjacency_list."
        intake.warn("columns_guessed", f"{doubt} {advice}")
    return False


def _fits_edges(widths: set[int]) -> bool:
    """Whether every line has room for two ends, and for no more than a few attributes."""
    return min(widths) > 1 and max(widths) <= 5


def listed_neighbours(rows: Iterable[tuple[int, Row]], title: str, intake: Intake) -> Table:
    """`rows` come with the numbers of their lines."""
    lines, nodes, neighbours, count = [], [], [], 0
    for line, row in rows:
        if cells := [cell.strip(" ,") for cell in row if cell.strip(" ,:")]:
            node, _, first = cells[0].partition(": ")
            lines.append(line)
            nodes.append(node.removesuffix(":"))
            neighbours.append([first, *cells[1:]] if first else cells[1:])
            intake.check("nodes", len(nodes), title)
            intake.check("edges", count := count + len(neighbours[-1]), title)
    schema = pl.Schema({"source": pl.String(), "target": pl.List(pl.String)})
    frame = pl.DataFrame({"source": nodes, "target": neighbours}, schema)
    return _from_lists(Table(frame, title, lambda row: f"line {lines[row]}"), intake)


def as_edge_list(table: Table, intake: Intake) -> Table:
    """The table itself, unless it is a matrix or holds lists of neighbours."""
    layout = intake.options.layout
    if "source" in table.declared or layout == "edge_list":
        return table
    if layout == "adjacency_list" or (layout is None and _holds_neighbours(table)):
        return _from_lists(table, intake)
    return matrix_edges(table, intake) or table


def _holds_neighbours(table: Table) -> bool:
    if table.frame.width != 2 or not is_plain(table.frame.to_series(0)):
        return False
    nodes, cells = table.frame.get_columns()
    if is_text(cells) and _NEIGHBOURS.search(cells.name.casefold()):
        return bool((as_text(cells.head(1000)).str.count_matches(r"[,;|\[]") > 0).any())
    if cells.dtype not in (pl.List, pl.Array) or not is_plain(items := cells.explode()):
        return False
    found = clean(items).drop_nulls().is_in(clean(nodes).implode())
    if _NEIGHBOURS.search(cells.name.casefold()) or found.sum() >= 0.9 * len(found):
        return True
    raise InvalidInputError(
        f"{table.title} holds a list for each id. If these are its neighbours, set "
        "layout=adjacency_list; if they are features, send the edges too.",
        code="ambiguous_layout",
    )


def _from_lists(table: Table, intake: Intake) -> Table:
    if table.frame.width < 2 or not is_plain(table.frame.to_series(0)):
        raise not_this_layout(table, "a node and then its neighbours in each row")
    nodes, *rest = table.frame.get_columns()
    if all(map(is_plain, rest)):
        cells = pl.select(pl.concat_list([clean(column) for column in rest])).to_series()
        cells = cells if rest[1:] else clean(rest[0]).str.extract_all(_IN_A_CELL)
    elif rest[1:] or rest[0].dtype not in (pl.List, pl.Array) or not is_plain(rest[0].explode()):
        raise not_this_layout(table, "a node and then its neighbours in each row")
    else:
        cells = rest[0]
    pairs = pl.DataFrame({"source": clean(nodes), "target": cells}).with_row_index("row")
    pairs = pairs.explode("target").drop_nulls("target")
    intake.check("edges", pairs.height, table.title)
    rows, frame = pairs["row"], pairs.select("source", clean(pairs["target"]))
    ids = pl.concat([clean(nodes).rename("id"), frame["target"].rename("id")])
    return Table(
        frame,
        table.title,
        lambda row: table.place(rows[row]),
        ENDS,
        name=table.name,
        nodes=ids.drop_nulls().unique(maintain_order=True),
    )
