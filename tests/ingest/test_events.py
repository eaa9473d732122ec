"""Tables in which each row is a node between its entities."""

import io
import json
import random

import numpy as np
import polars as pl
import pytest

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.event_cells import cells_of
from steadygraph.graphs.meaning import sought_class
from steadygraph.graphs.node_records import record_of
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.storage import load_graph
from steadygraph.ingest.events import convert, plain_rows
from tests.support.uploads import codes, messages, refusal, stored, upload

HEADER = "payment_id,time,card,merchant,amount,memo,is_fraud\n"
ROWS = [
    "p1,2026-01-01 10:00,1,1,10.50,a,0\n",
    "p2,2026-01-01 11:00,2,1,1234567.89,b,1\n",
    "p3,2026-01-02 09:00,1,,7,a,0\n",
    "p4,2026-01-03 09:00,3,2,8,b,\n",
    "p5,2026-01-04 09:00,3,3,9,a,0\n",
    "p6,2026-01-05 09:00,4,N/A,9,a,\n",
]
TABLE = HEADER + "".join(ROWS)


def without(table, *names):
    return pl.read_csv(io.StringIO(table), infer_schema=False).drop(names).write_csv()


def links_of(graph):
    rows, ids = graph.edges, graph.ids
    return list(zip(ids[rows.source], ids[rows.target], rows.types.as_text(), strict=True))


def content_of(graph):
    """Whatever the order of the nodes."""
    classes, types = [*graph.classes, None], graph.node_types.as_text()
    nodes = {
        name: (
            types[at],
            classes[graph.labels[at]],
            graph.node_times[at],
            record_of(graph.attributes, at),
        )
        for at, name in enumerate(graph.ids)
    }
    cells = cells_of(graph, graph.ids.arg_sort().to_numpy()).rows()
    return repr([sorted(nodes.items()), links_of(graph), graph.edges.numbers, cells])


def test_rows_become_nodes_between_their_entities():
    result = upload(file=TABLE, ignore_columns=["memo"])
    graph = load_graph(stored(result))
    assert result.profile["node_types"] == {"payment": 6, "card": 4, "merchant": 3}
    assert graph.ids.to_list()[:7] == ["p1", "p2", "p3", "p4", "p5", "p6", "card:1"]
    assert links_of(graph)[2:6] == [
        ("card:2", "p2", "card"),
        ("merchant:1", "p2", "merchant"),
        ("card:1", "p3", "card"),
        ("card:3", "p4", "card"),
    ]
    assert graph.edges.numbers["amount"][2] == 1234567.89
    assert np.array_equal(graph.edges.times, graph.node_times[graph.edges.target])
    assert np.isnan(graph.node_times[6:]).all()
    assert graph.labels.tolist()[:7] == [0, 1, 0, -1, 0, -1, -1]
    assert graph.attributes.number_names == ("amount",)
    assert cells_of(graph, np.array([5, 8, 0])).rows() == [
        ("p6", "2026-01-05 09:00", "4", "N/A", "9", "a", None),
        (None,) * 7,
        ("p1", "2026-01-01 10:00", "1", "1", "10.50", "a", "0"),
    ]
    roles = {column["name"]: column["role"] for column in result.profile["columns"]}
    assert [roles[name] for name in HEADER.strip().split(",")] == [
        *("id", "time", "entity", "entity", "amount", "ignored", "label")
    ]


