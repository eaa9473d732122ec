"""What a reviewer asks of a finished job: why, who else, and what to label next."""

from typing import Literal

from pydantic import BaseModel

from steadygraph.config.base import documented
from steadygraph.schemas.common import Message, Resource

Cell = bool | int | float | str | None
SuggestionReason = Literal["high_risk", "uncertain", "unlike_labelled", "random"]


class Group(Resource):
    """A ring: risky nodes that are linked, directly or through nodes that they share."""

    id: str = documented("Its name within this job.", "ring-1")
    size: int = documented("How many members it has.", 3)
    risk: float = documented(
        "The sum of the members' risks over `size` + 1; a known positive counts as 1.", 0.71
    )
    members: list[str] = documented("Their ids, the riskiest first.", ["acct-7", "acct-90", "a-3"])
    known_members: list[str] = documented(
        "The members known to be positive, by a label or a verdict.", ["acct-90"]
    )
    via: list[str] = documented(
        "Up to 100 nodes that join members without being one, such as a card.", ["card-12"]
    )
    edge_rows: int = documented("Edge rows among the members and `via`.", 14)
    flow: float | None = documented(
        "The sum of `flow_column`, without signs, over those rows, or over the members if it is "
        "theirs. Null if they are in several currencies.",
        9120.5,
    )
    flows: dict[str, float] = documented("That sum in each currency.", {"EUR": 9120.5}, {})
    flow_column: str | None = documented("The amount or weight; null if there is none.", "amount")


class SubgraphNode(Resource):
    """A node of a neighbourhood, with the job's scores."""

    id: str = documented("The node's id.", "acct-7")
    hops: int = documented("Its distance from the nearest node asked for.", 1)
    type: str | None = documented("Its type.", "account")
    label: str | None = documented("Its label, or its latest verdict.", "fraud")
    degree: int = documented("Its neighbours in the whole graph.", 4)
    prediction: str | None = documented("The most probable class.", "fraud")
    confidence: float | None = documented("The probability of that class.", 0.91)
    risk: float | None = documented("The probability of the positive class.", 0.91)
    alert: bool | None = documented("Whether the risk reaches the threshold.", True)
    anomaly_score: float | None = documented("From 0 to 1; higher is more suspect.", 0.4)


class SubgraphEdge(Resource):
    """An edge row, as it was sent."""

    source: str = documented("The id at its start.", "acct-7")
    target: str = documented("The id at its end.", "acct-90")
    type: str | None = documented("Its type.", "transfer")
    time: float | str | None = documented("A date in UTC, or a number.", "2026-01-15T09:30:00Z")
    attributes: dict[str, Cell] = documented("Its other columns.", {"amount": 120.5})


class Subgraph(Resource):
    """A bounded neighbourhood."""

    directed: bool = documented("Whether source and target differ in meaning.", True)
    truncated: bool = documented("Whether a limit left out nodes or edge rows.", False)
    warnings: list[Message] = documented("What was left out.", [], [])
    nodes: list[SubgraphNode] = documented("The nearest first, then the riskiest.", [])
    edges: list[SubgraphEdge] = documented("The rows among them, in the order sent.", [])


class Suggestion(Resource):
    """A node drawn for review."""

    id: str = documented("The node's id.", "acct-1041")
    reason: SuggestionReason = documented("The part of the batch that it was drawn for.", "random")
    inclusion_probability: float = documented("Its exact chance to be in the batch.", 0.02)
    risk: float | None = documented("The probability of the positive class.", 0.31)


class Suggestions(Resource):
    """What is left to review of a job's batch."""

    items: list[Suggestion] = documented("In random order: review them from the top.", [])
    total: int = documented("How many of the batch have no verdict yet.", 50)
    drawn: int = documented("How many the batch has.", 50)
    population: int = documented("The unlabelled nodes that it was drawn from.", 18_000)
    recorded: bool = documented(
        "Whether the draw is on record, so that its verdicts give weights and estimates. "
        "A read key records none.",
        True,
    )


class Interval(Resource):
    """An estimate with its 90% interval."""

    estimate: float = documented("The estimate.", 0.021)
    low: float = documented("The interval's lower end.", 0.012)
    high: float = documented("Its upper end.", 0.034)


_INTERVAL = {"estimate": 0.021, "low": 0.012, "high": 0.034}
_COUNT = {"estimate": 380, "low": 220, "high": 610}


class Expected(Resource):
    """What a job's risks say of the nodes that it had no label for."""

    population: int = documented("The nodes that have a risk and no label.", 18_000)
    positives_left: Interval = documented("How many of them are positive.", _COUNT)
    base_rate: Interval = documented("That as a share of them.", _INTERVAL)
    precision: Interval | None = documented("Of the alerts there, if any.", _INTERVAL, None)
    recall: Interval | None = documented("Of the alerts there.", _INTERVAL, None)
    doubt: list[float] | None = documented(
        "The lowest and highest factor by which the calibration may miss the count.",
        [0.6, 1.5],
        None,
    )


class Estimates(Resource):
    """What to expect of the nodes that a job had no label for, given today's verdicts."""

    basis: Literal["model", "sample"] | None = documented(
        "`model`, the job's risks, until a drawn batch has been reviewed; then `sample`. Null for "
        "a job that has neither.",
        "sample",
        None,
    )
    from_model: list[str] = documented(
        "The figures that no batch supports yet, which come from the risks.", ["recall"], []
    )
    population: int = documented("The nodes of the labelled types without a label.", 18_000)
    batches: int = documented("The batches that the figures rest on.", 3)
    reviewed: int = documented("Their verdicts.", 150)
    positive_class: str | None = documented("The class that is looked for.", "fraud")
    base_rate: Interval | None = documented("Its share of the population.", _INTERVAL, None)
    positives_left: Interval | None = documented(
        "How many of them have no verdict yet.", {"estimate": 380, "low": 220, "high": 610}, None
    )
    precision: Interval | None = documented("Of this job's alerts there.", _INTERVAL, None)
    recall: Interval | None = documented("Of this job's alerts there.", _INTERVAL, None)
    accuracy: Interval | None = documented("Of this job's predictions there.", _INTERVAL, None)
    class_shares: dict[str, Interval] = documented(
        "Each class's share of the population.", {"fraud": _INTERVAL}, {}
    )
    warnings: list[Message] = documented("What limits the figures.", [], [])


class Stratum(BaseModel):
    """A part of the unlabelled nodes, within which each had the same chance to be drawn."""

    reason: SuggestionReason
    alert: bool
    size: int
    drawn: int


class DrawnBatch(BaseModel):
    """The stored record of one draw. `ids`, `nodes` and `stratum_of` are in the order shown."""

    verdicts: int
    """The length of the graph's log at the time."""
    types: list[int]
    """The codes of the node types that it was drawn from."""
    strata: list[Stratum]
    ids: list[str]
    nodes: list[int]
    stratum_of: list[int]

    @property
    def chances(self) -> list[float]:
        return [self.strata[at].drawn / self.strata[at].size for at in self.stratum_of]
