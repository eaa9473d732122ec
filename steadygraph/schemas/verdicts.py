"""What reviewers decided about nodes."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from steadygraph.config.base import Strict, documented
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, EXAMPLE_TIME, Message, Resource

MAX_VERDICTS = 100_000
MAX_VERDICT_BYTES = 16 * 2**20
MAX_NOTE_LENGTH = 2_000
MAX_REVIEWER_LENGTH = 200
WITHDRAWN = "withdrawn"


def _as_text(value: Any) -> Any:
    """An upload reads the id 7 as "7" and the class true as "true", so a verdict does too."""
    return str(value).lower() if isinstance(value, int) else value


Name = Annotated[str, BeforeValidator(_as_text)]


class NewVerdict(Strict):
    """A decision about one node, or without `label` a note on it."""

    id: Name = documented("The node's id.", "acct-7")
    label: Name | None = documented(
        "Its class; null withdraws the verdict before. Left out, only the note is saved.",
        "fraud",
        None,
    )
    note: str | None = documented(
        "Why.", "Confirmed by the bank.", None, max_length=MAX_NOTE_LENGTH
    )
    by: str | None = documented(
        "Who decided, unless the API key has a name.", "ana", None, max_length=MAX_REVIEWER_LENGTH
    )
    replaces: Name | None = documented(
        "The class or `entry` of the verdict that the caller saw, or null for none. If another "
        "now stands, the answer is a 409. Left out, there is no check.",
        "fraud",
        None,
    )

    @property
    def note_only(self) -> bool:
        return "label" not in self.model_fields_set

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.note_only and not (self.note or "").strip():
            raise ValueError("give a label, null to withdraw a verdict, or a note")
        return self


class NewVerdicts(Strict):
    """Verdicts to add to a graph's log: all of them, or none if one is wrong."""

    items: list[NewVerdict] = documented(
        "In order; of two on one node, the later counts.",
        [{"id": "acct-7", "label": "fraud"}],
        min_length=1,
        max_length=MAX_VERDICTS,
    )


class VerdictOptions(BaseModel):
    """How to read a table of verdicts."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    label: str | None = documented("The class of every id in the table.", "fraud", None)
    id_column: str | None = documented("The column of node ids.", "account", None)
    label_column: str | None = documented("The column of verdicts.", "decision", None)
    note_column: str | None = documented("The column of notes.", "comment", None)
    by: str | None = documented(
        "Who decided, where the table does not say.", "ana", None, max_length=MAX_REVIEWER_LENGTH
    )
    encoding: str | None = documented(
        "The file's text encoding; guessed if not given.", "cp1252", None, max_length=40
    )


class VerdictFilter(BaseModel):
    """Which entries of a log to list. An entry must meet every condition given."""

    id: list[str] | None = documented(
        "Only those on these nodes; repeat it for several.", ["acct-7"], None, max_length=1000
    )
    search: str | None = documented(
        "Only those with this text, in any case, in `id`, `label`, `note` or `by`.",
        "bank",
        None,
        max_length=1000,
    )
    by: str | None = documented("Only those of this reviewer.", "ana", None)
    label: str | None = documented("Only the verdicts of this class.", "fraud", None)
    note_only: bool | None = documented("Only notes without a verdict, or all others.", False, None)
    since: datetime | None = documented("From this time on; UTC by default.", EXAMPLE_TIME, None)
    until: datetime | None = documented("Before this time.", "2030-01-01T00:00:00Z", None)
    sort: Literal["created_at", "-created_at"] = documented(
        "With `-`, the newest come first.", "-created_at", "created_at"
    )


class Verdict(Resource):
    """An entry of a graph's log of verdicts."""

    id: str = documented("The node's id.", "acct-7")
    label: str | None = documented("Its class; null withdraws the verdict before.", "fraud")
    note: str | None = documented("Why.", "Confirmed by the bank.", None)
    by: str | None = documented("Who decided.", "ana", None)
    created_at: datetime = documented("When it was recorded.", EXAMPLE_TIME)
    graph_id: str = documented("The version of the graph that it was given on.", EXAMPLE_GRAPH_ID)
    entry: str | None = documented("The entry's own id, for `replaces`.", "v_17", None)
    note_only: bool = documented("If so, `label` only repeats what stood then.", False, False)


class AddedVerdicts(Resource):
    """What one request added to the log."""

    items: list[Verdict] = documented("The new entries. Withdrawing nothing makes none.", [])
    total: int = documented("How many entries the log now has, notes aside.", 20)
    warnings: list[Message] = documented("What was guessed, skipped or overruled.", [], [])