def drawn(layout, count=400):
    """A table from `name=cell` pairs. A cell is a format of the row `i` and of draws: `a` to `d`
    are among 150 values, `k` and `m` among 5, `f` and `g` are rare flags, and `x` is a float."""
    pick, pairs = random.Random(0), [column.split("=") for column in layout.split("|")]
    lines = [",".join(name for name, _ in pairs)]
    for i in range(count):
        draws = {name: pick.randrange(150) for name in "abcd"}
        draws |= {name: pick.randrange(5) for name in "km"}
        draws |= {name: int(pick.random() < 0.05) for name in "fg"}
        draws |= {"x": pick.lognormvariate(3, 1), "i": i, "step": i // 20, "unix": 1.6e9 + 60 * i}
        draws["t"] = f"2020-01-{1 + i // 24:02} {i % 24:02}:00:00"
        draws["if_f"] = draws["t"] if draws["f"] else ""
        draws["word"] = ("food", "fuel", "home", "travel", "health")[draws["k"]]
        lines.append(",".join(cell.format(**draws) for _, cell in pairs))
    return "\n".join(lines)


FIELD = {
    "PaySim": (
        "step={step}|type={word}|amount={x:.2f}|nameOrig=C{i}77|oldbalanceOrg={x:.1f}|"
        "nameDest=C{b}|isFraud={f}|isFlaggedFraud={g}",
        (None, "step", "amount", "isFraud", "nameOrig", "nameDest"),
        {"nameOrig": "nameOrig", "nameDest": "nameOrig"},
    ),
    "IBM AML": (
        "Timestamp={t}|From Bank=0{k}|Account=80{a:04}F|To Bank={m}|Account=80{b:04}F|"
        "Amount Received={x:.2f}|Receiving Currency=Euro|Amount Paid={x:.2f}|"
        "Payment Currency=Euro|Payment Format={word}|Is Laundering={f}",
        (None, "Timestamp", "Amount Received", "Is Laundering", "Account", "Account.1"),
        {"From Bank": "From Bank", "Account": "Account", "To Bank": "From Bank"}
        | {"Account.1": "Account"},
    ),
    "Sparkov": (
        "={i}|trans_date_trans_time={t}|cc_num=4000000000000{a:03}|merchant=fraud_Shop {b}|"
        "category={word}|amt={x:.2f}|first=Name{a}|street={a} High St|zip=2{a:04}|city_pop={a}7|"
        "job=Job {a}|dob=1980-01-1{k}|trans_num=f{i:031x}|unix_time={unix:.0f}|is_fraud={f}",
        ("trans_num", "trans_date_trans_time", "amt", "is_fraud", None, None),
        ["cc_num", "merchant", "zip"],
    ),
    "TalkingData": (
        "ip={a}|app={b}|device={k}|os={c}|channel={d}|click_time={t}|attributed_time={if_f}|"
        "is_attributed={f}",
        (None, "click_time", None, "is_attributed", None, None),
        ["ip", "app", "device", "os", "channel"],
    ),
    "IEEE-CIS": (
        "TransactionID=2987{i:03}|isFraud={f}|TransactionDT=86{i:03}|TransactionAmt={x:.2f}|"
        "ProductCD={word}|card1=1{a:03}|card2={b}.0|card4={word}|addr1={c}.0|dist1={d}|C1={k}|"
        "P_emaildomain=mail{d}.com|V1={g}|id_02={c}",
        ("TransactionID", "TransactionDT", "TransactionAmt", "isFraud", None, None),
        ["card1", "card2", "addr1", "P_emaildomain"],
    ),
    "BankSim": (
        "step={step}|customer='C10{a}'|age='{k}'|zipcodeOri='28007'|merchant='M3{b}'|"
        "zipMerchant='28007'|category='es_{word}'|amount={x:.2f}|fraud={f}",
        (None, "step", "amount", "fraud", None, None),
        ["customer", "merchant"],
    ),
    "Fraud Detection Handbook": (
        "TRANSACTION_ID={i}|TX_DATETIME={t}|CUSTOMER_ID={a}|TERMINAL_ID={b}|TX_AMOUNT={x:.2f}|"
        "TX_TIME_SECONDS={i}0|TX_TIME_DAYS={step}|TX_FRAUD={f}|TX_FRAUD_SCENARIO={f}",
        ("TRANSACTION_ID", "TX_DATETIME", "TX_AMOUNT", "TX_FRAUD", None, None),
        ["CUSTOMER_ID", "TERMINAL_ID"],
    ),
    "TabFormer": (
        "User={a}|Year=2020|Month=1|Day=1{k}|Time=1{m}:30|Amount=${x:.2f}|Merchant Name=-7{b}123|"
        "Zip=9{c:04}.0|MCC=5{d:03}|Is Fraud?={f}",
        (None, "Year", "Amount", "Is Fraud?", None, None),
        ["User", "Merchant Name", "Zip", "MCC"],
    ),
    "a source that is no end": (
        "date={t}|userid={a}|source=s{g}|target={f}",
        (None, "date", None, "target", None, None),
        ["userid"],
    ),
    "ratings": (
        "rater={a}|rated={b}|when={t}|negative={f}",
        (None, "when", None, "negative", "rater", "rated"),
        {"rater": "rater", "rated": "rater"},
    ),
    "German": (
        "Buchungsnummer={i}|Zeitpunkt={t}|Kartennummer=4{a}|Filiale={b}|Betrug={f}|Betrag={x:.2f}",
        ("Buchungsnummer", "Zeitpunkt", "Betrag", "Betrug", None, None),
        ["Kartennummer", "Filiale"],
    ),
    "Spanish": (
        "id_pago={i}|fecha={t}|id_cliente={a}|id_cajero={b}|es_fraude={f}|monto={x:.2f}",
        ("id_pago", "fecha", "monto", "es_fraude", None, None),
        ["id_cliente", "id_cajero"],
    ),
    "names that say nothing": (
        "t={unix:.0f}|c1={a}|c2={b}|c3={k}|z={f}",
        (None, "t", None, "z", None, None),
        ["c1", "c2"],
    ),
    "a code among quantities": (
        "time=46000.{i:04}|card={a}|acceptor=77{b:03}|age={c}|has_cbk={f}|amount={x:.2f}",
        (None, "time", "amount", "has_cbk", None, None),
        ["card", "acceptor"],
    ),
    "a market": (
        "order=o{i}|signup_time=2019-01-1{k}|purchase_time={t}|account=u{a}|counterparty=u{b}|"
        "HS6 Code=8{c:05}|purchase_value={d}|card_age={c}|is_online={g}|class={f}",
        ("order", "purchase_time", "purchase_value", "class", "account", "counterparty"),
        {"account": "account", "counterparty": "account", "HS6 Code": "HS6 Code"},
    ),
}


@pytest.mark.parametrize("name", FIELD)
def test_layouts_from_the_field_need_no_options(name):
    layout, roles, entities = FIELD[name]
    result = upload(file=drawn(layout))
    events = result.profile["events"]
    keys = ("id", "time", "amount", "label", "sender", "receiver")
    assert tuple(events[key] for key in keys) == roles
    spaces = entities if isinstance(entities, dict) else {own: own for own in entities}
    assert events["entities"] == spaces
    assert not set(entities) & set(result.graph.attributes.number_names)
    for leak in {"attributed_time", "TX_FRAUD_SCENARIO"}.intersection(events["columns"]):
        assert f"'{leak}'" in messages(result)
    assert "attributed_time" not in result.graph.attributes.others

    graph, rows = result.graph, np.arange(20)
    live = convert(Schema.of(graph), cells_of(graph, rows).to_dicts())
    assert np.array_equal(live.times, graph.node_times[rows])
    assert live.labels == [graph.classes[code] for code in graph.labels[rows]]
    pairs = {(frozenset(ends), column) for *ends, column in links_of(graph)}
    for row, event in enumerate(graph.ids[:20]):
        assert all(({own[row], event}, column) in [*pairs] for column, own in live.entities.items())
        for column in graph.attributes.number_names:
            assert live.attributes[row][column] == pytest.approx(
                record_of(graph.attributes, row)[column]
            )


def test_money_runs_from_the_sender_through_the_payment_to_the_receiver():
    table = "From Bank,Account,To Bank,Account,Is Laundering\n01,7,2,7,0\n2,7,1,8,1\n"
    links = links_of(upload(file=table).graph)
    assert [link[:2] for link in links if link[2].startswith("Account")] == [
        *(("Account:1/7", "0"), ("0", "Account:2/7"), ("Account:2/7", "1"), ("1", "Account:1/8"))
    ]


def test_codes_are_categories_and_so_is_a_column_of_two_values():
    result = upload(file=drawn("card={a}|terminal_id=7{g}|Payment Type=1{k}|items={m}|fraud={f}"))
    assert list(result.profile["events"]["entities"]) == ["card"]
    assert result.graph.attributes.number_names == ("items",)
    assert result.graph.attributes.others.columns == ["terminal_id", "Payment Type"]
    assert result.graph.node_times[:3].tolist() == [0, 1, 2]
    assert result.profile["time_range"] is None


def test_an_order_that_gives_the_label_away_is_not_taken_for_time():
    table = pl.read_csv(drawn("card={a}|fraud={f}").encode()).sort("fraud")
    result = upload(events=table.write_csv())
    times, labels = result.graph.node_times, result.graph.labels
    assert "sorted_by_label" in codes(result)
    assert times[labels == 1].min() < np.median(times[labels == 0]) < times[labels == 1].max()


def test_entity_columns_replace_the_guess():
    result = upload(
        file=drawn("card={a}|shop={b}|lane={c}|fraud={f}"), entity_columns=["lane,card"]
    )
    assert list(result.profile["events"]["entities"]) == ["card", "lane"]
    assert result.graph.attributes.others.columns == ["shop"]


def test_a_few_repeats_do_not_make_the_id_an_entity():
    table = drawn("payment_id=p{i}|card={a}|fraud={f}").replace("p7,", "p6,")
    assert list(upload(file=table).profile["events"]["entities"]) == ["card"]


def test_the_amounts_of_a_wide_table_stay_as_written():
    wide = "|".join(f"v{at}={{k}}" for at in range(50))
    graph = upload(file=drawn(f"card={{a}}|{wide}|amount={{k}}.50|fraud={{f}}", 60)).graph
    assert cells_of(graph, np.arange(60))["amount"].str.ends_with(".50").all()


def test_a_negative_rating_is_what_is_looked_for():
    assert sought_class(upload(file=drawn(FIELD["ratings"][0])).graph)[0] == "1"


def test_a_status_that_may_be_fraud_is_no_feature():
    table = drawn("card={a}|status={word}|amount={x:.2f}").replace("fuel", "fraud")
    assert refusal(file=table).fields["candidates"] == ["status"]


def test_a_spreadsheets_days_are_dates_in_times_and_in_label_times():
    table = drawn("id=p{i}|time=46000.{i:04}|card={a}")
    first = upload(events=table, labels="id,found_at\np0,46002\n")
    graph = upload(edges=None, labels="id,found_at\np1,46003\n", onto=first).graph
    assert (graph.dated, graph.labels_dated) == (True, True)
    assert (graph.label_times[:2] - graph.node_times[0]).tolist() == [2 * 86_400, 3 * 86_400]


def test_an_id_that_only_known_cases_have_links_nothing():
    table = pl.read_csv(drawn("card={a}|case_id=k{k}|fraud={f}").encode())
    table = table.with_columns(pl.when(fraud=1).then("case_id"))
    result = upload(file=table.write_csv())
    assert list(result.profile["events"]["entities"]) == ["card"]
    assert "only the known cases have one" in messages(result)


@pytest.mark.parametrize(
    ("flags", "candidates"),
    [("is_fraud={f}|chargeback={g}", ["is_fraud", "chargeback"]), ("p={f}|q={g}", ["p", "q"])],
)
def test_a_label_that_is_not_sure_is_refused(flags, candidates):
    table = drawn(f"card={{a}}|shop={{b}}|amount={{x:.2f}}|{flags}")
    error = refusal(events=table)
    assert (error.code, error.fields["candidates"]) == ("unclear_label", candidates)
    assert error.fields["columns"] == ["card", "shop", "amount", *candidates]
    chosen = upload(file=table, label_column=candidates[1])
    assert sought_class(chosen.graph)[0] == "1"
    assert upload(events=table, label_column="").graph.classes == ()


@pytest.mark.parametrize(
    ("layout", "arguments"),
    [
        ("source={a}|target={b}|amount={x:.2f}|reversed={f}", {}),
        ("user_id={a}|item_id={b}|time={t}", {}),
        ("source={a}|target={b}|label={word}", {}),
        ("source={a}|target={b}|is_fraud={f}", {"ignore_columns": ["is_fraud"]}),
        ("id={i}|source={a}|target={b}|is_fraud={f}", {"labels": "id\n3\n17\n40\n"}),
    ],
)
def test_edge_lists_stay_edge_lists(layout, arguments):
    assert "events" not in upload(file=drawn(layout), **arguments).profile


def test_a_copy_of_the_label_leaves_no_doubt():
    result = upload(file=drawn("card={a}|is_fraud={f}|fraud_flag={f}"))
    assert result.profile["events"]["label"] == "is_fraud"
    assert "it is a copy of the label" in messages(result)


def test_files_that_come_together_are_told_apart():
    shops = ("shops.csv", "merchant,city\n1,Oslo\n2,Rome\n3,Oslo\n")
    graph = upload(file=[shops, ("payments.csv", TABLE.replace("payment_id", "id"))]).graph
    assert record_of(graph.attributes, graph.ids.index_of("merchant:2"))["city"] == "Rome"


def test_a_table_of_nodes_alone_is_still_refused():
    assert refusal(file=drawn("id=n{i}|f1={x}|f2={x}|f3={a}|label={f}")).code == "no_entity_columns"


CHARGEBACKS = ("chargebacks.csv", "id,payment_id,reported_at\n1,p2,2026-02-01\n2,p5,2026-02-03\n")


@pytest.mark.parametrize("field", ["events", "file", "nodes"])
def test_labels_come_apart_with_their_dates(field):
    second = "edges" if field == "nodes" else "labels"  # As two files in order arrive.
    graph = upload(**{field: without(TABLE, "is_fraud"), second: CHARGEBACKS}).graph
    assert graph.ids.filter(graph.labels >= 0).to_list() == ["p2", "p5"]
    assert graph.label_times[4] - graph.label_times[1] == 2 * 86_400


def test_tables_about_entities_come_along():
    cards = ("cards.csv", "id,amount,is_fraud\n1,500,0\n2,900,1\n9,100,0\n")
    shops = ("shops.csv", "merchant_id,mcc\n1,5411\n2,5812\n3,7995\n")
    result = upload(events=TABLE, nodes=[cards, shops])
    more = upload(nodes=("cards.csv", "id,amount\n3,50\n"), edges=None, onto=result).graph
    of = {name: record_of(more.attributes, at) for at, name in enumerate(more.ids)}
    assert [of[f"card:{n}"]["card amount"] for n in (2, 3, 9)] == [900, 50, 100]
    assert (of["merchant:2"]["mcc"], of["p1"]["amount"]) == ("5812", 10.5)
    assert "card is_fraud" not in of["card:2"]
    assert refusal(events=TABLE, nodes="who,age\nx,1\n").code == "no_id_column"


@pytest.mark.parametrize("dropped", [(), ("payment_id",), ("time",)])
def test_overlapping_appends_give_what_one_upload_does(dropped):
    def part(first, last):
        return without(HEADER + "".join(ROWS[first:last]), *dropped)

    options = {"entity_columns": ["card", "merchant"]}
    result = upload(events=part(0, 2), **options)
    for last in range(3, 7):  # Enough for segments to be merged.
        result = upload(file=part(last - 3, last), onto=result)
        assert codes(result) == {"repeated_rows"}
    whole = upload(events=part(0, 6), **options)
    assert content_of(load_graph(stored(result))) == content_of(whole.graph)
    files = upload(events=[("a.csv", part(0, 4)), ("b.csv", part(2, 6))], **options)
    assert content_of(files.graph) == content_of(whole.graph)
    assert refusal(events=part(1, 5), onto=result).code == "duplicate_append"


def test_an_append_labels_known_rows_but_does_not_change_them():
    first = upload(file=TABLE)
    assert upload(file=TABLE.replace("b,\n", "b,1\n"), onto=first).graph.labels[3] == 1
    assert upload(edges=None, labels="id\np6\n", onto=first).graph.labels[5] == 1
    assert refusal(file=TABLE.replace(",7,", ",70,"), onto=first).code == "duplicate_id"
    assert refusal(events=without(TABLE, "time"), onto=first).code == "unknown_column"
    assert refusal(edges="source,target\np1,p2\n", onto=first).code == "wrong_files"
    assert refusal(events=TABLE, onto=upload()).code == "wrong_files"


def test_rows_sent_live_mean_what_they_mean_in_an_append():
    table = (
        "time;card;amount;currency;fraud\n31.01.2026;007;1.234,50;€;0\n01.02.2026;8;5,00;usd;1\n"
    )
    first = upload(events=table, entity_columns=["card"])
    rows = [
        {"time": "03.02.2026", "card": " 007", "amount": "1.500", "currency": "eur"},
        {"time": "2026-02-04T01:00:00+01:00", "card": 8.0, "amount": 2.125, "currency": "€"},
        {"time": 1770249600, "amount": None},
    ]
    live = convert(Schema.of(first.graph), rows)
    assert live.entities == {"card": ["card:007", "card:8", None]}
    assert (live.amounts[:2].tolist(), live.currencies) == ([1500, 2.125], ["EUR", "EUR", None])
    plain = plain_rows(Schema.of(first.graph), rows, live)
    lines = ("more.jsonl", "\n".join(map(json.dumps, plain)))
    graph = upload(events=lines, onto=first, allow_repeat=True).graph
    assert graph.ids[4:].to_list() == ["2", "3", "4"]
    assert graph.node_times[4:].tolist() == live.times.tolist()
    assert graph.edges.numbers["amount"][2:].tolist() == [1500, 2.125]
    assert links_of(graph)[2:] == [("card:007", "2", "card"), ("card:8", "3", "card")]


@pytest.mark.parametrize("amounts", [("1.234,50 €", "$5,00"), ("$1,234.50", "$5"), ("1.5", "2")])
def test_rows_that_were_read_apart_mean_the_same_together(amounts):
    table = "time;card;amount;opened\n2026-01-01;a;{};2025-01-01\n2026-01-02;b;{};2025-03-01\n"
    first = upload(events=table.format(*amounts), entity_columns=["card"])
    schema, sums = Schema.of(first.graph), ["12 EUR", 2.125, "1.500", True, "$7"]
    days = ["13/02/2026", "02/13/2026", "01/02/2026", "5 Feb 2026", "2026-02-04"]
    rows = [
        {"time": day, "card": "a", "amount": amount, "opened": day}
        for day, amount in zip(days, sums, strict=True)
    ]
    apart = [convert(schema, [row]) for row in rows]
    plain = [plain_rows(schema, [row], read)[0] for row, read in zip(rows, apart, strict=True)]
    together = convert(schema, plain)
    assert together.attributes == [read.attributes[0] for read in apart]
    assert together.times.tolist() == [read.times[0] for read in apart]
    graph = upload(events=("more.json", plain), onto=first).graph
    assert graph.node_times[4:].tolist() == together.times.tolist()
    assert graph.edges.numbers["amount"][2:].tolist() == together.amounts.tolist()


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"amount": "lots"}, "'amount' of row 2 is 'lots'"),
        ({"time": "soon"}, "'time' of row 2 is 'soon'"),
        ({"card": [1]}, "'card' of row 2 is"),
        ({"payment_id": None}, "'payment_id' of row 2 is missing"),
        ({"crad": 1}, "Row 2 has 'crad'"),
    ],
)
def test_a_bad_live_cell_is_named(cells, words):
    row = {"payment_id": "p9", "time": "2026-02-01", "card": 1, "amount": 5}
    with pytest.raises(InvalidInputError, match=words):
        convert(Schema.of(upload(file=TABLE).graph), [row, row | cells])


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [(",8,", ",eight,", "invalid_number"), ("2026-01-03", "2026-13-45", "invalid_time")],
)
def test_a_bad_cell_is_refused_with_its_line(old, new, code):
    error = refusal(file=TABLE.replace(old, new))
    assert (error.code, "line 5" in error.detail) == (code, True)
