"""How to read an upload, and how large one may be."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from steadygraph.config.base import documented
from steadygraph.config.job import NAME_PATTERN


class UploadOptions(BaseModel):
    """Options arrive as query parameters or form fields, so text is converted."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = documented(
        "A name for the graph.", "accounts", None, max_length=200, pattern=NAME_PATTERN
    )
    id_column: str | None = documented("The column of node ids.", "account", None)
    label_column: str | None = documented("The column of classes.", "is_fraud", None)
    split_column: str | None = documented("The column of train, val and test.", "split", None)
    source_column: str | None = documented("The column of one end of an edge.", "payer", None)
    target_column: str | None = documented("The column of the other end.", "payee", None)
    weight_column: str | None = documented("The column of edge weights.", "amount", None)
    feature_columns: list[str] | None = documented(
        "Use only these columns as features; repeated or comma-separated.", ["age", "country"], None
    )
    ignore_columns: list[str] = documented(
        "Leave these columns out; repeated or comma-separated.", ["notes"], []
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
    decimal: Literal["point", "comma"] | None = documented(
        "The decimal mark, for values such as 1,234 that could have either.", "comma", None
    )
    day_first: bool | None = documented(
        "Whether 01/02/2026 is 1 February, where the other dates do not tell.", True, None
    )
    dry_run: bool = documented("Show how the upload is read without storing it.", True, False)


class Limits(BaseModel):
    """The most that one upload may hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_upload_bytes: int = 8 * 2**30
    max_expanded_bytes: int = 16 * 2**30
    max_expansion_ratio: int = 500
    """How many times its size an archive may unpack to, once that is over 1 GiB."""
    max_nodes: int = 20_000_000
    max_edges: int = 200_000_000
    max_features: int = 1_000_000
    max_classes: int = 1_000
    max_nesting: int = 64
