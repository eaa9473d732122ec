"""`model: auto`: train a few candidates that suit the graph, and blend the best."""
