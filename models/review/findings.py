"""From an effect and its topics to a finding: the one fact in the rows that agrees with it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from steadygraph.graphs.graph import Graph
from steadygraph.graphs.wording import counted
from steadygraph.models.features.columns import Topic
from steadygraph.models.review import account_facts as account
from steadygraph.models.review import event_facts as event
from steadygraph.models.review.ledger import Case, Fact, Known, Ledger
from steadygraph.schemas.reasons import MOST_CITED, Finding, FindingKind

Measure = Callable[..., Fact | None]
Stated = Iterator[tuple[Fact, float | None]]


class Kind(NamedTuple):
    title: str
    of_accounts: tuple[Measure, ...] = ()
    of_events: tuple[Measure, ...] = ()
    """The facts that may stand for it, the plainest first."""


KINDS: dict[FindingKind, Kind] = {
    "known": Kind(
        "Ties to known cases",
        (account.known_contacts, account.known_beyond, account.few_known_contacts),
        (event.known, event.known_beyond),
    ),
    "passes": Kind(
        "Passing money on",
        (account.passed_on, account.share_sent),
        (event.passed_on, event.turnover),
    ),
    "loops": Kind("Loops", (account.loop, account.both_ways), (event.returned,)),
    "burst": Kind("Bursts", (account.burst,), (event.burst,)),
    "new": Kind("New or familiar", (account.new_contacts,), (event.pairing,)),
    "partners": Kind("Number of contacts", (account.contacts,), (event.variety,)),
    "activity": Kind("Level of activity", (account.count,), (event.count,)),
    "amounts": Kind(
        "Amounts",
        (account.usual_amount, account.highest_amount, account.total_amount),
        (event.amount, event.usual_amount),
    ),
    "timing": Kind("Timing", (account.shortest_gap, account.period), (event.gap, event.count)),
    "mix": Kind("Kinds of activity", (account.mix,)),
    "crowd": Kind("Acting with others", (account.crowd,), (event.burst,)),
    "shared": Kind("Shared contacts", (account.among_contacts,)),
    "contacts": Kind("Its contacts", (account.of_contacts,), (event.identity,)),
    "identity": Kind("Who is involved", (), (event.identity,)),
    "profile": Kind("Profile beside its contacts'", (account.profile,), (event.profile,)),
    "own": Kind("Its own values"),
    "other": Kind("All else"),
}

# Any other figure may raise the risk by being unusual either way.
_MORE_IS_RISKIER = {
    account.passed_on, account.share_sent, account.both_ways, account.burst, account.new_contacts,
    account.crowd, event.burst,
}  # fmt: skip
_NO_FACT = "where no one fact stands out"
_SAMPLE = 61
_MOST_TOPICS = 3
_MOST_CONTACTS = 5
_UNUSUAL = 0.3
"""A figure is unusual if the shares of nodes below and above it differ by this much."""


class Findings:
    def __init__(self, graph: Graph, as_of: bool) -> None:
        self.ledger, self._as_of = Ledger(graph), as_of
        self._sample, self._usual = lru_cache(64)(self._sample_of), lru_cache(1024)(self._measured)

    def finding(
        self, case: Case, kind: FindingKind, leads: Iterable[tuple[Topic, float]], effect: float
    ) -> Finding:
        """`leads` are of the columns that pushed the same way, the hardest first: each one's topic,
        and how far it is above its typical value."""
        title, about = KINDS[kind].title, None
        tried = islice(_of_each_entity(case, leads), _MOST_TOPICS)
        anywhere = _of_each_entity(case, [(Topic(kind), 0)] if kind == "known" else [])
        for topic, side in chain(tried, anywhere):
            about = about or topic.edge_type
            for fact, typical in self._agreeing(case, topic, side, effect > 0):
                return Finding(
                    kind=kind,
                    about=topic.edge_type,
                    title=title,
                    effect=rounded(effect),
                    text=fact.text
                    + ("" if typical is None else f"; typical is {fact.shown(typical)}"),
                    value=_plain(fact.value),
                    typical=_plain(typical),
                    rows=fact.rows["row"][-MOST_CITED:].tolist(),
                    row_count=len(fact.rows),
                    nodes=case.ledger.names(fact.nodes[-MOST_CITED:]),
                )
        text = f"{title.lower()}, {_NO_FACT}"
        return Finding(kind=kind, about=about, title=title, effect=rounded(effect), text=text)

    def _agreeing(self, case: Case, topic: Topic, side: float, raises: bool) -> Stated:
        """The facts that point the same way as the effect, each with what is typical."""
        kind = KINDS[topic.kind]
        if topic.kind == "contacts" and not topic.other and not (case.is_event and topic.inner):
            yield from self._of_a_contact(case, topic, side, raises)
            return
        window = topic.window and case.ledger.window(topic.window, 0)[0]
        topic = topic._replace(inner=None, window=window)  # So that more share what is typical.
        for measure in kind.of_events if case.is_event else kind.of_accounts:
            if (fact := _state(measure, case, topic)) is None:
                continue
            if fact.raises is not None or fact.value is None:
                if fact.raises in (raises, None):
                    yield fact, None
                continue
            if not (usual := self._usual(measure, topic, case.type, fact.currency)):
                continue
            typical = (usual[(len(usual) - 1) // 2] + usual[len(usual) // 2]) / 2
            lean = (bisect_left(usual, fact.value) + bisect_right(usual, fact.value)) / len(
                usual
            ) - 1
            if measure in _MORE_IS_RISKIER:
                agrees = (fact.value > typical) == raises
            elif abs(lean) < _UNUSUAL or fact.value == typical:
                agrees = not raises
            else:  # It must be unusual in the way that the column was.
                agrees = not lean * side < 0
            if agrees:
                yield fact, typical

    def _of_a_contact(self, case: Case, topic: Topic, side: float, raises: bool) -> Stated:
        """A fact about one of its latest contacts, or else just who they are."""
        rows = account.first_with_each(account.rows_of(case, topic))
        if topic.inner is None:
            text = f"its {counted(len(case.neighbours), 'contact')} as a whole, {_NO_FACT}"
            yield Fact(text, len(case.neighbours), rows, case.neighbours), None
            return
        for node in rows["other"][::-1][:_MOST_CONTACTS].tolist():
            for fact, typical in self._agreeing(case.about(node), topic.inner, side, raises):
                text = f"its contact {case.ledger.names(np.array([node]))[0]} {fact.text}"
                yield fact._replace(text=text, nodes=np.array([node])), typical

    def _measured(
        self, measure: Measure, topic: Topic, type: str | None, currency: int
    ) -> list[float]:
        facts = (_state(measure, case, topic) for case in self._sample(type))
        values = [each.value for each in facts if each and each.currency == currency]
        return sorted(float(value) for value in values if value is not None)

    def _sample_of(self, type: str | None) -> list[Case]:
        nodes, nobody = self.ledger.of_type(type), np.zeros(1, np.bool_)
        some = np.random.default_rng(0).choice(nodes, min(len(nodes), _SAMPLE), replace=False)
        return [
            Case(self.ledger, at, type, Known(self.ledger.graph, nobody, ""), self._as_of)
            for at in some.tolist()
        ]


def main_reason(findings: list[Finding]) -> str | None:
    raising = [each.text for each in findings if each.effect > 0 and each.kind != "other"]
    return min(raising, key=lambda text: text.endswith(_NO_FACT), default=None)


def rounded(effect: float) -> float:
    return round(float(effect), 4)


def _plain(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else float(f"{value:.10g}")


def _of_each_entity(
    case: Case, leads: Iterable[tuple[Topic, float]]
) -> Iterator[tuple[Topic, float]]:
    """Without repeats. A topic about all of an event's entities is tried with each."""
    seen = set[tuple[Topic, bool]]()
    for topic, side in leads:
        if (key := (topic, side < 0)) in seen:
            continue
        seen.add(key)
        if case.is_event and topic.edge_type is None and topic != Topic("contacts"):
            yield from ((topic._replace(edge_type=name), side) for name in case.entities)
        else:
            yield topic, side


def _state(measure: Measure, case: Case, topic: Topic) -> Fact | None:
    if measure.__module__ == account.__name__:
        return measure(case, topic)
    past = event.past_of(case, topic)
    return past and measure(case, topic, past)
