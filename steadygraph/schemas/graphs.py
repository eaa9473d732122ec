"""Stored graphs and their profiles."""

from datetime import datetime
from typing import Any, Self

from pydantic import model_validator

from steadygraph.config.base import documented
from steadygraph.config.money import find_amount, find_currency
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, EXAMPLE_TIME, Message, Resource
from steadygraph.schemas.nodes import UploadedEdge, UploadedNode


class ColumnReading(Resource):
    """How one column of the upload was read."""

    table: str = documented("`nodes` or `edges`; a features table counts as nodes.", "nodes")
    file: str = documented("The file or sheet that it came from.", "accounts.csv", "")
    name: str = documented("The name to use in the upload's options.", "balance")
    role: str = documented(
        "`id`, `label`, `split`, `feature` or `ignored`; of edges also `source`, `target`, "
        "`weight`, `type`, `time`, `time_part` or `attribute`; of labels also `label_time`, "
        "`selection` or `remark`; of events also `entity`, `amount` or `currency`.",
        "feature",
    )
    kind: str | None = documented(
        "For a feature: `number`, `boolean`, `category`, `date`, `vector`, `tags` or `text`.",
        "number",
        None,
    )
    examples: list[str] = documented("Its first few distinct values.", ["1250.5", "80"], [])
    missing: int = documented("Cells without a value.", 3, 0)
    distinct: int | None = documented("A category's or entity's number of values.", 12, None)
    width: int | None = documented("A vector's length.", 1433, None)
    note: str | None = documented("How it is scaled, or why it is left out.", "Standardised.", None)


class EventReading(Resource):
    """What the columns of a table of events were taken for."""

    noun: str = documented("What a row is called, and the type of its node.", "payment")
    id: str | None = documented("The column of ids; null if rows are numbered.", "id", None)
    time: str | None = documented("The column of times.", "time", None)
    amount: str | None = documented("The column of money.", "amount", None)
    currency: str | None = documented("The column of its unit.", "currency", None)
    label: str | None = documented("The column of classes.", "is_fraud", None)
    entities: dict[str, str] = documented(
        "Each entity column with its id space. An entity's id is `SPACE:value`.", {"card": "card"}
    )
    sender: str | None = documented("The entity that the money leaves.", "payer", None)
    receiver: str | None = documented("The entity that it reaches.", "payee", None)
    columns: list[str] = documented("All of the table's, in order.", ["id", "time", "card"])


class DegreeBin(Resource):
    """The nodes whose degree lies in a range."""

    low: int = documented("The lowest degree in the bin.", 4)
    high: int = documented("The highest degree in the bin.", 7)
    nodes: int = documented("How many nodes have such a degree.", 876)


class Degrees(Resource):
    """How many neighbours the nodes have."""

    mean: float = documented("The mean degree.", 3.9)
    median: float = documented("The median degree.", 3)
    max: int = documented("The highest degree.", 168)
    histogram: list[DegreeBin] = documented("Bins that double in width, from degree 0.", [])


class Profile(Resource):
    """What a graph holds."""

    nodes: int = documented("Number of nodes.", 2708)
    edges: int = documented("Distinct unordered pairs, without self-loops.", 5278)
    edge_rows: int | None = documented(
        "Edge rows as sent, with repeats and self-loops. Pairs, if only those were kept.",
        5429,
        None,
    )
    directed: bool = documented("Whether source and target differ in meaning.", True, False)
    node_types: dict[str, int] = documented("Nodes of each type.", {"account": 2708}, {})
    type_column: str | None = documented("The column that gives a node's type.", "kind", None)
    edge_types: dict[str, int] = documented("Edge rows of each type.", {"transfer": 5429}, {})
    time_range: tuple[float, float] | tuple[str, str] | None = documented(
        "The first and last time of any node or edge: numbers, or ISO 8601 in UTC.",
        ["2026-01-05", "2026-03-29"],
        None,
    )
    amount_column: str | None = documented("The edge column taken for money.", "amount", None)
    currency_column: str | None = documented("The one taken for its unit.", "currency", None)
    events: EventReading | None = documented("Set if each row of a table is a node.", None, None)
    features: int = documented("The nodes' own model inputs, with categories spelled out.", 1433)
    labelled: int = documented("Nodes with a label.", 2708)
    classes: dict[str, int] = documented("Nodes in each class.", {"Theory": 351})
    isolated: int = documented("Nodes without an edge.", 0)
    homophily: float | None = documented(
        "Share of the edges between labelled nodes that join one class.", 0.81, None
    )
    weighted: bool = documented("Whether any edge weighs other than 1.", False, False)
    structural_features: bool = documented(
        "Whether the features are made from the edges, as the upload had none.", False, False
    )
    split: dict[str, int] | None = documented(
        "Nodes in each part; null if each job draws its own split.", {"train": 140}, None
    )
    degrees: Degrees | None = documented("The distribution of degrees.", None, None)
    components: int | None = documented("Number of connected components.", 78, None)
    largest_component: int | None = documented("Nodes in the largest one.", 2485, None)
    columns: list[ColumnReading] = documented(
        "How columns were read: the first 200, with features last.", [], []
    )
    sheets: list[str] = documented("The sheets of the workbooks last sent.", ["Payments"], [])
    options: dict[str, Any] = documented(
        "The upload options that an append inherits.", {"decimal": "comma"}, {}
    )
    column_count: int = documented("Number of columns, listed or not.", 8, 0)

    @model_validator(mode="after")
    def _fill_what_earlier_releases_left_out(self) -> Self:
        if self.edge_rows is None:
            object.__setattr__(self, "edge_rows", self.edges)
        if "amount_column" not in self.model_fields_set:
            used = [own for own in self.columns if own.role in ("attribute", "weight")]
            numbers, others = (
                [own.name for own in used if own.kind == kind] for kind in ("number", "category")
            )
            amount = find_amount(numbers)
            object.__setattr__(self, "amount_column", amount)
            object.__setattr__(
                self, "currency_column", amount and find_currency(amount, numbers, others)
            )
        return self


class Sample(Resource):
    """The first rows of an upload, as they were read."""

    nodes: list[UploadedNode] = documented("The first nodes, with up to 200 attributes each.", [])
    edges: list[UploadedEdge] = documented("The first edge rows.", [])


class GraphInfo(Resource):
    """A stored graph. It never changes."""

    id: str | None = documented("The graph's id; null in a dry run.", EXAMPLE_GRAPH_ID)
    name: str = documented("The name given at upload, or the file's.", "accounts")
    version: int = documented("1 for an upload, and one more with each append.", 1, 1)
    parent_id: str | None = documented(
        "The version before it or, once that is deleted, the nearest that remains.",
        EXAMPLE_GRAPH_ID,
        None,
    )
    created_at: datetime = documented("When it was stored.", EXAMPLE_TIME)
    profile: Profile = documented("What it holds.", {"nodes": 2708, "edges": 5278})
    warnings: list[Message] = documented("Every repair made while reading it.", [])
    sample: Sample | None = documented("In a dry run: the first rows, as read.", None, None)
