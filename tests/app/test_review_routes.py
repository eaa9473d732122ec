import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import networkx as nx
import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient

from steadygraph.app.main import create_app
from steadygraph.settings import Settings
from steadygraph.store.store import Store
from tests.support.service import until

ODD_ID = 'a0 <b>&"é\n\x01'
RINGS = [range(start, start + 6) for start in range(0, 60, 6)]


def name(node):
    return f"a{node}" if node else ODD_ID


def truth(node_id):
    return "fraud" if node_id in {name(node) for node in range(60)} else "good"


def payments():
    """Ten rings pass large sums round. A third of the accounts have labels; cards have none."""
    rng = np.random.default_rng(0)
    nodes = [
        {"id": name(n), "type": "account", "age": rng.normal(1 if n < 60 else 6)}
        | {"label": truth(name(n)) if n % 3 == 1 else None}
        for n in range(400)
    ] + [{"id": f"card{n}", "type": "card", "age": 6.0} for n in range(20)]
    rows = [(name(n), name(ring[(n + 1) % 6]), 1000.0) for ring in RINGS for n in ring]
    rows += [(name(a), name(b), 10.0) for a, b in rng.integers(60, 400, (600, 2))]
    rows += [(name(60 + n), f"card{n % 20}", 5.0) for n in range(60)]
    rows += [(name(n), "a399", 1.0) for n in range(60)]
    edges = [
        {"source": source, "target": target, "amount": amount, "time": f"2026-01-{1 + at % 28:02}"}
        for at, (source, target, amount) in enumerate(rows)
    ]
    return {"nodes": nodes, "edges": edges}


def trained(service, graph=None):
    params = {"epochs": 60, "edge_activity": False}
    return service.run(graph or service.upload(payments()), model="mlp", params=params)


@pytest.fixture(scope="module")
def job(service):
    return trained(service)


def get(service, job, route, **params):
    return service.get(f"/v1/jobs/{job['id']}/{route}", **params)


def judge(service, job, labels):
    items = [{"id": node, "label": label} for node, label in labels.items()]
    answer = service.http.post(f"/v1/graphs/{job['graph_id']}/verdicts", json={"items": items})
    assert answer.status_code == 201, answer.text


def test_rings_are_the_planted_ones_and_follow_verdicts(service):
    job = trained(service)
    page = get(service, job, "groups")
    planted = {frozenset(map(name, ring)) for ring in RINGS}
    whole = [ring for ring in page["items"] if frozenset(ring["members"]) in planted]
    assert len(whole) >= 7
    ring = whole[0]
    assert (ring["size"], ring["flow_column"], len(ring["known_members"])) == (6, "amount", 2)
    assert (ring["flow"], ring["edge_rows"], ring["via"]) in ((6000, 6, []), (6006, 12, ["a399"]))
    first = get(service, job, "groups", limit=3)
    rest = get(service, job, "groups", cursor=first["next_cursor"])
    assert first["items"] + rest["items"] == page["items"]

    cleared, confirmed, *_ = sorted({*ring["members"]} - {*ring["known_members"]})
    judge(service, job, {cleared: "good", confirmed: "fraud"})
    rings = get(service, job, "groups")["items"]
    assert not any(cleared in ring["members"] for ring in rings)
    assert any(confirmed in ring["known_members"] for ring in rings)


def test_a_subgraph_is_the_same_in_json_and_graphml(service, job):
    near = get(service, job, "subgraph", id=ODD_ID)
    assert {node["id"]: node["hops"] for node in near["nodes"]} == {
        ODD_ID: 0, "a1": 1, "a5": 1, "a399": 1
    }  # fmt: skip
    assert (near["directed"], near["truncated"], len(near["edges"])) == (True, False, 5)
    row = {"source": ODD_ID, "target": "a1", "type": None, "attributes": {"amount": 1000}}
    assert near["edges"][0].items() >= row.items()

    params = {"id": ODD_ID, "format": "graphml"}
    file = service.http.get(f"/v1/jobs/{job['id']}/subgraph", params=params).content
    opened, spelled = nx.read_graphml(io.BytesIO(file)), ODD_ID.replace("\x01", "\\u0001")
    assert (opened.is_directed(), opened.graph["truncated"], opened.size()) == (True, False, 5)
    assert opened.nodes[spelled]["risk"] == near["nodes"][0]["risk"]
    assert opened.nodes["a1"]["label"] == "fraud"
    assert opened.edges[spelled, "a1"]["amount"] == 1000
    assert opened.edges[spelled, "a1"]["time"].startswith("2026-01-01")


def test_a_cut_subgraph_says_so(service, job):
    near = get(service, job, "subgraph", id="a399", hops=3, limit=21)
    assert (near["truncated"], near["warnings"][0]["code"]) == (True, "nodes_cut")
    assert [node["label"] for node in near["nodes"][1:]] == ["fraud"] * 20


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("subgraph?id=nobody", 404),
        ("subgraph", 422),
        ("subgraph?id=a1&hops=99", 422),
        ("groups?cursor=x", 422),
        ("suggestions?limit=0", 422),
    ],
)
def test_bad_requests_are_refused(service, job, route, status):
    assert service.http.get(f"/v1/jobs/{job['id']}/{route}").status_code == status


