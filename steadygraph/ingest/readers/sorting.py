"""Telling which of an upload's files, members and sheets are nodes, edges, features and labels."""

import re

import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import are_integers, is_plain
from steadygraph.graphs.wording import listed
from steadygraph.ingest import roles
from steadygraph.ingest.columns.ids import loosely
from steadygraph.ingest.edge_columns import likely_ends, named_ends
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.readers.database_ids import Sorted
from steadygraph.ingest.readers.tidying import as_lines
from steadygraph.ingest.table import PARTS, Part, Table

_NAME_HINTS: dict[Part, str] = {
    "edges": r"edge|relation|adjacen|(?<![a-z])(links?|rels?|cites|arcs|kanten|adj)(?![a-z])",
    "features": r"feat|attrib|embedding",
    "nodes": r"node|vert(ex|ices)|knoten|content|split",
    "labels": r"target|label|class|^y\.npy",
}
_LISTS_OF_IDS = re.compile(
    r"fraud|known|positive|verdict|(black|block|deny|watch).?list|flagged|confirmed|suspicious|"
    r"illicit|phish|scam|mule|(?<![a-z])(bad|sars?)(?![a-z])"
)
_GOOD = re.compile(r"good|legit|genuine|clean|trusted|(white|allow).?list|no[nt]?.?fraud")
_DEALINGS = re.compile(r"transaction|transfer|payment|rating|interaction|calls|(?<![a-z])txn?s?\b")
_SAMPLE = 10_000


def hint(name: str) -> Part | None:
    """The last hint counts: "edge-study-nodes.csv" holds nodes. "node_features" holds features."""
    hints = [
        (match.start(), part)
        for part, pattern in _NAME_HINTS.items()
        for match in re.finditer(pattern, name.lower())
    ]
    return max(hints)[1] if hints else None


def part_of(name: str, table: Table, intake: Intake) -> Part | None:
    part = hint(name)
    if "source" in table.declared or (part != "nodes" and named_ends(table, intake)):
        return "edges"
    if part is None and lists_disputes(table):
        return "labels"
    if part is None and (not table.frame.width or "tags" in table.declared):
        return "features"
    if part == "labels" or (part in (None, "nodes") and _LISTS_OF_IDS.search(name.lower())):
        if _may_be_labels(table) and not _lists_the_good(table):
            return "labels"
        part = "nodes" if part else None
    return part or ("nodes" if table.id_column(intake.options.id_column) else None)


def lists_disputes(table: Table) -> bool:
    """Chargebacks are labels, whatever else their table says of them."""
    return bool(re.match(r"[\W\d_]*(chargeback|dispute)s?(?![a-z])", table.name.lower()))


def _may_be_labels(table: Table) -> bool:
    """Ids alone, or ids and classes. A column of classes alone follows the order of the nodes."""
    if table.frame.width not in (1, 2) or table.vector is not None or not _is_keyed(table, 0.8):
        return False
    return not table.aliases(roles.SPLIT if table.frame.width == 2 else roles.LABEL)


def _lists_the_good(table: Table) -> bool:
    return table.frame.width == 1 and bool(_GOOD.search(table.name.lower()))


def _is_keyed(table: Table, share: float = 1) -> bool:
    """Whether the first column has another value in each row."""
    first = table.frame.to_series(0)
    return is_plain(first) and first.n_unique() >= share * len(first)


