"""Streams: a model at work on a graph that grows, with a log of every decision."""

from datetime import date, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from steadygraph.config.base import Strict, documented
from steadygraph.schemas.common import (
    EXAMPLE_GRAPH_ID,
    EXAMPLE_JOB_ID,
    EXAMPLE_MODEL_ID,
    EXAMPLE_TIME,
    Message,
    Resource,
)
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.reasons import MOST_EXPLAINED, Explanation
from steadygraph.schemas.review import Interval
from steadygraph.schemas.verdicts import MAX_NOTE_LENGTH, MAX_REVIEWER_LENGTH

MAX_EVENTS = 10_000
MAX_EVENT_BYTES = 16 * 2**20
SHOWN_DAYS = 90

_ROW = {"id": "pay-9001", "time": EXAMPLE_TIME, "card": "c-17", "merchant": "m-4", "amount": 12.5}
_HOOK = "https://hooks.example.com/alerts"


class Attributed(Strict):
    """What the history keeps of a change."""

    why: str | None = documented("The reason.", "Fewer alerts.", None, max_length=MAX_NOTE_LENGTH)
    by: str | None = documented(
        "Who asks, unless the API key has a name.", "ana", None, max_length=MAX_REVIEWER_LENGTH
    )


class StreamPatch(Attributed):
    """A change to a stream. What is left out stays."""

    model_id: str | None = documented(
        "The id or name of the model that scores from now on.", "fraud-latest", None, max_length=200
    )
    threshold: float | None = documented(
        "The lowest risk of an alert, also under later models. With null, each model's own.",
        0.5,
        None,
        ge=0,
        le=1,
    )
    webhook_url: str | None = documented(
        "Called with the alerts. The operator must have listed its host.",
        _HOOK,
        None,
        max_length=2000,
    )

    @model_validator(mode="after")
    def _keeps_a_model(self) -> Self:
        if self.model_id is None and "model_id" in self.model_fields_set:
            raise ValueError("a stream needs a model, so model_id cannot be null")
        return self


class NewStream(StreamPatch):
    """A stream to start."""

    name: str = documented(
        "Its name in URLs: letters, digits, spaces, `_`, `.` and `-`.",
        "cards",
        max_length=100,
        pattern=r"^\w[\w .-]*$",
    )
    model_id: str = documented("The id or name of its model.", "fraud-latest", max_length=200)
    graph_id: str | None = documented(
        "The history that it starts with; left out, the model's graph.",
        EXAMPLE_GRAPH_ID,
        None,
        max_length=200,
    )


class NewEvents(Strict):
    """Events to store and score: all of them, or none if one is wrong."""

    items: list[dict[str, Any]] = documented(
        "Rows as in the uploaded table. For a model of accounts, edges.",
        [_ROW],
        min_length=1,
        max_length=MAX_EVENTS,
    )
    explain: bool = documented(
        f"Add `explanation` to each decision, for at most {MOST_EXPLAINED} rows.", False, False
    )


class Decision(Resource):
    """The answer on one event, or on one end of an edge. It never changes."""

    id: str = documented("The event's id; for an edge, that of the account.", "pay-9001")
    risk: float | None = documented("The chance that it is of the positive class.", 0.93)
    alert: bool = documented("Whether the risk reached the threshold.", True)
    threshold: float = documented("The threshold at that moment.", 0.41)
    model_id: str = documented("The model that gave the risk.", EXAMPLE_MODEL_ID)
    explanation: Explanation | None = documented("If it was sent with `explain`.", None, None)


class Decisions(Resource):
    """The answer to a request of events."""

    items: list[Decision] = documented("One for each event; for an edge, source then target.", [])
    warnings: list[Message] = documented("What was guessed or passed over.", [], [])


class RecordedDecision(Decision):
    """A decision in a stream's log, with what has become known since."""

    position: int = documented("Its place in the log, from 1.", 1742)
    created_at: datetime = documented("When it was given.", EXAMPLE_TIME)
    time: str | float | None = documented("The event's own time.", EXAMPLE_TIME, None)
    label: str | None = documented("The verdict on it, else the label in its row.", "fraud", None)
    row: dict[str, Any] = documented("The event, as it was read.", _ROW)


