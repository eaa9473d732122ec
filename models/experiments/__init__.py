"""Controlled comparisons: biased labels, corrupted features, and the table of their effects."""
