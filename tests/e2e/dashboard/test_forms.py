"""The form for a job, comparing jobs, the pages of models, and several workers."""

import json
import re

from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    downloaded,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    rows,
)
from tests.support.service import ENDLESS, QUICK, Service, small_graph


def field(page, label):
    return page.get_by_label(label, exact=True)


def started(page, service):
    """The config of the job that the form starts, which is then cancelled."""
    button(page, "Start the job").click()
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    return service.cancel(job_in_address(page))["config"]


def payments():
    """Every fifth account is fraud, and sends more."""
    nodes = [
        {
            "id": f"n{i}",
            "age": 20 + i % 37,
            "land": "DEF"[i % 3],
            "label": "ok" if i % 5 else "fraud",
        }
        for i in range(100)
    ]
    edges = [
        {
            "source": f"n{i}",
            "target": f"n{(7 * i + 1) % 100}",
            "amount": (10 if i % 5 else 900) + i,
            "time": f"2026-03-{1 + i % 28:02}",
        }
        for i in range(100)
    ]
    return {"nodes": nodes, "edges": edges}


def test_the_job_form_follows_the_schema_and_a_waiting_job_says_why(page, idle, expected_errors):
    expected_errors.append("status of 422")
    page.goto(f"{idle.url}/#/jobs/new?graph={idle.upload()['id']}")
    page.get_by_text("Settings", exact=True).click()
    expect_to_fit_a_phone(page)
    page.get_by_label("Model", exact=True).select_option("gat")
    page.get_by_label("Heads", exact=True).fill("2")
    page.get_by_label("Model", exact=True).select_option("airgnn")
    expect(page.get_by_label("Heads", exact=True)).to_have_count(0)
    expect(page.get_by_label("Amp lambda")).to_have_accessible_description(re.compile("AMP"))
    page.get_by_label("Amp lambda").fill("1")
    button(page, "Start the job").click()
    expect(page.get_by_role("alert")).to_contain_text("“Amp lambda”")

    page.get_by_label("Amp lambda").fill("0.25")
    button(page, "Start the job").click()
    expect(page.get_by_text("No worker is ready")).to_be_visible()
    job = idle.job(job_in_address(page))
    assert (job["config"]["model"], job["config"]["params"]["amp_lambda"]) == ("airgnn", 0.25)

    link(page.get_by_role("banner"), "Jobs").click()
    row = rows(page, "Jobs").filter(has_text=job["id"])
    button(row, "Cancel").click()
    expect(row).to_contain_text("Cancelled")


def test_the_goal_of_training_is_set_in_plain_words_and_kept_for_a_rerun(page, idle):
    page.goto(f"{idle.url}/#/jobs/new?graph={idle.upload(payments())['id']}")
    expect(field(page, "Look for")).to_contain_text("Choose for me")
    field(page, "Look for").select_option("ok")
    field(page, "Test on").select_option(label="The latest period")
    field(page, "Labels ripen in").fill("P3D")
    field(page, "Alerts").select_option("target_precision")
    field(page, "Right alerts, in %").fill("80")
    page.get_by_role("radio", name="Fast").check()
    page.get_by_label("train again on all labels").select_option("true")
    settings = page.get_by_text("Settings", exact=True)
    settings.click()
    field(page, "Model").select_option("gcn")
    field(page, "Debias").select_option("dvd")
    field(page, "Model").select_option(label="Automatic (default)")
    field(page, "Seed").fill("-1")
    settings.click()
    button(page, "Start the job").click()
    expect(field(page, "Seed")).to_be_focused()
    field(page, "Seed").fill("4")
    config = started(page, idle)
    chosen = {"positive_class": "ok", "split_by": "time", "target_precision": 0.8, "seed": 4}
    assert config == config | chosen | {"effort": "fast", "refit": True, "debias": None}
    assert (config["label_delay"], config["test_from"]) == ("P3D", None)
    link(page, "Edit and rerun").click()
    assert started(page, idle) == config


def test_an_experiment_suits_its_classes_and_keeps_its_models_for_a_rerun(page, idle):
    page.goto(f"{idle.url}/#/jobs/new?graph={idle.upload(payments())['id']}")
    page.get_by_role("radio", name="Experiment").check()
    field(page, "appnp").uncheck()
    first = started(page, idle)["experiment"]
    assert first["metric"] == "auprc"
    link(page, "Edit and rerun").click()
    field(page, "trees").check()
    second = started(page, idle)["experiment"]
    assert second | {"models": second["models"][:-1]} == first
    assert [one["name"] or one["model"] for one in second["models"]] == [
        *("gcn", "dgnn", "dgnn-control", "airgnn", "trees")
    ]


