"""Stored graphs and their profiles."""

from datetime import datetime

from steadygraph.config.base import documented
from steadygraph.schemas.common import EXAMPLE_GRAPH_ID, EXAMPLE_TIME, Message, Schema


class Profile(Schema):
    """What a graph holds."""

    nodes: int = documented("Number of nodes.", 2708)
    edges: int = documented("Distinct unordered pairs, without self-loops.", 5278)
    features: int = documented("Number of features.", 1433)
    labelled: int = documented("Nodes with a label.", 2708)
    classes: dict[str, int] = documented("Nodes in each class.", {"Theory": 351})
    isolated: int = documented("Nodes without an edge.", 0)
    homophily: float | None = documented(
        "Share of the edges between labelled nodes that join one class.", 0.81, None
    )


class GraphInfo(Schema):
    """A stored graph. It never changes."""

    id: str | None = documented("The graph's id; null in a dry run.", EXAMPLE_GRAPH_ID)
    name: str = documented("The name given at upload, or the file's.", "accounts")
    created_at: datetime = documented("When it was stored.", EXAMPLE_TIME)
    profile: Profile = documented("What it holds.", {"nodes": 2708, "edges": 5278})
    warnings: list[Message] = documented("Every repair made while reading it.", [])
