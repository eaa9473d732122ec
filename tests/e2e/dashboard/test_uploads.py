"""From dropped files to a stored graph, and what can then be done with it."""

import io
import json
import re
import zipfile

import polars as pl
from playwright.sync_api import expect
from xlsxwriter import Workbook

from tests.support.browsing import (
    PHONE,
    button,
    choose_files,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    rows,
)

NODES = "id,kind,zip,amount\n" + "".join(
    f"n{i},{'ab'[i % 2]},{1000 + i % 3},{i * i % 17}.{i}5\n" for i in range(30)
)
PAYMENTS = [f'n{i};n{(i + 1) % 30};"1.2{i:02},50";{13 + i % 9}.02.2026\n' for i in range(30)]
HEADER = "payer;payee;amount;paid\n"
EDGES = HEADER + "".join(PAYMENTS)


def choose(page, contents):
    files = [{"name": name, "mimeType": "", "buffer": data} for name, data in contents.items()]
    page.locator("input[type=file]").set_input_files(files)


def choose_and_wait(page, label, value):
    with page.expect_response("**/v1/graphs"):
        page.get_by_label(label, exact=True).select_option(value)
    expect(page.get_by_role("progressbar")).to_have_count(0)


def stored_graph(page, service, how="Store only"):
    button(page, how).click()
    expect(button(page, "Rename")).to_be_visible()
    return service.get(f"/v1/graphs/{page.url.rpartition('/')[2]}")


def test_corrections_reach_the_stored_graph_and_a_refused_one_is_undone(
    page, idle, expected_errors
):
    expected_errors.append("status of 422")
    before = idle.get("/v1/graphs")["total"]
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, edges=EDGES, nodes=NODES)
    expect(page.get_by_text("No labels were found")).to_be_visible()
    expect(rows(page, "First payments").first.get_by_role("cell")).to_have_text(
        ["n0", "n1", "2026-02-13", "1200.5"]
    )
    choose_and_wait(page, "Role of kind in the nodes", "label")
    choose_and_wait(page, "Role of amount in the nodes", "label")
    expect(page.get_by_role("alert")).to_contain_text("That change was refused")
    expect(page.get_by_role("alert")).not_to_contain_text(re.compile("_column"))
    expect(page.get_by_label("Role of amount in the nodes")).to_have_value("feature")
    choose_and_wait(page, "Role of zip in the nodes", "category")
    choose_and_wait(page, "Role of amount in the nodes", "ignored")
    choose_and_wait(page, "Role of payee in the edges", "source")

    held = []
    page.route("**/v1/graphs", lambda route: held.append(route))
    with page.expect_request("**/v1/graphs"):
        button(page, "Store only").click()
    expect(page.get_by_label("Role of zip in the nodes")).to_be_disabled()
    button(page, "Store and find suspect accounts").click()
    (route,) = held
    route.continue_()
    expect(button(page, "Rename")).to_be_visible()
    graphs = idle.get("/v1/graphs")
    assert graphs["total"] == before + 1
    columns = graphs["items"][0]["profile"]["columns"]
    assert {(one["table"], one["name"]): one["kind"] or one["role"] for one in columns} == {
        ("nodes", "id"): "id",
        ("nodes", "kind"): "label",
        ("nodes", "zip"): "category",
        ("nodes", "amount"): "ignored",
        ("edges", "payee"): "source",
        ("edges", "payer"): "target",
        ("edges", "amount"): "number",
        ("edges", "paid"): "date",
    }


def test_a_refused_upload_says_why_and_offers_a_way_out(page, idle, expected_errors):
    expected_errors.append("status of 422")
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, nodes=NODES + "n0,a,1000,1\n", edges=EDGES + "n0;id_column;1;13.02.2026\n")
    expect(page.get_by_role("alert")).to_contain_text("'n0'")
    choose_files(page, nodes=NODES)
    button(page, "Replace").click()
    expect(page.get_by_role("alert")).to_contain_text("The end 'id_column'")
    expect(page.get_by_role("alert")).not_to_contain_text("unknown_nodes")
    button(page, "Leave out the edges to unknown nodes").click()
    expect(rows(page, "Columns").first).to_be_visible()

    graph = stored_graph(page, idle)
    assert (graph["profile"]["nodes"], graph["profile"]["edges"]) == (30, 30)
    expect(page.get_by_text("Dropped 1 edge to unknown nodes")).to_be_visible()


def test_four_files_sort_themselves_and_one_can_be_corrected(page, idle):
    page.goto(f"{idle.url}/#/graphs/new")
    files = {
        "shop.json": json.dumps({f"n{i}": list(range(i % 4, 9, 1 + i % 3)) for i in range(30)}),
        "shop_target.csv": NODES.replace("kind", "label"),
        "shop_1.csv": HEADER + "".join(PAYMENTS[:20]),
        "shop_2.csv": HEADER + "".join(PAYMENTS[20:]),
    }
    choose(page, {name: text.encode() for name, text in files.items()})
    expect(page.get_by_label("What shop_target.csv holds")).to_contain_text("Automatic: nodes")
    page.set_viewport_size(PHONE)
    expect_to_fit_a_phone(page)
    name = page.locator(".files strong", has_text="shop_target.csv").locator("bdi")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    choose_and_wait(page, "What shop.json holds", "features")
    graph = stored_graph(page, idle)
    profile = graph["profile"]
    assert (graph["name"], profile["edge_rows"], profile["labelled"]) == ("shop", 30, 30)
    assert profile["features"] > 9