def test_only_jobs_with_the_same_test_nodes_have_a_winner(page, service, quick_job):
    def compare_with(**config):
        other = service.run(quick_job["graph_id"], **config)
        page.goto(f"{service.url}/#/jobs/compare?job={quick_job['id']}&job={other['id']}")

    compare_with(model="mlp", params={"epochs": 1})
    expect(rows(page, "Results").locator("strong").first).to_be_visible()
    compare_with(**QUICK, seed=1)
    expect(page.get_by_text("No winner is marked")).to_be_visible()
    expect(rows(page, "Results").locator("strong")).to_have_count(0)


def test_a_predict_job_is_rerun_with_its_own_model(page, service):
    graph = service.upload(small_graph(seed=3))
    own, newer = (service.run(graph, **QUICK)["model_id"] for _ in range(2))
    service.http.patch(f"/v1/models/{own}", json={"name": "moving"})
    job = service.run(graph, kind="predict", model_id="moving")
    service.http.patch(f"/v1/models/{newer}", json={"name": "moving"})
    page.goto(f"{service.url}/#/jobs/new?from={job['id']}")
    expect(field(page, "Stored model")).to_have_value(own)
    service.http.delete(f"/v1/models/{own}")
    page.reload()
    expect(field(page, "Stored model")).to_have_value("")


def test_what_if_takes_a_payment_and_works_for_a_model_without_its_graph(page, service):
    def scored(name):
        with page.expect_request(lambda sent: '"edges"' in (sent.post_data or "")) as request:
            button(page, f"Score {name}").click()
        return json.loads(request.value.post_data)

    def expect_risk(title, model, request):
        answer = service.http.post(f"/v1/models/{model}/predict", json=request).json()
        risk = answer["items"][0]["risk"]
        shown = page.get_by_role("region", name=title).locator(".meter b").first
        assert abs(float(shown.inner_text()) - risk) < 0.00051

    graph = service.upload(payments())
    model = service.run(graph, effort="fast", params={"epochs": 20})["model_id"]
    service.http.patch(f"/v1/models/{model}", json={"name": "travelling"})
    page.goto(f"{service.url}/#/models/{model}?node=n1")
    field(page, "Other party").fill(" n2 ")
    expect_to_fit_a_phone(page)
    field(page, "amount").fill("950")
    field(page, "Time, in UTC").fill("2026-03-29T09:30")
    request = scored("n1")
    payment = {"source": "n1", "target": "n2", "amount": 950, "time": "2026-03-29T09:30:00Z"}
    assert request["edges"] == [payment | {"add": True}]
    expect_risk("With your changes", model, request)
    field(page, "Account").fill(" n3 ")
    expect(page.get_by_role("region", name="As stored")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(field(page, "age")).to_have_value("23")

    link(page.get_by_role("banner"), "Models").click()
    expect(rows(page, "Models").filter(has_text="travelling")).to_contain_text(
        "AUPRC; guessing gives"
    )
    page.go_back()
    page.get_by_text("Download", exact=True).click()
    bundle = downloaded(page, button(page, "The model alone"))
    service.http.delete(f"/v1/graphs/{graph['id']}", params={"cascade": True, "force": True})
    link(page.get_by_role("banner"), "Models").click()
    with page.expect_file_chooser() as chooser:
        button(page, "Import a model").click()
    chooser.value.set_files(bundle)
    expect_title(page, "travelling")
    field(page, "land").fill(" E ")
    request = scored("a new node")
    assert request["nodes"] == [{"id": "new", "age": None, "land": "E"}]
    expect_risk("new", "travelling", request)


def test_the_list_follows_jobs_over_several_workers(page, tmp_path):
    with Service(tmp_path, workers=2) as service:
        graph = service.upload()
        jobs = [service.submit(graph, **ENDLESS) for _ in range(3)]
        page.goto(f"{service.url}/#/jobs")
        first, second, third = (rows(page, "Jobs").filter(has_text=job["id"]) for job in jobs)
        expect(page.get_by_text("2 workers on cpu, 2 busy")).to_be_visible()
        expect(third).to_contain_text("Queued")
        workers = [service.job(job)["worker"] for job in jobs[:2]]
        assert workers[0] != workers[1]
        expect(second).to_contain_text(workers[1])
        button(first, "Cancel").click()
        expect(third).to_contain_text(workers[0])
        link(page, "Models").click()  # So that no poll meets the stopped service.
        expect_title(page, "Models")
