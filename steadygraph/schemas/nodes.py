"""A job's findings for single nodes."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from steadygraph.config.base import documented
from steadygraph.schemas.common import EXAMPLE_TIME, Message, Resource
from steadygraph.schemas.reasons import Explanation

SplitName = Literal["train", "val", "test"]

NUMERIC_FIELDS = (
    "degree",
    "confidence",
    "sample_weight",
    "beta",
    "residual",
    "anomaly_score",
    "label_suspicion",
    "risk",
    "expected_loss",
)
OTHER_ORDERS = ("new_alert", "time", "amount")
"""Fields to sort by whose order is not stored. The last two are those of events."""
BY_PROBABILITY = "probability."

_TIME = "Its time: ISO 8601 in UTC if the upload had dates, else a number in the upload's unit."


class NodeRow(Resource):
    """One node. A field that the job does not produce is null."""

    id: str = documented("The node's id, as uploaded.", "acct-1041")
    label: str | None = documented("The label that the job knew.", "genuine", None)
    split: SplitName | None = documented("The node's part in this job.", "train", None)
    degree: int = documented("How many neighbours it has.", 4)
    prediction: str | None = documented("The most probable class.", "fraud", None)
    confidence: float | None = documented("The probability of that class.", 0.91, None)
    probabilities: dict[str, float] | None = documented(
        "The probability of each class.", {"fraud": 0.91, "genuine": 0.09}, None
    )
    sample_weight: float | None = documented(
        "The debiasing weight, scaled to mean 1; null outside the training set.", 1.2, None
    )
    beta: float | None = documented(
        "From 0 (judged by its own features) to 1 (judged by its neighbours).", 0.97, None
    )
    residual: float | None = documented("The unclipped norm behind AMP's β.", 14.2, None)
    anomaly_score: float | None = documented("From 0 to 1; higher is more suspect.", 0.98, None)
    flagged: bool | None = documented("Whether the score passes the threshold.", True, None)
    guarded: bool | None = documented(
        "Whether its features were kept out of propagation as far from any seen.", False, None
    )
    reasons: list[str] | None = documented(
        "Why the node stands out, in words.", ["All of its features are zero."], None
    )
    label_suspicion: float | None = documented(
        "For training nodes, from 0 to 1; higher means the label is more likely wrong.", 0.88, None
    )
    suggested_label: str | None = documented(
        "For a training node whose label is suspect: the likelier class.", "fraud", None
    )
    type: str | None = documented("The kind of node, if the graph has kinds.", "account", None)
    risk: float | None = documented(
        "The calibrated probability of the positive class; null without one.", 0.93, None
    )
    alert: bool | None = documented("Whether the risk reaches the job's threshold.", True, None)
    verdict: str | None = documented(
        "The current verdict, even one given after the job ended.", "fraud", None
    )
    expected_loss: float | None = documented(
        "For an event: its risk times its amount without a sign, in its own currency.", 93.0, None
    )
    new_alert: bool | None = documented(
        "Whether it is an alert, and was none in the job before on this line of graphs.", True, None
    )


class Event(Resource):
    """What a row of a table of events says."""

    time: float | str | None = documented(_TIME, EXAMPLE_TIME)
    amount: float | None = documented("Its money.", 100.0)
    currency: str | None = documented("The money's unit, if the table has one.", "EUR")
    entities: dict[str, str | None] = documented(
        "The id of the node that it names in each entity column.", {"card": "card:c17"}
    )


class ExplainedRow(NodeRow):
    """One node, with why it was scored so if that was asked."""

    event: Event | None = documented(
        "Present only for an event.", None, None, exclude_if=lambda value: value is None
    )
    explanation: Explanation | None = documented(
        "Present only with `explain`.", None, None, exclude_if=lambda value: value is None
    )


class NodeDetail(ExplainedRow):
    """One node with its neighbours."""

    neighbours: list[NodeRow] = documented(
        "Its neighbours, the most suspect first; `degree` tells how many there are in all.",
        [{"id": "acct-7", "degree": 2}],
    )


class Predictions(Resource):
    """The answer to an online prediction."""

    items: list[ExplainedRow] = documented(
        "One row for each node sent, in order.", [{"id": "acct-new", "degree": 2}]
    )
    warnings: list[Message] = documented("Repairs and doubts about the input.", [], [])


class UploadedNode(Resource):
    """A node as it was read from the upload."""

    id: str = documented("The node's id.", "acct-1041")
    label: str | None = documented("Its label.", "genuine")
    split: SplitName | None = documented("Its split, if the upload gave one.", "train")
    degree: int = documented("How many neighbours it has.", 4)
    attributes: dict[str, float | str | list[str] | None] = documented(
        "Its features by name, before scaling; null where one is missing.",
        {"age": 31, "country": "DE"},
    )
    type: str | None = documented("Its kind, if the graph has kinds.", "account", None)
    time: float | str | None = documented(_TIME, EXAMPLE_TIME, None)
    label_time: float | str | None = documented("When its label became known.", EXAMPLE_TIME, None)
    remark: str | None = documented("What its label said beyond the class.", "mule", None)


class UploadedEdge(Resource):
    """An edge row as it was read from the upload."""

    source: str = documented("The id of the node that it leaves.", "acct-1041")
    target: str = documented("The id of the node that it reaches.", "acct-7")
    type: str | None = documented("Its kind, if edges have kinds.", "transfer", None)
    time: float | str | None = documented(_TIME, EXAMPLE_TIME, None)
    attributes: dict[str, Any] = documented(
        "Its other columns by name, the weight among them; empty cells are left out.",
        {"amount": 250.5, "channel": "card"},
    )


class NodeFilter(BaseModel):
    """Which nodes to list. A node must meet every condition given."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: list[str] | None = documented("Only these nodes; repeat it for several.", ["acct-7"], None)
    neighbours_of: str | None = documented("Only the neighbours of this node.", "acct-7", None)
    search: str | None = documented(
        "Only ids that contain this text, in any case.", "acct-10", None, max_length=1000
    )
    flagged: bool | None = documented("Only flagged, or only unflagged nodes.", True, None)
    guarded: bool | None = documented("Only guarded, or only unguarded nodes.", True, None)
    split: SplitName | None = documented("Only nodes of this split.", "test", None)
    label: str | None = documented("Only nodes with this label.", "genuine", None)
    prediction: str | None = documented("Only nodes with this prediction.", "fraud", None)
    min_score: float | None = documented("The lowest `anomaly_score`.", 0.9, None, ge=0, le=1)
    tested: bool | None = documented(
        "Only the nodes behind the test metrics; with positives only, some have no label.",
        True,
        None,
    )
    labelled: bool | None = documented(
        "Only nodes with a label or a verdict, or only those with neither.", False, None
    )
    alert: bool | None = documented("Only alerts, or only nodes below the threshold.", True, None)
    type: str | None = documented("Only nodes of this kind.", "account", None)
    verdict: str | None = documented("Only nodes with this current verdict.", "fraud", None)
    min_risk: float | None = documented("The lowest `risk`.", 0.5, None, ge=0, le=1)
    new_alert: bool | None = documented("Only new alerts, or only the other nodes.", True, None)
    min_expected_loss: float | None = documented("The lowest `expected_loss`.", 50, None)
    currency: str | None = documented("Only events in this currency.", "EUR", None)
    entity: str | None = documented("Only the events that name this node.", "card:c17", None)
    entity_column: str | None = documented("Only those that name it in this column.", "card", None)
    before: str | None = documented("Only the events that came before this one.", "pay-41", None)