def test_suggestions_lead_to_estimates_and_weights(service):
    job, settings = trained(service), Settings(data_dir=service.data_dir)
    store = Store.open(settings)
    with_keys = Settings(data_dir=service.data_dir, api_keys="f" * 32, read_keys="r" * 32)
    with TestClient(
        create_app(with_keys), headers={"Authorization": f"Bearer {'r' * 32}"}
    ) as reader:
        unrecorded = reader.get(f"/v1/jobs/{job['id']}/suggestions?limit=60").json()
    assert not unrecorded["recorded"]
    assert store.suggestions.of_graph(job["graph_id"]) == []

    get(service, job, "suggestions", limit=20)
    with ThreadPoolExecutor(3) as pool:
        batches = list(pool.map(lambda _: get(service, job, "suggestions", limit=60), range(3)))
    assert batches == [unrecorded | {"recorded": True}] * 3
    assert len(store.suggestions.of_graph(job["graph_id"])) == 1
    chances = {item["id"]: item["inclusion_probability"] for item in batches[0]["items"]}
    assert sum(1 / chance for chance in chances.values()) == pytest.approx(267)
    assert get(service, job, "estimates")["basis"] == "model"

    ids = list(chances)
    judge(service, job, {node: truth(node) for node in ids[:40]})
    assert get(service, job, "suggestions", limit=60)["items"] == batches[0]["items"][40:]
    judge(service, job, {node: truth(node) for node in ids[40:]})
    assert not {item["id"] for item in get(service, job, "suggestions")["items"]} & {*ids}
    figures = get(service, job, "estimates")
    assert (figures["population"], figures["batches"], figures["reviewed"]) == (267, 1, 60)
    assert (figures["basis"], figures["from_model"]) == ("sample", [])
    assert figures["base_rate"]["estimate"] == pytest.approx(40 / 267, abs=0.06)
    assert min(figures[name]["estimate"] for name in ("precision", "recall")) > 0.6

    log = store.verdicts.log(job["graph_id"])
    assert store.suggestions.inclusion(job["graph_id"], log) == chances
    store.close()
    figures = get(service, trained(service, job["graph_id"]), "estimates")
    assert (figures["population"], figures["from_model"]) == (207, ["precision", "recall"])
    assert figures["base_rate"]["high"] > figures["base_rate"]["low"]


def test_estimates_start_from_the_result_and_follow_verdicts(service):
    job = trained(service)
    unlabelled = payments()
    unlabelled["nodes"] = [node | {"label": None} for node in unlabelled["nodes"]]
    predicted = service.run(service.upload(unlabelled), kind="predict", model_id=job["model_id"])
    timed = {
        "nodes": [
            node | {"time": n * 37 % 100} for n, node in enumerate(payments()["nodes"][:400])
        ],
        "edges": [{"source": name(n), "target": name(n + 1)} for n in range(399)],
    }
    ripening = service.run(service.upload(timed), model="trees", label_delay=15)
    assert service.result(ripening)["unripe_labels"] > 10
    for each in (job, predicted, ripening):
        expected, before = service.result(each)["expected"], get(service, each, "estimates")
        del expected["doubt"]
        assert {name: before[name] for name in expected} == expected
        curve = get(service, each, "curve", labelled=False)["items"]
        alerts = service.result(each)["operating_point"]["alerts"]
        [own] = (point for point in curve if point["alerts"] == alerts)
        for figure in ("precision", "recall"):
            assert own[figure] == pytest.approx(expected[figure]["estimate"])

        top = service.nodes(each, sort="-risk", labelled=False, limit=5)[:5]
        judge(service, each, {node["id"]: "fraud" for node in top})
        after, risks = get(service, each, "estimates"), sum(node["risk"] for node in top)
        assert after["basis"] == "model"
        left = before["positives_left"]["estimate"] - risks
        assert after["positives_left"]["estimate"] == pytest.approx(left)
        waiting = get(service, each, "curve", labelled=False)["items"][-1]["alerts"]
        assert waiting == expected["population"] - 5


def test_a_detect_job_starts_the_loop_without_labels(service):
    graph = payments()
    graph["nodes"] = [node | {"label": None} for node in graph["nodes"]]
    job = service.run(service.upload(graph), kind="detect")
    before = get(service, job, "estimates")
    assert (before["basis"], before["warnings"][0]["code"]) == (None, "too_few_verdicts")
    ids = [item["id"] for item in get(service, job, "suggestions", limit=30)["items"]]
    judge(service, job, {node: truth(node) for node in ids})
    shares = get(service, job, "estimates")["class_shares"]
    assert sum(share["estimate"] for share in shares.values()) == pytest.approx(1)
    assert get(service, job, "groups", min_risk=0)["total"]
    assert refusal(service, f"/v1/jobs/{job['id']}/nodes/a1?explain=true") == (409, "no_model")


