"""Scoring a few new or changed nodes without running the model on the whole graph."""
