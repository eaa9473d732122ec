"""Which columns of an edge table are its two ends."""

import re
from collections.abc import Iterable
from itertools import combinations

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import clean, is_plain
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import share_found
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

_OPPOSITES = (*roles.ENDS[:3], ("sender", "receiver"), ("orig", "dest"))
_RARER_OPPOSITES = (
    *(("payer", "payee"), ("sender", "recipient"), ("sender", "beneficiary"), ("source", "dest")),
    *(("source", "destination"), ("origin", "destination"), ("originator", "beneficiary")),
    *(("debtor", "creditor"), ("debit", "credit"), ("buyer", "seller"), ("caller", "callee")),
    *(("input", "output"), ("parent", "child"), ("orig", "bene"), ("lender", "borrower")),
)
_NOT_AN_END = re.compile(
    "date|time|valid|year|type|label|amount|balance|bank(?!acc)|branch|sort.*code|routing|bic$|"
    "currency|country|port$"
)
_MEASUREMENT = r"^[-+]?\d[-\d.,:/ TZ+]*$"
_SAMPLE, _MANY = 20_000, 20


def named_ends(table: Table, intake: Intake) -> tuple[str, str] | None:
    """The ends, if the options, the format or the usual names give both."""
    pairs = [(table.declared.get("source"), table.declared.get("target"))]
    for keys in roles.ENDS:
        if len(found := table.aliases(keys)) == 2:
            pairs.append((found[0], found[1]))
    pairs.append(
        (
            _named_after(table, intake.options.source_type),
            _named_after(table, intake.options.target_type),
        )
    )
    source, target = next(
        (pair for pair in pairs if all(pair) and pair[0] != pair[1]), (None, None)
    )
    options = intake.options
    source = source if options.source_column is None else table.find(options.source_column)
    target = target if options.target_column is None else table.find(options.target_column)
    return None if source is None or target is None else (source, target)


def likely_ends(table: Table, intake: Intake) -> list[str]:
    """What the names alone suggest, if anything."""
    ends = named_ends(table, intake) or _mirrored_names(table, _OPPOSITES) or _twin_names(table)
    return list(dict.fromkeys(ends or _mirrored_names(table, _RARER_OPPOSITES)))


def _named_after(table: Table, kind: str | None) -> str | None:
    names = table.names[:50] if kind else ()
    return next((name for name in names if roles.thing(name) == roles.thing(kind or "")), None)


def find_ends(table: Table, ids: list[pl.Series], intake: Intake) -> tuple[str, str]:
    """`ids` are the sets of node ids that are known yet."""
    options = intake.options
    given = [name and table.find(name) for name in (options.source_column, options.target_column)]
    if not (ends := named_ends(table, intake)):
        guesses = [name for name in _guess_ends(table, ids) if name not in given]
        ends = (given[0] or guesses.pop(0), given[1] or guesses.pop(0))
        if list(ends) != likely_ends(table, intake) and not _is_bare_pairs(table):
            what = "no usual names for the ends of an edge" if table.headed else "no header"
            intake.warn(
                "columns_guessed",
                f"{table.title} has {what}, so edges join {quote(ends[0])} and {quote(ends[1])}. "
                f"Set source_column and target_column{'' if table.headed else ', or header,'} if "
                "wrong.",
            )
    if ends[0] == ends[1]:
        raise InvalidInputError(
            f"Column {quote(ends[0])} cannot be both source and target.", code="column_conflict"
        )
    return ends


def _is_bare_pairs(table: Table) -> bool:
    """Two columns whose first row cannot be a header, so that nothing is left to guess."""
    is_pairs = not table.headed and table.frame.width == 2 and table.height > 0
    return is_pairs and all(re.search(r"\d", str(cell)) for cell in table.frame.row(0))


def are_opposites(source: str, target: str) -> bool:
    """Whether the names say that both ends are one kind of thing, as payer and payee do."""
    first, second = roles.key(source), roles.key(target)
    mirrors = (
        first.replace(one, other, 1) for one, other in _OPPOSITES + _RARER_OPPOSITES if one in first
    )
    return (first, second) in roles.ENDS or second in mirrors


def _mirrored_names(table: Table, opposites: Iterable[tuple[str, str]]) -> list[str]:
    """Such as from_account and to_account, where only one pair of columns is named so."""
    pairs = [
        [name, other]
        for name in table.names[:50]
        for first, second in opposites
        if first in (key := roles.key(name)) and not _NOT_AN_END.search(key)
        for other in table.aliases([key.replace(first, second, 1)])
    ]
    pairs = [pair for pair in pairs if roles.is_id_like(pair[0])] or pairs
    pairs = [pair for pair in pairs if re.search("account|iban", pair[0], re.I)] or pairs
    return pairs[0] if len(pairs) == 1 else []


