"""Edges that are not written one a row: adjacency lists and adjacency matrices."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.graph import Matrix
from steadygraph.graphs.wording import quote
from steadygraph.ingest import roles
from steadygraph.ingest.edge_columns import named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.header import LONGEST_PREAMBLE, Row
from steadygraph.ingest.readers.vectors import matrix_of
from steadygraph.ingest.table import Table

ENDS = {"source": "source", "target": "target"}
_NEIGHBOURS = re.compile(r"neighbou?r|adjacen|friends|targets|links|follow")
_IN_A_CELL = r"""[^\s,;|\[\](){}'"]+"""


def is_adjacency_list(rows: list[Row], title: str, intake: Intake) -> bool:
    """Whether the first rows of a text file are each a node and then its neighbours."""
    rows = [cells for row in rows if (cells := [cell.strip() for cell in row if cell.strip()])]
    known = roles.KNOWN | roles.named_keys(intake.options)
    names = [sum(len(cell) > 1 and roles.key(cell) in known for cell in row[:9]) for row in rows]
    if not rows or names[0] or max(names[:LONGEST_PREAMBLE]) > 1 or intake.options.header:
        return False
    if intake.options.layout is not None:
        return intake.options.layout == "adjacency_list" and not _NEIGHBOURS.search(rows[0][-1])
    if len(rows) > 1 and all(row[0].endswith(":") for row in rows):
        return True
    firsts, widths = {row[0] for row in rows}, {len(row) for row in rows}
    further = [cell for row in rows for cell in row[2:]]
    if (
        len(firsts) < len(rows)
        or not further
        or any("." in cell for cell in further[:99] if cell[0].isdigit())
    ):
        return False
    ends = firsts | {row[1] for row in rows if row[1:]}
    alike = len({cell.isdigit() for row in rows for cell in row}) == 1
    share = sum(cell in ends for cell in further) / len(further)
    if alike and share and len(widths) > 2:
        return True
    if alike and (share > 0.5 if len(widths) > 1 else share > 0.9 and len(rows) > max(widths) > 3):
        if widths != {2, 3} or not further[0].isdigit():
            raise InvalidInputError(
                f"The lines of {title} may each be a node and its neighbours, or an edge and its "
                "attributes. Set layout=adjacency_list or layout=edge_list.",
                code="ambiguous_layout",
            )
        intake.warn(
            "columns_guessed",
            f"Each line of {title} is read as one edge. If it is a node and its neighbours, set "
            "layout=adjacency_list.",
        )
    return False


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
    if layout is None and (named_ends(table, intake) and not _names_on_both_sides(table)):
        return table
    return _from_matrix(table, intake) or table


def _holds_neighbours(table: Table) -> bool:
    if table.frame.width != 2 or not is_plain(table.frame.to_series(0)):
        return False
    nodes, cells = table.frame.get_columns()
    if cells.dtype == pl.String and _NEIGHBOURS.search(cells.name.casefold()):
        return bool((cells.head(1000).str.count_matches(r"[,;|\[]") > 0).any())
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
        raise _not_this_layout(table, "a node and then its neighbours in each row")
    nodes, *rest = table.frame.get_columns()
    if all(map(is_plain, rest)):
        cells = pl.select(pl.concat_list([clean(column) for column in rest])).to_series()
        cells = cells if rest[1:] else clean(rest[0]).str.extract_all(_IN_A_CELL)
    elif rest[1:] or rest[0].dtype not in (pl.List, pl.Array) or not is_plain(rest[0].explode()):
        raise _not_this_layout(table, "a node and then its neighbours in each row")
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


def _names_on_both_sides(table: Table) -> bool:
    if table.frame.width != table.height + 1 or not is_plain(side := table.frame.to_series(0)):
        return False
    return table.height > 1 and set(clean(side)) == set(table.names[1:])


def _from_matrix(table: Table, intake: Intake) -> Table | None:
    told = intake.options.layout == "adjacency_matrix"
    height, width = table.height, table.frame.width
    if table.vector is not None and not width:
        if table.vector.shape[1] != height:
            raise _not_this_layout(table, "a square matrix")
        return _bare_matrix(table.vector, table, intake)
    if not all(map(is_plain, table.frame.head(0))) or not (told or 0 <= width - height <= 1):
        return None
    table = table if table.headed else _with_top_as_names(table)
    height = table.height
    if table.headed and (_names_on_both_sides(table) or (told and width != height)):
        cells = replace(table, frame=table.frame[:, 1:])
        sides = clean(table.frame.to_series(0)), pl.Series(table.names[1:], dtype=pl.String)
        return _entries(matrix_of(cells, "Cells of a matrix are weights."), *sides, table, intake)
    if width != height:
        if told:
            raise _not_this_layout(table, "a square matrix, or one with names along two sides")
        return None
    try:
        matrix = np.nan_to_num(matrix_of(table, "Cells of a matrix are weights."))
    except InvalidInputError:
        if told:
            raise
        return None
    plausible = not matrix.diagonal().any() or (matrix == matrix.T).all()
    if not told and not (plausible and width > (2 if np.isin(matrix, (0, 1)).all() else 3)):
        return None
    if not table.headed:
        return _bare_matrix(matrix, table, intake)
    return _entries(matrix, pl.Series(table.names), pl.Series(table.names), table, intake)


def _with_top_as_names(table: Table) -> Table:
    """Numbers across the top are not seen as a header, but an empty corner shows that they are."""
    top = [clean(cell)[0] for cell in table.frame.head(1)] if table.height > 2 else [""]
    if top[0] is not None or len(set(top)) < len(top):
        return table
    frame = table.frame.rename(dict(zip(table.names, ["Unnamed: 0", *top[1:]], strict=True)))
    return replace(table, frame=frame, headed=True).take(np.arange(1, table.height))


def _bare_matrix(matrix: Matrix, table: Table, intake: Intake) -> Table:
    numbers = pl.int_range(matrix.shape[0], eager=True) + (intake.options.first_row or 0)
    return _entries(matrix, numbers, numbers, table, intake)


def _entries(
    matrix: Matrix, rows: pl.Series, columns: pl.Series, table: Table, intake: Intake
) -> Table:
    """An edge for each cell that is not 0. Two cells of a symmetric matrix are one edge."""
    if (twice := rows.is_duplicated()).any():
        raise InvalidInputError(
            f"{table.title} has more than one row for {quote(rows.filter(twice)[0])}.",
            code="duplicate_id",
        )
    cells = sparse.csr_array(np.nan_to_num(matrix) if isinstance(matrix, np.ndarray) else matrix)
    directed = None
    if set(rows) == set(columns):
        cells, columns = (
            cells[:, columns.arg_sort().gather(rows.rank("ordinal") - 1).to_numpy()],
            rows,
        )
        directed = bool((cells != cells.T).nnz or intake.options.directed)
    entries = cells.tocoo() if directed is not False else sparse.triu(cells, format="coo")
    entries.eliminate_zeros()
    intake.check("edges", entries.nnz, table.title)
    frame = pl.DataFrame(
        {"source": rows.gather(entries.row), "target": columns.gather(entries.col)}
    )
    if (entries.data != 1).any():
        frame = frame.with_columns(weight=entries.data.astype(np.float64))
    return Table(
        frame,
        table.title,
        lambda row: table.place(int(entries.row[row])),
        ENDS,
        name=table.name,
        directed=directed,
        nodes=None if directed is None else rows,
    )


def _not_this_layout(table: Table, expected: str) -> InvalidInputError:
    return InvalidInputError(
        f"{table.title} does not hold {expected}. Check layout, or list one edge a row, as source "
        "and target.",
        code="no_edge_columns",
    )
