"""A week of review in one tab, on payments whose ids, class, types and columns are hostile text."""

import csv
import json
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest
from playwright.sync_api import expect
from sklearn.metrics import average_precision_score

from steadygraph.ingest.example import generate_example
from tests.support.browsing import (
    PHONE,
    button,
    choose_files,
    downloaded,
    expect_plot,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    open_tab,
    rows,
)
from tests.support.service import Service

RELEASED = Path(__file__).parents[1] / "stored" / "format-1.zip"
PREFIX = "<img src=x>/../?&#"
BAD, AMOUNT, SHOP = "<b>mule</b>", "<i>amount</i>", "<u>shop</u>"
STATUS = "<u>status</u>"
NOTE = '1 </li><img src=x onerror="alert(1)">'
HUB, HUB_ROWS = "..", 1200


def disguised(table):
    ends = [name for name in ("id", "source", "target") if name in table.columns]
    return table.with_columns((PREFIX + pl.col(name)).alias(name) for name in ends).rename(
        {"amount": AMOUNT}, strict=False
    )


class Week:
    def __init__(self, page, service, folder):
        self.page, self.service, example = page, service, generate_example()
        self.mules = {PREFIX + name for name in example.mules}
        self.new_edges, edges = disguised(example.new_edges), disguised(example.edges)
        is_closed = pl.col("id").is_in(example.known_bad["id"].head(-2).implode())
        status = pl.when(is_closed).then(pl.lit("closed")).otherwise(pl.lit("open")).alias(STATUS)
        accounts = disguised(example.nodes.select("id", status, type=pl.lit("account")))
        hub = pl.DataFrame({"id": [HUB], STATUS: ["open"], "type": [SHOP]})
        tables = {
            "edges": pl.concat([edges, edges.head(HUB_ROWS).with_columns(target=pl.lit(HUB))]),
            "nodes": pl.concat([accounts, hub]),
            "labels": disguised(example.known_bad).with_columns(label=pl.lit(BAD)),
        }
        for name, table in tables.items():
            table.write_csv(folder / f"{name}.csv")
        self.graph = service.upload({name: folder / f"{name}.csv" for name in tables})
        self.job = service.run(self.graph, effort="fast", alert_budget=40)
        self.result = service.result(self.job)

    def get(self, route, **query):
        return self.service.get(f"/v1/jobs/{self.job['id']}/{route}", **query)

    def queue(self, **query):
        return self.service.nodes(self.job, sort="-risk", labelled=False, **query)

    def log(self):
        entries = self.service.get(f"/v1/graphs/{self.graph['id']}/verdicts")["items"]
        return [(entry["id"], entry["label"], entry["note"]) for entry in entries]

    def visit(self, address):
        self.page.goto(f"{self.service.url}/#/jobs/{self.job['id']}{address}")

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def expect_no_markup(self):
        expect(self.page.locator("main :is(img, u, i:not(:empty))")).to_have_count(0)
        assert "mule" not in self.page.locator("main b").all_inner_texts()


def test_a_week_of_review(page, service, tmp_path, expected_errors):
    week, limits = Week(page, service, tmp_path), []
    page.on("request", lambda sent: limits.extend(re.findall(r"[?&]limit=(\d+)", sent.url)))
    read_the_queue(week)
    move_the_threshold(week)
    study_a_case(week)
    give_verdicts(week)
    expected_errors.append("status of 409")
    meet_a_colleague(week)
    visit_the_hub(week)
    export_a_ring(week)
    review_a_batch(week)
    assert max(map(int, limits)) <= 200
    train_again(week)
    expected_errors.append("status of 404")
    refuse_a_fork(week)
    lose_the_model(week)
    lose_the_job(week)


