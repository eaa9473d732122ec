"""Chargebacks that come late, from the upload to the queue, its batches and a predict job."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from steadygraph.client import Client

START, COUNT = datetime(2026, 1, 1), 900


def test_unripe_payments_are_reviewed_and_their_verdicts_count_at_once(service):
    random, hours = np.random.default_rng(0), 2 * np.arange(COUNT)
    cards = random.integers(40, size=COUNT)
    fraud = (hours + 97 * cards) % 1800 < 350
    ripe = hours <= hours[-1] - 7 * 24
    ids, times = [f"p{n}" for n in range(COUNT)], [START + timedelta(hours=int(h)) for h in hours]
    nodes = pl.DataFrame({"id": ids, "time": times, "label": (fraud & ripe).astype(int)})
    edges = pl.DataFrame({"source": [f"c{n}" for n in cards], "target": ids, "time": times})
    with Client(service.url) as client:
        uploaded = client.upload(nodes=nodes, edges=edges, unknown_nodes="create")
    graph = {"id": uploaded.id}
    job = service.run(graph, model="trees", label_delay="P7D", test_from="2026-02-20")
    result, unripe = service.result(job), {ids[n] for n in np.flatnonzero(~ripe)}
    assert (result["label_delay"], result["unripe_labels"]) == ("P7D", len(unripe))
    assert result["test_from"] == "2026-02-20T00:00:00Z"
    waiting = {row["id"] for row in service.nodes(job, labelled=False)}
    assert waiting - {f"c{n}" for n in cards} == unripe
    assert service.get(f"/v1/jobs/{job['id']}/estimates")["population"] == len(waiting)
    batch = service.get(f"/v1/jobs/{job['id']}/suggestions", limit=60)["items"]
    assert unripe & {item["id"] for item in batch}

    cases = [{"id": ids[n], "label": "1"} for n in np.flatnonzero(fraud & ~ripe)[:8]]
    service.http.post(
        f"/v1/graphs/{uploaded.id}/verdicts", json={"items": cases}
    ).raise_for_status()
    again = service.run(graph, kind="predict", model_id=job["model_id"])
    before, after = (service.nodes(each, id=ids[-40:]) for each in (job, again))
    assert sum(row["risk"] for row in after) > sum(row["risk"] for row in before)
