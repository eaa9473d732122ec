"""Fills Numba's cache on two processes. Left to the tests, every service that starts beside
another would compile the same kernels again."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from steadygraph.config.model import ModelConfig
from steadygraph.config.params import Params
from steadygraph.graphs.synthetic import random_graph
from steadygraph.models.jobs.train import train
from steadygraph.models.jobs.warm_up import warm_up_networks
from steadygraph.models.serving.region import load_kernels
from steadygraph.models.training.dataset import prepare
from tests.support.ledgers import messy


def of_the_table():
    train(messy(0), ModelConfig(model="trees", params=Params(epochs=2)).resolved())


def of_the_networks():
    graph = random_graph(60, 120, 8, 3, 0)
    warm_up_networks(prepare(graph))
    train(graph, ModelConfig(model="airgnn", debias="dvd", params=Params(epochs=2)).resolved())
    load_kernels()


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        other = pool.submit(of_the_table)
        of_the_networks()
        other.result()
