"""The `labels` part: a table of ids and classes, or a bare list of the known positives."""

from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.edges import EdgeRows
from steadygraph.graphs.verdicts import NO, POSITIVE, YES, allowed_classes, own_spellings, plainly
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import (
    id_text,
    locate,
    shapes_of,
    share_found,
    without_float_points,
)
from steadygraph.ingest.columns.labels import in_own_words, label_text, without_markers
from steadygraph.ingest.columns.measures import measure_of
from steadygraph.ingest.columns.one_hot import one_hot_labels
from steadygraph.ingest.earlier import Earlier
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.linking.ends import near_miss
from steadygraph.ingest.linking.link import Linked
from steadygraph.ingest.table import Table, safe_name

MOST_WAITING = 100_000
_LONGEST_HEADING = 10


def read_label_table(
    table: Table, labels: pl.Series, linked: Linked, earlier: Earlier, intake: Intake
) -> tuple[Table, pl.DataFrame]:
    """The table's rows for nodes; and for each its `node`, as a position, and its `label`.

    `labels` are those that the nodes have so far."""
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
    ids = id_text(table, name, "id")
    text = _classes(table, name, earlier, intake)
    if text is None:
        text = pl.repeat(_positive_class(labels, table, intake), table.height, eager=True)
    text = in_own_words(text, labels, table.title, intake)
    rows = pl.DataFrame({"id": ids, "label": text, "node": locate(ids, linked.ids)})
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
    _note_strangers(table, rows, linked, earlier, intake)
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
    wanted = intake.options.id_column
    named = [wanted and table.find(wanted), table.declared.get("id"), *table.aliases(roles.ID)]
    if name := next(filter(None, named), None):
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


def _classes(table: Table, id_name: str, earlier: Earlier, intake: Intake) -> pl.Series | None:
    """None if the table only lists ids, perhaps with a date or a note for each."""
    others = [
        name
        for name in table.names
        if name != id_name and not roles.is_index(name) and roles.key(name) not in roles.SPLIT
        if roles.key(name) not in sum(roles.MASKS, ())
        if name not in map(table.find, roles.column_names(intake.options.ignore_columns))
    ]
    wanted = intake.options.label_column
    named = [wanted and table.find(wanted), *table.aliases(roles.LABEL + roles.MAYBE_LABEL)]
    name = next((name for name in named if name in others), None)
    if name is None and (one_hot := one_hot_labels(table, others, intake)):
        for column in one_hot[0]:
            intake.record(table, column, "label")
        return one_hot[1]
    if name is None:
        possible = [name for name in others if _could_be_classes(table, name, intake)]
        possible = [name for name in possible if roles.is_outcome(name)] or [
            name for name in possible if not _is_in_edges(table.frame[name], earlier.edges)
        ]
        if possible[1:]:
            raise InvalidInputError(
                f"Any of {listed(possible)} in {table.title} could hold the classes. Set "
                "label_column; if all its ids are positives, send only their column.",
                code="invalid_label",
            )
        name = possible[0] if possible else None
        if name and not roles.is_outcome(name):
            intake.warn(
                "columns_guessed",
                f"Read column {quote(name)} of {table.title} as the classes. Set label_column to "
                "confirm it; if all the file's ids are positives, name it in ignore_columns.",
            )
    if unused := [other for other in others if other != name]:
        role = f"its classes are in {quote(name)}" if name else "all its ids are positives"
        intake.warn("column_left_out", f"Left out {listed(unused)} of {table.title}: {role}.")
        for other in unused:
            intake.record(table, other, "ignored", note="Left out: it is beside the labels.")
    if name is None:
        return None
    intake.record(table, name, "label")
    return without_markers(label_text(table, name), table, earlier.classes, intake)


def _could_be_classes(table: Table, name: str, intake: Intake) -> bool:
    column = table.frame[name]
    if not is_plain(column) or roles.is_remark(name) or measure_of(column, table, intake) == "date":
        return False
    # A column of verdicts that nobody has filled in must not make every id a positive.
    is_meant = column.count() > 0 or roles.is_outcome(name)
    return is_meant and column.n_unique() <= max(10, column.count() // 2)


def _is_in_edges(column: pl.Series, edges: list[EdgeRows]) -> bool:
    """Whether edges have such a column with such values, as From Bank is to Bank."""
    key, values = roles.key(column.name), clean(column).drop_nulls().unique()
    if not key or plainly(values).is_in([YES, NO]).all():  # Any two flags have the same values.
        return False
    for rows in edges:
        named = {name: own.names for name, own in rows.categories.items()}
        for name, own in (named | rows.numbers | rows.unused.to_dict()).items():
            if key in roles.key(name) and share_found(values, pl.Series(own).unique()) > 0.5:
                return True
    return False


def _positive_class(labels: pl.Series, table: Table, intake: Intake) -> str:
    counts = labels.drop_nulls().rename("label").value_counts().sort("count", "label")
    classes = counts["label"].to_list()
    if not classes or POSITIVE in allowed_classes(classes) or own_spellings([POSITIVE], classes):
        return POSITIVE
    if len(classes) != 2 or counts["count"].n_unique() == 1:
        raise InvalidInputError(
            f"{table.title} lists only ids, and the graph has the classes {listed(classes)}. Add a "
            "column that gives each id its class.",
            code="invalid_label",
        )
    message = f"The ids of {table.title} are given the rarer class, {quote(classes[0])}."
    intake.warn("columns_guessed", f"{message} Add a column of classes to choose another.")
    return str(classes[0])


def _note_strangers(
    table: Table, rows: pl.DataFrame, linked: Linked, earlier: Earlier, intake: Intake
) -> None:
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
    waiting = rows.filter(strange).with_columns(id=ids).drop_nulls().head(MOST_WAITING)
    earlier.notes.waiting |= dict(waiting.select("id", "label").iter_rows())
    intake.warn(
        "unknown_nodes",
        f"{table.title} labels {counted(len(ids), 'id')} that the graph lacks, such as "
        f"{listed(ids.head(3))}. Such a label counts once an append brings its node.",
    )
