"""What the papers report."""

# Test accuracy in percent by graph: unbiased, light, medium and heavy bias (Fan et al. 2022).
_BIAS_TABLE = """
MLP        53.0 56.2 52.0 50.9   54.4 45.3 37.6 38.9   69.1 68.5 66.2 63.8
Planetoid  66.5 58.9 52.4 51.8   67.2 51.6 51.4 48.8   74.4 71.6 67.7 66.8
Chebyshev  74.1 71.2 70.1 68.1   72.3 65.4 62.8 59.2   74.5 73.6 68.6 67.3
SGC        77.9 78.0 78.0 75.3   72.4 67.8 67.3 62.0   78.1 78.8 75.6 68.0
APPNP      81.3 79.1 76.9 76.3   68.6 64.8 60.5 59.0   77.3 76.4 73.7 68.6
GNM-GCN    75.9 74.2 75.3 72.0   60.5 57.9 57.2 51.3   76.5 75.5 73.8 70.7
GNM-GAT    79.8 78.8 76.4 74.0   68.3 65.2 64.9 58.7   76.7 74.4 75.7 68.9
GCN        79.1 78.5 77.8 74.2   70.8 67.9 59.5 55.5   78.5 76.7 75.5 72.5
GCN-VD     79.8 79.5 78.6 75.2   71.2 68.4 66.8 64.1   78.9 77.3 77.3 74.0
GCN-DVD    79.5 79.6 78.9 75.6   71.3 69.1 67.7 65.0   78.7 77.4 77.5 75.4
GAT        81.0 80.7 80.2 75.8   72.2 70.3 66.8 64.8   77.1 76.7 75.8 70.7
GAT-VD     81.3 81.5 80.8 77.1   72.9 71.5 68.3 66.1   77.3 77.8 76.9 71.5
GAT-DVD    81.4 81.8 81.2 76.9   72.9 71.7 68.3 66.3   77.4 77.9 77.2 72.1
"""

BIAS = {
    (model, graph): [float(value) for value in values[4 * position : 4 * position + 4]]
    for model, *values in map(str.split, _BIAS_TABLE.strip().splitlines())
    for position, graph in enumerate(("cora", "citeseer", "pubmed"))
}

# The same with 1, 5 and 10 labels a class.
NELL = {"GCN": [44.2, 70.3, 76.2], "GCN-VD": [46.5, 74.2, 77.3], "GCN-DVD": [47.3, 73.6, 77.3]}

# Mean β of abnormal and of normal nodes (Liu et al. 2021).
BETA_UNDER_NOISE = {"cora": (0.998, 0.924), "citeseer": (0.988, 0.807), "pubmed": (0.996, 0.869)}
BETA_UNDER_ATTACK = {"cora": (0.987, 0.922), "citeseer": (0.930, 0.689), "pubmed": (0.959, 0.826)}