def _twin_names(table: Table) -> list[str]:
    """Such as Account and Account.1, unless one only copies the other, as a join leaves them."""
    pairs = [
        [name, twin]
        for name in table.names[:50]
        if (twin := f"{name}.1") in table.frame and roles.may_name_nodes(name)
        if not _NOT_AN_END.search(roles.key(name))
        if not table.frame[name].head(_SAMPLE).equals(table.frame[twin].head(_SAMPLE))
    ]
    return pairs[0] if len(pairs) == 1 else []


def _guess_ends(table: Table, ids: list[pl.Series]) -> list[str]:
    width, height = table.frame.width, table.height
    if not table.headed and width > 4 and height in (2, width, width - 1, width + 1):
        raise InvalidInputError(
            f"{table.title} looks like a {height} x {width} matrix. If it is one, set "
            "layout=adjacency_matrix; if it lists one edge a row, set source_column=column_1 and "
            "target_column=column_2.",
            code="no_edge_columns",
        )
    if mirrored := _mirrored_names(table, _OPPOSITES) or _twin_names(table):
        return mirrored
    taken = table.aliases((*roles.WEIGHT, "id", "edgeid"))
    names = [name for name in table.names[:50] if name not in taken and not roles.is_index(name)]
    columns = [table.frame[name] for name in names]
    is_nodes = table.aliases(roles.ID) and table.aliases(roles.LABEL + roles.SPLIT) and not ids
    if len(names) >= 2 and not is_nodes:
        if not table.headed or (
            len(names) == 2 and width - len(taken) <= 3 and not table.aliases(["id"])
        ):
            return names[:2]
        if ids:
            matching = [
                column.name
                for column in columns
                if any(share_found(column, own) > 0.5 for own in ids)
            ]
            if len(matching) == 2 or matching[:2] == names[:2]:
                return matching[:2]
        repeating = _repeating_ids(columns)
        # Row numbers overlap any small ids. In a hierarchy, each node has one row too.
        is_flat = repeating and height > _MANY and not any(map(roles.is_kin, repeating))
        numbers_rows = is_flat and any(column.is_unique().all() for column in columns[:2])
        if not (ids or taken or numbers_rows) and share_found(columns[0], columns[1]) > 0.2:
            return names[:2]
        likely = _mirrored_names(table, _RARER_OPPOSITES) or repeating or _sharing_values(columns)
        if likely:
            return likely
    raise InvalidInputError(
        f"Cannot tell which columns of {table.title} are the source and the target of an edge; it "
        f"has {listed(table.names, 20) or 'none'}. Set source_column and target_column. If it is a "
        "table of nodes, send it as `nodes`, with the edges as `edges`.",
        code="no_edge_columns",
    )


def _sharing_values(columns: list[pl.Series]) -> list[str]:
    """Such as account and counterparty, if no other two columns draw on the same many names."""
    texts = [
        clean(column.head(_SAMPLE)).drop_nulls()
        for column in columns
        if is_plain(column) and not _NOT_AN_END.search(roles.key(column.name))
    ]
    names = [
        text
        for text in texts
        if text.n_unique() > _MANY and not text.str.contains(_MEASUREMENT).all()
    ]
    pairs = [[a.name, b.name] for a, b in combinations(names, 2) if share_found(a, b) > 0.2]
    return pairs[0] if len(pairs) == 1 else []


def _are_codes(column: pl.Series) -> bool:
    """Whether there are many values that mix letters and digits, as B00133 does."""
    values = clean(column.head(_SAMPLE)).drop_nulls().unique()
    mixed = values.str.contains(r"^[\w-]*([A-Za-z][_-]?\d|\d[A-Za-z])[\w-]*$")
    is_free = not _NOT_AN_END.search(roles.key(column.name))
    return is_free and len(values) > _MANY and mixed.sum() * 2 > len(values)


def _repeating_ids(columns: list[pl.Series]) -> list[str]:
    """Such as user_id and item_id, or a column of codes, beside a review_id that names the rows."""
    plain = list(filter(is_plain, columns))
    named = [column.name for column in plain if roles.is_id_like(column.name)]
    likely = (column for column in plain if column.name in named or _are_codes(column))
    coded = [column.name for column in likely if column.n_unique() < len(column)]
    ids = [name for name in coded if name in named]
    choices = (ids, coded if len(ids) < len(named) else [], named)
    return next((pair for pair in choices if len(pair) == 2), [])