def read_the_queue(week):
    page, top = week.page, week.queue(limit=25, explain=True)
    page.goto(week.service.url)
    listed = rows(page, "Queue")
    expect(listed.get_by_role("link")).to_have_text([node["id"] for node in top])
    expect(listed.first).to_contain_text(top[0]["explanation"]["why"])
    shown = listed.locator(".meter b").all_inner_texts()
    assert len(set(shown)) == len({node["risk"] for node in top})

    [leak] = week.result["left_out"]
    expect(page.get_by_role("list", name="What was learned").get_by_role("listitem")).to_have_text(
        [
            f"Looking for {BAD}. {week.result['positive_class_reason']}",
            f"Left out {STATUS} of the nodes. {leak['reason']}",
        ]
    )
    test, left = week.result["metrics"]["test"], week.result["expected"]["positives_left"]
    for shown in (page.locator(".stat").first, week.card("What to expect")):
        expect(shown).to_contain_text("{estimate:.0f}{low:.0f} to {high:.0f}".format(**left))
    page.get_by_label("Filter by type").select_option(SHOP)
    expect(page.get_by_text("No node matches")).to_be_visible()
    week.expect_no_markup()
    open_tab(page, "Quality")
    cells = page.get_by_role("table", name="Confusion matrix").get_by_role("link")
    expect(cells.first).to_be_visible()
    assert sum(map(int, cells.all_inner_texts())) == test["per_class"][BAD]["support"]
    open_tab(page, "Queue")


def move_the_threshold(week):
    page, curve = week.page, week.get("curve", labelled=False)["items"]
    slider = page.get_by_role("slider", name="Threshold")

    def expect_point(point):
        waiting = week.queue(min_risk=point["threshold"])
        expect(page.locator(".pager")).to_contain_text(f"of {len(waiting):,} node")
        expect(page.get_by_label("Number to review")).to_have_value(str(len(waiting)))
        return [node["id"] for node in waiting]

    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    slider.locator(".handle").hover()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"])
    page.mouse.up()
    expect_point(curve[-1])
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    waiting = expect_point(curve[3])
    expect(week.card("Threshold")).to_contain_text(f"Precision{curve[3]['precision']:.0%}")

    page.get_by_text("Export this list").click()
    with downloaded(page, button(page, "As CSV")).open() as export:
        assert [row["id"] for row in csv.DictReader(export)] == waiting
    button(page, "Reset").click()
    expect(rows(page, "Queue")).to_have_count(25)


def study_a_case(week):
    page, [node] = week.page, week.queue(limit=1, explain=True)
    link(page, node["id"]).press("Enter")
    why = node["explanation"]
    bars = page.get_by_role("list", name="Reasons", exact=True).get_by_role("listitem")
    expect(bars).to_contain_text([one["text"] for one in why["findings"]])
    cited = next(
        one
        for one in why["findings"]
        if one["kind"] in ("passes", "amounts", "known") and one["rows"]
    )
    bars.get_by_text(cited["text"], exact=True).click()
    expect(rows(page, "Rows behind it")).to_have_count(len(cited["rows"]))
    expect(week.card("Transactions").locator("tr.cited")).to_have_count(len(cited["rows"]))
    paths = week.card("Paths to known cases").get_by_role("listitem")
    expect(paths).to_have_text(["".join(path) for path in why["paths"]])

    edges = week.service.get(f"/v1/graphs/{week.graph['id']}/edges", node=node["id"])["items"]
    latest = max(edges, key=lambda edge: edge["time"])
    expect(rows(page, "Transactions")).to_have_count(len(edges))
    amount = rows(page, "Transactions").first.get_by_role("cell").last.inner_text()
    assert float(amount.replace(",", "")) == latest["attributes"][AMOUNT]
    expect(expect_plot(page, "Timeline").locator(".point")).to_have_count(len(edges))
    pair = [e for e in edges if (e["source"], e["target"]) == (latest["source"], latest["target"])]
    arrow = week.card("Neighbourhood").locator(".arrow", has=page.locator("polygon"))
    expect(arrow.filter(has_text=f"{latest['source']} to {latest['target']}")).to_contain_text(
        f"{AMOUNT} {int(sum(edge['attributes'][AMOUNT] for edge in pair)):,}"
    )
    week.expect_no_markup()


