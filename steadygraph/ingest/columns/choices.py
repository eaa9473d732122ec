"""Which columns the options name, and which are already taken by a role."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Literal

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.wording import listed, quote
from steadygraph.ingest import roles
from steadygraph.ingest.intake import Intake
from steadygraph.ingest.table import Table

Use = Literal["auto", "wanted", "category", "text", "as before"]
_NEVER_FEATURES = frozenset((*roles.LABEL, *roles.SPLIT, *sum(roles.MASKS, ()), "id", "nodeid"))
_OF_EDGES = (
    "edge_columns",
    "weight_column",
    "edge_type_column",
    "edge_time_column",
    "amount_column",
    "currency_column",
)
_WAYS_ON = {
    "label_column": "Send the ids of the flagged accounts as `labels`, and name this column in "
    "ignore_columns, so that it does not give them away.",
    "text_columns": "To learn from this text, gather it for each node and send that as `nodes`.",
    "feature_columns": "For edges, set edge_columns.",
    "type_column": "For edges, set edge_type_column.",
    "time_column": "For edges, set edge_time_column.",
}


def find_column(
    tables: list[Table], name: str, option: str, others: Sequence[Table] = ()
) -> tuple[Table, str]:
    """`others` are the tables of the side, nodes or edges, that the option is not about."""
    for table in tables:
        if (found := table.find(name)) is not None:
            return table, found
        if name == "features" and table.vector is not None and option.endswith("columns"):
            return table, name
    if elsewhere := named_column(others, name):
        raise _on_the_other_side(*elsewhere, option)
    names = [column for table in tables for column in table.names]
    close = get_close_matches(name, names[:2000], 1)
    raise InvalidInputError(
        f"{option} names {quote(name)}, which is not a column of "
        f"{' or '.join(dict.fromkeys(table.title for table in tables))}. "
        + (f"Did you mean {quote(close[0])}? " if close else "")
        + f"The columns are {listed(names, 20) or 'unnamed'}.",
        code="unknown_column",
    )


def _on_the_other_side(table: Table, name: str, option: str) -> InvalidInputError:
    found, wanted = ("nodes", "edges") if option in _OF_EDGES else ("edges", "nodes")
    advice = _WAYS_ON.get(option, f"Leave it out, or send {wanted} that have this column.")
    return InvalidInputError(
        f"{quote(name)} is a column of the {found}, in {table.title}, but {option} names a column "
        f"of {wanted}. {advice}",
        code="unknown_column",
    )


def named_column(tables: Sequence[Table], name: str | None) -> tuple[Table, str] | None:
    found = ((table, table.find(name) if name else None) for table in tables)
    return next(((table, column) for table, column in found if column is not None), None)


def find_columns(
    tables: list[Table], option: str, intake: Intake, side: str = "", others: Sequence[Table] = ()
) -> set[str]:
    """The columns that an option names. Each must be somewhere, unless the files only add to a
    graph. Lists are comma-separated, unless a column's own name has the comma. Names that are
    meant for the other `side`, nodes or edges, are passed over."""
    given = getattr(intake.options, option)
    names = [given] if isinstance(given, str) else []
    for value in given if isinstance(given, list) else ():
        if any(value in table.frame for table in tables):
            names.append(value)
            continue
        whole = any(roles.without_side(value) in table.frame for table in tables)
        for name in [value] if whole else filter(None, roles.split_names([value])):
            if (bare := roles.without_side(name)) == name or name.startswith(side):
                names.append(bare)
    found = {table.find(name) for table in tables for name in names}
    if not intake.appending:
        found |= {find_column(tables, name, option, others)[1] for name in names}
    return {name for name in found if name is not None}


class EdgeChoices:
    def __init__(self, nodes: list[Table], edges: list[Table], intake: Intake) -> None:
        self.ignored = find_columns([*nodes, *edges], "ignore_columns", intake, "edges")
        self.categorical = find_columns([*nodes, *edges], "categorical_columns", intake, "edges")
        self.tables, self.edges = [*nodes, *edges], edges
        self.only = None
        if intake.options.edge_columns is not None:
            self.only = find_columns(edges, "edge_columns", intake, others=nodes)
        for option in _OF_EDGES[1:]:
            find_columns(edges or nodes, option, intake, others=nodes)


class Choices:
    def __init__(self, nodes: list[Table], shared: EdgeChoices, intake: Intake) -> None:
        self.kinds = intake.schema.nodes.kinds
        self.intake = intake
        self.ignored = find_columns(shared.tables, "ignore_columns", intake, "nodes")
        self.ignored |= {*intake.schema.nodes.named("label_time")}  # Also where it is left blank.
        self.categorical = find_columns(shared.tables, "categorical_columns", intake, "nodes")
        self.only = self.texts = None
        if intake.options.feature_columns is not None:
            self.only = find_columns(nodes, "feature_columns", intake, others=shared.edges)
        if intake.options.text_columns is not None:
            self.texts = find_columns(nodes, "text_columns", intake, others=shared.edges)
        for option in ("type_column", "time_column"):
            find_columns(nodes, option, intake, others=shared.edges)
        self._roles: dict[tuple[int, str], str] = {}

    def is_free(self, table: Table, name: str) -> bool:
        """Whether a role may be guessed for this column."""
        named = name in self.ignored or name in self.categorical or name in (self.only or ())
        return (
            not (named or name in (self.texts or ()) or name in self.kinds)
            and (id(table), name) not in self._roles
        )

    def role_of(self, table: Table, name: str) -> str | None:
        return self._roles.get((id(table), name))

    def take(self, table: Table, name: str, role: str, note: str | None = None) -> None:
        earlier = self._roles.get((id(table), name))
        if earlier or name in (self.only or ()):
            raise InvalidInputError(
                f"Column {quote(name)} cannot be both the {role} and "
                f"{f'the {earlier}' if earlier else 'a feature'}. Name another column for one.",
                code="column_conflict",
            )
        self._roles[id(table), name] = role
        self.intake.record(table, name, role, note=note)

    def leave_out(self, table: Table, name: str, reason: str) -> None:
        self.take(table, name, "ignored", f"Left out: {reason}.")
        self.intake.warn(
            "column_left_out",
            f"Left out column {quote(name)} of {table.title}: {reason}. Name it in feature_columns "
            "to use it.",
        )

    def use_of(self, table: Table, name: str) -> Use | None:
        """How a column becomes a feature, or None if it does not."""
        if (id(table), name) in self._roles:
            return None
        if name in self.kinds:
            return None if self.kinds[name] == "ignored" else "as before"
        if name in (self.texts or ()):
            return "text"
        if name in self.ignored or (self.only is not None and name not in self.only):
            self.intake.record(table, name, "ignored", note="Left out by the options.")
            return None
        if name in self.categorical:
            return "category"
        if self.only is not None:
            return "wanted"
        if roles.is_index(name):
            self.take(table, name, "ignored", "Left out: it is a row index.")
        elif roles.key(name) in _NEVER_FEATURES:
            self.leave_out(table, name, "its name says that it is an id, a label or a split")
        else:
            return "auto"
        return None