def sort_tables(found: list[tuple[str, Table]], placed: Sorted, intake: Intake) -> Sorted:
    """`placed` holds the tables whose part the user has said."""
    parts: Sorted = {part: list(placed[part]) for part in PARTS}
    if len(found) == 1 and not (intake.appending or parts["edges"]):
        return parts | {"edges": [found[0][1]]}
    unplaced: list[Table] = []
    for name, table in found:
        part = part_of(name, table, intake)
        (parts[part] if part else unplaced).append(table)
    lists = [table for table in unplaced if table.frame.width == 1]
    unplaced = [table for table in unplaced if table.frame.width > 1]
    if not parts["edges"] and not (intake.appending and not unplaced):
        parts["edges"] = _likely_edges(unplaced, parts, intake)
        if not parts["edges"]:
            raise InvalidInputError(
                f"None of {listed(name for name, _ in found)} is clearly the edges. Put 'edges' "
                "and 'nodes' in their names, or send them as the fields `edges` and `nodes`.",
                code="wrong_files",
            )
    unplaced = _others(unplaced, parts["edges"])
    listing = [table for table in unplaced + parts["nodes"] if table.frame.width]
    parts["edges"] += [table for table in unplaced if _links(table, _others(listing, [table]))]
    unplaced = _others(unplaced, parts["edges"])
    ends = _values([column for table in parts["edges"] for column in table.frame[:_SAMPLE, :50]])
    if not parts["nodes"] and len(unplaced) == 1 and _is_keyed(unplaced[0]):
        parts["nodes"] = unplaced
    else:
        parts["nodes"] += [t for t in unplaced if _is_keyed(t) and _hits(ends, t.frame[:, 0])]
    unplaced = _others(unplaced, parts["nodes"])
    ids = _values([table.frame.to_series(0) for table in parts["nodes"] if table.frame.width])
    parts["edges"] += [
        table
        for table in unplaced
        if sum(_share(column, ids) > 0.9 for column in table.frame[:_SAMPLE, :50]) == 2
    ]
    _promote_labels(parts, intake)
    place_lists(parts, lists, intake)
    used = [table for tables in parts.values() for table in tables]
    warn_unused([table.title for table in _others(lists + unplaced, used)], intake)
    return parts


def _likely_edges(unplaced: list[Table], parts: Sorted, intake: Intake) -> list[Table]:
    """Failing names, an edge list is a table of dealings, or the one whose first column repeats."""
    if dealings := [table for table in unplaced if _DEALINGS.search(table.name.lower())]:
        return dealings
    # A table of payments often numbers them in a column named id.
    dealings = [table for table in parts["nodes"] if _DEALINGS.search(table.name.lower())]
    named = {roles.key(name) for table in dealings for name in table.names[1:]}
    unplaced = [t for t in unplaced if not (roles.key(t.names[0]) in named and _is_keyed(t))]
    if candidates := [table for table in unplaced if not _is_keyed(table)] or unplaced:
        are_one_table = all(t.headed and t.names == candidates[0].names for t in candidates)
        return candidates if are_one_table or len(candidates) == 1 else []
    parts["nodes"] = _others(parts["nodes"], dealings)
    return dealings


def _links(table: Table, others: list[Table]) -> bool:
    """Whether two columns are named after other tables and hold their ids, as in a join table."""
    if _is_keyed(table) and roles.thing(table.names[0]) == roles.thing(table.name):
        return False
    keys = {
        roles.thing(name): other.frame.to_series(0)
        for other in others
        for name in (other.name, other.names[0])
        if roles.key(name) not in roles.ID and _is_keyed(other)
    }
    linking = [
        column.name
        for column in table.frame[:_SAMPLE, :50]
        if (own := keys.get(roles.thing(column.name))) is not None
        and _share(column, _values([own])) > 0.9
    ]
    return len(linking) == 2


def _ends(parts: Sorted, intake: Intake) -> list[pl.Series]:
    """The ids in each column that may be an end."""
    return [
        _values([table.frame[name]])
        for table in parts["edges"]
        for name in likely_ends(table, intake) or table.names[:50]
    ]


def _promote_labels(parts: Sorted, intake: Intake) -> None:
    """Classes for every end of an edge are the node table, if there is no other."""
    if parts["nodes"] or not parts["edges"]:
        return
    edges = parts["edges"][0]
    names = named_ends(edges, intake) or edges.names[:2]
    ends = _values([edges.frame[name].head(_SAMPLE) for name in names])
    for table in parts["labels"]:
        if table.frame.width == 2 and _share(ends, _values([table.frame[:, 0]])) == 1:
            parts["nodes"], parts["labels"] = [table], _others(parts["labels"], [table])
            return