def give_verdicts(week):
    page, (first, second, third) = week.page, (node["id"] for node in week.queue(limit=3))
    page.keyboard.press("n")
    page.keyboard.type(NOTE)
    page.keyboard.press("Enter")
    page.keyboard.press("1")
    expect_title(page, f"Node {second}")
    # A key that is held down decides one case.
    page.keyboard.down("2")
    expect_title(page, f"Node {third}")
    page.keyboard.down("2")
    page.keyboard.up("2")
    page.keyboard.press("u")
    expect_title(page, f"Node {second}")
    assert week.log() == [
        (first, None, NOTE),
        (first, BAD, None),
        (second, "negative", None),
        (second, None, None),
    ]

    link(page.get_by_role("main"), "Anomaly and diagnostics").click()
    expect(page.get_by_text("β (diagnostic)")).to_be_visible()
    page.go_back()
    page.go_back()
    page.go_back()
    page.go_back()
    expect_title(page, f"Node {first}")
    expect(page.get_by_text(NOTE)).to_be_visible()
    week.expect_no_markup()
    page.keyboard.press("j")
    expect_title(page, f"Node {second}")


def meet_a_colleague(week):
    page, node = week.page, week.queue(limit=1)[0]["id"]
    route = f"/v1/graphs/{week.graph['id']}/verdicts"

    def colleague_decides(label):
        week.service.http.post(route, json={"items": [{"id": node, "label": label, "by": NOTE}]})

    def decided():
        entries = week.service.get(route, id=node)["items"]
        return [(one["label"], one["by"]) for one in entries if one["by"]]

    week.visit(f"/node?id={quote(node)}")
    page.reload()
    page.get_by_label("Your name").fill("Ana")
    page.get_by_label("Note").fill("Looks fine")
    page.keyboard.press("Escape")
    colleague_decides(BAD)
    page.keyboard.press("2")
    refusal = page.get_by_role("main").get_by_role("alert")
    expect(refusal).to_contain_text(f"{NOTE} decided firstIt is {BAD}")
    expect(page.get_by_label("Note")).to_have_value("Looks fine")
    week.expect_no_markup()
    page.keyboard.press("2")
    expect(page.locator(".log li").first).to_contain_text("by AnaLooks fine")
    colleague_decides("negative")
    page.keyboard.press("u")
    expect(refusal).to_contain_text(f"decided firstIt is not {BAD}")
    assert decided() == [(BAD, NOTE), ("negative", "Ana"), ("negative", NOTE)]

    for key, entries in (("1", 4), ("2", 5), ("u", 6), ("u", 7)):
        shown = page.locator(".log").element_handle()
        page.keyboard.press(key)
        shown.wait_for_element_state("hidden")
        assert len(decided()) == entries
    assert decided()[-1] == ("negative", "Ana")


def visit_the_hub(week):
    page = week.page
    week.visit(f"/node?id={HUB}")
    expect(week.card("Transactions")).to_contain_text("1–200 of 1,200 payments")
    expect(page.get_by_label("Drawing of the neighbourhood").get_by_role("link")).to_have_count(24)
    expect(week.card("Why this risk")).to_contain_text("Nothing of its type has a label")
    button(page, "Next").click()
    expect(week.card("Transactions")).to_contain_text("201–400 of 1,200 payments")
    known = week.service.nodes(week.job, split="train", limit=1)[0]["id"]
    week.visit(f"/node?side=anomaly&id={quote(known)}")
    expect(page.get_by_text("Sample weight (diagnostic)")).to_be_visible()


