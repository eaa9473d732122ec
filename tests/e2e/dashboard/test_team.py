"""Quick fingers, and two people on one queue."""

import csv
import re

import pytest
from playwright.sync_api import expect

from steadygraph.ingest.example import generate_example
from tests.support.browsing import button, downloaded, expect_title, link, open_tab, rows
from tests.support.service import PATIENCE_SECONDS


class Desk:
    """A job on payments that were saved newest first, with a bare list of bad ids."""

    def __init__(self, service, folder):
        example, self.service = generate_example(), service
        example.edges.sort("time", descending=True).write_csv(folder / "transfers.csv")
        example.known_bad.select("id").write_csv(folder / "known_bad.csv")
        self.new_edges = example.new_edges.write_csv()
        files = {"edges": folder / "transfers.csv", "labels": folder / "known_bad.csv"}
        self.graph = service.upload(files)
        self.job = service.run(self.graph, effort="fast", alert_budget=40, name="Week 1")
        self.address = f"{service.url}/#/jobs/{self.job['id']}"

    def queue(self, limit=6):
        nodes = self.service.nodes(self.job, sort="-risk", labelled=False, limit=limit)
        return [node["id"] for node in nodes]

    def log(self):
        entries = self.service.get(f"/v1/graphs/{self.graph['id']}/verdicts")["items"]
        return [(one["id"], one["note"] if one["note_only"] else one["label"]) for one in entries]

    def open_first_case(self, page):
        page.goto(self.address)
        expect(button(page, "Review the next case")).to_be_focused()
        page.keyboard.press("Enter")


@pytest.fixture(scope="module")
def desk(service, tmp_path_factory):
    return Desk(service, tmp_path_factory.mktemp("desk"))


@pytest.fixture(autouse=True)
def leave_the_case(page, desk):
    """Or else the next test would find it open."""
    yield
    page.goto(f"{desk.address}/queue")
    expect(button(page, "Review the next case")).to_be_visible()


def test_keys_that_come_at_once_act_in_their_order(page, desk):
    first, second, third, fourth, fifth, _ = desk.queue()
    desk.open_first_case(page)
    expect_title(page, f"Account {first}")
    verdicts = page.get_by_role("group", name="Verdict")
    expect(verdicts.get_by_role("button", pressed=False)).to_have_text(
        ["bad1", "not bad2", "Save note"]
    )
    edges = desk.service.get(f"/v1/graphs/{desk.graph['id']}/edges", node=first)["items"]
    latest = max(edge["time"] for edge in edges)
    expect(rows(page, "Transactions").first).to_contain_text(latest[:16].replace("T", " "))
    page.keyboard.press("2")
    expect_title(page, f"Account {second}")

    page.keyboard.type("1uj1nj 2 u\n")
    expect(page.locator(".log")).to_contain_text("j 2 u")
    expect_title(page, f"Account {fourth}")
    page.keyboard.type("22")
    expect(page.locator(".toast")).to_contain_text("decided nothing")
    expect_title(page, f"Account {fifth}")
    assert desk.log() == [
        (first, "negative"),
        (second, "positive"),
        (second, None),
        (third, "positive"),
        (fourth, "j 2 u"),
        (fourth, "negative"),
    ]


def test_a_typed_threshold_says_what_an_alert_is_and_stays(page, desk):
    page.goto(desk.address)
    page.get_by_label("Number to review").fill("61")
    page.keyboard.press("Enter")
    expect(page.locator(".pager")).to_contain_text("of 61 accounts")
    open_tab(page, "Quality")
    page.get_by_role("link", name="Alerts to review 61").click()
    expect(page.get_by_label("Filter by alert")).to_have_value("true")
    expect(page.locator(".pager")).to_contain_text("of 61 accounts")
    page.get_by_label("Risk from", exact=True).fill("0.25")
    page.keyboard.press("Enter")
    above = desk.service.nodes(desk.job, labelled=False, min_risk=0.25)
    expect(page.locator(".pager")).to_contain_text(f"of {len(above)} accounts")


def test_two_sessions_get_different_cases_and_learn_who_decided(page, browser, desk):
    first, second, third, *_ = desk.queue()
    ben = browser.new_page()
    ben.set_default_timeout(PATIENCE_SECONDS * 1000)
    for who, name in ((page, "Ana"), (ben, "Ben")):
        who.add_init_script(f"localStorage.setItem('steadygraph.reviewer', '{name}')")
    desk.open_first_case(page)
    expect_title(page, f"Account {first}")
    ben.goto(desk.address)
    expect(rows(ben, "Queue").first).to_contain_text("Open: Ana")
    ben.keyboard.press("j")
    expect_title(ben, f"Account {second}")
    page.keyboard.press("1")
    expect_title(page, f"Account {third}")

    ben.goto(f"{desk.address}/node?id={third}")
    expect(ben.get_by_text("Ana has this case open")).to_be_visible()
    page.get_by_label("Note").fill("Seen with the Bank")
    button(page, "bad").click()
    expect(page.locator(".undo")).to_contain_text(third)
    ben.keyboard.press("2")
    expect(ben.get_by_role("alert")).to_contain_text("Ana decided first")
    expect(button(ben, "bad")).to_have_attribute("aria-pressed", "true")

    ben.goto(f"{desk.address}/verdicts")
    ben.get_by_label("Search the log").fill("bank")
    expect(rows(ben, "Verdicts")).to_have_text([re.compile(f"{third}badAnaSeen with the Bank")])
    with downloaded(ben, button(ben, "Save as CSV")).open(encoding="utf-8-sig") as log:
        assert [(row["id"], row["by"]) for row in csv.DictReader(log)] == [(third, "Ana")]
    open_tab(ben, "Queue")
    ben.close()


def test_a_later_version_has_the_verdicts_and_marks_its_new_alerts(page, desk):
    service, [decided] = desk.service, desk.queue(1)
    route = f"/v1/graphs/{desk.graph['id']}"
    grown = service.http.post(f"{route}/append", files={"edges": ("new.csv", desk.new_edges)})
    job = service.run(grown.json(), effort="fast", alert_budget=60, name="Week 2")
    desk.open_first_case(page)
    page.keyboard.press("1")
    expect(page.locator(".undo")).to_contain_text(decided)

    page.goto(f"{service.url}/#/jobs/{job['id']}/verdicts")
    link(rows(page, "Verdicts").first, decided).click()
    expect(button(page, "bad")).to_have_attribute("aria-pressed", "true")
    link(page, "Week 2").click()
    page.get_by_label("Filter by alert").select_option("New alerts")
    new = service.nodes(job, labelled=False, new_alert=True, sort="-risk", limit=25)
    expect(rows(page, "Queue").locator(".lead")).to_have_text([f"{one['id']}New" for one in new])

    # With a key, the page itself must find the file's name.
    page.add_init_script("sessionStorage.setItem('steadygraph.key', 'any')")
    page.reload()
    page.get_by_text("Export this list").click()
    with page.expect_download() as started:
        button(page, "As CSV").click()
    assert "Week-2" in started.value.suggested_filename
