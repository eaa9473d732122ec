"""A real store, with the least that it takes to stand in for an upload and a trainer's output."""

import pytest

from steadygraph.config.job import JobConfig
from steadygraph.config.model import ModelConfig
from steadygraph.schemas.models import ModelCard
from steadygraph.schemas.verdicts import NewVerdict
from steadygraph.settings import Settings
from steadygraph.store.store import Store

RESULT = {"kind": "train", "timing": {"train_seconds": 1.0, "device": "cpu"}}
CARD = ModelCard(config=ModelConfig(model="gcn"), seed=0, version="1", classes=["a"], features=1)


def folder_with(parent, content=b"content"):
    (parent / "file").write_bytes(content)
    return parent


def add_graph(store, name="graph", classes=("a", "b"), content=b"content", parent=None, **options):
    profile = dict.fromkeys(("nodes", "edges", "features", "labelled", "isolated"), 2)
    profile["classes"] = dict.fromkeys(classes, 1)
    with store.scratch() as scratch:
        folder = folder_with(scratch, content)
        return store.graphs.add(
            folder, name, profile, [], "fingerprint", parent and parent.id, **options
        )


def give(store, graph, **labels):
    items = [NewVerdict(id=node, label=label) for node, label in labels.items()]
    return store.verdicts.add(graph.id, items)


def submit(store, graph, key=None, **config):
    return store.jobs.submit(JobConfig.model_validate({"graph_id": graph.id, **config}), key)


def succeed(store, attempt, content=b"content"):
    with store.scratch() as nodes, store.scratch() as model:
        attempt.succeed(RESULT, folder_with(nodes, content), (folder_with(model), CARD))


def stored_folders(store):
    root = store.settings.data_dir / "files"
    return sorted(str(folder.relative_to(root)) for folder in root.glob("*/*"))


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def open_store(tmp_path, database_url):
    """Opens stores that share their data, as the processes of one service do."""
    opened = []

    def open_one(**settings):
        settings = {"data_dir": tmp_path, "database_url": database_url} | settings
        opened.append(Store.open(Settings(**settings)))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store(lease_seconds=600)


@pytest.fixture
def graph(store):
    return add_graph(store)