def place_lists(parts: Sorted, unplaced: list[Table], intake: Intake) -> None:
    """One column with only some of the ids in use lists known cases, whatever its header.

    It stays where it is if its name says that it lists nodes or features."""
    placed = [t for part in ("nodes", "features") for t in parts[part] if not hint(t.name)]
    lists = [t for t in unplaced + placed if _is_list(t)]
    if not lists or not parts["edges"]:
        return
    ends = _ends(parts, intake)
    nodes = [table for table in _others(parts["nodes"], lists) if table.frame.width]
    everyone = _values([*ends, *(table.frame[:, 0] for table in nodes)])
    cases = [table for table in lists if _lists_cases(table, ends, everyone, nodes)]
    if not cases or (not _others(cases, unplaced) and (cases[1:] or parts["labels"])):
        return
    if cases[1:] or parts["labels"] or intake.appending or _lists_the_good(cases[0]):
        raise InvalidInputError(
            f"Cannot tell what the ids in {listed(table.title for table in cases)} are. Put "
            "'nodes' in the name of a list of nodes, and 'labels' in that of known positives. For "
            "several classes, send one table of ids and classes.",
            code="wrong_files",
        )
    parts |= {part: _others(parts[part], cases) for part in PARTS} | {"labels": cases}
    intake.warn(
        "columns_guessed",
        f"Read {cases[0].title} as the ids of known positives, as it has only some of the ids. If "
        "it is something else, leave it out.",
    )


def _is_list(table: Table) -> bool:
    return table.frame.width == 1 and not table.declared and _may_be_labels(table)


def _lists_cases(table: Table, ends: list[pl.Series], used: pl.Series, nodes: list[Table]) -> bool:
    own = _values([table.frame[:, 0]])
    if any(other.height == table.height for other in nodes):  # A feature, in the nodes' order.
        return False
    # A list of nodes covers an end, even if the other end is another type of node.
    covers = any(_share(end, own) > 0.8 and len(end) >= min(20, len(own) / 5) for end in ends)
    # Small numbers are among the ids by chance.
    enough = 0.5 if are_integers(own) and not table.aliases(roles.ID) else 0.001
    is_part = any(_share(own, _values([other.frame[:, 0]])) == 1 for other in nodes)
    return is_part or (not covers and _share(own, used) >= enough and _share(used, own) < 2 / 3)


def in_whole_lines(table: Table, others: list[Table]) -> Table:
    """One column after all, if spaces divided what `others` have as cells, such as Acme Ltd."""
    if table.separator != " " or not 1 < table.frame.width < 20 or table.height > 10 * _SAMPLE:
        return table
    lines = table.frame.select(
        pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)
    ).to_series()
    texts = [c for t in _others(others, [table]) for c in t.frame.select(pl.col(pl.String))[:, :50]]
    spaced = _values([text.filter(text.str.contains(" ", literal=True)) for text in texts])
    fit_whole = _share(lines, spaced) > _share(table.frame[:, 0], _values(texts))
    return as_lines(table, lines) if fit_whole else table


def _others(tables: list[Table], taken: list[Table]) -> list[Table]:
    return [table for table in tables if not any(table is other for other in taken)]


def _values(columns: list[pl.Series]) -> pl.Series:
    texts = [
        loosely(column.unique().drop_nulls()).rename("") for column in columns if is_plain(column)
    ]
    values = pl.concat([pl.Series(dtype=pl.String), *texts]).unique()
    return values.filter(values != "")


def _share(column: pl.Series, values: pl.Series) -> float:
    own = _values([column])
    return float(own.is_in(values.implode()).sum()) / max(1, len(own))


def _hits(ends: pl.Series, ids: pl.Series) -> bool:
    """Whether these ids are much used by the edges, or nearly all of them are."""
    return _share(ids, ends) >= 0.5 or _share(ends, _values([ids])) >= 0.05


def warn_unused(titles: list[str], intake: Intake) -> None:
    if titles:
        intake.warn(
            "file_unused",
            f"Not used: {listed(titles)}. To use a table, put 'nodes', 'edges', 'features' or "
            "'labels' in its name.",
        )
