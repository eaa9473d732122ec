"""A download made by version 0.1.0 must score alike in every later release. Never remake it."""

from pathlib import Path

import numpy as np

from steadygraph.graphs.storage import load_graph
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.stored_model import StoredModel
from steadygraph.store.model_bundle import unpack
from tests.support.changes import ask

# The probability of fraud and β, from the job that trained it on generated accounts.
TRAINING_RESULT = {
    "a0": (0.0253, 0.9756),
    "a1": (0.9490, 0.9806),
    "a17": (0.9913, 0.8604),
}


def test_format_1_still_opens(tmp_path):
    download = Path(__file__).parent / "stored" / "format1.zip"
    unpack(download, tmp_path / "model", tmp_path / "graph", most_bytes=10**6)
    online = OnlineModel(StoredModel.load(tmp_path / "model"), load_graph(tmp_path / "graph"))

    scores = ask(online, {"nodes": [{"id": node} for node in TRAINING_RESULT]}).scores
    found = np.column_stack([scores.probabilities[:, 0], scores.beta])
    np.testing.assert_allclose(found, list(TRAINING_RESULT.values()), atol=1e-3)
    assert not scores.flagged.any()
    assert ask(online, {"nodes": [{"id": "a0", "spend": 1e9}]}).scores.flagged.all()
