"""The `labels` part: a table of ids and classes, or a bare list of the known positives."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain, without_missing_words
from steadygraph.graphs.meaning import meaning
from steadygraph.graphs.verdicts import spelling
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.beside_ids import (
    class_column,
    read_chances,
    read_label_times,
    remark_column,
)
from steadygraph.ingest.columns.ids import (
    id_text,
    in_one_spelling,
    locate,
    shapes_of,
    without_float_points,
)
from steadygraph.ingest.columns.labels import label_text, without_markers
from steadygraph.ingest.columns.one_hot import one_hot_labels
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import near_miss
from steadygraph.ingest.linking.labelling import Labelling, label_rows
from steadygraph.ingest.linking.link import Linked
from steadygraph.ingest.table import Table, safe_name

_LONGEST_HEADING = 10


def read_label_table(
    table: Table, labelling: Labelling, linked: Linked, earlier: Earlier, intake: Intake
) -> tuple[Table, pl.DataFrame]:
    """The table's rows for nodes; and for each its `node`, as a position, and its `label_rows`."""
    if table.height == 1 and table.frame.width > 2 and not table.headed:
        table = _line_of_ids(table, linked.ids)
    if table.frame.width == 1:
        table = _without_heading(table, linked.ids, intake)
        if _lists_classes(table.frame.to_series(), linked):
            intake.warn(
                "joined_by_order",
                f"{table.title} has no ids, so it is read as the classes of the nodes, in order.",
            )
            ids = linked.ids.gather(linked.described)
            table = replace(
                table, frame=pl.DataFrame({"id": ids, "label": table.frame.to_series()})
            )
    name = _id_column(table, linked.ids, intake)
    intake.record(table, name, "id")
    table = linked.spaces.apply(table, name, whole=False)
    ids = in_one_spelling(id_text(table, name, "id"))
    nodes = locate(ids, linked.ids)
    has_every_node = len(np.unique(nodes[nodes >= 0])) == len(linked.ids) - linked.entities
    rows = _labels(table, name, has_every_node, labelling, earlier, intake)
    rows = rows.with_columns(id=ids, node=nodes)
    if ids.n_unique() < len(ids):  # An id that is reported again was known from the first time.
        rows = rows.with_columns(
            pl.col("time").min().over("id", "label"),
            pl.col("remark").drop_nulls().first().over("id", "label"),
        )
    given = (
        rows.with_row_index("row")
        .drop_nulls("label")
        .unique(["id", "label"], keep="first", maintain_order=True)
    )
    if not len(given):
        intake.warn("no_labels", f"{table.title} gives no node a label.")
    if len(twice := given.filter(pl.col("id").is_duplicated()).sort("id", "row")):
        raise InvalidInputError(
            f"{quote(twice['id'][0])} is {quote(twice['label'][0])} on "
            f"{table.place(twice['row'][0])}, and {quote(twice['label'][1])} on "
            f"{table.where(twice['row'][1])}. Give each node one class.",
            code="duplicate_id",
        )
    if (known := rows["node"] >= 0).all():
        return table, rows
    labelling.keep_waiting(_strangers(table, rows, linked, earlier, intake))
    return table.keep(known), rows.filter(known)


def _line_of_ids(table: Table, ids: pl.Series) -> Table:
    """Ids that are typed side by side, as a column."""
    if not all(map(is_plain, table.frame)):
        return table
    cells = clean(table.frame.cast(pl.String).transpose().to_series()).drop_nulls()
    if _found(cells, ids) <= max(2, len(cells.head(1000)) / 2):
        return table
    return replace(table, frame=cells.to_frame("column_1"), place=lambda _: table.place(0))


