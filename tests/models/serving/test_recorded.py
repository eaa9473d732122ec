"""A model that a release stored gives the answers that it gave then, in a job and online."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from tests.support.changes import ask
from tests.support.recorded import CASES
from tests.support.transfers import graph_of

ARCHIVES = sorted((Path(__file__).parent / "recorded").glob("*.zip"))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_a_stored_model_keeps_its_answers(archive, name, tmp_path):
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    model, graph = StoredModel.load(tmp_path / name), graph_of(CASES[name][0]())
    nodes = predict(model, graph).nodes
    last = {"nodes": [{"id": node} for node in graph.ids.tail(5)]}
    online = ask(OnlineModel(model, graph), last).scores
    for field, then in np.load(tmp_path / f"{name}.npz").items():
        np.testing.assert_allclose(getattr(nodes, field), then, atol=1e-3, err_msg=field)
        np.testing.assert_allclose(getattr(online, field), then[-5:], atol=1e-2, err_msg=field)
