"""Writes a sample of what this version stores, and of the answers that go with it.

python -m tests.support.stored_sample tests/e2e/stored/NAME
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import polars as pl

from tests.support.service import Service

WHAT_IF = {"nodes": [{"id": "n1", "age": 900}], "edges": [["n1", "n2"]]}
KEPT = ("steadygraph.db", "files")
BRIEF = {"epochs": 10, "hidden": 4}
TRAINED = ("auto", "dgnn")
"""Format 1's sample has every backbone."""


def tabular_graph():
    nodes = [
        {
            "id": f"n{at}",
            "label": "ab"[at % 2],
            "age": None if at == 7 else 20 + 2 * (at % 2) + at % 5,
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


def payments_graph():
    graph = tabular_graph()
    for at, node in enumerate(graph["nodes"]):
        node |= {"type": ("person", "shop")[at % 5 == 0], "time": f"2025-01-{1 + at:02}"}
        node["about"] = f"Pays the rent and buys {('books', 'gift cards')[at % 2]} in week {at}"
    edges = [
        {
            "source": f"n{at % 30}",
            "target": f"n{(7 * at + 3) % 30}",
            "type": ("card", "wire")[at % 3 == 0],
            "amount": 10.5 + at % 7 - 20 * (at % 2),
            "time": f"2025-01-{1 + at // 4:02}T{at % 24:02}:30:00Z",
        }
        for at in range(120)
    ]
    return {"directed": True, "nodes": graph["nodes"], "edges": edges}


def review_payments(service):
    """Jobs on edge rows, after appends and verdicts, and the paths that show those."""
    first = service.upload(payments_graph())
    row = b"source,target,type,amount,time\nn1,n2,wire,99.5,2025-02-01T00:00:00Z\n"
    graph = service.http.post(f"/v1/graphs/{first['id']}/append", files={"edges": row}).json()
    later = {
        "nodes": b"id,age,time\nn2,77,2025-02-02\n",
        "labels": b"id,label,found_at\nn6,a,2025-02-02\n",
    }
    graph = service.http.post(f"/v1/graphs/{graph['id']}/append", files=later).json()
    path = f"/v1/graphs/{graph['id']}"
    items = [
        {"id": "n3", "label": "a", "note": "Checked", "by": "desk 2"},
        {"id": "n4", "label": "b"},
    ]
    for some in (items, [{"id": "n4", "label": None}]):
        service.http.post(f"{path}/verdicts", json={"items": some}).raise_for_status()
    active = BRIEF | {"edge_activity": True}
    jobs = [
        service.run(graph, model="trees", params={"epochs": 10}),
        service.run(graph, model="airgnn", params=active),
        service.run(graph, model="dgnn", params=active, split_by="time"),
    ]
    return jobs, [f"{path}{part}" for part in ("", "/nodes", "/edges", "/verdicts", "/versions")]


def card_payment(at):
    """Every tenth is one of a run of frauds from one device."""
    fraud = at % 10 == 0
    return {
        "payment_id": f"p{at}",
        "time": f"2025-03-{1 + at // 24:02}T{at % 24:02}:00:00Z",
        "card": f"c{at * 7 % 23}",
        "device": f"d{at // 50}" if fraud else f"d{100 + at * 7 % 23}",
        "amount": 2.5 + at % 9 + (0 if fraud else at % 40),
        "is_fraud": int(fraud),
    }


def run_a_stream(service):
    """A table of events, and a stream that has a snapshot, a tail and a verdict."""
    table = pl.DataFrame([card_payment(at) for at in range(300)]).write_csv().encode()
    graph = service.http.post("/v1/graphs", files={"events": ("payments.csv", table)}).json()
    job = service.run(graph, effort="fast")
    for path, body in (
        ("", {"name": "cards", "model_id": job["model_id"]}),
        ("/cards/events", {"items": [card_payment(at) for at in range(300, 310)]}),
        ("/cards/snapshot", None),
        ("/cards/events", {"items": [card_payment(at) for at in range(310, 320)]}),
        ("/cards/verdicts", {"items": [{"id": "p311", "label": "1", "by": "desk 2"}]}),
    ):
        service.http.post(f"/v1/streams{path}", json=body).raise_for_status()
    return [
        f"/v1/graphs/{graph['id']}",
        *(f"/v1/jobs/{job['id']}{part}" for part in ("/result", "/nodes", "/entities?by=card")),
        *(f"/v1/streams/cards{part}" for part in ("/events", "/verdicts", "/history")),
    ]


def next_risks(service):
    """Sending changes the stream, so this comes last."""
    items = [card_payment(at) for at in range(315, 335)]
    answer = service.http.post("/v1/streams/cards/events", json={"items": items})
    return [item["risk"] for item in answer.raise_for_status().json()["items"]]


def fill(service):
    """Returns the paths whose answers must not change."""
    graph = service.upload(tabular_graph())
    bare = service.upload(tabular_graph(), feature_columns="tags")
    jobs, paths = review_payments(service)
    paths += run_a_stream(service)
    jobs += [service.run(graph, model=model, params=BRIEF) for model in TRAINED]
    jobs.append(service.run(bare, kind="detect"))
    experiment = service.run(
        graph,
        kind="experiment",
        experiment={"models": ["gcn", "dgnn"], "seeds": [0], "params": {"epochs": 2}},
    )
    paths += [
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
                path: service.http.post(f"{path}/predict", json=WHAT_IF).raise_for_status().json()
                for path in models
            }
            sample.writestr("model.zip", service.http.get(f"{models[0]}/download").content)
        for file in sorted(service.data_dir.rglob("*")):
            if file.is_file() and file.relative_to(service.data_dir).parts[0].startswith(KEPT):
                sample.write(file, file.relative_to(folder))
        with Service(folder, workers=0) as service:
            recorded = {"stored": answers, "scored": scored, "streamed": next_risks(service)}
        sample.writestr("answers.json", json.dumps(recorded))


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]).with_suffix(".zip"))
