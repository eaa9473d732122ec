"""Facts about a node that lasts, such as an account, from its own edge rows.

Each function gives one fact, or None where the rows have nothing to say. A sentence leaves out its
subject, so that it can also be said of a contact.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from steadygraph.graphs.wording import counted
from steadygraph.models.features.columns import Topic, number
from steadygraph.models.review.ledger import (
    Case,
    Fact,
    Rows,
    in_one_currency,
    joined,
    median,
    percent,
)

_ALIKE = 1.25
"""Two amounts are alike within this ratio."""
_LATEST = 200
"""So many of a hub's rows are paired up or followed."""
_FEW = 0.2
_MOST_VISITED = 40
_LONGEST_LOOP = 10
_MOST_LINKS = 20_000


def rows_of(case: Case, topic: Topic) -> Rows:
    rows, types = case.rows, case.ledger.types
    if topic.edge_type in types:
        rows = rows[rows["type"] == types.index(topic.edge_type)]
    return rows if topic.outgoing is None else rows[rows["out"] == topic.outgoing]


def count(case: Case, topic: Topic) -> Fact:
    rows = rows_of(case, topic)
    return Fact(_did(case, topic, rows), len(rows), rows)


def contacts(case: Case, topic: Topic) -> Fact:
    rows = first_with_each(rows_of(case, topic))
    text = f"{_did_with(case, topic)} {counted(len(rows), _contact(case, rows))}{_by(topic)}"
    return Fact(text, len(rows), rows, rows["other"])


def burst(case: Case, topic: Topic) -> Fact | None:
    window, name = case.ledger.window(topic.window, 1 / 100)
    rows = _busiest(rows_of(case, topic), window)
    if len(rows) == 1:
        return Fact(f"{_did(case, topic, rows, 'at most ')} in {name}", 1, rows)
    return Fact(f"{_did(case, topic, rows)} in {name}", len(rows), rows) if len(rows) else None


def new_contacts(case: Case, topic: Topic) -> Fact | None:
    window, name = case.ledger.window(topic.window, 1 / 100)
    rows = _busiest(first_with_each(rows_of(case, topic)), window)
    who = "at most " * (len(rows) == 1) + counted(len(rows), f"new {_contact(case, rows)}")
    text = f"{_did_with(case, topic)} {who} in {name}{_by(topic)}"
    return Fact(text, len(rows), rows, rows["other"]) if len(rows) else None


