"""A table in which each row is a node, linked to the entities that it names."""

from steadygraph.ingest.events.rows import EventRows, convert

__all__ = ["EventRows", "convert"]
