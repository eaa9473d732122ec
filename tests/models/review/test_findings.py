"""Every figure in a finding, worked out again from the rows that it cites, as a user gets them."""

import re
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise, product
from statistics import median

import numpy as np
import polars as pl
import pytest

from steadygraph.graphs.edge_records import edge_records
from steadygraph.graphs.edges import EdgeRows
from steadygraph.models.features.columns import Topic
from steadygraph.models.review.findings import KINDS, Findings
from steadygraph.models.review.ledger import Case, Known
from tests.support.ledgers import Described, messy
from tests.support.uploads import upload

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
FIGURE = re.compile(
    r"(?:(\d+(?:,\d{3})*\.?\d*)|\ban?(?= (?:hour|day|week|minute)))(?: ([a-z]+?)s?\b)?"
)
NAMES = ["".join(letters) for letters in product("pqrstu", "vwxyz")]


@cache
def table():
    """Random payments, after a sum that goes round three accounts."""
    rng, start = np.random.default_rng(0), datetime(2026, 1, 1)
    rows = [(NAMES[at], NAMES[(at + 1) % 3], 900.0 - at, 2 + at / 10) for at in range(3)]
    for day in np.sort(rng.uniform(3, 60, 180)):
        sender, receiver = rng.choice(NAMES[: rng.choice([8, 30])], 2, replace=False)
        rows.append((sender, receiver, round(rng.lognormal(4, 0.6), 2), day))
    rows = [(*row[:3], start + timedelta(minutes=int(row[3] * 1440))) for row in rows]
    frame = pl.DataFrame(rows, ["sender", "receiver", "amount", "time"], orient="row")
    return frame.with_columns(channel=pl.Series(rng.choice(["web", "app"], len(rows))))


def figures(text):
    """Each with how far its rounding may take it. A length of time is in seconds."""
    for digits, unit in FIGURE.findall(text.partition("; ")[0]):
        value, scale = float(digits.replace(",", "") or 1), SECONDS.get(unit, 1)
        slack = 0.051 * scale if unit in SECONDS else value * (0.05 if unit == "time" else 0.005)
        yield pytest.approx(value * scale, abs=slack)


class Cited:
    def __init__(self, graph, node, finding):
        self.node, self.finding, self.rows = (
            node,
            finding,
            edge_records(graph, np.array(finding.rows, int)),
        )
        assert finding.row_count == len(self.rows) <= 100 or len(self.rows) == 100
        self.count = len(self.rows)
        self.amounts = [row["attributes"]["amount"] for row in self.rows]
        self.times = [datetime.fromisoformat(row["time"]).timestamp() for row in self.rows]
        self.ends = {row[end] for row in self.rows for end in ("source", "target")}
        self.sent, self.received = (
            [row for row in self.rows if row[end] == node] for end in ("source", "target")
        )
        self.flows = [
            sum(row["attributes"]["amount"] for row in rows) for rows in (self.received, self.sent)
        ]

    def window(self, around=1):
        """The one in the sentence, if the rows lie within it."""
        length = next(v.expected for v in figures(self.finding.text) if v.expected >= 3600)
        assert max(self.times) - min(self.times) <= around * length
        return length


def stated(graph, known, nodes, topics):
    findings = Findings(graph, as_of=graph.node_times is not None)
    cases = Known(
        graph, np.isin(graph.ids.to_numpy(), list(known)), "1" if graph.classes else "mule"
    )
    for name, topic, effect in product(nodes, topics, (1, -1)):
        node = graph.ids.index_of(name)
        case = Case(
            findings.ledger,
            node,
            findings.ledger.type_of(node),
            cases,
            graph.node_times is not None,
        )
        finding = findings.finding(case, topic.kind, [(topic, 0)], effect)
        if "no one fact" not in finding.text:
            yield Cited(graph, name, finding)


def check(all_cited, rules):
    used = set()
    for cited in all_cited:
        text = cited.finding.text
        pattern = next((pattern for pattern in rules if re.search(pattern, text)), text)
        if cited.count == cited.finding.row_count:
            assert rules[pattern](cited) == list(figures(text)), text
            used.add(pattern)
    assert used == set(rules)


