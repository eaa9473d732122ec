"""Pay for loading kernels before the first job arrives."""

from dataclasses import replace

from scipy import sparse

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.training.dataset import Dataset, prepare
from steadygraph.models.training.loop import fit
from steadygraph.models.training.runtime import Runtime
from steadygraph.models.training.table import described


def warm_up(device: str = "cpu") -> None:
    """On a fresh install this compiles them, which takes half a minute; later it reads them."""
    dataset = prepare(random_graph(60, 120, 8, 3, 0))
    warm_up_networks(dataset, device)
    described(dataset, edge_activity=True)


def warm_up_networks(dataset: Dataset, device: str = "cpu") -> None:
    # Sparse features take every kernel that dense ones do, and a few more.
    features = replace(dataset.features, x=sparse.csr_array(dataset.features.x))
    for model in ("gcn", "airgnn"):
        config = ModelConfig(model=model, debias="dvd", params=Params(epochs=1)).resolved()
        fit(replace(dataset, features=features), config, Runtime(device=device))
