"""How each column reads as a reason, such as "received from 41 accounts within 3 days".

A sentence leaves out its subject, so that it can also be said of a partner. `Phrase` lists the
fields that stand for the value; the others are the words of `_words`.
"""

from dataclasses import replace

import numpy as np

from steadygraph.config.money import find_amount
from steadygraph.models.features.columns import Column, Phrase
from steadygraph.models.features.layout import Layout

# By a column's series, without its numbers, and its statistic.
_OF_EDGES = {
    "new partner total": "is linked to {n} {partner}{s}",
    "new in relation total": "{did_with} {n} {partner}{s}{kind}",
    "new in relation count": "{did} {n} {edge}{s}",
    "new in relation mean": "had a new {partner} in {share} of its {edges}",
    "outgoing mean": "is the sender of {share} of its {edges}",
    "mutual last": "both sent to and received from {n} {partner}{s}",
    "reciprocity last": "both sent to and received from {share} of its partners",
    "turn mean": "switched between receiving and sending in {share} of its {edges}",
    "dwell lowest": "once sent only {span} after receiving",
    "dwell mean": "usually sends {span} after receiving",
    "sent last": "sent {share} of the {amount} that it sent and received",
    "held last": "holds a net {amount} of {n}",
    "held highest": "held a net {amount} of {n} at its peak",
    "held lowest": "held a net {amount} of {n} at its lowest",
    "passed mean": "had received a similar {amount} before {share} of the {edges} that it sent",
    "swift total": "passed on {n} {edge}{s} of about the {amount} received, {soon}",
    "number mean": "has an average {amount} of {n} in its {edges}",
    "number lowest": "has a lowest {amount} of {n} in its {edges}",
    "number highest": "has a highest {amount} of {n} in its {edges}",
    "number total": "{did} a total {amount} of {n}{kind}",
    "number spread": "has {edges} whose {amount} varies by {n}",
    "size mean": "has a usual {amount} of {n} in its {edges}",
    "size spread": "has {edges} whose {amount} varies by a factor of {factor}",
    "low total": "{did} {n} {edge}{s} of very low {amount}",
    "high total": "{did} {n} {edge}{s} of very high {amount}",
    "high mean": "has a very high {amount} in {share} of its {edges}",
    "repeat mean": "repeated the last {amount} exactly in {share} of its {edges}",
    "span highest": "has {edges} over a period of {span}",
    "span spread": "has {edges} whose times vary by {span}",
    "elapsed highest": "was active for {span}",
    "elapsed lowest": "began its {edges} {span} after it was first seen",
    "elapsed mean": "has its {edges} on average {span} after it was first seen",
    "gap mean": "usually has {span} between {edges}",
    "gap lowest": "has at least {span} between {edges}",
    "gap highest": "has at most {span} between {edges}",
    "gap spread": "has gaps between {edges} that vary by a factor of {factor}",
    "burst highest": "{did} up to {n} {edge}{s} {within}",
    "burst mean": "usually has {n} {way}{edge}{s} {within}",
    "fan highest": "{did_with} {n} new {partner}{s}{kind} {soon}",
    "volume highest": "{did} a total {amount} of {n}{kind} {soon}",
    "category mean": "has {category} in {share} of its {edges}",
    # Beside what other nodes do with the same partner.
    "before mean": "usually comes {span} after someone else at its {role}s",
    "before lowest": "once came {span} after someone else at a {role}",
    "after mean": "is usually followed by someone else after {span} at its {role}s",
    "after lowest": "was once followed by someone else after {span} at a {role}",
    "pace mean": "has {role}s that had been dealing with others every {span}",
    "pace lowest": "has a {role} that had been dealing with others every {span}",
    "crowd mean": "usually shares a {role} with {n} other{s} {within}",
    "crowd highest": "shared a {role} with {n} other{s} {within}",
    "like mean": "usually shares a {role} and a similar {amount} with {n} other{s}",
    "like highest": "shared a {role} and a similar {amount} with {n} other{s}",
    "like near mean": "usually shares a {role} and a similar {amount} with {n} other{s} {near}",
    "like near highest": "shared a {role} and a similar {amount} with {n} other{s} {near}",
    "nearest like lowest": "was {span} from someone else's similar {amount} at a {role}",
    "same mean": "has the same {of} as {share} of its {role}'s {peers}",
    "against mean": "{of} scores {gap} its {role}'s {peers}",
    "changes mean": "has a {role} whose {of} changed in {share} of its {peers}",
    # Beside the partner's own amounts.
    "standing mean": "{did} on average {factor} times its {role}s' usual {amount}",
    "standing lowest": "{did} as little as {factor} times a {role}'s usual {amount}",
    "standing highest": "{did} up to {factor} times a {role}'s usual {amount}",
    "distance mean": "is off its {role}s' usual {amount} by a factor of {factor}",
    "part mean": "has {edges} that average {share} of the {role}'s total {amount}",
    "part highest": "made up {share} of a {role}'s total {amount} with one {edge}",
}

