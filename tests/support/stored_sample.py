"""Writes a sample of what this version stores, and of the answers that go with it.

python -m tests.support.stored_sample tests/e2e/stored/NAME
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support.service import Service

WHAT_IF = {"nodes": [{"id": "n1", "age": 900}], "edges": [["n1", "n2"]]}
KEPT = ("steadygraph.db", "files")
BRIEF = {"epochs": 10, "hidden": 4}
TRAINED = (
    "auto",
    "dgnn",
    "airgnn",
    "gat",
    "sage",
    "appnp",
    "gcnii",
    "chebyshev",
    "mlp",
    "planetoid",
)


def tabular_graph():
    nodes = [
        {
            "id": f"n{at}",
            "label": "ab"[at % 2],
            "age": None if at == 7 else 20 + 9 * (at % 2) + at % 5,
            "country": ("DE", "FR", "DE")[at % 3],
            "opened": f"2024-0{1 + at % 9}-1{at % 7}",
            "tags": ["new", "card", "loan"][at % 2 : 2 + at % 3 % 2],
        }
        for at in range(30)
    ]
    edges = [
        {"source": f"n{at}", "target": f"n{(at + 2) % 30}", "weight": 1 + at % 3}
        for at in range(30)
    ]
    return {"nodes": nodes, "edges": edges}


def fill(service):
    """Returns the paths whose answers must not change."""
    graph = service.upload(tabular_graph())
    bare = service.upload(tabular_graph(), feature_columns="tags")
    jobs = [service.run(graph, model=model, params=BRIEF) for model in TRAINED]
    jobs.append(service.run(graph, model="sgc", params={"epochs": 10}))
    jobs.append(service.run(bare, kind="detect"))
    experiment = service.run(
        graph,
        kind="experiment",
        experiment={"models": ["gcn", "dgnn"], "seeds": [0], "params": {"epochs": 2}},
    )
    paths = [
        f"/v1/graphs/{stored['id']}{part}" for stored in (graph, bare) for part in ("", "/nodes")
    ]
    paths += [f"/v1/jobs/{experiment['id']}{part}" for part in ("", "/result")]
    for job in jobs:
        paths += [f"/v1/jobs/{job['id']}{part}" for part in ("", "/result", "/history", "/nodes")]
    return paths + [f"/v1/models/{job['model_id']}" for job in jobs if job["model_id"]]


def write_sample(target):
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED) as sample,
    ):
        with Service(folder) as service:
            answers = {path: service.get(path) for path in fill(service)}
            models = [path for path in answers if path.startswith("/v1/models")]
            scored = {
                path: service.http.post(f"{path}/predict", json=WHAT_IF).json() for path in models
            }
            sample.writestr("answers.json", json.dumps({"stored": answers, "scored": scored}))
            sample.writestr("model.zip", service.http.get(f"{models[0]}/download").content)
        for file in sorted(service.data_dir.rglob("*")):
            if file.is_file() and file.relative_to(service.data_dir).parts[0].startswith(KEPT):
                sample.write(file, file.relative_to(folder))


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]).with_suffix(".zip"))
