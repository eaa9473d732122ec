"""How to read an upload, and how large one may be."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from steadygraph.config.base import documented
from steadygraph.config.job import NAME_PATTERN

_TYPE_PATTERN = r"^[^\s:\x00-\x1f][^:\x00-\x1f]{0,59}$"


class UploadOptions(BaseModel):
    """Options arrive as query parameters or form fields, so text is converted."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = documented(
        "A name for the graph.", "accounts", None, max_length=200, pattern=NAME_PATTERN
    )
    id_column: str | None = documented("The column of node ids.", "account", None)
    label_column: str | None = documented("The column of classes.", "is_fraud", None)
    split_column: str | None = documented("The column of train, val and test.", "split", None)
    entity_columns: list[str] | None = documented(
        "The columns of events that name things which recur; repeated or comma-separated.",
        ["card", "merchant"],
        None,
    )
    sheets: list[str] | None = documented(
        "What sheets of a workbook hold, each as `NAME:PART`; repeated. A part is `events`, "
        "`nodes`, `edges`, `labels`, `features` or `ignored`.",
        ["Chargebacks:labels"],
        None,
    )
    source_column: str | None = documented("The column of one end of an edge.", "payer", None)
    target_column: str | None = documented("The column of the other end.", "payee", None)
    weight_column: str | None = documented("The column of edge weights.", "amount", None)
    amount_column: str | None = documented(
        "The column of an edge's or event's money.", "amount", None
    )
    currency_column: str | None = documented("The column of that money's unit.", "currency", None)
    label_time_column: str | None = documented(
        "The column of a `labels` part that says when each label became known.", "found_at", None
    )
    selection_column: str | None = documented(
        "The column of the chance that each labelled node had of being reviewed.", "chance", None
    )
    type_column: str | None = documented("The column of node types.", "kind", None)
    edge_type_column: str | None = documented("The column of edge types.", "channel", None)
    time_column: str | None = documented(
        "The column of node times: dates, or numbers in any one unit.", "opened", None
    )
    edge_time_column: str | None = documented("The column of edge times.", "paid_at", None)
    edge_columns: list[str] | None = documented(
        "Learn from only these edge attributes; repeated or comma-separated.", ["amount"], None
    )
    text_columns: list[str] | None = documented(
        "The node columns of free text to learn from; empty for none.", ["notes"], None
    )
    directed: bool | None = documented(
        "Whether source and target differ in meaning; told from the file if not given.", True, None
    )
    source_type: str | None = documented(
        "The type of every source, which is put before its id: `user:1`.",
        "user",
        None,
        pattern=_TYPE_PATTERN,
    )
    target_type: str | None = documented(
        "The type of every target, likewise.", "item", None, pattern=_TYPE_PATTERN
    )
    layout: Literal["edge_list", "adjacency_list", "adjacency_matrix"] | None = documented(
        "How a table lists the edges, where its content does not tell.", "adjacency_list", None
    )
    first_row: int | None = documented(
        "The number that edges give the first of nodes without ids: 0 or 1.", 1, None, ge=0, le=1
    )
    feature_columns: list[str] | None = documented(
        "Use only these columns as features; repeated or comma-separated.", ["age", "country"], None
    )
    ignore_columns: list[str] = documented(
        "Leave these columns out; repeated or comma-separated. `nodes:` or `edges:` before a name "
        "keeps it to that side.",
        ["notes"],
        [],
    )
    categorical_columns: list[str] = documented(
        "Read these columns as categories or tags, whatever they look like.", ["zip"], []
    )
    unlabelled: list[str] | None = documented(
        "Label values that mean 'no label'; repeated or comma-separated.", ["unknown"], None
    )
    unknown_nodes: Literal["error", "drop", "create"] = documented(
        "What to do with an edge to a node that the node table lacks.", "drop", "error"
    )
    missing: Literal["impute", "error"] = documented(
        "What to do with a missing feature value.", "impute", "impute"
    )
    header: bool | None = documented(
        "Whether tables have a row of column names; guessed if not given.", False, None
    )
    encoding: str | None = documented(
        "The text encoding of the files; guessed if not given.", "cp1252", None, max_length=40
    )
    decimal: Literal["point", "comma"] | None = documented(
        "The decimal mark, for values such as 1,234 that could have either.", "comma", None
    )
    day_first: bool | None = documented(
        "Whether 01/02/2026 is 1 February, where the other dates do not tell.", True, None
    )
    allow_repeat: bool = documented(
        "Keep edge rows that an earlier file or the graph already has.", True, False
    )
    branch: bool = documented("Append to a graph even if it has a later version.", True, False)
    dry_run: bool = documented("Show how the upload is read without storing it.", True, False)


class Limits(BaseModel):
    """The most that one upload may hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_upload_bytes: int = 16 * 2**30
    max_expanded_bytes: int = 32 * 2**30
    max_expansion_ratio: int = 500
    """How many times its size an archive may unpack to, once that is over 1 GiB."""
    max_nodes: int = 20_000_000
    max_edges: int = 200_000_000
    max_features: int = 1_000_000
    max_classes: int = 1_000
    max_nesting: int = 64