class DecisionFilter(BaseModel):
    """Which decisions to list. One must meet every condition given."""

    id: list[str] | None = documented(
        "Only those on these ids; repeat it for several.", ["pay-9001"], None, max_length=1000
    )
    alert: bool | None = documented("Only the alerts, or only the others.", True, None)
    labelled: bool | None = documented("Only those with a label, or without.", False, None)
    since: datetime | None = documented(
        "Only those given from this time on; UTC by default.", EXAMPLE_TIME, None
    )
    sort: Literal["created_at", "-created_at", "risk", "-risk"] = documented(
        "With `-`, the newest or riskiest come first.", "-risk", "created_at"
    )


class Figures(Resource):
    """What a stream decided in some period, and what came of it."""

    events: int = documented("Events taken, without those sent again.", 52_000)
    alerts: int = documented("Decisions that were alerts.", 310)
    alert_rate: float | None = documented("Their share of all decisions.", 0.006, None)
    settled_alerts: int = documented("Alerts with a verdict or a ripe label.", 200)
    confirmed_alerts: int = documented("Those of them that are positive.", 150)
    precision: float | None = documented("The share of the settled that are positive.", 0.75, None)
    missed: int = documented("Decisions that were no alert, and turned out positive.", 40)
    drift: list[FeatureDrift] = documented("Features that moved since training.", [], [])


class StreamDay(Figures):
    """One day of a stream."""

    day: date = documented("In UTC: by the events' dates, or else by their arrival.", "2026-01-15")
    ripe: bool = documented("Whether the label delay has passed for all of it.", True)


class Stream(Figures):
    """A stream, with its figures since it began. Its drift is that of the latest events."""

    name: str = documented("Its name.", "cards")
    model_id: str = documented("The model that scores its events.", EXAMPLE_MODEL_ID)
    threshold: float = documented("The lowest risk of an alert.", 0.41)
    fixed_threshold: bool = documented("Whether that was set, and is not the model's own.", False)
    graph_id: str = documented("The graph that it started from.", EXAMPLE_GRAPH_ID)
    scores: str = documented("`events`, or `accounts` if each row is an edge.", "events")
    classes: list[str] = documented("The classes that a verdict may name.", ["fraud", "genuine"])
    positive_class: str = documented("The class that `risk` is about.", "fraud")
    label_delay: str | float | None = documented("How long a label takes to ripen.", "P14D", None)
    verdicts: int = documented("Entries in its log of verdicts.", 230)
    webhook_url: str | None = documented("Where its alerts go.", _HOOK, None)
    retraining: str | None = documented("Its unfinished retraining job.", EXAMPLE_JOB_ID, None)
    created_at: datetime = documented("When it began.", EXAMPLE_TIME)
    days: list[StreamDay] = documented(f"The last {SHOWN_DAYS} with events, oldest first.", [])


class StreamChange(Resource):
    """An entry of a stream's history: the model and the threshold from then on."""

    created_at: datetime = documented("When it took effect.", EXAMPLE_TIME)
    model_id: str = documented("The model.", EXAMPLE_MODEL_ID)
    threshold: float = documented("The threshold.", 0.41)
    by: str | None = documented("Who asked for it.", "ana", None)
    why: str | None = documented("The reason.", "Fewer alerts.", None)
    job_id: str | None = documented("The retraining that led to it.", EXAMPLE_JOB_ID, None)
    position: int = documented("How many decisions the log had then.", 52_000)


class Retraining(Attributed):
    """A request to train a stream's model again."""

    promote: bool = documented("With false, only compare.", True, True)


class Comparison(Resource):
    """A retrained model beside a stream's recorded decisions, on rows that it did not learn."""

    metric: str = documented("What the figures are.", "auprc", "auprc")
    champion: float | None = documented("Of the recorded risks; null on too few rows.", 0.61, None)
    challenger: float | None = documented("Of the new model's, before its refit.", 0.68, None)
    difference: Interval | None = documented(
        "Challenger less champion.", {"estimate": 0.07, "low": 0.02, "high": 0.11}, None
    )
    rows: int = documented("The latest ripe rows that were compared.", 9000)
    positives: int = documented("How many of them are positive.", 85)
    promoted: bool = documented("Whether the stream went over to the new model.", True, False)
    reason: str = documented("Why, or why not.", "The new model is no worse.")
