"""Each read is overtaken by a deletion at the worst moment: after it has found the row."""

import shutil
import zipfile
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from steadygraph.app.main import create_app
from steadygraph.settings import Settings
from steadygraph.store.folders import Folders
from steadygraph.store.store import Store
from tests.support.http import problem
from tests.support.stores import CARD, RESULT, submit

SAMPLE = Path(__file__).parents[1] / "e2e" / "stored" / "format-2.zip"
ROUTES = [
    "GET graphs/{graph}/nodes",
    "POST graphs/{graph}/append?branch=true",
    "GET jobs/{job}/nodes",
    "GET jobs/{job}/export",
    "GET models/{model}/inputs",
    "GET models/{model}/download?include_graph=false",
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """An API, a second store on its data, and a model there."""
    folder = tmp_path_factory.mktemp("vanished")
    with zipfile.ZipFile(SAMPLE) as sample:
        sample.extractall(folder)
    settings = Settings(data_dir=folder / "data")
    with TestClient(create_app(settings), base_url="http://127.0.0.1") as api:
        store = Store.open(settings)
        model = next(model for model in store.models.list().items if model.job_id)
        yield api, store, model
        store.close()


def copy_of(store, model):
    """A graph, a job and a model of their own, with the sample's files."""
    with store.scratch() as scratch:

        def copied(folder):
            return shutil.copytree(folder, scratch / folder.name)

        info = store.graphs.get(model.graph_id)
        graph = store.graphs.add(copied(store.graphs.folder(info.id)), "copy", info.profile, [], "")
        job = submit(store, graph)
        nodes, fitted = store.jobs.result_folder(model.job_id), store.models.folder(model.id)
        store.queue.claim("w", False).succeed(RESULT, copied(nodes), (copied(fitted), CARD))
    return {"graph": graph.id, "job": job.id, "model": store.jobs.get(job.id).model_id}


@pytest.mark.parametrize("has_found_the_folder", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_request_that_races_a_deletion_gets_404(stored, monkeypatch, route, has_found_the_folder):
    api, store, model = stored
    ids, local = copy_of(store, model), Folders.local

    def overtaken(folders, key):
        found = has_found_the_folder and local(folders, key)
        store.graphs.delete(ids["graph"], cascade=True)
        return found or local(folders, key)

    monkeypatch.setattr(Folders, "local", overtaken)
    method, path = route.format(**ids).split()
    problem(api.request(method, f"/v1/{path}", content=b"source,target\na,b\n"), 404, "not_found")


def test_files_that_are_lost_are_still_told_apart(stored):
    api, store, model = stored
    graph = copy_of(store, model)["graph"]
    shutil.rmtree(store.graphs.folder(graph))
    problem(api.get(f"/v1/graphs/{graph}/nodes"), 409, "files_missing")