def test_a_third_sheet_is_used(page, idle):
    file = io.BytesIO()
    with Workbook(file) as book:
        pl.read_csv(NODES.encode()).write_excel(book, "Accounts")
        pl.read_csv(EDGES.encode(), separator=";")[:, :2].write_excel(book, "Payments")
        pl.DataFrame({"id": ["n1", "n5"]}).write_excel(book, "Known fraud")
    page.goto(f"{idle.url}/#/graphs/new")
    choose(page, {"bank.xlsx": file.getvalue()})
    expect(page.get_by_role("region", name="Classes")).to_contain_text("bad2")
    choose_and_wait(page, "What the sheet Known fraud holds", "Left out")
    expect(page.get_by_text("No labels were found")).to_be_visible()
    choose_and_wait(page, "What the sheet Known fraud holds", "Labels or known bad ids")
    assert stored_graph(page, idle)["profile"]["classes"] == {"positive": 2}


def test_two_files_of_one_name_can_both_stay(page, idle):
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, export=HEADER + "".join(PAYMENTS[:20]))
    choose_files(page, export=HEADER + "".join(PAYMENTS[20:]))
    button(page, "Keep both").click()
    expect(page.get_by_label("What export (2).csv holds")).to_be_visible()
    assert stored_graph(page, idle)["profile"]["edge_rows"] == 30


def test_corrections_do_not_outlive_their_files(page, idle, expected_errors):
    expected_errors.append("status of 422")
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, edges=EDGES, nodes=NODES)
    choose_and_wait(page, "Role of kind in the nodes", "label")
    button(page, "Remove nodes.csv").click()
    expect(page.get_by_text("No labels were found")).to_be_visible()
    choose_and_wait(page, "Role of payee in the edges", "source")
    button(page, "Remove edges.csv").click()
    choose_files(page, others=EDGES)
    expect(page.get_by_label("Role of payee in the edges")).to_have_value("target")


def test_an_addition_shows_its_rows_and_the_options_that_it_inherits(page, idle):
    files = {"file": ("paid.csv", EDGES)}
    graph = idle.http.post("/v1/graphs?day_first=true", files=files).json()
    page.goto(f"{idle.url}/#/graphs/new?onto={graph['id']}")
    choose_files(page, later="payer;payee;value;paid\nn1;n9;5,25;01.03.2026\n")
    expect(rows(page, "New payments").get_by_role("cell")).to_have_text(
        ["n1", "n9", "2026-03-01", "5.25"]
    )
    expect(page.get_by_text("“Day before month”: yes")).to_be_visible()
    expect(page.get_by_text("is read as the graph's 'amount'")).to_be_visible()
    grown = stored_graph(page, idle, "Add only")
    assert grown["profile"]["edge_types"] == {}

    link(page.get_by_role("banner"), "Graphs").click()
    expect(rows(page, "Graphs").filter(has_text=graph["id"])).to_have_count(0)
    line = rows(page, "Graphs").filter(has_text=grown["id"])
    expect(line).to_contain_text("2, newest")
    link(line, "Version 1").click()
    link(page, "Go to version 2, the newest").click()
    expect(page.get_by_text("Newest", exact=True)).to_be_visible()


def test_a_file_over_200_mb_is_sent_only_once(page, service, tmp_path):
    path, sent = tmp_path / "large.zip", []
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("edges.csv", EDGES)
        archive.writestr("scan.png", bytes(201_000_000))
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    page.goto(f"{service.url}/#/graphs/new")
    page.locator("input[type=file]").set_input_files(path)
    expect(button(page, "Preview")).to_be_visible()
    graph = stored_graph(page, service)
    assert (graph["name"], graph["profile"]["edge_rows"], len(sent)) == ("large", 30, 1)
    path.unlink()


def test_payments_and_known_ids_train_then_grow_and_are_renamed_and_deleted(page, idle):
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, payments=EDGES, known_bad="n3\nn7\nn11\n")
    expect(page.get_by_label("What known_bad.csv holds")).to_contain_text("Automatic: labels")
    button(page, "Store and find suspect accounts").click()
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    job = idle.job(job_in_address(page))
    assert job["kind"] == "train"
    page.goto(f"{idle.url}/#/jobs/new?graph={job['graph_id']}")
    expect(page.get_by_text("Only known cases are labelled")).to_be_visible()

    page.goto(f"{idle.url}/#/graphs/new?onto={job['graph_id']}&job={job['id']}")
    choose_files(page, later=HEADER + "n1;new;5,25;23.02.2026\n")
    expect(page.get_by_text("This adds 1 account, 1 payment and 0 labels")).to_be_visible()
    button(page, "Add and retrain").click()
    expect(page.get_by_text("Waiting to start")).to_be_visible()
    link(page, "payments").click()
    expect(page.get_by_role("region", name="What the payments say")).to_contain_text(
        "2026-02-13 to 2026-02-23"
    )
    button(page, "Rename").click()
    page.get_by_label("Name", exact=True).fill("<b>week 2")
    page.keyboard.press("Enter")
    expect_title(page, "<b>week 2")

    grown = page.url.rpartition("/")[2]
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("Job Automatic training")
    button(page, "Delete it with 1 job").click()
    expect_title(page, "Graphs")
    assert idle.http.get(f"/v1/graphs/{grown}").status_code == 404
    assert idle.cancel(job)["status"] == "cancelled"