_OF_LABELS = {
    "partner mean": "has the label {label} on {share} of its labelled {role}s",
    "partner total": "{did_with} {n} {partner}{s}{kind} labelled {label}",
    "share mean": "has the label {label} on {share} of the labelled {others}",
    "count total": "has {n} link{s} to the label {label} among the {others}",
    "smoothed mean": "has evidence of {label} of {share} on average among the {others}",
    "smoothed highest": "has evidence of {label} of up to {share} among the {others}",
    "smoothed total": "has evidence of {label} that adds up to {n} among the {others}",
    "peer highest": "shared a {role} with {n} other{s} labelled {label} {near}",
    "peer total": "met others labelled {label} at its {role}s {near}, {n} time{s}",
}

# With positives only, unlabelled nodes stand in for the other class, whose label no node has.
_OF_STAND_INS = {
    "partner mean": "has {share} of its {role}s not known to be {label}",
    "partner total": "{did_with} {n} {partner}{s}{kind} not known to be {label}",
    "share mean": "has {share} not known to be {label} among the {others}",
    "count total": "has {n} link{s} to {node}s not known to be {label} among the {others}",
    "smoothed mean": "has evidence against {label} of {share} on average among the {others}",
    "smoothed highest": "has evidence against {label} of up to {share} among the {others}",
    "smoothed total": "has evidence against {label} that adds up to {n} among the {others}",
    "peer highest": "shared a {role} with {n} other{s} not known to be {label} {near}",
    "peer total": "met others not known to be {label} at its {role}s {near}, {n} time{s}",
}

# By a column's name, in the order in which the kernels of `motifs` fill them.
SHAPES = {
    "triangles": "is in {n} triangle{s} of {partner}s",
    "share of partners' partners that are its own": (
        "is itself linked to {share} of its partners' partners"
    ),
    "most partners shared with one node": "shares {n} partner{s} with one other {node}",
    "nodes that share several partners with it": "shares several partners with {n} {node}{s}",
    "largest share of partners shared with one node": (
        "shares {share} of its partners with one other {node}"
    ),
    "share of two-step paths that meet another": (
        "reaches the same {node}s by several partners on {share} of its two-step paths"
    ),
}
DIRECTED_SHAPES = {
    **{
        f"round trips of {steps} steps": f"is on {{n}} loop{{s}} of {steps} {{edges}}"
        for steps in (3, 4, 5, 6)
    },
    "most receivers that pass on to one node": (
        "sent to {n} {partner}{s} that sent on to one and the same {node}"
    ),
    "most senders that are fed by one node": (
        "received from {n} {partner}{s} that received from one and the same {node}"
    ),
}
TRAILS = {
    "cycles {}": "is on {n} loop{s} of {edges} {trail}",
    "steps of the shortest cycle {}": "is on a loop of only {n} {edge}{s} {trail}",
    "steps of the longest cycle {}": "is on a loop of as many as {n} {edge}{s} {trail}",
    "steps of the longest chain {}": "starts a chain of {n} {edge}{s} {trail}",
}


def of_edges(
    layout: Layout, relation: int, series: str, statistic: str, name: str, **more: str
) -> Phrase:
    """`name` is the column's, without the edges that it is about."""
    words = _words(layout, relation) | more
    match series.split():
        case ["number", place]:
            words["amount"] = layout.numbers[int(place)].name
        case ["category", place, code]:
            category = layout.categories[int(place)]
            words["category"] = f"{category.name or 'type'} {category.values[int(code)]}"
        case ["burst" | "crowd", window]:
            words["within"] = within(layout, int(window))
    return Phrase(
        _OF_EDGES[f"{series.rstrip('0123456789 ')} {statistic}"],
        words,
        absent=f'has too few {words["edges"]} to measure "{name}"',
        subject=f'"{name}" of {words["edges"]}',
    )


