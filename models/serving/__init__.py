"""A stored model at work: whole graphs, single requests and explanations."""
