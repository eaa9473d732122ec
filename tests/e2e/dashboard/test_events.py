"""From one dropped table to a queue of payments."""

import random
from datetime import datetime, timedelta

import polars as pl
from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    choose_files,
    expect_title,
    expect_to_fit_a_phone,
    job_in_address,
    link,
    rows,
)


def payments(count=900):
    rng, table = random.Random(0), []
    for number in range(count):
        is_fraud = rng.random() < 0.1
        table.append(
            {
                "payment_id": f"p{number}",
                "time": (datetime(2026, 1, 1) + timedelta(hours=number)).isoformat(),
                "card": f"c{rng.randrange(8 if is_fraud else 60)}",
                "merchant": f"<i>m{rng.randrange(30)}",
                "amount": round(rng.lognormvariate(5 if is_fraud else 3, 1), 2),
                "channel": rng.choice(["web", "shop"]),
                "is_fraud": int(is_fraud) if number < 0.8 * count else None,
            }
        )
    return pl.DataFrame(table)


def test_the_columns_of_a_refused_table_can_be_given_their_roles(page, idle, expected_errors):
    expected_errors.append("status of 422")
    table = payments(200).with_columns(x1=pl.col("is_fraud"), x2=pl.col("is_fraud").reverse())
    page.goto(f"{idle.url}/#/graphs/new")
    choose_files(page, export=table.drop("is_fraud").write_csv())
    expect(page.get_by_role("alert")).to_contain_text("'x2'")
    expect(rows(page, "export.csv").first).to_contain_text("p0 · p1 · p2")
    page.get_by_label("Role of x1 in export.csv").select_option("label")
    expect(page.get_by_label("Role of x1 in the nodes")).to_have_value("label")
    expect(page.get_by_label("Role of card in the nodes")).to_have_value("entity")
    for name, role in (("channel", "entity"), ("merchant", "feature")):
        with page.expect_response("**/v1/graphs"):
            page.get_by_label(f"Role of {name} in the nodes").select_option(role)
        expect(page.get_by_role("progressbar")).to_have_count(0)
    button(page, "Store only").click()
    expect(button(page, "Find suspect payments")).to_be_visible()
    events = idle.get(f"/v1/graphs/{page.url.rpartition('/')[2]}")["profile"]["events"]
    assert (events["label"], set(events["entities"])) == ("x1", {"card", "channel"})


def test_one_table_leads_to_a_queue_of_payments(page, service):
    table = payments()
    page.route(
        "**/v1/jobs",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"effort": "fast"}),
    )
    page.goto(f"{service.url}/#/graphs/new")
    choose_files(page, payments=table.write_csv())
    button(page, "Store and find suspect payments").click()
    expect(page.get_by_role("table", name="Queue").get_by_role("columnheader")).to_have_text(
        [
            "#",
            "Payment",
            "Time",
            "card",
            "merchant",
            "amount",
            "Risk",
            "Expected loss",
            "Main reasons",
        ]
    )
    job = job_in_address(page)
    page.get_by_role("button", name="Expected loss").click()
    costly = service.nodes(job, labelled=False, sort="-expected_loss", limit=25)
    expect(rows(page, "Queue").locator(".lead")).to_have_text([one["id"] for one in costly])
    expect(page.locator("main i:not(:empty)")).to_have_count(0)
    expect_to_fit_a_phone(page)

    link(page, "By card").click()
    top = service.get(f"/v1/jobs/{job}/entities", by="card")["items"][0]
    link(rows(page, "Entities").first, top["value"]).click()
    own = table.filter(card=top["value"])
    expect(rows(page, "Queue")).to_have_count(own["is_fraud"].null_count())

    case = service.nodes(job, labelled=False, entity=top["id"], sort="-risk")[0]["id"]
    link(page, case).click()
    expect_title(page, f"Payment {case}")
    earlier = own["payment_id"][: own["payment_id"].index_of(case)].reverse()
    history = rows(page, f"Earlier payments of card {top['value']}")
    expect(history.locator(".lead")).to_have_text(earlier[:5].to_list())
    [reasons] = service.nodes(job, id=case, explain=True, limit=1)
    cited = next(one for one in reasons["explanation"]["findings"] if one["rows"])
    page.get_by_text(cited["text"], exact=True).click()
    expect(rows(page, "Rows behind it").locator(".lead")).to_have_count(len(cited["rows"]))
    button(page, "fraud").click()
    expect(page.get_by_role("status").first).to_contain_text(f"{case} is fraud")
    assert service.nodes(job, id=case)[0]["verdict"] == "1"
    page.goto(f"{service.url}/#/jobs/{job}/node?id={top['id']}")
    expect_title(page, f"Card {top['value']}")
    expect(page.get_by_role("region", name="Its payments")).to_contain_text(f"{len(own)} payments")
    expect(button(page, "fraud")).to_have_count(0)
    page.get_by_label("Note").fill("Called the holder")
    button(page, "Save note").click()
    expect(page.locator(".log")).to_contain_text("Called the holder")

    page.goto(f"{service.url}/#/jobs/{job}/node?id={case}")
    link(page, "What if…").click()
    page.get_by_label("amount", exact=True).fill("2")
    button(page, f"Score {case}").click()
    expect(page.get_by_role("region", name="With your changes")).to_contain_text("Risk")
    for tab in ("rings", "loop", "suspects", "quality"):
        page.goto(f"{service.url}/#/jobs/{job}/{tab}")
        expect(page.locator(f"nav a[href$={tab}]")).to_have_attribute("aria-current", "page")
