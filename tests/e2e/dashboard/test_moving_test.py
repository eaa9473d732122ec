"""After new labels a test by time moves on, and two jobs are compared on rows that neither saw."""

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import average_precision_score


def test_the_earlier_job_is_measured_on_the_later_test(page, service):
    random = np.random.default_rng(0)
    fraud = random.random(400) < 0.3
    labels = np.where(fraud, "fraud", "good").tolist()
    nodes = [
        {"id": f"p{n}", "time": n, "size": random.normal(fraud[n]), "label": labels[n]}
        for n in range(400)
    ]
    nodes[300:] = [node | {"label": None} for node in nodes[300:]]
    graph = service.upload({"nodes": nodes, "edges": [[f"p{n}", f"p{n + 1}"] for n in range(399)]})
    fields = {"model": "trees", "params": {"epochs": 10}}
    first = service.run(graph, **fields)
    verdicts = {"items": [{"id": f"p{n}", "label": labels[n]} for n in range(300, 400)]}
    service.http.post(f"/v1/graphs/{graph['id']}/verdicts", json=verdicts).raise_for_status()
    second = service.run(graph, **fields)
    assert [service.result(job)["test_from"] for job in (first, second)] == [240, 320]

    page.goto(f"{service.url}/#/jobs/{second['id']}/loop")
    card = page.get_by_role("region", name="Before and after", exact=True)
    expect(card).to_contain_text("the 80 that")
    cells = card.get_by_role("row").nth(1).get_by_role("cell")
    for column, job in enumerate((first, second), 1):
        risks = {row["id"]: row["risk"] for row in service.nodes(job)}
        quality = average_precision_score(fraud[320:], [risks[f"p{n}"] for n in range(320, 400)])
        assert float(cells.nth(column).inner_text()) == pytest.approx(quality, abs=0.00051)