def refusal(service, path):
    answer = service.http.get(path)
    return answer.status_code, answer.json()["code"]


def test_a_queue_is_explained_and_its_paths_follow_verdicts(service):
    job = trained(service)
    assert "explanation" not in get(service, job, "nodes/a2")
    why = get(service, job, "nodes/a2", explain=True)["explanation"]
    assert (why["toward"], why["paths"]) == ("fraud", [["a2", "a1"]])
    age = payments()["nodes"][2]["age"]
    assert (why["contributions"][0]["name"], why["contributions"][0]["effect"] > 0) == ("age", True)
    assert why["contributions"][0]["value"] == pytest.approx(age)

    judge(service, job, {"a1": "good", "a3": "fraud"})
    why["paths"] = [["a2", "a3"]]
    queue = get(service, job, "nodes", explain=True, sort="-risk", labelled=False, limit=60)
    assert {row["id"]: row["explanation"] for row in queue["items"]}["a2"] == why | {
        "neighbours": []
    }
    body = {"nodes": [{"id": "a2"}], "explain": True}
    online = service.http.post(f"/v1/models/{job['model_id']}/predict", json=body).json()
    assert online["items"][0]["explanation"] == why
    assert refusal(service, f"/v1/jobs/{job['id']}/nodes?explain=true&limit=101")[0] == 422

    (explainer,) = service.descendants("steadygraph.workers.explainer")
    explainer.suspend()
    try:  # Neither scoring nor the head of the queue waits for it.
        url = f"/v1/models/{job['model_id']}/predict"
        assert service.http.post(url, json={"nodes": body["nodes"]}).status_code == 200
        assert get(service, job, "nodes", explain=True, sort="-risk", labelled=False, limit=50)[
            "items"
        ]
        page = f"/v1/jobs/{job['id']}/nodes?explain=true&labelled=true&limit=100"
        with pytest.raises(httpx.ReadTimeout):
            service.http.get(page, timeout=0.5)
    finally:
        explainer.resume()
    until(lambda: '/nodes", "status": 400' in service.log(), "the page to be given up")

    later = payments()
    later["nodes"] = [{"id": "z", "type": "account", "age": 0.5}, *later["nodes"]]
    later["edges"].append({"source": "z", "target": "a7", "amount": 3.0, "time": "2026-02-01"})
    predicted = service.run(service.upload(later), kind="predict", model_id=job["model_id"])
    assert get(service, predicted, "nodes/z", explain=True)["explanation"]["paths"] == [["z", "a7"]]

    def holds_the_graphs():
        graphs = job["graph_id"], predicted["graph_id"]
        return any(graph in file.path for file in explainer.memory_maps() for graph in graphs)

    assert holds_the_graphs()
    assert service.http.delete(f"/v1/models/{job['model_id']}").status_code == 204
    until(lambda: not holds_the_graphs(), "the deleted model to be let go")
    for each in (job, predicted):
        assert get(service, each, "nodes/a2", explain=True)["explanation"]["why"] == why["why"]
        path = f"/v1/jobs/{each['id']}/nodes/a4?explain=true"  # It has a label, so is in no queue.
        assert refusal(service, path) == (409, "model_deleted")


def test_stored_reasons_cite_rows_go_into_exports_and_follow_verdicts(service):
    sent = payments()
    for node in sent["nodes"]:
        del node["age"]
    params = {"epochs": 30, "edge_activity": False}
    job = service.run(service.upload(sent), model="trees", params=params)
    assert service.http.delete(f"/v1/models/{job['model_id']}").status_code == 204

    def head():
        page = get(service, job, "nodes", explain=True, sort="-risk", labelled=False, limit=40)
        return {row["id"]: row["explanation"] for row in page["items"]}

    before = head()
    export = service.http.get(f"/v1/jobs/{job['id']}/export?labelled=false&sort=-risk")
    exported = dict(pl.read_csv(export.content).select("id", "why")[:40].iter_rows())
    assert exported == {node: why["why"] for node, why in before.items()}
    node, known = next(
        (node, each)
        for node, why in before.items()
        for each in why["findings"]
        if each["text"] == "deals with 1 known fraud account"
    )
    rows = service.get(f"/v1/graphs/{job['graph_id']}/edges", row=known["rows"])["items"]
    assert [{row["source"], row["target"]} for row in rows] == [{node, *known["nodes"]}]

    judge(service, job, {known["nodes"][0]: "good"})
    after = head()[node]
    assert [node, *known["nodes"]] not in after["paths"]
    [restated] = [each for each in after["findings"] if each["kind"] == "known"]
    assert (restated["effect"], known["nodes"][0] in restated["nodes"]) == (known["effect"], False)