EntityOrder = Literal[
    "risk", "expected_loss", "events", "known_cases", "open", "alerts", "new_alerts", "id",
    "-risk", "-expected_loss", "-events", "-known_cases", "-open", "-alerts", "-new_alerts", "-id",
]  # fmt: skip


class EntityFilter(BaseModel):
    """Which entities to list."""

    by: list[str] | None = documented(
        "An entity column, by default the first. Repeat it for both sender and receiver.",
        ["card"],
        None,
        max_length=20,
    )
    sort: EntityOrder = documented(
        "A field to sort by, descending with a leading `-`. With several currencies, "
        "`expected_loss` goes by the largest of an entity's sums.",
        "-expected_loss",
        "-risk",
    )
    search: str | None = documented("Only values with this text, in any case.", "c17", None)
    tested: bool = documented("Take the test events in place of the open ones.", False, False)


class EntityRow(Resource):
    """A card, merchant or other entity, with the sums of its events."""

    id: str = documented("Its node's id.", "card:c17")
    risk: float | None = documented("The highest among its open events.", 0.93)
    value: str = documented("Its name in the table.", "c17")
    events: int = documented("All the events that name it.", 41)
    known_cases: int = documented("Those that are positive, by a label or a verdict.", 2)
    open: int = documented("Those that have neither.", 12)
    alerts: int = documented("The alerts among its open events.", 3)
    new_alerts: int = documented("The new ones among those.", 1)
    expected_loss: float | None = documented(
        "The sum over its open events. Null if they are in several currencies.", 250.5
    )
    expected_losses: dict[str, float] = documented("That sum in each currency.", {"EUR": 250.5})


class CurvePoint(Resource):
    """What one threshold gives on the test nodes, or is expected to give on the unlabelled."""

    threshold: float = documented("The lowest risk that raises an alert.", 0.62)
    alerts: int = documented("How many of the nodes reach it.", 40)
    precision: float = documented("The share of those that are positive.", 0.85)
    recall: float = documented("The share of all positives that is among them.", 0.68)


class Histogram(Resource):
    """How one field's values are spread."""

    edges: list[float] = documented("Bin borders, one more than `counts`.", [0.0, 0.5, 1.0])
    counts: list[int] = documented("Nodes in each bin.", [2650, 58])


_EXAMPLE_HISTOGRAM = {"edges": [0.0, 0.5, 1.0], "counts": [2650, 58]}


class Histograms(Resource):
    """The spread of a job's scores; null for a field that it does not produce."""

    anomaly_score: Histogram | None = documented("Of all nodes.", _EXAMPLE_HISTOGRAM)
    beta: Histogram | None = documented("Of all nodes.", _EXAMPLE_HISTOGRAM)
    confidence: Histogram | None = documented("Of all nodes.", _EXAMPLE_HISTOGRAM)
    sample_weight: Histogram | None = documented("Of the training nodes.", _EXAMPLE_HISTOGRAM)
    label_suspicion: Histogram | None = documented("Of the training nodes.", _EXAMPLE_HISTOGRAM)
    risk: Histogram | None = documented("Of the nodes that have one.", _EXAMPLE_HISTOGRAM, None)
