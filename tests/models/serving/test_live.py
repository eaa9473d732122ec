"""A stream's risks against those of a predict job on the same rows and labels."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from steadygraph.errors import ConflictError, InvalidInputError
from steadygraph.graphs.verdicts import with_verdicts
from steadygraph.models.estimators.ensemble import Ensemble
from steadygraph.models.jobs.predict import predict
from steadygraph.models.serving.live import LiveModel
from steadygraph.models.serving.online_model import OnlineModel
from steadygraph.models.serving.state import TOLERANCE
from tests.support.changes import ask
from tests.support.recorded import events
from tests.support.transfers import graph_of, trained_on, transfers
from tests.support.uploads import upload

START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
STORED = 400


def payments(count=520):
    """Cards keep arriving. Some payments share their minute, and some name no shop."""
    random, rows = np.random.default_rng(0), []
    for n, minute in enumerate(np.cumsum(random.integers(0, 4, count) * 20).tolist()):
        card = int(random.integers(20 + n // 10))
        fraud = card % 5 == 0 and random.random() < 0.8
        rows.append(
            {
                "payment_id": f"p{n}",
                "time": datetime.fromtimestamp(START + 60 * minute, UTC).isoformat(),
                "card": f"c{card}",
                "shop": f"s{random.zipf(1.6) % 30}" if n % 11 else None,
                "amount": round(random.lognormal(3 + fraud), 2),
                "channel": ["web", "store"][int(random.random() < 0.6 - 0.4 * fraud)],
                "label": "fraud" if fraud else "good",
            }
        )
    return rows


def as_table(rows, onto=None, **options):
    file = pl.DataFrame(rows, infer_schema_length=None).write_csv()
    return upload(file=("payments.csv", file), onto=onto, **options)


ROWS = payments()
FIRST = as_table(ROWS[:STORED], entity_columns=["card", "shop"])
KINDS = {
    "trees": {"model": "trees"},
    "ripening": {"model": "trees", "label_delay": "P1D"},
    "own columns": {"model": "trees", "params": {"edge_activity": False}},
    "dgnn": {"model": "dgnn", "params": {"edge_activity": True}},
    "airgnn": {"model": "airgnn", "params": {"edge_activity": True, "steps": 2, "guard": True}},
    "deep": {"model": "airgnn", "params": {"edge_activity": False, "amp_lambda": 0.02}},
    "sage": {"model": "sage", "params": {"edge_activity": True, "layers": 3}},
    "gat": {"model": "gat", "params": {"edge_activity": False}},
}


@cache
def model_of(kind):
    if kind == "blend":  # As `auto` makes one, whichever members would win here.
        model, others = model_of("trees"), (model_of("dgnn"), model_of("airgnn"))
        members = tuple(each.classifier.estimator.members[0] for each in (model, *others))
        classifier = replace(model.classifier, estimator=Ensemble(members, (0.4, 0.3, 0.3)))
        return replace(others[1], classifier=classifier)
    fields = KINDS[kind]
    return trained_on(
        FIRST.graph, **fields | {"params": {"epochs": 15} | fields.get("params", {})}
    ).model


@cache
def replay(seed):
    """Requests, each with the verdicts given before it and the graph that it leaves."""
    random = np.random.default_rng(seed)
    rows = [row if random.random() < 0.5 else row | {"label": None} for row in ROWS[STORED:]]
    rows[3] |= {"amount": 1e9}
    rows[5] |= {"time": ROWS[STORED - 30]["time"]}
    delays = random.choice([0, 3, 40], len(rows), p=[0.8, 0.1, 0.1])
    rows = [rows[at] for at in np.argsort(np.arange(len(rows)) + delays, kind="stable")]
    cuts = [0, 1, *np.sort(random.choice(np.arange(2, len(rows)), 6, replace=False)), len(rows)]
    steps, standing = [], {}
    for start, end in pairwise(cuts):
        seen = [row["payment_id"] for row in ROWS[STORED - 40 : STORED] + rows[:start]]
        verdicts = dict.fromkeys(list(standing)[:2])
        for name in random.choice(seen[:-1], 6).tolist():
            verdicts[name] = random.choice(["fraud", "good"]).item()
        time = datetime.fromisoformat(ROWS[STORED + start]["time"]).timestamp()
        standing |= {name: (label, time) for name, label in verdicts.items()}
        standing = {name: verdict for name, verdict in standing.items() if verdict[0]}
        graph = as_table(rows[:end], onto=FIRST).graph
        times = np.array([standing.get(name, (None, np.nan))[1] for name in graph.ids])
        graph = with_verdicts(graph, {name: label for name, (label, _) in standing.items()})
        graph = replace(graph, label_times=times, labels_dated=True)
        steps.append((verdicts, time, rows[start:end], graph))
    return steps


def risks_in_a_job(model, graph, ids):
    nodes = predict(model, graph).nodes
    return nodes.risk[[graph.ids.index_of(name) for name in ids]]


@pytest.mark.parametrize("kind", ["blend", *sorted(KINDS.keys() - {"trees", "dgnn", "airgnn"})])
def test_events_get_the_risks_of_a_job_whatever_comes_late(kind):
    model = model_of(kind)
    live, behind = LiveModel(model, FIRST.graph), LiveModel(model, FIRST.graph)
    for verdicts, time, rows, graph in replay(0):
        for each in (live, behind):
            each.label(list(verdicts), list(verdicts.values()), [time] * len(verdicts))
        scored = live.add(live.read(rows))
        expected = risks_in_a_job(model, graph, scored.nodes)
        np.testing.assert_allclose(scored.risks, expected, atol=1e-5)
        behind.catch_up(behind.read(rows[:-1]))
        assert behind.add(behind.read(rows[-1:])).risks == pytest.approx(expected[-1:], abs=1e-5)


def test_a_stream_may_start_from_a_graph_that_lacks_the_models_entities():
    rows = [row | {"label": None} for row in ROWS[STORED:]]
    others = [row | {"shop": f"other {row['shop']}"} for row in ROWS[STORED - 60 : STORED]]
    first, model = as_table(others, entity_columns=["card", "shop"]), model_of("blend")
    live = LiveModel(model, first.graph)
    scored = live.add(live.read(rows))
    expected = risks_in_a_job(model, as_table(rows, onto=first).graph, scored.nodes)
    np.testing.assert_allclose(scored.risks, expected, atol=1e-5)


def test_a_verdict_counts_at_once_and_can_be_withdrawn():
    def risk_after(*labels):
        live = LiveModel(model_of("trees"), FIRST.graph)
        burst = [ROWS[-1] | {"payment_id": f"b{n}", "card": "new", "label": None} for n in range(6)]
        live.add(live.read(burst[:5]))
        for label in labels:
            live.label([f"b{n}" for n in range(5)], [label] * 5)
        return live.add(live.read(burst[5:])).risks[0]

    assert risk_after("fraud") > risk_after("good") + 0.05
    assert risk_after("fraud", None) == risk_after()


def test_rows_are_read_without_a_trace_and_a_resend_is_recognised():
    live, row = LiveModel(model_of("trees"), FIRST.graph), ROWS[-1] | {"amount": 13.7}
    respelt = {key.upper(): cell for key, cell in reversed(row.items())} | {"AMOUNT": "13.70"}
    bare = {"card": "c1", "amount": 5}
    read = live.read([row, respelt, row | {"amount": 14}, bare])
    assert read[0].digest == read[1].digest != read[2].digest
    assert read[3].digest == live.read([bare])[0].digest
    assert [event.id for event in read[2:]] == [row["payment_id"], None]
    assert read[3].time == pytest.approx(datetime.now(UTC).timestamp(), abs=600)
    for fault in (
        {"amount": "much"},
        {"time": 1e38},
        {"payment_id": "card:c99"},
        {"card": "\ud800"},
    ):
        with pytest.raises(InvalidInputError, match=r"[Rr]ow 2"):
            live.read([row, row | fault])
    with pytest.raises(ConflictError):
        live.add(read[:2])
    assert live.knows(["p0", row["payment_id"]]) == [True, False]

    both, ids = [read[0], read[3]._replace(id="late")], [row["payment_id"], "late"]
    assert [one.row for one in live.read([one.row for one in both])] == [one.row for one in both]
    assert live.add(both).nodes == ids
    assert live.knows(ids) == [True, True]
    live.add(live.read([row | {"payment_id": "mistyped", "time": "9026-03-01"}]))
    assert live.now == both[1].time


def test_drift_is_told_from_sums_that_add_up():
    def drift(factor):
        live = LiveModel(model_of("own columns"), FIRST.graph)
        rows = [row | {"amount": row["amount"] * factor} for row in ROWS[STORED:]]
        sums = sum(live.add(live.read(part)).sums for part in (rows[:50], rows[50:]))
        return [each.feature for each in live.drift(sums)]

    assert (drift(1), drift(30)) == ([], ["amount"])


def test_a_table_without_ids_times_or_amounts_goes_by_arrival():
    rows = [{name: row[name] for name in ("card", "shop", "label")} for row in ROWS[:260]]
    first = as_table(rows[:240], entity_columns=["card", "shop"])
    model = trained_on(first.graph, params={"epochs": 15}).model
    live, ids = LiveModel(model, first.graph), [str(n) for n in range(240, 260)]
    read = [one._replace(id=name) for one, name in zip(live.read(rows[240:]), ids, strict=True)]
    risks = [live.add(part).risks for part in (read[:10], read[10:])]
    grown = as_table(rows[240:], onto=first, allow_repeat=True).graph
    np.testing.assert_allclose(np.ravel(risks), risks_in_a_job(model, grown, ids), atol=1e-5)


@pytest.mark.parametrize("kind", ["blend", "own columns", "deep"])
def test_a_what_if_takes_a_row_of_the_table_and_stores_nothing(kind):
    model = model_of(kind)
    online, new = OnlineModel(model, FIRST.graph), ROWS[STORED] | {"card": "new", "label": None}
    changes = {"amount": 900, "shop": "s2"}
    changed = [row | changes if row is ROWS[390] else row for row in ROWS[:STORED]]
    cases = [(new, [*ROWS[:STORED], new]), ({"payment_id": "p390"} | changes, changed)]
    for row, table in cases:
        node = {"id" if name == "payment_id" else name: cell for name, cell in row.items()}
        graph = as_table(table, entity_columns=["card", "shop"]).graph
        expected = risks_in_a_job(model, graph, [node["id"]])
        for _ in range(2):
            assert ask(online, {"nodes": [node]}).scores.risk == pytest.approx(expected, abs=1e-4)


ACCOUNTS = transfers(200)
OF_ACCOUNTS = {
    "trees": {"model": "trees"},
    "deep": {"model": "airgnn", "params": {"amp_lambda": 0.05}},
    "neighbours": {"model": "gcn"},
}


@pytest.mark.parametrize("kind", OF_ACCOUNTS)
def test_both_ends_of_an_edge_get_the_risks_of_a_job_on_the_rows_so_far(kind):
    stored, random, options = ACCOUNTS, np.random.default_rng(0), {}
    if kind == "neighbours":
        stored = stored | {"nodes": [{"id": n["id"], "label": n["label"]} for n in stored["nodes"]]}
    if kind != "trees":
        options = {"weight_column": "amount"}
    first, fields = upload(file=("a.json", stored), **options), OF_ACCOUNTS[kind]
    params = {"epochs": 15} | fields.get("params", {})
    model = trained_on(first.graph, **fields | {"params": params}).model
    live, rows, verdicts = LiveModel(model, first.graph), [], {}
    for n, (source, target) in enumerate(random.integers(185, 210, (90, 2)).tolist()):
        row = {"source": f"a{source}", "target": f"a{target}", "type": "card"}
        rows.append(row | {"amount": round(random.lognormal(4), 2), "time": 110 + n % 50})
    for start, end in ((0, 30), (30, 60), (60, 90)):
        # The second part comes at once, as after a restart.
        (live.catch_up if start == 30 else live.add)(live.read(rows[start : end - 2]))
        verdicts |= {rows[start]["source"]: "fraud"}
        live.label(list(verdicts), list(verdicts.values()))
        scored = live.add(live.read(rows[end - 2 : end]), explain=end == 90)
        grown = upload(
            None,
            ("b.csv", pl.DataFrame(rows[:end]).write_csv()),
            onto=first,
            unknown_nodes="create",
        )
        expected = risks_in_a_job(model, with_verdicts(grown.graph, verdicts), scored.nodes[-2:])
        assert scored.nodes[-2:] == [rows[end - 1]["source"], rows[end - 1]["target"]]
        np.testing.assert_allclose(scored.risks[-2:], expected, atol=TOLERANCE)
    assert len(scored.explanations) == 4


def test_edge_rows_are_stored_in_one_spelling_that_an_append_reads_alike():
    header = "Payer,Payee,amount,Dr/Cr,time,memo"
    lines = [
        f"{row['source']},{row['target']},{row['amount']},{'DR' if n % 3 else 'CR'},"
        f"{13 + n % 15}/01/2026 10:00,m{n}"
        for n, row in enumerate(ACCOUNTS["edges"])
    ]
    labels = "id,label\n" + "".join(f"{n['id']},{n['label']}\n" for n in ACCOUNTS["nodes"][1:])
    first = upload(None, "\n".join([header, *lines]), labels=labels)
    live = LiveModel(trained_on(first.graph, params={"epochs": 2}).model, first.graph)
    row = {"source": "a1", "payee": "new", "Amount": "1,234.50", "dr/cr": "DR", "memo": "rent"}
    [read] = live.read([row | {"time": "02/03/2026 09:30"}])
    assert live.read([read.row])[0].digest == read.digest
    assert read.row["memo"] == "rent"
    stored = upload(None, pl.DataFrame([read.row]).write_csv(), onto=first).graph.edges
    assert (stored.numbers["amount"][-1], stored.times[-1]) == (-1234.5, read.time)
    assert read.time == datetime(2026, 3, 2, 9, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("kind", ["trees", "gcn"])
def test_all_accounts_grow_older_as_the_stream_goes_on(kind):
    def date(day):
        return datetime.fromtimestamp(START + 86_400 * day, UTC).isoformat()

    random = np.random.default_rng(0)
    nodes = [
        node | {"renewed": date(random.uniform(60, 100) - 30 * (node["label"] == "good"))}
        for node in ACCOUNTS["nodes"]
    ]
    edges = [row | {"time": date(row["time"])} for row in ACCOUNTS["edges"]]
    first = upload(file=("a.json", ACCOUNTS | {"nodes": nodes, "edges": edges}))
    model = trained_on(first.graph, model=kind, params={"epochs": 15}).model
    rows = [edges[-9 * n] | {"time": date(110 + 1.3 * n)} for n in range(1, 20)]
    rows[3] |= {"target": "new"}
    live = LiveModel(model, first.graph)
    live.catch_up(live.read(rows[:9]))
    scored = live.add(live.read(rows[9:]))
    grown = upload(None, pl.DataFrame(rows).write_csv(), onto=first, unknown_nodes="create").graph
    expected = risks_in_a_job(model, grown, scored.nodes[-2:])
    np.testing.assert_allclose(scored.risks[-2:], expected, atol=TOLERANCE)


def test_timed_nodes_that_are_no_table_of_events_are_refused():
    graph = graph_of(events())
    with pytest.raises(InvalidInputError, match="table of events"):
        LiveModel(trained_on(graph, params={"epochs": 2}).model, graph)


def test_reasons_count_the_rows_and_verdicts_of_the_stream():
    live = LiveModel(model_of("blend"), FIRST.graph)
    burst = [ROWS[-1] | {"payment_id": f"b{n}", "card": "new", "label": None} for n in range(6)]
    live.add(live.read(burst[:5]))
    live.label([f"b{n}" for n in range(5)], ["fraud"] * 5)
    scored = live.add(live.read(burst[5:]), explain=True)
    [why], [risk] = scored.explanations, scored.risks
    assert any("5 known fraud" in each.text for each in why.findings), why.findings
    total = why.baseline + sum(each.effect for each in why.findings)
    assert total == pytest.approx(np.log(risk / (1 - risk)), abs=0.01)