def test_every_figure_about_an_account_is_in_the_rows_that_it_cites():
    ages = dict(zip(NAMES, range(20, 80, 2), strict=True))
    nodes = pl.DataFrame({"id": NAMES, "age": list(ages.values())})
    graph, mules = upload(nodes.write_csv(), table().write_csv()).graph, {"pw", "sz", "ux"}
    pairs = set(table().select("sender", "receiver").iter_rows())

    def around(node):
        return {end for pair in pairs if node in pair for end in pair} - {node}

    def passed(c):
        for out in c.sent:  # Each follows one of about its size.
            size = out["attributes"]["amount"]
            assert any(
                0.8 <= size / row["attributes"]["amount"] <= 1.25
                and timedelta(0)
                <= datetime.fromisoformat(out["time"]) - datetime.fromisoformat(row["time"])
                <= timedelta(3)
                for row in c.received
            )
        return [len(c.sent), 3 * 86_400, *c.flows]

    def loop(c):
        steps = pairwise([*c.rows, c.rows[0]])
        assert all(one["target"] == other["source"] for one, other in steps)
        assert c.times == sorted(c.times)
        assert c.node in c.ends
        assert len(c.ends) == c.count
        return [c.count]

    def none_known(c):
        assert not around(c.node) & mules
        return [len(c.ends - {c.node})]

    rules = {
        r"^deals with \d+ known mule account": lambda c: [len(around(c.node) & mules & c.ends)],
        r"^shares": lambda c: [
            len(c.sent + c.received),
            len(c.ends & mules - around(c.node) - {c.node}),
        ],
        r"^has no known mule account among": none_known,
        r"^has only": lambda c: [len(around(c.node) & mules), len(c.ends - {c.node})],
        r"^passed on nothing": lambda c: [3 * 86_400],
        r"^passed on": passed,
        r"of what it received": lambda c: [100 * c.flows[1] / c.flows[0], *c.flows],
        r"^is on a loop": loop,
        r"^both": lambda c: [
            len({row["target"] for row in c.sent} & {row["source"] for row in c.received})
        ],
        r"new accounts? in": lambda c: [len(c.ends) - 1, c.window()],
        r"payments? in a": lambda c: [c.count, c.window()],
        r"median amount": lambda c: [c.count, median(c.amounts)],
        r"highest amount": lambda c: [c.count, max(c.amounts)],
        r"total amount": lambda c: [c.count, sum(c.amounts)],
        r"payment with amount": lambda c: [c.count, *c.amounts],
        r"apart": lambda c: [c.count, c.times[1] - c.times[0]],
        r" over ": lambda c: [c.count, max(c.times) - min(c.times)],
        r"of them with channel web": lambda c: [
            c.count,
            100 * np.mean([row["attributes"]["channel"] == "web" for row in c.rows]),
        ],
        r"others? did": lambda c: [len(c.ends) - 2, c.window(around=2)],
        r"among themselves": lambda c: [
            len(around(c.node)),
            sum({row["source"], row["target"]} <= around(c.node) for row in c.rows),
        ],
        r"^the median age": lambda c: [
            len(c.ends) - 1,
            median(ages[end] for end in c.ends - {c.node}),
        ],
        r"^sent \d+ payments?;": lambda c: [len(c.sent)],
        r"^received \d+ payments?;": lambda c: [len(c.received)],
        r"^(sent to|received from) \d+ accounts?;": lambda c: [len(c.ends - {c.node})],
    }
    others = {"mix": "channel", "contacts": "age"}
    topics = [
        Topic(kind, None, out, None, others.get(kind), "web")
        for kind in KINDS
        for out in (True, False)
    ]
    all_cited = list(stated(graph, mules, NAMES[::2], topics))
    check(all_cited, rules)
    # The sum that goes round starts at the first account, and is found from the last one too.
    assert {c.node for c in all_cited if c.finding.rows == [0, 1, 2]} == {NAMES[0], NAMES[2]}

    counts = table().group_by("sender").len()["len"].to_list()
    typical = {
        c.finding.typical for c in all_cited if re.match(r"sent \d+ payments?;", c.finding.text)
    }
    assert typical == {median(counts + [0] * (len(NAMES) - len(counts)))}
    for finding in (c.finding for c in all_cited):  # No fact points away from its effect.
        if finding.text.startswith("has only"):
            assert finding.effect < 0
        elif finding.kind in ("known", "burst", "new", "crowd", "passes"):
            assert (finding.value > (finding.typical or 0)) == (finding.effect > 0), finding.text


