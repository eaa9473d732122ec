"""Trees, networks and their ensembles behind one protocol, and their files."""
