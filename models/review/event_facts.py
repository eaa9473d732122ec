"""Facts about an event, such as a payment, from the events before it with one of its entities.

Each function gives one fact, or None where the rows have nothing to say.
"""

from typing import NamedTuple

import numpy as np

from steadygraph.graphs.wording import counted
from steadygraph.models.features.columns import Topic, number
from steadygraph.models.review.account_facts import alike, beside_own, of_group
from steadygraph.models.review.ledger import (
    Case,
    Fact,
    Rows,
    in_one_currency,
    joined,
    median,
    percent,
)

_LATEST = 1000
"""So many of a busy entity's events are summed up. The sentence gives their number."""
_ACTORS = ("user", "customer", "client", "account", "payer", "buyer")


class Past(NamedTuple):
    own: Rows
    """The row between the event and the entity, as the entity sees it."""
    earlier: Rows
    noun: str
    whose: str
    """Such as "by this user"."""

    @property
    def latest(self) -> Rows:
        return self.earlier[-_LATEST:]

    @property
    def those(self) -> str:
        return f"the {counted(len(self.latest), self.noun)} before it {self.whose}"


def past_of(case: Case, topic: Topic) -> Past | None:
    ledger, events, name = case.ledger, case.ledger.events, topic.edge_type or ""
    if (link := case.entities.get(name)) is None:
        return None
    rows = ledger.typed(int(link["other"]), int(link["type"]))
    first, last = (rows["time"].searchsorted(link["time"], side) for side in ("left", "right"))
    at = first + int((rows["row"][first:last] == link["row"]).argmax())
    acts = name.casefold().startswith(_ACTORS) or (events and name == events.sender)
    way = "to" if events and name == events.receiver else "by" if acts else "with"
    noun = events.noun if events else case.type or "event"
    return Past(
        rows[at : at + 1],
        rows[:at],
        noun,
        f"{way} this {name if events else ledger.type_of(link['other']) or name}",
    )


def count(case: Case, topic: Topic, past: Past) -> Fact:
    text = f"follows {counted(len(past.earlier), past.noun)} {past.whose}"
    if not len(past.earlier):
        text = f"is the first {past.noun} {past.whose}"
    return _fact(text, len(past.earlier), past.earlier)._replace(
        shown=lambda count: f"{number(count)} earlier"
    )


def burst(case: Case, topic: Topic, past: Past) -> Fact | None:
    if (found := _recent(case, topic, past)) is None:
        return None
    rows, name = found
    return _fact(f"{counted(len(rows), past.noun)} {past.whose} in {name}", len(rows), rows)


def gap(case: Case, topic: Topic, past: Past) -> Fact | None:
    rows, shown = joined(past.earlier[-1:], past.own), case.ledger.lasting
    if len(rows) < 2 or not np.isfinite(rows["time"]).all():
        return None
    length = rows["time"][1] - rows["time"][0]
    text = f"came {shown(length)} after the last {past.noun} {past.whose}"
    return _fact(text, length, rows)._replace(shown=shown)


def amount(case: Case, topic: Topic, past: Past) -> Fact | None:
    [(size, currency)], rows = past.own[["amount", "currency"]].tolist(), past.latest
    rows = rows[(rows["currency"] == currency) & np.isfinite(rows["amount"])]
    if not (len(rows) and size == size and (usual := median(rows["amount"]))):
        return None
    own, theirs = (case.ledger.money(each, currency) for each in (size, usual))
    those = f"{counted(len(rows), f'earlier {past.noun}')} {past.whose}"
    text = f"{case.ledger.amount} {own} is {_times(size / usual)} the median of {theirs} in {those}"
    return _fact(text, size / usual, joined(rows, past.own))._replace(shown=_times)


def usual_amount(case: Case, topic: Topic, past: Past) -> Fact | None:
    if not len(rows := in_one_currency(past.latest)):
        return None
    usual, currency = median(rows["amount"]), int(rows["currency"][0])
    text = f"{counted(len(rows), f'earlier {past.noun}')} {past.whose} had a median"
    text += f" {case.ledger.amount} of {case.ledger.money(usual, currency)}"
    return _fact(text, usual, rows)._replace(currency=currency)


def pairing(case: Case, topic: Topic, past: Past) -> Fact | None:
    """How often the entity has come with this event's value in a second column."""
    if not len(past.earlier):
        return count(case, topic, past)._replace(raises=True)
    rows = joined(past.latest, past.own)
    if (values := _values(case, topic, rows)) is None:
        return None
    same = int((values[:-1] == values[-1]).sum())
    text = f"{same:,} of {past.those} had this {topic.other}"
    if not same:
        whom, those = past.whose.partition(" ")[2], counted(len(rows) - 1, past.noun)
        text = f"new {topic.other} for {whom}: not in the {those} before"
    return _fact(text, same / (len(rows) - 1), rows)._replace(
        shown=percent, raises=None if same else True
    )


def variety(case: Case, topic: Topic, past: Past) -> Fact | None:
    rows, name = _recent(case, topic, past) or (joined(past.latest, past.own), "")
    if (values := _values(case, topic, rows := rows[-_LATEST:])) is None:
        return None
    distinct = len(np.unique(values[np.isfinite(values)]))
    text = f"{counted(len(rows), past.noun)} {past.whose}{name and f' in {name}'}"
    return _fact(f"{text} had {counted(distinct, f'different {topic.other}')}", distinct, rows)


