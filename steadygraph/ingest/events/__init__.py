"""A table in which each row is a node, linked to the entities that it names."""

from steadygraph.ingest.events.rows import EventRows, convert, plain_rows

__all__ = ["EventRows", "convert", "plain_rows"]