def of_labels(layout: Layout, relation: int, series: str, statistic: str, label: str) -> Phrase:
    words = _words(layout, relation)
    role = words["role"]
    others = f"partners of its {role}s" if relation < 0 else f"others who share its {role}s"
    return Phrase(
        _OF_LABELS[f"{series} {statistic}"],
        words | {"label": label, "others": others},
        absent=f"has no labelled {f'{role}s' if series == 'partner' else others}",
    )


def with_positives_only(column: Column, positive: str) -> Column:
    """The column as it reads where the unlabelled nodes were taken for the other class."""
    phrase = column.phrase
    key = next((key for key, text in _OF_LABELS.items() if phrase and text == phrase.template), "")
    if phrase is None or not key:
        return column
    if phrase.words["label"] == positive:  # Its shares are of all partners, labelled or not.
        template = phrase.template.replace("its labelled", "its").replace("the labelled", "the")
    else:
        template = _OF_STAND_INS[key]
    words = {**phrase.words, "label": positive}
    return replace(column, phrase=replace(phrase, template=template, words=words))


def of_shape(layout: Layout, name: str, trail: str = "") -> Phrase:
    words = _words(layout, -1)
    trail = trail.replace("of like", "with a similar", 1).replace(", in order of time", "")
    absent = f"is on no loop of {words['edges']} {trail}" if trail else "has no partners' partners"
    return Phrase((SHAPES | DIRECTED_SHAPES | TRAILS)[name], words | {"trail": trail}, absent)


def of_pool(layout: Layout, relation: int, steps: int, statistic: str, column: Column) -> Phrase:
    """A statistic of a column over partners, or over their partners."""
    own, inner = _words(layout, relation), column.phrase
    role, node = own["role"], own["node"]
    subject = inner.subject if inner and inner.subject else column.name
    far = "two steps away" if relation < 0 else f"beyond its {role}s"
    who = f"its {role}s" if steps == 1 else f"the {node}s {far}"
    one = f"its average {role}" if steps == 1 else f"{far}, the average {node}"
    one = one if statistic == "mean" else f"one of {who}"
    words = {**(inner.words if inner else {}), "of": subject, "who": who, "one": one}
    if statistic == "contrast":
        template = "{of} scores {gap} {who}"
    elif statistic == "spread":
        template = "{of} varies by {n} among {who}"
    elif inner is None:
        ending = {"mean": "on average", "lowest": "at the lowest", "highest": "at the highest"}
        template = "{of} is {n} " + ending[statistic] + " among {who}"
    else:
        template = (
            "{one} " + inner.template + ("" if statistic == "mean" else f" (the {statistic})")
        )
    return Phrase(template, words, absent=f"{subject} is not known for any of {who}")


def of_age(layout: Layout, which: str) -> Phrase:
    words = _words(layout, -1) | {"which": which}
    return Phrase(
        "had its {which} {edge} {span} earlier", words, f"has no earlier {words['edges']}"
    )


def within(layout: Layout, window: int) -> str:
    """Such as "within 3 days"."""
    assert layout.clock is not None
    ticks = layout.clock.windows[window]
    length = layout.clock.plain(np.log1p(ticks))
    if not ticks:
        return "at one time"
    return f"within {length}" if isinstance(length, str) else f"within {length:.3g} time units"


def _words(layout: Layout, relation: int) -> dict[str, str]:
    """Edges of one type that carry money one way are payments, and their ends accounts."""
    amount = layout.numbers[0].name if layout.numbers else ""
    money = find_amount([amount]) if layout.pays is None else layout.pays
    pays = layout.directed and not layout.types and money
    kind = layout.kind(relation) if relation >= 0 else ""
    edge = f"{kind} edge" if kind else "payment" if pays else "edge"
    way, did, did_with, role = (
        ("outgoing ", "sent", "sent to", "receiver"),
        ("incoming ", "received", "received from", "sender"),
        ("", "has", "is linked to", "partner"),
    )[relation % 2 if layout.directed and relation >= 0 else 2]
    words = {
        "amount": amount,
        "did": did,
        "did_with": did_with,
        "edge": edge,
        "edges": f"{way}{edge}s",
        "kind": f" ({kind})" if kind else "",
        "node": "account" if pays else "node",
        "partner": "account" if pays else "partner",
        "role": f'"{kind}" {role}' if kind else role,
        "way": way,
    }
    if layout.timed:
        words |= {"soon": within(layout, 1), "near": within(layout, 2)}
    return words
