"""The queue of a table of payments, checked against the table itself."""

import csv
import io
import sys

import numpy as np
import polars as pl
import pytest

from steadygraph.app.downloads import attachment
from steadygraph.cli.main import main
from tests.support.http import problem

ROWS, LABELLED = 900, 600
FAST = {"model": "trees", "label_delay": 0, "params": {"epochs": 15}}


def payments(count=ROWS, first=0):
    """One merchant has 80% of the rows, and a few cards have most of the fraud."""
    random, at = np.random.default_rng(first), np.arange(first, first + count)
    card = random.integers(90, size=count)
    fraud = random.random(count) < np.where(card < 8, 0.85, 0.01)
    minutes = pl.Series(at // 2 * 97 + 29_000_000) * 60_000
    return pl.DataFrame(
        {
            "payment_id": [f"+p{number}" for number in at],
            "time": minutes.cast(pl.Datetime("ms")).dt.to_string("%F %T"),
            "card": [f"c{number}" for number in card],
            "merchant": np.where(at % 5, "big", [f"m{n}" for n in random.integers(30, size=count)]),
            "device": [f"d{own}" if row % 2 else None for row, own in zip(at, card, strict=True)],
            "amount": (random.lognormal(3 + fraud) + 1_234_567 * (at % 100 == 99)).round(2),
            "currency": np.where((card % 3 == 0) & (at % 2 == 0), "USD", "EUR"),
            "type": random.choice(["online", "shop"], count),
            "risk": random.choice(["=low", "high"], count),
            "=note": "x",
            "comment": random.choice(["rent", "gift"], count),
            "is_fraud": pl.Series(fraud).cast(int).scatter(np.flatnonzero(at >= LABELLED), None),
        }
    )


@pytest.fixture(scope="module")
def table():
    return payments()


@pytest.fixture(scope="module")
def job(service, table):
    files = {"file": ("März cards.csv", table.write_csv())}
    graph = service.http.post("/v1/graphs", files=files).json()
    return service.run(graph, **FAST)


def scored(service, job, table):
    rows = pl.DataFrame(service.nodes(job), infer_schema_length=None)
    fields = ("verdict", "alert", "new_alert", "expected_loss")
    rows = rows.select(*fields, payment_id="id", score="risk")
    return table.join(rows, "payment_id", maintain_order="left")


def test_rows_are_the_payments_with_their_loss_and_can_be_sorted_and_filtered(service, job, table):
    def ids(**query):
        return [row["id"] for row in service.nodes(job, **query)]

    rows = service.nodes(job)
    for row, own in zip(rows, table.to_dicts(), strict=True):
        named = {
            name: own[name] and f"{name}:{own[name]}" for name in ("card", "merchant", "device")
        }
        time = own["time"].replace(" ", "T") + "Z"
        sent = {"time": time, "amount": own["amount"], "currency": own["currency"]}
        assert (row["id"], row["event"]) == (own["payment_id"], sent | {"entities": named})
        assert row["expected_loss"] == pytest.approx(row["risk"] * own["amount"], rel=1e-12)
        assert row["new_alert"] == row["alert"]
    assert len(ids(labelled=False)) == ROWS - LABELLED
    assert service.nodes(job, type="card")[0]["event"] is None
    by_loss = sorted(rows, key=lambda row: -row["expected_loss"])
    assert ids(sort="-expected_loss", min_expected_loss=by_loss[9]["expected_loss"]) == [
        row["id"] for row in by_loss[:10]
    ]
    assert ids(sort="-new_alert") == ids(sort="-risk")
    assert ids(currency="usd") == table.filter(currency="USD")["payment_id"].to_list()
    theirs = table.filter(merchant="big")["payment_id"].to_list()
    assert ids(entity="merchant:big", before=theirs[7], sort="-time") == theirs[:7][::-1]
    assert ids(entity="merchant:big", entity_column="card") == []


def test_a_roll_up_sums_each_currency_apart(service, client, job, table, quick_job):
    rows = scored(service, job, table)
    cards = client.entities(job["id"], "card", limit=None, sort="-expected_loss")
    assert len(cards) == table["card"].n_unique()
    for card in cards:
        own = rows.filter(card=card.value)
        left = own.filter(pl.col("is_fraud").is_null())
        sums = dict(left.group_by("currency").agg(pl.col("expected_loss").sum()).rows())
        assert (card.events, card.known_cases) == (len(own), own["is_fraud"].sum())
        assert (card.open, card.alerts) == (len(left), left["alert"].sum())
        assert (card.risk, card.expected_losses) == (left["score"].max(), pytest.approx(sums))
        assert (card.expected_loss is None) == (len(sums) != 1)
    largest = [max(card.expected_losses.values(), default=0) for card in cards]
    assert largest == sorted(largest, reverse=True)
    path = f"/v1/jobs/{job['id']}/entities"
    saved = pl.read_csv(service.http.get(path, params={"by": "device", "format": "csv"}).content)
    assert saved["events"].sum() == table["device"].count()
    both = client.entities(job["id"], ["card", "merchant", "card"], limit=None, sort="-events")
    assert (both[0].value, sum(one.events for one in both)) == ("big", 2 * ROWS)
    assert "'merchant'" in problem(service.http.get(f"{path}?by=shop"), 422, "unknown_column")
    problem(service.http.get(f"/v1/jobs/{quick_job['id']}/entities"), 409, "no_entities")


def test_rings_batches_and_estimates_are_about_payments(service, job, table):
    path, ids = f"/v1/jobs/{job['id']}", set(table["payment_id"])
    rings = service.get(f"{path}/groups")["items"]
    assert len(rings) >= 6
    for ring in rings:
        own = table.filter(pl.col("payment_id").is_in(ring["members"]))
        assert (len(own), "merchant:big" in ring["via"]) == (ring["size"], False)
        sums = own.group_by("currency").agg(pl.col("amount").sum())
        assert ring["flows"] == pytest.approx(dict(sums.rows()))
    on_card = {"items": [{"id": "card:c1", "label": "1"}]}
    refused = service.http.post(f"/v1/graphs/{job['graph_id']}/verdicts", json=on_card)
    assert "about payments" in problem(refused, 422, "not_an_event")
    batch = service.get(f"{path}/suggestions")
    assert {item["id"] for item in batch["items"]} <= ids
    assert batch["population"] == service.get(f"{path}/estimates")["population"] == ROWS - LABELLED


def test_the_commands_show_payments(service, job, table, monkeypatch, capsys):
    def printed(*arguments):
        monkeypatch.setattr(sys, "argv", ["steadygraph", *arguments, "--url", service.url])
        with pytest.raises(SystemExit, match="0"):
            main()
        return capsys.readouterr().out

    first, second = (row["id"] for row in service.nodes(job, sort="-risk", labelled=False, limit=2))
    own = table.filter(payment_id=first).row(0, named=True)
    words = printed("queue", job["id"], "--top", "1").split()
    assert {own["time"][:10], f"{own['amount']:,.2f}", own["card"], own["merchant"]} <= {*words}
    assert f"card:{own['card']}" in printed("entities", job["id"], "--top", "8")
    claims = [printed("claim", job["id"], "--by", name).strip() for name in ("Ana", "Ben", "Ana")]
    assert claims == [first, second, first]
    printed("note", job["graph_id"], first, "Called the bank")
    assert "(note)" in printed("verdicts", job["graph_id"], "--search", "BANK")


def test_an_export_has_the_own_columns_and_its_verdicts_reach_the_next_version(
    service, client, job, table
):
    saved = service.http.get(f"/v1/jobs/{job['id']}/export?labelled=false&sort=-risk")
    assert 'filename="Marz-cards-queue.csv"' in saved.headers["content-disposition"]
    rows = list(csv.DictReader(io.StringIO(saved.text)))
    assert list(rows[0])[:2] == ["id", "risk"]
    assert not [cell for row in rows for cell in (*row, *row.values()) if cell[:1] in tuple("=+")]
    sent = {own["payment_id"]: own for own in table.to_dicts()}
    for row in rows:
        own = sent[row["payment_id"][1:]]
        assert (row["type"], float(row["amount"])) == (own["type"], own["amount"])
        assert row["risk (uploaded)"].lstrip("'") == own["risk"]

    later = service.http.post(
        f"/v1/graphs/{job['graph_id']}/append",
        files={"events": ("more.csv", payments(100, ROWS).write_csv())},
    ).json()
    between = service.run(later, kind="detect")
    newer = service.run(later, kind="predict", model_id=job["model_id"])
    for column, row in (("verdict", rows[0]), ("is_fraud", rows[1])):
        filled = pl.DataFrame([row | {column: "1"}, rows[2]]).rename(str.upper).write_csv()
        path = f"/v1/graphs/{job['graph_id']}/verdicts"
        added = service.http.post(path, files={"file": ("queue.csv", filled)}).json()
        assert [(one["id"], one["note"]) for one in added["items"]] == [(row["id"][1:], None)]
    decided = [row["id"][1:] for row in rows[:2]]
    client.add_verdicts(later["id"], {decided[0]: "0"})
    client.withdraw_verdicts(job["graph_id"], decided[1:])
    verdicts = [
        [row["verdict"] for row in service.nodes(one, id=decided, sort="-risk")]
        for one in (job, newer)
    ]
    assert [set(own) for own in verdicts] == [{"1", None}, {"0", None}]
    assert service.nodes(between, verdict="0")[0]["id"] == decided[0]

    before, now = ({row["id"] for row in service.nodes(one, alert=True)} for one in (job, newer))
    client.delete_job(job["id"])
    assert {row["id"] for row in service.nodes(newer, new_alert=True)} == now - before
    assert now > now - before > set()


@pytest.mark.parametrize("name", ['a"\r\nb: c', "../../x", "支払い" * 100, "\ud800", " . "])
def test_any_name_makes_a_safe_header(name):
    [header] = attachment(name, "csv").values()
    assert (header.isascii(), header.isprintable(), len(header) < 700) == (True, True, True)
    assert (header.count('"'), "/" in header, '".csv' in header) == (2, False, False)


def test_without_labels_a_batch_still_holds_only_payments(service):
    files = {"events": ("day.csv", payments(200).drop("is_fraud").write_csv())}
    job = service.run(service.http.post("/v1/graphs", files=files).json(), kind="detect")
    assert service.get(f"/v1/jobs/{job['id']}/suggestions")["population"] == 200
