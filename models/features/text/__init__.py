"""Sentence-embedding models for columns of prose. They need the `text` extra."""