def test_every_figure_about_a_payment_is_in_the_rows_that_it_cites_and_none_is_later():
    events = table().with_row_index("id").with_columns(pl.format("e{}", "id").alias("id"))
    events = events.with_columns(is_fraud=(pl.int_range(pl.len()) % 9 == 0).cast(int))
    graph = upload(file=("payments.csv", events.write_csv())).graph
    by_id, frauds = {row["id"]: row for row in events.iter_rows(named=True)}, set(events["id"][::9])

    def rows(c):
        """Of the table, without the payment itself, each from before it."""
        found = [
            by_id[end] for row in c.rows for end in (row["source"], row["target"]) if end in by_id
        ]
        assert all(row["time"] <= by_id[c.node]["time"] for row in found)
        return [row for row in found if row["id"] != c.node]

    def earlier(c, column=None):
        own = by_id[c.node]
        return [
            row
            for row in by_id.values()
            if row[column or c.finding.about] == own[c.finding.about] and row["time"] < own["time"]
        ]

    def all_earlier(c):
        assert rows(c) == earlier(c)
        return len(earlier(c))

    def other(c):
        return "receiver" if c.finding.about == "sender" else "sender"

    def amount(c):
        own, usual = by_id[c.node]["amount"], median(row["amount"] for row in rows(c))
        return [own, own / usual, usual, all_earlier(c)]

    def same(c):
        return sum(row[other(c)] == by_id[c.node][other(c)] for row in rows(c))

    rules = {
        r"^is the first payment": lambda c: earlier(c),
        r"^follows": lambda c: [all_earlier(c)],
        r"different": lambda c: [
            c.count,
            c.window(),
            len({row[other(c)] for row in [*rows(c), by_id[c.node]]}),
        ],
        r"^\d+ payments? (by this sender|to this receiver) in": lambda c: [
            len(rows(c)) + 1,
            c.window(),
        ],
        r"^came": lambda c: [(by_id[c.node]["time"] - earlier(c)[-1]["time"]).total_seconds()],
        r"^amount": amount,
        r"had a median": lambda c: [all_earlier(c), median(row["amount"] for row in rows(c))],
        r"^new (sender|receiver) for this": lambda c: [all_earlier(c) + same(c)],
        r"^\d+ of the": lambda c: [same(c), all_earlier(c)],
        r"after receiving": lambda c: [c.amounts[1], c.times[1] - c.times[0], c.amounts[0]],
        r"had (received|sent)": lambda c: [len(rows(c))] * (rows(c) == earlier(c, other(c))),
        r"the other way": lambda c: [
            sum(
                (row["sender"], row["receiver"])
                == (by_id[c.node]["receiver"], by_id[c.node]["sender"])
                for row in rows(c)
            )
        ],
        r"^no known fraud payment": lambda c: [
            all_earlier(c) + sum(row["id"] in frauds for row in rows(c))
        ],
        r"^\d+ known fraud": lambda c: [
            sum(row["id"] in frauds for row in rows(c)),
            all_earlier(c),
        ],
        r"lately dealt": lambda c: [
            len({row[other(c)] for row in rows(c)}),
            sum(row["id"] in frauds for row in rows(c)),
        ],
        r"^its (sender|receiver) is [a-z]{2}$": lambda c: (
            [] if c.finding.text.endswith(by_id[c.node][c.finding.about]) else None
        ),
    }
    kinds = [kind for kind in KINDS if kind != "contacts"]
    topics = [
        Topic(kind, *ends[:1], other=ends[1])
        for kind in kinds
        for ends in (("sender", "receiver"), ("receiver", "sender"))
    ]
    check(stated(graph, frauds, ["e1", *events["id"][::11]], topics), rules)


def test_rows_of_a_request_are_read_with_the_stored_ones_and_currencies_stay_apart():
    edges = "source,target,amount,currency,time\n" + "".join(
        f"a,{to},{amount},{unit},2026-01-0{day}\n"
        for day, (to, amount, unit) in enumerate(
            [("b", 10, "EUR"), ("c", 9000, "JPY"), ("d", 20, "EUR")], 1
        )
    )
    graph = upload(edges=edges).graph
    findings, [a, d] = Findings(graph, as_of=False), map(graph.ids.index_of, "ad")
    sent = graph.edges.take(np.array([0]))
    sent = EdgeRows(
        5,
        sent.source,
        np.array([4]),
        True,
        None,
        sent.times + 9,
        {"amount": np.array([60.0])},
        sent.categories,
    )
    texts = []
    for ledger in (findings.ledger, findings.ledger.after(sent, np.array([[a, d]]), ["new"], {})):
        case = Case(ledger, a, None, Known(graph, np.zeros(4, bool), "mule"))
        found = findings.finding(case, "amounts", [(Topic("amounts", outgoing=True), 0)], -1)
        texts.append((found.text.partition(";")[0], found.rows))
    assert texts == [
        ("sent 2 payments with a median amount of 15 EUR", [0, 2]),
        ("sent 2 payments with a median amount of 35 EUR", [0, 3]),
    ]


@pytest.mark.parametrize(
    ("types", "directed", "as_of"), [(0, True, False), (7, True, True), (2, False, False)]
)
def test_every_column_leads_to_a_finding_whatever_the_rows_lack(types, directed, as_of):
    graph = messy(0, count=16, size=90, types=types, directed=directed)
    findings, known = Findings(graph, as_of), Known(graph, graph.labels == 1, "1")
    topics = {column.topic for column in Described(graph, as_of=as_of).featurizer.columns}
    for node, topic, effect in product((0, 9, 15), topics, (1, -1)):
        case = Case(findings.ledger, node, None, known, as_of)
        finding = findings.finding(case, topic.kind, [(topic, 0)], effect)
        assert not re.search(r"\b(nan|inf|None)\b", finding.text), finding.text
        assert all(0 <= row < len(graph.edges) for row in finding.rows)