def export_a_ring(week):
    page, ring = week.page, week.get("groups", limit=2)["items"][1]
    week.visit("/rings")
    button(page, "Ring 2").press("Enter")
    drawn = week.card("Ring 2").get_by_label("Drawing of the ring").get_by_role("link")
    expect(drawn).to_have_count(ring["size"] + len(ring["via"]))
    week.expect_no_markup()
    page.get_by_text("Export this ring").click()
    saved = json.loads(downloaded(page, button(page, "Nodes and edges as JSON")).read_text())
    assert {node["id"] for node in saved["nodes"]} == {*ring["members"], *ring["via"]}
    assert len(saved["edges"]) == ring["edge_rows"]

    colours = [
        locator.first.evaluate("(mark, name) => getComputedStyle(mark)[name]", name)
        for locator, name in (
            (page.locator("circle.known"), "fill"),
            (
                rows(page, "Members").locator(".chip", has_text=re.compile(f"^{BAD}")).locator("i"),
                "backgroundColor",
            ),
        )
    ]
    assert colours[0] == colours[1]
    rows(page, "Members").first.get_by_role("link").click()
    link(page.get_by_role("navigation", name="Breadcrumbs"), "Ring 2").click()
    expect(drawn.first).to_be_visible()


def review_a_batch(week):
    page = week.page
    open_tab(page, "Improve")
    page.get_by_label("Size").select_option("25")
    button(page, "Suggest a batch").click()
    expect(rows(page, "Batch")).to_have_count(25)
    *most, one, last = (item["id"] for item in week.get("suggestions", limit=25)["items"])
    items = [{"id": name, "label": BAD if name in week.mules else "negative"} for name in most]
    week.service.http.post(f"/v1/graphs/{week.graph['id']}/verdicts", json={"items": items})
    open_tab(page, "Queue")
    open_tab(page, "Improve")
    expect(week.card("Review a batch")).to_contain_text("23 of 25 reviewed")
    link(rows(page, "Batch"), one).click()
    for name in (one, last):
        expect_title(page, f"Node {name}")
        page.keyboard.press("1" if name in week.mules else "2")
    expect(button(page, "Suggest a batch")).to_be_visible()
    page.go_back()
    expect_title(page, f"Node {last}")
    page.go_forward()
    expect(button(page, "Suggest a batch")).to_be_visible()
    assert week.get("suggestions", draw=False)["total"] == 0
    rate = week.get("estimates")["base_rate"]
    expect(week.card("What to expect")).to_contain_text(
        f"{rate['estimate']:.1%}{rate['low']:.1%} to {rate['high']:.1%}"
    )


def train_again(week):
    page, service = week.page, week.service
    link(page, "Add new data").click()
    choose_files(page, payments=week.new_edges.write_csv())
    button(page, "Add only").click()
    expect(page).to_have_url(re.compile("#/graphs/g_"))
    week.visit("/loop")
    expect(week.card("Train again")).to_contain_text(f"{len(week.new_edges):,} payments")
    button(page, "Train again").click()
    ranking = rows(page, "Before and after").first.get_by_role("cell")
    expect(ranking).to_have_count(4)
    again = service.job(job_in_address(page))
    assert service.get(f"/v1/graphs/{again['graph_id']}")["parent_id"] == week.graph["id"]
    assert again["config"]["verdicts"] == len(week.log()) - 1  # One is only a note.

    tests = [{n["id"]: n for n in service.nodes(job, tested=True)} for job in (week.job, again)]
    shared = sorted(tests[0].keys() & tests[1].keys())
    assert len(shared) < len(tests[0])
    expect(week.card("Before and after")).to_contain_text(f"the {len(shared)} that they share")
    truth = [tests[1][name]["label"] == BAD for name in shared]
    scores = [average_precision_score(truth, [test[n]["risk"] for n in shared]) for test in tests]
    shown = [float(ranking.nth(column).inner_text()) for column in (1, 2)]
    assert shown == pytest.approx(scores, abs=0.00051)

    reseeded = service.run(week.graph, effort="fast", seed=1, params={"epochs": 5})
    week.visit(f"/loop?before={reseeded['id']}")
    expect(page.get_by_text("The two jobs have different tests")).to_be_visible()
    expect(ranking).to_have_count(3)


