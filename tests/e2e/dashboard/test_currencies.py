"""Payments in two currencies, which no sum or axis of the page may mix."""

import polars as pl
from playwright.sync_api import expect

from steadygraph.ingest.example import generate_example


def test_sums_are_by_currency(page, service, tmp_path):
    example = generate_example()
    in_yen = pl.int_range(pl.len()) % 2 == 1
    edges = example.edges.select(
        "source",
        "target",
        "time",
        fee=pl.int_range(pl.len()) % 3,
        amount=pl.when(in_yen).then(1500).otherwise(10),
        currency=pl.when(in_yen).then(pl.lit("JPY")).otherwise(pl.lit("USD")),
    )
    source, target = edges.row(0)[:2]
    others = edges.filter((pl.col("source") != source) | (pl.col("target") != target))
    pair = edges.head(4).with_columns(source=pl.lit(source), target=pl.lit(target))
    pl.concat([pair, others]).write_csv(tmp_path / "edges.csv")
    example.known_bad.write_csv(tmp_path / "labels.csv")
    graph = service.upload({name: tmp_path / f"{name}.csv" for name in ("edges", "labels")})
    job = service.run(graph, effort="fast")

    page.goto(f"{service.url}/#/jobs/{job['id']}/node?id={source}")
    arrow = page.locator("g.arrow title", has_text=f"{source} to {target}")
    expect(arrow).to_contain_text("amount 20 USD + 3,000 JPY")
    for currency in ("USD", "JPY"):
        expect(page.get_by_text(f"amount in {currency}", exact=True)).to_be_visible()

    flows = service.get(f"/v1/jobs/{job['id']}/groups")["items"][0]["flows"]
    page.goto(f"{service.url}/#/jobs/{job['id']}/rings")
    for currency, total in flows.items():
        expect(page.get_by_role("table", name="Rings")).to_contain_text(f"{total:,.0f} {currency}")
    assert set(flows) == {"USD", "JPY"}