def _without_heading(table: Table, ids: pl.Series, intake: Intake) -> Table:
    """Rows at the top that are neither ids nor shaped like them are a title and a header."""
    column = table.frame.to_series()
    if table.headed or intake.options.header is False or not is_plain(column):
        return table
    top = clean(column.head(_LONGEST_HEADING + 1)).fill_null("")
    known = ids.gather_every(max(1, len(ids) // 1000))
    shapes = shapes_of(pl.concat([known, known.str.replace(r"^[^:]*:", "")]))
    below = clean(column.slice(1, 1000))
    alike = shapes_of(top).is_in(shapes.implode()).to_numpy() | (locate(top, ids) >= 0)
    alike |= (top.is_in(below.implode()) & (pl.int_range(len(top), eager=True) == 0)).to_numpy()
    count = max(int(alike.argmax()), intake.options.header is True) or int(not alike.any())
    if not count or count == table.height:
        return table
    header = top[count - 1]
    unlike_any_id = known.str.contains(r"\d").all() and not any(map(str.isdigit, header))
    if count > 1 or not (roles.key(header) in roles.KNOWN or unlike_any_id):
        message = f"Read {listed(top.head(count))} at the top of {table.title} as a header."
        intake.warn("title_skipped", message)
    body = table.take(np.arange(count, table.height))
    return replace(body, frame=body.frame.to_series().to_frame(safe_name(header)))


def _lists_classes(column: pl.Series, linked: Linked) -> bool:
    return len(column) == len(linked.described) > 3 and column.n_unique() * 2 <= len(column)


def _id_column(table: Table, ids: pl.Series, intake: Intake) -> str:
    if name := table.id_column(intake.options.id_column):
        return name
    names = [name for name in table.names[:50] if not roles.is_index(name)] or table.names
    if not names:
        raise InvalidInputError(
            f"{table.title} has no column of node ids. Add one named 'id'.", code="no_id_column"
        )
    found = {name: _found(table.frame[name], ids) for name in names}
    return max(found, key=found.__getitem__)


def _found(column: pl.Series, ids: pl.Series) -> int:
    """How many nodes the first rows name. Classes such as 0 and 1 can be ids, but name few."""
    if not is_plain(column):
        return -1
    return int((locate(clean(column.head(1000)).drop_nulls().unique(), ids) >= 0).sum())


def _labels(
    table: Table,
    id_name: str,
    has_every_node: bool,
    labelling: Labelling,
    earlier: Earlier,
    intake: Intake,
) -> pl.DataFrame:
    others = [
        name
        for name in table.names
        if name != id_name and not roles.is_index(name) and roles.key(name) not in roles.SPLIT
        if roles.key(name) not in sum(roles.MASKS, ())
        if name not in map(table.find, roles.column_names(intake.options.ignore_columns))
    ]
    chances = None
    if column := intake.options.selection_column and table.find(intake.options.selection_column):
        chances, others = read_chances(table, column, intake), [n for n in others if n != column]
        intake.record(table, column, "selection", "number")
    wanted = intake.options.label_column
    named = [wanted and table.find(wanted), *table.aliases(roles.LABEL + roles.MAYBE_LABEL)]
    name = next((name for name in named if name in others), None)
    used, text = ([name], None) if name else one_hot_labels(table, others, intake) or ([], None)
    others = [other for other in others if other not in used]
    times = None
    if found := read_label_times(table, others, earlier.notes.labels_dated, intake):
        column, times, earlier.notes.labels_dated = found
        others = [other for other in others if other != column]
    if not used and (name := class_column(table, others, has_every_node, earlier.rows, intake)):
        used = [name]
    others = [other for other in others if other not in used]
    kind = remark_column(table, others)
    kinds = without_missing_words(clean(table.frame[kind])) if kind else None
    if kinds is not None and not used and _are_classes(kinds, labelling.classes):
        used, kinds = [kinds.name], None
    for other in dict.fromkeys((*used, *others)):
        role = "label" if other in used else "remark" if other == kind else "ignored"
        note = "Left out: it is beside the labels." if role == "ignored" else None
        intake.record(table, other, role, note=note)
    if not used:
        labels = pl.repeat(labelling.listed_class(table.title), table.height, eager=True)
        if kinds is not None and meaning(kinds.name) and kinds.has_nulls():
            labels = _without_blanks(labels, kinds, has_every_node, table, intake)
        return label_rows(labels, kinds, times, chances)
    if text is None:
        text = without_markers(label_text(table, used[0]), table, earlier.classes, intake)
    labels, remarks = labelling.named(text, table.title)
    return label_rows(
        labels, remarks if kinds is None else kinds.fill_null(remarks), times, chances
    )


def _without_blanks(
    labels: pl.Series, kinds: pl.Series, has_every_node: bool, table: Table, intake: Intake
) -> pl.Series:
    """In a list of cases a blank fraud_type is an unknown kind; in one of accounts, no fraud."""
    if not has_every_node:
        if not 0 < 2 * kinds.count() <= len(kinds):
            return labels
        intake.warn(
            "columns_guessed",
            f"Only the rows of {table.title} that have a {quote(kinds.name)} are read as "
            "positives. If all its ids are, name that column in ignore_columns.",
        )
    return labels.set(kinds.is_null(), None)


def _are_classes(kinds: pl.Series, classes: list[str]) -> bool:
    """Whether the graph tells such kinds apart, as one with good, mule and scam does."""
    known = spelling(kinds.drop_nulls().unique()).is_in(spelling(classes).implode())
    return len(classes) > 1 and int(known.sum()) > (len(classes) == 2)


def _strangers(
    table: Table, rows: pl.DataFrame, linked: Linked, earlier: Earlier, intake: Intake
) -> pl.DataFrame:
    """Without a node table, a listed account may just have no transactions yet."""
    strange = rows["node"] < 0
    ids = without_float_points(rows["id"].filter(strange), table, intake)
    is_open = any(ids.str.starts_with(start).all() for start in earlier.notes.open_prefixes)
    if intake.options.unknown_nodes == "error" and (strange.all() or not is_open):
        problem = (
            f", which is not a node{near_miss(ids[0], linked.ids)}. Remove the row, or set "
            "unknown_nodes=drop."
        )
        raise table.refuse(rows["id"], strange, problem, "unknown_node")
    intake.warn(
        "unknown_nodes",
        f"{table.title} labels {counted(len(ids), 'id')} that the graph lacks, such as "
        f"{listed(ids.head(3))}. Such a label counts once an append brings its node.",
    )
    return rows.filter(strange).with_columns(id=ids)