def refuse_a_fork(week):
    page = week.page
    page.goto(f"{week.service.url}/#/graphs/new?onto={week.graph['id']}")
    choose_files(page, payments=week.new_edges.write_csv())
    latest = link(page, "Go to the latest version").get_attribute("href").rpartition("=")[2]
    assert week.service.get(f"/v1/graphs/{latest}")["parent_id"] == week.graph["id"]
    button(page, "Start a branch").click()
    expect(page.get_by_text("This adds")).to_be_visible()

    page.goto(f"{week.service.url}/#/graphs/{latest}")
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"version 2 of “{week.graph['name']}”")
    with downloaded(page, button(page, "Save the verdicts as CSV")).open() as log:
        assert len(list(csv.DictReader(log))) == len(week.log())
    expect(
        button(page, f"Delete it with 1 job, 1 model and {len(week.log())} verdicts")
    ).to_be_visible()
    button(page, "Cancel").click()
    week.visit("/loop")


def lose_the_model(week):
    page = week.page
    assert week.service.http.delete(f"/v1/models/{week.job['model_id']}").status_code == 204
    page.set_viewport_size(PHONE)
    why = week.queue(limit=1, explain=True)[0]["explanation"]["why"]  # It is stored with the job.
    open_tab(page, "Queue")
    expect(rows(page, "Queue").first).to_contain_text(why)
    expect_to_fit_a_phone(page)
    rows(page, "Queue").first.click()
    expect(week.card("Why this risk")).to_contain_text(why)
    expect(page.get_by_role("group", name="Verdict")).to_be_visible()
    expect_to_fit_a_phone(page)


def lose_the_job(week):
    page = week.page
    page.go_back()
    expect(rows(page, "Queue").first.locator(".reason .clamped").first).to_be_visible()
    page.get_by_text("Export this list").click()
    week.service.http.delete(f"/v1/jobs/{week.job['id']}")
    button(page, "As CSV").click()
    expect(page.locator(".toast")).to_contain_text(week.job["id"])


def test_a_graph_without_unlabelled_nodes_ranks_its_test_nodes(page, service, quick_job):
    ranked = service.nodes(quick_job, split="test", sort="-risk")
    page.goto(f"{service.url}/#/jobs/{quick_job['id']}")
    expect(rows(page, "Test nodes").get_by_role("link")).to_have_text([n["id"] for n in ranked])
    expect(page.get_by_role("region", name="What to expect")).to_contain_text("Every node has")
    expect(page.get_by_role("region", name="Threshold")).to_contain_text("On the test nodes")


def test_a_result_of_the_first_release_opens_with_a_read_only_key(page, tmp_path):
    with zipfile.ZipFile(RELEASED) as sample:
        sample.extractall(tmp_path)
    full, reading = "f" * 32, "r" * 32
    page.add_init_script(f"sessionStorage.setItem('steadygraph.key', '{reading}')")
    with Service(tmp_path, workers=0, api_keys=full, read_keys=reading) as service:
        jobs = service.get("/v1/jobs")["items"]
        job = next(
            one for one in jobs if (one["kind"], one["config"]["model"]) == ("train", "auto")
        )
        page.goto(f"{service.url}/#/jobs/{job['id']}/queue")
        expect(page.get_by_text("This result was stored before jobs gave risks")).to_be_visible()
        expect(button(page, "Train for a queue")).to_be_disabled()
        open_tab(page, "Abnormal nodes")
        rows(page, "Abnormal nodes").first.click()
        expect(rows(page, "Features").first).to_be_visible()
        expect(page.get_by_role("group", name="Verdict")).to_have_count(0)
