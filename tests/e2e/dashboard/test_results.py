"""From files to a node's page, and every view of a result."""

import csv
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from steadygraph.ingest.example import generate_example
from tests.support.browsing import (
    PHONE,
    button,
    downloaded,
    expect_plot,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    open_tab,
    rows,
)
from tests.support.service import ENDLESS, QUICK, small_graph


@pytest.fixture(scope="module")
def trained(example_job):
    return example_job


def test_two_files_lead_to_a_suspect_its_reasons_and_an_export(page, service, tmp_path):
    example = generate_example()
    nodes = example.nodes.head(300)
    kept = nodes["id"].to_list()
    edges = example.edges.filter(
        example.edges["source"].is_in(kept) & example.edges["target"].is_in(kept)
    )
    page.goto(f"{service.url}/#/graphs")
    # Which candidates are tried makes no difference to the page, and they take most of its time.
    page.route(
        "**/v1/jobs",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"effort": "fast"}),
    )
    # Dropped, and under names that do not say which file is which.
    files = [["b.csv", edges.write_csv()], ["a.csv", nodes.write_csv()]]
    dropped = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, text] of files) transfer.items.add(new File([text], name));
            return transfer;
        }""",
        files,
    )
    page.locator(".drop-zone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_label("Role of label in the nodes")).to_have_value("label")
    button(page, "Store and find suspect accounts").click()

    open_tab(page, "Abnormal accounts")
    first = rows(page, "Abnormal accounts").first
    expect(first).to_be_visible()
    job = job_in_address(page)
    top = service.nodes(job, sort="-anomaly_score")[0]
    expect(first).to_contain_text(top["reasons"][0])
    link(first, top["id"]).click()
    expect_title(page, f"Account {top['id']}")
    reasons = page.get_by_role("region", name="Why it is suspect").get_by_role("listitem")
    expect(reasons).to_have_text(top["reasons"])
    balance = nodes.filter(id=top["id"])["balance"].item()
    expect(rows(page, "Features").filter(has_text="balance")).to_contain_text(f"{balance:,}")

    page.go_back()
    page.get_by_text("Export", exact=True).click()
    with downloaded(page, button(page, "Everything as CSV")).open() as export:
        assert [row["id"] for row in csv.DictReader(export)] == kept


def test_the_table_pages_sorts_and_searches_and_its_address_remembers(page, service, trained):
    def expect_ids(nodes):
        expect(rows(page, "All accounts").get_by_role("link")).to_have_text(
            [n["id"] for n in nodes]
        )

    page.goto(f"{service.url}/#/jobs/{trained['id']}/nodes")
    by_degree = service.nodes(trained, sort="-degree")
    page.get_by_role("button", name="Neighbours").click()
    expect_ids(by_degree[:25])
    button(page, "Next").click()
    expect_ids(by_degree[25:50])
    page.reload()
    expect_ids(by_degree[25:50])
    button(page, "Previous").click()
    expect_ids(by_degree[:25])

    page.keyboard.press("/")
    page.keyboard.type("ACCT-007")
    expect_ids([node for node in by_degree if node["id"].startswith("acct-007")])
    page.keyboard.type("x")
    expect(page.get_by_text("No account matches")).to_be_visible()


def test_the_keyboard_steps_through_suspects_and_into_a_neighbour(page, service, trained):
    first, second = (node["id"] for node in service.nodes(trained, sort="-anomaly_score", limit=2))
    page.goto(f"{service.url}/#/jobs/{trained['id']}/suspects")
    link(page, first).press("Enter")
    expect_title(page, f"Account {first}")
    page.keyboard.press("j")
    expect_title(page, f"Account {second}")

    neighbours = service.nodes(trained, neighbours_of=second)
    drawn = page.get_by_role("group", name="Drawing of the neighbourhood").get_by_role("link")
    expect(drawn).to_have_count(min(len(neighbours), 24))
    drawn.filter(has_text=neighbours[0]["id"]).press("Enter")
    expect_title(page, f"Account {neighbours[0]['id']}")


def test_every_tab_shows_the_figures_of_the_api_and_fits_a_phone(page, service, trained):
    result = service.result(trained)
    page.set_viewport_size(PHONE)
    page.goto(f"{service.url}/#/jobs/{trained['id']}")
    flagged = page.get_by_role("link", name="Abnormal accounts").first.locator("strong")
    expect(flagged).to_have_text(f"{result['anomalies']['flagged']:,}")
    expect_to_fit_a_phone(page)
    assert page.evaluate("window.Plotly") is None

    open_tab(page, "Doubtful labels")
    doubtful = service.nodes(trained, sort="-label_suspicion", limit=1)[0]
    expect(rows(page, "Doubtful labels").first).to_contain_text(doubtful["id"])
    open_tab(page, "Scores")
    for name in ("Anomaly score", "β", "Sample weight"):
        expect_plot(page, f"Histogram of {name}")
    expect_to_fit_a_phone(page)
    open_tab(page, "Label bias")
    summary = re.sub(r"(?<!\ba )\bnode", "account", result["bias_report"]["summary"])
    expect(page.get_by_text(summary)).to_be_visible()
    worth = round(result["bias_report"]["effective_sample_size"])
    expect(page.get_by_role("link", name="Label bias Found")).to_contain_text(f"worth {worth} ")
    debiasing = page.get_by_role("region", name="Debiasing")
    expect(debiasing).to_contain_text("Evenness of the weights")
    expect(debiasing).not_to_contain_text(re.compile("effective", re.IGNORECASE))
    open_tab(page, "Training")
    expect(
        rows(page, "Candidates").filter(has_text=re.compile("Chosen|Largest share"))
    ).to_contain_text(result["selection"]["chosen"])
    shares = [one["share"] for one in result["selection"]["candidates"] if one["share"]]
    shown = rows(page, "Candidates").locator(".meter b").all_inner_texts()
    assert [float(text) for text in shown] == pytest.approx(shares, abs=0.0051)
    expect_plot(page, "accuracy by epoch")

    open_tab(page, "Quality")
    own = result["metrics"]["test"]
    shown = rows(page, "Metrics").filter(has_text="Macro F1").get_by_role("cell")
    assert float(shown.nth(1).inner_text()) == pytest.approx(own["macro_f1"], abs=0.00051)
    expect(button(page, "Train plain GCN to compare")).to_be_visible()
    expect_to_fit_a_phone(page)
    rows(page, "Confusion matrix").nth(1).get_by_role("cell").nth(1).get_by_role("link").click()
    expect(page.get_by_text(f"of {own['confusion_matrix'][1][1]} accounts")).to_be_visible()


def test_a_what_if_shows_what_the_model_answers(page, service, trained):
    node = service.nodes(trained, sort="anomaly_score", limit=1)[0]["id"]
    page.goto(f"{service.url}/#/jobs/{trained['id']}/node?id={node}")
    link(page, "What if…").click()
    page.get_by_label("night_payments").fill("90000")
    button(page, f"Score {node}").click()
    answer = service.http.post(
        f"/v1/models/{trained['model_id']}/predict",
        json={"nodes": [{"id": node, "night_payments": 90000}]},
    ).json()["items"][0]
    changed = page.get_by_role("region", name="With your changes")
    expect(changed.get_by_role("list", name="Reasons", exact=True)).to_be_visible()
    expect(changed).to_contain_text(answer["reasons"][0])
    expect(changed).to_contain_text("Flagged")
    expect(page.get_by_role("region", name="As stored")).not_to_contain_text("Flagged")


def test_a_model_is_named_downloaded_imported_and_used(page, service, trained):
    # With a key, even one that the service has no use for, a download takes another path.
    page.add_init_script("sessionStorage.setItem('steadygraph.key', 'any')")
    page.goto(f"{service.url}/#/models/{trained['model_id']}")
    page.get_by_text("Download", exact=True).click()
    bundle = downloaded(page, button(page, "The model alone"))
    link(page.get_by_role("banner"), "Models").click()
    with page.expect_file_chooser() as chooser:
        button(page, "Import a model").click()
    chooser.value.set_files(bundle)
    button(page, "Rename").click()
    page.get_by_label("Name", exact=True).fill("from the dashboard")
    page.keyboard.press("Enter")
    expect_title(page, "from the dashboard")

    link(page, "Score a graph").click()
    page.get_by_label("Graph", exact=True).select_option(trained["graph_id"])
    button(page, "Start the job").click()
    open_tab(page, "Drift")
    expect(page.get_by_text("No feature has moved")).to_be_visible()
    imported = service.get("/v1/models/from the dashboard")
    assert service.job(job_in_address(page))["model_id"] == imported["id"] != trained["model_id"]


def test_a_named_model_gets_a_baseline_and_jobs_are_compared(page, service):
    three_classes = small_graph(seed=7)
    for node in three_classes["nodes"][::3]:
        node["label"] = "c"
    graph = service.upload(three_classes)
    job = service.run(graph, model="mlp", params={"epochs": 5})
    weakened = service.run(graph, **QUICK)
    page.goto(f"{service.url}/#/jobs/{job['id']}/quality")
    button(page, "Train plain GCN to compare").click()
    expect(page.get_by_role("columnheader", name="Plain GCN")).to_be_visible()
    open_tab(page, "Queue")
    expect(page.get_by_label("Class to look for")).to_be_visible()

    page.goto(f"{service.url}/#/jobs?graph_id={graph['id']}")
    for one in (job, weakened):
        page.get_by_label(f"Compare {one['id']}").check()
    button(page, "Compare").click()
    expect(rows(page, "Settings").first.get_by_role("cell")).to_have_text(["Model", "mlp", "gcn"])
    expect(rows(page, "Settings").filter(has_text="Epochs")).to_have_count(0)
    expect(expect_plot(page, "loss by epoch").locator(".trace")).to_have_count(2)


def test_the_baseline_has_the_class_and_test_of_its_job_and_is_not_the_front_page(page, service):
    graph = service.upload(small_graph(seed=8))
    service.run(graph, model="gcn", positive_class="a", params={"edge_activity": False})
    job = service.run(graph, model="mlp", positive_class="b", name="Mine", params={"epochs": 5})
    page.goto(f"{service.url}/#/jobs/{job['id']}/quality")
    button(page, "Train plain GCN to compare").click()
    expect(page.get_by_role("columnheader", name="Plain GCN")).to_be_visible()
    baseline = service.get("/v1/jobs", graph_id=graph["id"])["items"][0]
    assert service.result(baseline)["positive_class"] == "b"
    tests = [[node["id"] for node in service.nodes(one, tested=True)] for one in (job, baseline)]
    assert tests[0] == tests[1]
    link(page, "steadygraph").click()
    expect(page).to_have_url(f"{service.url}/#/jobs/{job['id']}")
    link(page, "Model").click()
    expect_title(page, "Mine")


def test_a_payment_adds_to_a_weight_and_may_go_to_a_new_node(page, service):
    weighted = small_graph(seed=9)
    for number, node in enumerate(weighted["nodes"]):
        node["type"] = "account" if number else "shop"
    weighted["edges"] = [
        {"source": one["id"], "target": other["id"], "weight": 3}
        for one, other in pairwise(weighted["nodes"])
    ]
    model = service.run(service.upload(weighted), **QUICK)["model_id"]
    one, other = (node["id"] for node in weighted["nodes"][1:3])

    def pay(party):
        page.get_by_label("Other party").fill(party)
        with page.expect_response(lambda got: '"edges"' in (got.request.post_data or "")) as got:
            button(page, f"Score {one}").click()
        expect(page.get_by_role("region", name="With your changes")).not_to_contain_text("%")
        return got.value.request.post_data_json, got.value.json()["items"]

    page.goto(f"{service.url}/#/models/{model}?node={one}")
    page.get_by_label("weight", exact=True).fill("50")
    whole = {"nodes": [{"id": one}], "edges": [[one, other, 53]]}
    [expected] = service.http.post(f"/v1/models/{model}/predict", json=whole).json()["items"]
    assert pay(other)[1][0]["risk"] == pytest.approx(expected["risk"], abs=1e-6)
    request, answers = pay("stranger")
    assert (request["nodes"][1]["type"], answers[1]["id"]) == ("account", "stranger")


def test_a_failed_job_says_why_and_can_be_edited(page, service):
    params = {"epochs": 5, "learning_rate": 1e30}
    job = service.submit(service.upload(), model="gcn", seed=3, params=params)
    page.goto(f"{service.url}/#/jobs/{job['id']}")
    expect(page.get_by_role("alert")).to_contain_text("The job failed")
    expect(page.get_by_role("alert")).to_contain_text(
        service.job(job)["error"]["message"].replace("params.learning_rate", "“Learning rate”")
    )

    link(page, "Edit and rerun").click()
    page.get_by_label("Learning rate").fill("")
    button(page, "Start the job").click()
    open_tab(page, "Abnormal nodes")
    expected = job["config"] | {"params": job["config"]["params"] | {"learning_rate": 0.01}}
    assert service.job(job_in_address(page))["config"] == expected


def test_a_running_job_shows_growing_curves_and_is_cancelled(page, service):
    job = service.submit(service.upload(), **ENDLESS)
    try:
        page.goto(f"{service.url}/#/jobs/{job['id']}")
        curve = expect_plot(page, "loss by epoch").locator("path.js-line").first
        expect(curve).not_to_have_attribute("d", curve.get_attribute("d"))
        expect(page.get_by_text(re.compile(r"\d+% · epoch [\d,]+"))).to_be_visible()
        button(page, "Cancel").click()
        expect(page.get_by_text("The job was cancelled")).to_be_visible()
        assert service.job(job)["status"] == "cancelled"
    finally:
        service.cancel(job)
