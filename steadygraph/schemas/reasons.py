"""Why a model scored a node as it did."""

from typing import Literal

from steadygraph.config.base import documented
from steadygraph.schemas.common import Resource
from steadygraph.schemas.review import Cell

FindingKind = Literal[
    "known", "passes", "loops", "burst", "new", "partners", "activity", "amounts", "timing", "mix",
    "crowd", "shared", "contacts", "identity", "profile", "own", "other",
]  # fmt: skip

MOST_EXPLAINED = 100
"""Nodes in one request."""
MOST_CITED = 100
_FACT = "received from 41 accounts; typical is 2"


class Finding(Resource):
    """The columns that are about one thing, and one fact about it that the rows bear out."""

    kind: FindingKind = documented("What it is about.", "partners")
    about: str | None = documented("The column, entity or kind of row, if any.", "card", None)
    title: str = documented("Its kind in words.", "Number of contacts")
    effect: float = documented("The sum of its columns' effects, in log-odds.", 2.31)
    text: str = documented("The fact, or that no single fact accounts for the effect.", _FACT)
    value: float | None = documented(
        "The fact's main figure. A time is in the graph's unit.", 41, None
    )
    typical: float | None = documented("That figure for a typical node of its type.", 2, None)
    rows: list[int] = documented(
        f"Up to {MOST_CITED} of the edge rows behind it, the latest, by their `row`.", [17, 90], []
    )
    row_count: int = documented("How many rows are behind it in all.", 41, 0)
    nodes: list[str] = documented("The events or contacts that it speaks of.", ["acct-7"], [])


class Contribution(Resource):
    """One column's part in a prediction."""

    name: str = documented(
        "The column, the node's own or made from its edges.", "number of senders"
    )
    value: Cell = documented("The node's value, in the upload's units; null if missing.", 41)
    effect: float = documented(
        "Its push in log-odds: toward `toward` if positive, away if negative.", 2.31
    )
    text: str = documented("Beside the typical value.", "number of senders: 41; typical is 2")
    finding: int | None = documented("The place in `findings` of the one that it is in.", 0, None)


class NeighbourEffect(Resource):
    """One neighbour's part in a prediction."""

    id: str = documented("The neighbour's id.", "acct-7")
    effect: float = documented("How far the log-odds fall without the edges to it.", 0.84)


class Explanation(Resource):
    """Why the model scored a node as it did."""

    toward: str = documented(
        "The class explained: the positive one, or without one the predicted.", "fraud"
    )
    note: str | None = documented(
        "Said where the model leaned more on the node's contacts than on its own columns.",
        "its profile does not fit its contacts, so it was judged by them",
        None,
    )
    why: str | None = documented("The main fact that raises it.", _FACT, None)
    baseline: float = documented(
        "The log-odds before anything is known of the node. The findings' effects add the rest.",
        -4.2,
        0.0,
    )
    findings: list[Finding] = documented(
        "What moved it, the largest effect first, and last the sum of all else.", [], []
    )
    contributions: list[Contribution] = documented(
        "The columns that moved it most, the largest effect first.",
        [{"name": "senders", "value": 41, "effect": 2.31, "text": "senders: 41"}],
    )
    neighbours: list[NeighbourEffect] = documented(
        "The neighbours that mattered, the largest effect first. Empty on a page of nodes.",
        [{"id": "acct-7", "effect": 0.8}],
    )
    paths: list[list[str]] = documented(
        "Shortest paths from the node to the nearest nodes known to be of that class.",
        [["acct-1041", "acct-7", "acct-90"]],
    )
