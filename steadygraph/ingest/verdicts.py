"""A table of verdicts as a reviewer saves it: often the exported queue, with a column filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError, TooLargeError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.formulas import unguarded
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.meaning import answer, label_column, meaning, sought_among
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.values import MISSING_WORDS
from steadygraph.graphs.verdicts import POSITIVE, allowed_classes, plainly
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.choices import find_column
from steadygraph.ingest.columns.ids import id_text, locate, share_found
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table
from steadygraph.schemas.nodes import NodeRow
from steadygraph.schemas.verdicts import (
    MAX_NOTE_LENGTH,
    MAX_REVIEWER_LENGTH,
    MAX_VERDICTS,
    WITHDRAWN,
    VerdictOptions,
)

_DECISION = ("verdict", "decision", "outcome")
_LABEL = (*_DECISION, *roles.LABEL)
_NOTE = ("note", "notes", "comment", "comments", "remark", "remarks")
_BY = ("by", "reviewer", "reviewed_by", "decided_by")
_REPLACES = ("replaces",)
_REMARKS = _NOTE + _BY + _REPLACES
_WITHDRAWALS = ("withdraw", WITHDRAWN)
_TO_WITHDRAW = f" To withdraw a verdict, write {WITHDRAWN}."
_NOTHING_STORED = " No verdict was stored."


def read_verdicts(
    tables: Sequence[Table],
    graph: Graph,
    current: Mapping[str, str],
    options: VerdictOptions,
    intake: Intake,
) -> pl.DataFrame:
    """The fields of a `NewVerdict` as columns. `current` holds the verdicts that count so far."""
    if len(tables) > 1:
        raise InvalidInputError(
            f"Send one table of verdicts at a time, not {listed(each.title for each in tables)}.",
            code="wrong_files",
        )
    schema = Schema.of(graph)
    table = _without_own_columns(tables[0], schema, options)
    if table.height > MAX_VERDICTS:
        raise TooLargeError(f"{table.title} has more than {MAX_VERDICTS:,} rows. Send it in parts.")
    classes = allowed_classes(graph.classes) or list(dict.fromkeys(current.values()))
    id_name = _id_column(table, graph, options)
    if not table.headed and table.height > 1 and _is_header(table, id_name, graph, classes):
        intake.warn("rows_skipped", f"Read the first row of {table.title} as its header.")
        table = table.take(np.arange(1, table.height))
    own_label = [schema.events.label] if schema.events and schema.events.label else []
    label_name = _label_column(table, id_name, own_label, classes, options, intake)
    note_name = _note_column(table, [id_name, label_name], options)
    ids = _ids(table, id_name, graph)
    blank = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    words = blank.fill_null(options.label) if label_name is None else _text(table, label_name)
    labels, is_blank = _labels(table, words, classes, graph)
    notes = blank if note_name is None else _remarks(table, note_name, MAX_NOTE_LENGTH)
    by = [_remarks(table, name, MAX_REVIEWER_LENGTH) for name in table.aliases(_BY)[:1]]
    verdicts = pl.DataFrame({"id": ids, "label": labels, "note": notes})
    verdicts = verdicts.with_columns(by=pl.coalesce(*by, pl.lit(options.by, pl.String)))
    for name in table.aliases(_REPLACES):
        seen, _ = _labels(table, _text(table, name), classes, graph)
        verdicts = verdicts.with_columns(replaces=seen)
    # An empty row of a queue is simply not reviewed. These may have been meant to say something.
    doubtful = is_blank & (words.is_not_null() | notes.is_not_null() | ids.is_in([*current]))
    if skipped := ids.filter(doubtful).to_list():
        message = f"Skipped {counted(len(skipped), 'row')} of {table.title} without a class: "
        intake.warn("rows_skipped", f"{message}{listed(skipped)}.{_TO_WITHDRAW}")
    if is_blank.all():
        raise InvalidInputError(f"{table.title} holds no verdict.{_TO_WITHDRAW}", code="empty_file")
    return verdicts.filter(~is_blank)


def _without_own_columns(table: Table, schema: Schema, options: VerdictOptions) -> Table:
    """In an export, a payment's own `note` or `outcome` is not the reviewer's."""
    keys = [roles.key(name) for name in unguarded(pl.Series(table.names, dtype=pl.String))]
    if not {"id", "risk", "verdict"} <= {*keys}:
        return table
    own = [*schema.nodes.kinds, *(schema.events.columns if schema.events else ())]
    needed = [*NodeRow.model_fields, schema.events.label if schema.events else None]
    needed += [options.id_column, options.label_column, options.note_column]
    dropped = {*map(roles.key, own)} - {roles.key(name) for name in needed if name}
    kept = [name for name, key in zip(table.names, keys, strict=True) if key not in dropped]
    return replace(table, frame=table.frame[kept])


def _text(table: Table, name: str) -> pl.Series:
    if not is_plain(table.frame[name]):
        raise InvalidInputError(
            f"Column {quote(name)} of {table.title} must hold single values.", code="invalid_label"
        )
    return unguarded(clean(table.frame[name]))


def _remarks(table: Table, name: str, most: int) -> pl.Series:
    text = _text(table, name)
    if (long := text.str.len_chars() > most).any():
        problem = f", longer than {most:,} characters.{_NOTHING_STORED}"
        raise table.refuse(text, long, problem, "invalid_request")
    return text


def _id_column(table: Table, graph: Graph, options: VerdictOptions) -> str:
    if options.id_column is not None:
        return find_column([table], options.id_column, "id_column")[1]
    if not table.frame.width:
        raise InvalidInputError(f"{table.title} has no column of ids.", code="unknown_column")
    if named := table.aliases(roles.ID):
        return named[0]
    others = table.aliases(_LABEL + _REMARKS)
    free = [name for name in table.names[:10] if name not in others and not roles.is_index(name)]
    free = free or table.names[:1]
    if not table.headed or len(free) == 1:
        return free[0]
    return max(free, key=lambda name: share_found(table.frame[name], graph.ids))


def _is_header(table: Table, id_name: str, graph: Graph, classes: list[str]) -> bool:
    """Names that no reader could know, above values that look just like them."""
    first = [str(cell).casefold() for cell in table.frame.row(0)]
    if {name.casefold() for name in classes} & set(first) or any(map(str.isdigit, first[0])):
        return False
    column = table.frame[id_name]
    return not share_found(column.head(1), graph.ids) and share_found(column[1:], graph.ids) > 0


def _label_column(
    table: Table,
    id_name: str,
    own: list[str],
    classes: list[str],
    options: VerdictOptions,
    intake: Intake,
) -> str | None:
    """`own` holds the name that the labels had in the upload."""
    if options.label_column is not None:
        return find_column([table], options.label_column, "label_column")[1]
    if options.label is not None:
        return None
    ranked = [*table.aliases(_DECISION), *map(table.find, own), *table.aliases(roles.LABEL)]
    named = [name for name in dict.fromkeys(ranked) if name and name != id_name]
    if filled := [name for name in named if _text(table, name).count()] or named[:1]:
        if filled[1:]:
            message = f"The verdicts were read from column {quote(filled[0])}, not from "
            intake.warn("columns_guessed", f"{message}{listed(filled[1:])}; see label_column.")
        return filled[0]
    rest = [name for name in table.names if name != id_name and name not in table.aliases(_REMARKS)]
    if rest and (not table.headed or len(rest) == 1):
        return rest[0]
    raise InvalidInputError(
        f"{table.title} has no column called 'label' or 'verdict'. Name it with label_column, or "
        f"give every id in the file one class, as in label={(classes or [POSITIVE])[0][:60]}.",
        code="unknown_column",
    )


def _note_column(table: Table, taken: list[str | None], options: VerdictOptions) -> str | None:
    if options.note_column is not None:
        return find_column([table], options.note_column, "note_column")[1]
    names = table.aliases(_NOTE) if table.headed else table.names
    return next((name for name in names if name not in taken), None)


def _ids(table: Table, name: str, graph: Graph) -> pl.Series:
    """As the graph spells them."""
    text = id_text(table, name, "id")
    positions = locate(text, graph.ids)
    if (positions < 0).any():
        positions = np.where(positions < 0, locate(unguarded(text), graph.ids), positions)
    space = graph.provenance.get("spaces", {}).get(roles.thing(name))
    if space and (positions < 0).all():  # user_id 7 is the node user:7
        positions = locate(f"{space}:" + text, graph.ids)
    if (unknown := pl.Series(positions < 0)).any():
        problem = (
            f", which is no node of this graph; its ids look like {listed(graph.ids.head(3))}."
        )
        raise table.refuse(text, unknown, problem + _NOTHING_STORED, "unknown_node")
    return graph.ids.gather(positions)


def _senses(classes: list[str], graph: Graph) -> dict[bool | None, str]:
    """The class that a word such as "fraud" stands for, and that of one such as "legit"."""
    if not (sought := sought_among(tuple(classes), label_column(graph))):
        return {}
    other = classes[classes[0] == sought[0]]
    is_opposite = meaning(other) is False or answer(other) is not None
    return {True: sought[0], False: other} if is_opposite else {True: sought[0]}


def _labels(
    table: Table, words: pl.Series, classes: list[str], graph: Graph
) -> tuple[pl.Series, pl.Series]:
    """Each row's class, however it is typed, and whether its cell says nothing."""
    distinct = words.drop_nulls().unique(maintain_order=True)
    senses = _senses(classes, graph)
    if not graph.classes:  # The first spelling of a new class stands for all.
        new = distinct.filter(~distinct.str.to_lowercase().is_in([*MISSING_WORDS, *_WITHDRAWALS]))
        classes = [*classes, *new]
    meanings = dict(zip(plainly(classes)[::-1], classes[::-1], strict=True))
    found = {
        word: word if graph.classes and word in classes else meanings.get(plain)
        for word, plain in zip(distinct, plainly(distinct), strict=True)
    }
    # What a bare yes or no means depends on the question, which only the reviewer knows.
    others = [word for word, name in found.items() if name is None and answer(word) is None]
    found |= {word: senses.get(meaning(word)) for word in others}
    labels = words.replace_strict(found, default=None, return_dtype=pl.String)
    lower = words.str.to_lowercase().fill_null("")
    # In capitals, NULL is how a database writes a blank.
    withdrawn = lower.is_in(_WITHDRAWALS) | (words == "null").fill_null(False)
    is_blank = labels.is_null() & ~withdrawn & lower.is_in([*MISSING_WORDS])
    if (unknown := labels.is_null() & ~withdrawn & ~is_blank).any():
        problem = f", but the graph's classes are {listed(classes, 20)}.{_NOTHING_STORED}"
        raise table.refuse(words.rename(words.name or "label"), unknown, problem, "unknown_class")
    return labels, is_blank
