"""What any release stored still opens, whole."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.support.service import Service
from tests.support.stored_sample import WHAT_IF, next_risks

SAMPLES = sorted((Path(__file__).parent / "stored").glob("*.zip"))


def assert_keeps(now, then, where):
    """Later releases may add fields, but not drop or change one."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for at, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_keeps(new, old, f"{where}[{at}]")
    else:
        assert now == then, where


def assert_scores_alike(service, model, then):
    [now], [then] = (
        service.http.post(f"{model}/predict", json=WHAT_IF).json()["items"],
        then["items"],
    )
    assert now["probabilities"] == pytest.approx(then["probabilities"], abs=1e-3), model
    assert now["anomaly_score"] == pytest.approx(then["anomaly_score"], abs=1e-2), model


def assert_can_be_reviewed(service, job):
    [node] = service.get(f"{job}/nodes", sort="-degree", limit=1)["items"]
    near = service.get(f"{job}/subgraph", id=node["id"])
    assert len(near["edges"]) >= node["degree"] == len(near["nodes"]) - 1, job
    assert service.get(f"{job}/groups", min_risk=0)["items"], job
    estimates = service.get(f"{job}/estimates")
    assert service.get(f"{job}/suggestions")["population"] == estimates["population"]
    assert (estimates["positives_left"] is None) == (estimates["positive_class"] is None), job
    if service.get(job)["model_id"]:
        why = service.get(f"{job}/nodes/{node['id']}", explain=True)["explanation"]
        assert why["contributions"], job


def assert_takes_verdicts(service, graph, classes):
    log = service.get(f"{graph}/verdicts")["items"]
    last = (
        log[-1] if log else {"id": service.get(f"{graph}/nodes")["items"][0]["id"], "label": None}
    )
    item = {"id": last["id"], "label": min(classes or "a"), "by": "Ana", "replaces": last["label"]}
    added = service.http.post(f"{graph}/verdicts", json={"items": [item]}).json()
    assert (added["total"], added["items"][0]["by"]) == (len(log) + 1, "Ana"), graph


def test_there_is_a_sample():
    assert SAMPLES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_a_data_folder_and_a_download_give_their_old_answers(sample, tmp_path):
    with zipfile.ZipFile(sample) as archive:
        archive.extractall(tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    with Service(tmp_path, workers=0) as service:
        for path, then in answers["stored"].items():
            assert_keeps(service.get(path), then, path)
            if path.startswith("/v1/jobs/") and path.endswith("/nodes"):
                assert_can_be_reviewed(service, path.removesuffix("/nodes"))
        for graph in service.get("/v1/graphs")["items"]:
            assert_takes_verdicts(service, f"/v1/graphs/{graph['id']}", graph["profile"]["classes"])
        for model, then in answers["scored"].items():
            assert_scores_alike(service, model, then)
        if "streamed" in answers:
            assert next_risks(service) == pytest.approx(answers["streamed"], abs=1e-3)
        imported = service.http.post("/v1/models", content=(tmp_path / "model.zip").read_bytes())
        assert_scores_alike(
            service, imported.headers["location"], next(iter(answers["scored"].values()))
        )
