"""Ids, labels and names are shown as they are, whatever they hold."""

import pytest
from playwright.sync_api import expect

from tests.support.browsing import expect_plot, expect_title, link, open_tab, rows
from tests.support.service import QUICK, small_graph

MARKUP = '<img src=x onerror="alert(1)">'
IDS = [MARKUP, "..", ".", "a/../b?c=d#e", "__proto__", "100%2F+ &amp;", "</svg><b>ü"]
LABELS = ["<b>bold</b>", "__proto__"]
FEATURE = "<i>amount</i>"


@pytest.fixture(scope="module")
def graph(service):
    plain = small_graph()
    ids = [*IDS, *(node["id"] for node in plain["nodes"][len(IDS) :])]
    nodes = [
        {
            "id": name,
            "label": LABELS[at % 2],
            FEATURE: node["features"][0],
            "constructor": node["features"][1],
        }
        for at, (name, node) in enumerate(zip(ids, plain["nodes"], strict=True))
    ]
    edges = [[name, ids[(at + 1) % len(ids)]] for at, name in enumerate(ids)]
    return service.upload({"nodes": nodes, "edges": edges}, name=MARKUP)


@pytest.fixture(scope="module")
def job(service, graph):
    return service.run(graph, name=MARKUP, **QUICK)


def expect_no_markup(page):
    expect(page.locator("main img, main a[href*='example.invalid']")).to_have_count(0)
    assert "bold" not in page.locator("main b").all_inner_texts()


def test_every_id_opens_from_its_neighbours_drawing(page, service, job):
    page.goto(f"{service.url}/#/jobs/{job['id']}/nodes")
    link(rows(page, "All nodes"), IDS[0]).click()
    for name, following in zip(IDS, [*IDS[1:], None], strict=True):
        expect_title(page, f"Node {name}")
        expect(rows(page, "Features").filter(has_text=FEATURE)).to_have_count(1)
        expect_no_markup(page)
        if following:
            page.get_by_label(f"{following}, labelled").locator("circle").last.click()
    page.reload()
    expect_title(page, f"Node {IDS[-1]}")


def test_labels_and_names_stay_text(page, service, graph, job):
    page.goto(f"{service.url}/#/graphs/{graph['id']}")
    expect_title(page, MARKUP)
    expect(page.get_by_role("region", name="Classes").locator("bdi")).to_have_text(LABELS)
    expect_no_markup(page)
    link(rows(page, "Jobs"), MARKUP).click()
    open_tab(page, "Quality")
    expect(rows(page, "By class").locator("bdi")).to_have_text(LABELS)
    expect(rows(page, "Confusion matrix").get_by_role("rowheader")).to_have_text(LABELS)
    expect_no_markup(page)
    assert page.title() == f"{MARKUP} · steadygraph"


def test_an_experiments_plot_and_table_show_names_as_text(page, service, graph):
    condition, model = "<b>1</b>&lt;%{x}", '<a href="//example.invalid">m</a>'
    alike = [
        {"name": f"names that are cut before they differ: {n}", "corruption": n}
        for n in ("noise", "swap")
    ]
    experiment = {
        "models": ["gcn", {"name": model, "model": "mlp"}],
        "conditions": [{"name": condition}, *alike],
        "seeds": 1,
        "params": {"epochs": 2},
    }
    job = service.run(graph, kind="experiment", experiment=experiment)
    page.goto(f"{service.url}/#/jobs/{job['id']}")
    plot = expect_plot(page, "Accuracy by model and condition")
    expect(plot.locator(".xtick text").first).to_have_text(f"1. {condition}")
    for ticks in (plot.locator(f".{axis}tick text").all_text_contents() for axis in "xy"):
        assert len(set(ticks)) == len(ticks) > 2
    found = service.result(job)["experiment"]["rows"]
    [accuracy] = (
        row["accuracy"]["mean"]
        for row in found
        if (row["model"], row["condition"]) == (model, condition)
    )
    expect(rows(page, "Accuracy").filter(has_text=model)).to_contain_text(f"{accuracy:.1%}")

    plot.evaluate("plot => Plotly.Fx.hover(plot.firstChild, [{curveNumber: 1, pointNumber: 0}])")
    expect(plot.locator(".hovertext")).to_contain_text(f"{model}, {condition}")
    expect_no_markup(page)
