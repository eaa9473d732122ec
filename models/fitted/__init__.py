"""Estimators: what a fit leaves, and its files."""