def passed_on(case: Case, topic: Topic, past: Past) -> Fact | None:
    [(size, currency, time, sends)] = past.own[["amount", "currency", "time", "out"]].tolist()
    window = case.ledger.window(None, 1 / 30)[0]
    if not (sends and (rows := _other_side(case, topic, past)) is not None and time > -np.inf):
        return None
    for row in rows[rows["time"].searchsorted(time - window) :][::-1]:
        if row["currency"] == currency and alike(size, row["amount"]):
            sent, received = (case.ledger.money(each, currency) for each in (size, row["amount"]))
            wait = case.ledger.lasting(time - row["time"])
            text = f"this {topic.edge_type} sends {sent}, {wait} after receiving {received}"
            return _fact(text, time - row["time"], joined(row, past.own))._replace(raises=True)
    return None


def turnover(case: Case, topic: Topic, past: Past) -> Fact | None:
    if (rows := _other_side(case, topic, past)) is None:
        return None
    did = f"{'received' if past.own['out'][0] else 'sent'} {'at least ' * (len(rows) == _LATEST)}"
    text = f"this {topic.edge_type} had {did}{counted(len(rows), past.noun)} before"
    return _fact(text, len(rows), rows)


def returned(case: Case, topic: Topic, past: Past) -> Fact | None:
    events, ends = case.ledger.events, case.entities
    if not events or (rows := _other_side(case, topic, past)) is None:
        return None
    if (
        other := ends.get((events.receiver if past.own["out"][0] else events.sender) or "")
    ) is None:
        return None
    rows = rows[case.ledger.entities(rows["other"], int(past.own["type"][0])) == other["other"]]
    text = f"{counted(len(rows), past.noun)} went the other way between the same two before"
    return _fact(text, len(rows), rows)._replace(raises=len(rows) > 0)


def known(case: Case, topic: Topic, past: Past) -> Fact:
    if not len(rows := past.latest):
        return count(case, topic, past)._replace(raises=False)
    hits = case.are_known(rows["other"])
    found, usual = int(hits.sum()), case.known.share
    cases = case.cases(found, past.noun) if found else f"no{case.cases(1, past.noun)[1:]}"
    text = f"{cases} among {past.those}" + f"; overall {percent(usual)}" * (found > 0)
    return Fact(text, found, rows, rows["other"][hits], raises=found > usual * len(rows))


def known_beyond(case: Case, topic: Topic, past: Past) -> Fact | None:
    """The known events of those that the entity has lately dealt with."""
    other = topic.other or next((name for name in case.entities if name != topic.edge_type), "")
    rows, link = past.earlier[-8:], case.entities.get(other)
    if link is None or link["type"] < 0:
        return None
    found = []
    for entity in set(case.ledger.entities(rows["other"], int(link["type"])).tolist()) - {-1}:
        theirs = case.ledger.typed(entity, int(link["type"]))
        theirs = theirs[: theirs["time"].searchsorted(link["time"], "right")][-_LATEST:]
        if (hits := case.are_known(theirs["other"])).any():
            found.append(theirs[hits])
    if not found:
        return None
    rows, who = joined(*found), counted(len(found), other)
    cases = case.cases(len(rows), past.noun)
    text = f"this {topic.edge_type} lately dealt with {who} that had {cases}"
    return _fact(text, len(rows), rows)._replace(raises=True)


def identity(case: Case, topic: Topic, past: Past) -> Fact:
    entity = case.entities[topic.edge_type or ""]["other"]
    [name], column = case.ledger.names(np.array([entity])), case.ledger.column(topic.other)
    text = f"its {topic.edge_type} is {name.partition(':')[2] if case.ledger.events else name}"
    if column and entity < len(column[0]) and np.isfinite(column[0][entity]):
        text += f", whose {topic.other} is {column[1](column[0][entity])}"
    return Fact(text, None, past.own, np.array([entity]))


def profile(case: Case, topic: Topic, past: Past) -> Fact | None:
    group = of_group(case, topic, past.latest, f"the {{}} before it {past.whose}", past.noun)
    return beside_own(case, topic, group)


def _fact(text: str, value: float, rows: Rows) -> Fact:
    return Fact(text, value, rows, rows["other"])


def _recent(case: Case, topic: Topic, past: Past) -> tuple[Rows, str] | None:
    """With the event itself."""
    (window, name), time = case.ledger.window(topic.window, 1 / 100), past.own["time"][0]
    rows = past.earlier[past.earlier["time"].searchsorted(time - window, "right") :]
    return (joined(rows, past.own), name) if time > -np.inf else None


def _values(case: Case, topic: Topic, rows: Rows) -> np.ndarray | None:
    """Of these events in a second column: another entity, or a category. None for other columns."""
    if (link := case.entities.get(topic.other or "")) is not None and link["type"] >= 0:
        found = case.ledger.entities(rows["other"], int(link["type"]))
        return np.where(found < 0, np.nan, found)
    column = case.ledger.column(topic.other)
    return (
        column[0][rows["other"]]
        if column and column[2] and rows["other"].max() < len(column[0])
        else None
    )


def _other_side(case: Case, topic: Topic, past: Past) -> Rows | None:
    """What a sender had received before, or what a receiver had sent."""
    events, types, name = case.ledger.events, case.ledger.types, topic.edge_type
    sides = {events.sender: events.receiver, events.receiver: events.sender} if events else {}
    if (other := sides.get(name)) is None or other not in types:
        return None
    link = case.entities[name or ""]
    rows = case.ledger.typed(int(link["other"]), types.index(other))
    rows = rows[: rows["time"].searchsorted(link["time"], "right")]
    first = rows["time"].searchsorted(link["time"])
    return rows[: first + rows["other"][first:].searchsorted(case.node)][-_LATEST:]


def _times(ratio: float) -> str:
    return f"{number(float(f'{ratio:.2g}'))} times"
