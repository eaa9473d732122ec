"""The featurizer: what edges, events and prose say of a node."""