def passed_on(case: Case, topic: Topic) -> Fact | None:
    """Each row that it sent is paired with the latest that brought about as much."""
    window, name = case.ledger.window(topic.window, 1 / 30)
    rows = in_one_currency(_timed(case.rows))[-_LATEST:]
    waiting: list[tuple[int, float, float]] = []
    pairs: list[int] = []
    for at, (out, time, amount) in enumerate(rows[["out", "time", "amount"]].tolist()):
        if not out:
            waiting.append((at, time, amount))
            continue
        for each in reversed(waiting):
            if time - each[1] <= window and alike(amount, each[2]):
                waiting.remove(each)
                pairs += [each[0], at]
                break
    if not pairs:
        text = f"passed on nothing of about the amount received within {name}"
        is_all = 0 < len(rows) == len(case.rows)
        return Fact(text, 0, rows, raises=False) if is_all else None
    rows = rows[sorted(pairs)]
    text = f"passed on {counted(len(pairs) // 2, _noun(case, Topic('passes'), rows))}"
    return Fact(f"{text} within {name} ({_in_and_out(case, rows)})", len(pairs) // 2, rows)


def share_sent(case: Case, topic: Topic) -> Fact | None:
    rows = in_one_currency(case.rows)
    sizes = np.abs(rows["amount"])
    if not (received := sizes[~rows["out"]].sum()):
        return None
    share = sizes[rows["out"]].sum() / received
    text = f"sent {percent(share)} of what it received ({_in_and_out(case, rows)})"
    return Fact(text, share, rows, shown=percent)


def loop(case: Case, topic: Topic) -> Fact | None:
    """A way round through it, in order of time and with each amount like the one before."""
    ledger, seen = case.ledger, set[tuple[int, int]]()
    trails = deque(_beginnings(case) if ledger.edges.directed else ())
    most = _MOST_VISITED + 2 * len(trails)
    while trails and len(seen) < most:
        start, trail = trails.popleft()
        row, node, _, _, time, amount, currency = trail[-1]
        if node == start and len(trail) > 2:
            rows = np.array(list(trail), case.rows.dtype)
            what = counted(len(rows), _noun(case, Topic("loops"), rows))
            text = f"is on a loop of {what}" + (" of similar size" if amount == amount else "")
            others = rows["other"][rows["other"] != case.node]
            return Fact(text, len(rows), rows, others, raises=True)
        if (start, row) in seen or len(trail) >= _LONGEST_LOOP or node == start:
            continue
        seen.add((start, row))
        rows, passed = ledger.of(node), {each[1] for each in trail}
        for each in rows[np.searchsorted(rows["time"], time) :][:_LATEST].tolist():
            follows = each[2] and each[1] not in passed and each[6] == currency
            if follows and (amount != amount or alike(amount, each[5])):
                trails.append((start, (*trail, each)))
    return None


def _beginnings(case: Case) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Where a loop may start, with the rows from there: at a row that it sent, or wherever that
    sum had just come from, since the loop may have begun with somebody else."""
    window = case.ledger.window(None, 1 / 30)[0]
    for sent in case.rows[case.rows["out"]][-_MOST_VISITED // 2 :].tolist():
        start, trail = case.node, [sent]
        while len(trail) < _LONGEST_LOOP:
            yield start, tuple(trail)
            if start == sent[1]:
                break
            *_, time, amount, currency = trail[0]
            rows, passed = case.ledger.of(start), {start, *(each[1] for each in trail[:-1])}
            rows = rows[slice(*rows["time"].searchsorted([time - window, time], "right"))]
            for row, sender, out, *rest in rows[::-1][:_LATEST].tolist():
                if (
                    not out
                    and sender not in passed
                    and rest[3] == currency
                    and alike(amount, rest[2])
                ):
                    start, trail = sender, [(row, start, True, *rest), *trail]
                    break
            else:
                break


def both_ways(case: Case, topic: Topic) -> Fact:
    sent, received = (first_with_each(case.rows[case.rows["out"] == out]) for out in (True, False))
    both, *places = np.intersect1d(sent["other"], received["other"], True, return_indices=True)
    rows = joined(sent[places[0]], received[places[1]])
    text = f"both sent to and received from {counted(len(both), _contact(case, rows))}"
    return Fact(text, len(both), rows, both)


def usual_amount(case: Case, topic: Topic) -> Fact | None:
    return _of_amounts(case, topic, "median")


def highest_amount(case: Case, topic: Topic) -> Fact | None:
    return _of_amounts(case, topic, "highest")


def total_amount(case: Case, topic: Topic) -> Fact | None:
    return _of_amounts(case, topic, "total")


def period(case: Case, topic: Topic) -> Fact | None:
    if len(rows := _timed(rows_of(case, topic))) < 2:
        return None
    length, shown = rows["time"][-1] - rows["time"][0], case.ledger.lasting
    return Fact(f"{_did(case, topic, rows)} over {shown(length)}", length, rows, shown=shown)


def shortest_gap(case: Case, topic: Topic) -> Fact | None:
    if len(rows := _timed(rows_of(case, topic))) < 2:
        return None
    rows, shown = rows[np.diff(rows["time"]).argmin() :][:2], case.ledger.lasting
    gap = rows["time"][1] - rows["time"][0]
    text = f"{_did(case, topic, rows)} {shown(gap)} apart at the closest"
    return Fact(text, gap, rows, shown=shown)


def mix(case: Case, topic: Topic) -> Fact | None:
    rows, ledger = rows_of(case, topic), case.ledger
    column = ledger.edges.categories.get(topic.other) if topic.other else ledger.edges.types
    if not (len(rows) and column and topic.value in column.names):
        return None
    codes = ledger.cells(rows, topic.other) if topic.other else rows["type"]
    share = float(np.mean(codes == column.names.index(topic.value)))
    text = f"{percent(share)} of them with {topic.other or 'type'} {topic.value}"
    return Fact(f"{_did(case, topic, rows)}, {text}", share, rows, shown=percent)


def crowd(case: Case, topic: Topic) -> Fact | None:
    """Of its latest rows, the one around which most others did the same with the same contact."""
    window, name = case.ledger.window(topic.window, 1 / 100)
    best = None
    for own in _timed(rows_of(case, topic))[-4:]:
        rows = case.ledger.of(int(own["other"]))
        last = own["time"] + window * (not case.as_of)
        times = rows["time"]
        rows = rows[times.searchsorted(own["time"] - window) : times.searchsorted(last, "right")]
        same = (rows["out"] != own["out"]) | (not case.ledger.edges.directed)
        rows = rows[same & (rows["other"] != case.node)]
        if best is None or len(rows) > len(best[1]):
            best = own, rows
    if best is None:
        return None
    own, rows = best[0], first_with_each(best[1])
    [contact] = case.ledger.names(np.array([own["other"]]))
    others = counted(len(rows), "other")
    text = f"{_did_with(case, topic)} {contact}, as {others} did within {name} of it"
    return Fact(text, len(rows), joined(rows, own), rows["other"])


def among_contacts(case: Case, topic: Topic) -> Fact | None:
    edges, others = case.ledger.edges, set(case.rows["other"].tolist()) - {case.node}
    lists = [edges.leaving.at(at) for at in others if at < edges.node_count]
    if len(others) < 2 or not 0 < sum(map(len, lists)) <= _MOST_LINKS:
        return None
    numbers = np.concatenate(lists)
    numbers = numbers[[at in others for at in edges.target[numbers].tolist()]]
    rows = np.zeros(len(numbers), case.rows.dtype)
    rows["row"] = numbers
    noun = "payment" if case.ledger.pays else "link"
    text = f"has {len(others):,} contacts with {counted(len(rows), noun)} among themselves"
    return Fact(text, len(rows), rows, np.array(sorted(others)))


def known_contacts(case: Case, topic: Topic) -> Fact | None:
    rows = case.rows[case.are_known(case.rows["other"])]
    if not len(nodes := np.unique(rows["other"])):
        return None
    who = case.cases(len(nodes), _contact(case, rows, "node"))
    return Fact(f"{_did_with(case, Topic('known'))} {who}", len(nodes), rows, nodes, raises=True)


def known_beyond(case: Case, topic: Topic) -> Fact | None:
    """The known nodes that share a contact with it, by way of its quietest contacts."""
    own, links = first_with_each(case.rows), case.ledger.graph.adjacency
    own = own[own["other"] < links.shape[0]]
    degrees = links.indptr[own["other"] + 1] - links.indptr[own["other"]]
    order = np.argsort(degrees, kind="stable")
    own, found = own[order[np.cumsum(degrees[order]) <= _MOST_LINKS]], []
    around = links[own["other"]].tocoo()
    for row in own[np.unique(around.row[case.are_known(around.col)])[:_MOST_VISITED]]:
        theirs = case.ledger.of(int(row["other"]))
        found.append((row, first_with_each(theirs[case.are_known(theirs["other"])])))
    if not found:
        return None
    rows = joined(*(theirs for _, theirs in found))
    nodes = np.unique(rows["other"])
    who = case.cases(len(nodes), _contact(case, rows, "node"))
    text = f"shares {counted(len(found), 'contact')} with {who}"
    return Fact(text, len(nodes), joined(rows, *(row for row, _ in found)), nodes, raises=True)


def few_known_contacts(case: Case, topic: Topic) -> Fact | None:
    rows = first_with_each(case.rows)
    if (found := int(case.are_known(rows["other"]).sum())) > _FEW * len(rows):
        return None
    who = case.cases(found or 1, _contact(case, rows, "node"))
    who = f"only {who}" if found else f"no {who.removeprefix('1 ')}"
    text = f"has {who} among its {counted(len(rows), 'contact')}"
    return Fact(text, found, rows, rows["other"], raises=False)


def of_contacts(case: Case, topic: Topic) -> Fact | None:
    rows = first_with_each(rows_of(case, topic))
    way = {True: "receiver", False: "sender", None: "contact"}[topic.outgoing]
    return of_group(case, topic, rows, f"its {{}}{_by(topic)}", way)


def profile(case: Case, topic: Topic) -> Fact | None:
    return beside_own(case, topic, of_contacts(case, topic))


def beside_own(case: Case, topic: Topic, group: Fact | None) -> Fact | None:
    own = case.own_value(topic.other)
    return group._replace(text=f"{own}, while {group.text}", value=None) if group and own else None


def of_group(case: Case, topic: Topic, rows: Rows, place: str, noun: str) -> Fact | None:
    """What a column holds for the nodes at the other end of these rows."""
    if (column := case.ledger.column(topic.other)) is None:
        return None
    values, shown, is_category = column
    rows = rows[rows["other"] < len(values)]
    rows = rows[np.isfinite(values[rows["other"]])]
    if not len(theirs := values[rows["other"]]):
        return None
    who = place.replace("{}", counted(len(rows), noun), 1)
    if not is_category:
        text = f"the median {topic.other} of {who} is {shown(middle := median(theirs))}"
        return Fact(text, middle, rows, rows["other"], shown)
    counts = np.bincount(theirs.astype(int))
    text = f"{topic.other} is {shown(int(counts.argmax()))} for {counts.max():,} of {who}"
    return Fact(text, None, rows, rows["other"])


def _of_amounts(case: Case, topic: Topic, which: str) -> Fact | None:
    ledger, rows = case.ledger, rows_of(case, topic)
    if (name := topic.other or ledger.amount) != ledger.amount:
        rows = rows.copy()
        rows["amount"], rows["currency"] = ledger.cells(rows, name or ""), -1
    if not len(rows := in_one_currency(rows)):
        return None
    sizes = rows["amount"]
    value = (
        median(sizes) if which == "median" else sizes.max() if which == "highest" else sizes.sum()
    )
    currency = int(rows["currency"][0])
    what = f"a {which} {name} of" if len(rows) > 1 else name
    text = f"{_did(case, topic, rows)} with {what} {ledger.money(value, currency)}"
    return Fact(text, value, rows, shown=number, currency=currency)


def alike(first: float, second: float) -> bool:
    return 0 < abs(first) <= abs(second) * _ALIKE and abs(second) <= abs(first) * _ALIKE


def _timed(rows: Rows) -> Rows:
    return rows[rows["time"].searchsorted(-np.inf, "right") :]


def first_with_each(rows: Rows) -> Rows:
    firsts = dict(zip(rows["other"][::-1].tolist(), range(len(rows) - 1, -1, -1), strict=True))
    return rows if len(firsts) == len(rows) else rows[sorted(firsts.values())]


def _busiest(rows: Rows, window: float) -> Rows:
    if len(rows := _timed(rows)) < 2:
        return rows
    starts = rows["time"].searchsorted(rows["time"] - window, "right")
    last = int((np.arange(len(rows)) - starts).argmax())
    return rows[starts[last] : last + 1]


def _in_and_out(case: Case, rows: Rows) -> str:
    sizes, currency = np.abs(rows["amount"]), rows["currency"][0]
    received, sent = (sizes[rows["out"] == out].sum() for out in (False, True))
    return f"{case.ledger.money(received, currency)} in, {case.ledger.money(sent, currency)} out"


def _noun(case: Case, topic: Topic, rows: Rows) -> str:
    ledger = case.ledger
    pays = ledger.pays and (len(ledger.types) < 2 or np.isfinite(rows["amount"]).any())
    noun = ledger.events.noun if ledger.events else "payment" if pays else "link"
    return noun if topic.edge_type in (None, noun) else f'"{topic.edge_type}" {noun}'


def _contact(case: Case, rows: Rows, otherwise: str = "contact") -> str:
    if case.ledger.graph.node_types is not None:
        types = {case.ledger.type_of(at) for at in rows["other"][:: len(rows) // 16 + 1].tolist()}
        return (types.pop() if len(types) == 1 else None) or otherwise
    return "account" if case.ledger.pays else otherwise


def _did(case: Case, topic: Topic, rows: Rows, bound: str = "") -> str:
    verb = {True: "sent", False: "received", None: "has"}[topic.outgoing]
    return f"{verb} {bound}{counted(len(rows), _noun(case, topic, rows))}"


def _did_with(case: Case, topic: Topic) -> str:
    either = "deals with" if case.ledger.pays else "is linked to"
    return {True: "sent to", False: "received from", None: either}[topic.outgoing]


def _by(topic: Topic) -> str:
    return f" ({topic.edge_type})" if topic.edge_type else ""
