"""Labels that reviewers give after a graph is stored."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from steadygraph.errors import InvalidInputError
from steadygraph.graphs.cells import parse_booleans, without_point
from steadygraph.graphs.graph import TRAIN, UNLABELLED, Graph
from steadygraph.graphs.meaning import answer, label_column, meaning, senses
from steadygraph.graphs.schema import Schema
from steadygraph.graphs.wording import counted, listed, quote

POSITIVE, NEGATIVE = "positive", "negative"
YES, NO = "1", "0"

Log = Iterable[Sequence[Any]]
"""Entries that start with a node's id and its class, or None for a withdrawal."""


def standing(log: Log) -> dict[str, str]:
    """The verdict that counts on each node."""
    last = {entry[0]: entry[1] for entry in log}
    return {node: label for node, label in last.items() if label is not None}


def allowed_classes(own: Sequence[str]) -> list[str]:
    """A graph that knows only what it looks for gains a class for everything else."""
    return [*own, POSITIVE if own[0] == NEGATIVE else NEGATIVE] if len(own) == 1 else list(own)


def spelling(names: Collection[str] | pl.Series) -> pl.Series:
    """Without letter case, spacing or a full stop."""
    lower = pl.Series(names, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    lower = without_point(lower.str.strip_chars_end("."))
    return lower.str.replace_all(r"(\pL)[\s_-]+(\pL)|(\pL)[\s_]+|[\s_]+(\pL)", "$1$2$3$4")


def plainly(names: Collection[str] | pl.Series) -> pl.Series:
    """As `spelling`, and with one word for yes and one for no."""
    lower = spelling(names)
    answers = parse_booleans(lower.replace({POSITIVE: YES, NEGATIVE: NO}))
    return answers.cast(pl.Int8).cast(pl.String).fill_null(lower)


def own_spellings(
    words: Sequence[str], classes: Sequence[str], column: str = "", theirs: str | None = None
) -> dict[str, str]:
    """The words that mean one of these classes, each with that class.

    `column` is what the classes stood under, and `theirs` what the words do, if that differs: a 1
    under is_legit is a 0 under is_fraud."""
    theirs = column if theirs is None else theirs
    by_spelling = dict(zip(spelling(classes)[::-1], classes[::-1], strict=True))
    own, told = senses(classes, column), senses(words, theirs)
    if len(own) == 2 and own.count(None) == 1:
        own = [True not in own if sense is None else sense for sense in own]
    # Only a question of yes or no has one class for each sense; good, mule and scam are three.
    is_binary = len(set(own)) == len(own) <= 2 and (len(words) <= 2 or len(set(told)) == 1)
    by_sense = dict(zip(own, classes, strict=True)) if is_binary and None not in own else {}
    turned = (meaning(column) is False) != (meaning(theirs) is False)
    found = {}
    for word, plain, sense in zip(words, spelling(words), told, strict=True):
        written = word if word in classes else by_spelling.get(plain)
        if turned and by_sense and sense is not None and answer(word) is not None:
            written = None
        if name := written or by_sense.get(sense):
            found[word] = name
    return found


def check_classes(own: Sequence[str], earlier: Log, added: Log) -> None:
    """On a graph without labels, the verdicts themselves name up to two classes."""
    added = list(added)
    names = dict.fromkeys(entry[1] for entry in added if entry[1] is not None)
    if own:
        allowed = allowed_classes(own)
        advice = f"Its classes are {listed(allowed, 20)}, and null withdraws a verdict."
    else:
        named = dict.fromkeys(standing([*earlier, *added]).values())
        spellings = {name.casefold().strip(): name for name in reversed(named) if name.strip()}
        allowed = [name for name in named if name in spellings.values()][:2]
        names = {name: None for name in names if name in named}
        advice = "It has no labels, so verdicts name its two classes"
        advice += f"; so far {listed(allowed)}." if allowed else f", such as {POSITIVE!r}."
    if unknown := [name for name in names if name not in allowed]:
        raise InvalidInputError(
            f"The graph has no class {listed(unknown)}. {advice} No verdict was stored.",
            code="unknown_class",
        )


def check_nodes(graph: Graph, ids: Sequence[str], graph_name: str) -> None:
    """`graph_name` helps to notice verdicts that were meant for another graph."""
    wanted = list(dict.fromkeys(ids))
    known = positions_of(graph, [node for node in wanted if _is_text(node)])
    if unknown := [node for node in wanted if node not in known]:
        advice = (
            "Check that this is the right graph, and its latest version."
            if known
            else f"Is this the right graph? Its ids look like {listed(graph.ids.head(3))}."
        )
        raise InvalidInputError(
            f"Graph {quote(graph_name)} lacks {counted(len(unknown), 'node')} of the "
            f"{len(wanted):,} named: {listed(unknown)}. {advice} No verdict was stored.",
            code="unknown_node",
        )


def check_events(graph: Graph, ids: Sequence[str]) -> None:
    """A class on one card would make every card an example, and so spoil the events' risks."""
    events, types = Schema.of(graph).events, graph.node_types
    if events is None or types is None:
        return
    prefixes = tuple(f"{space}:" for space in events.entities.values())
    if not (named := [node for node in ids if node.startswith(prefixes)]):
        return
    judged = {types.names.index(events.noun), *np.unique(types.codes[graph.labels != UNLABELLED])}
    found = positions_of(graph, named)
    if entities := [node for node, at in found.items() if types.codes[at] not in judged]:
        raise InvalidInputError(
            f"Verdicts on this graph are about {events.noun}s, not {listed(entities)}. Give them "
            f"to the {events.noun}s in question, or save only a note. No verdict was stored.",
            code="not_an_event",
        )


def with_verdicts(
    graph: Graph, verdicts: Mapping[str, str], inclusion: Mapping[str, float] | None = None
) -> Graph:
    """The graph as a job sees it. New classes come last, so that `first_labels` keeps its sense."""
    if not (verdicts and (positions := positions_of(graph, list(verdicts)))):
        return graph
    new = {verdicts[node] for node in positions} - {*graph.classes}
    renamed = _later_names(new, graph) if new and len(graph.classes) > 1 else {}
    classes = (*graph.classes, *sorted(new - renamed.keys()))
    codes = {name: code for code, name in enumerate(classes)}
    codes |= {word: codes[name] for word, name in renamed.items()}
    nodes = list(positions.values())
    labels = np.array(graph.labels)
    labels[nodes] = [codes[verdicts[node]] for node in positions]
    split = graph.split
    if split is not None:
        split = np.where((graph.labels == UNLABELLED) & (labels != UNLABELLED), TRAIN, split)
    chances = np.full(graph.node_count, np.nan, np.float32)
    chances[nodes] = [(inclusion or {}).get(node, 0) for node in positions]
    return replace(
        graph,
        labels=labels,
        classes=classes,
        split=split,
        first_labels=graph.labels if graph.first_labels is None else graph.first_labels,
        inclusion=chances,
    )


def with_label_times(graph: Graph, times: Mapping[str, float]) -> Graph:
    """With the times, in the graph's unit, from which a stream counted its verdicts."""
    if not times or (graph.label_times is not None and graph.labels_dated != graph.dated):
        return graph
    positions = positions_of(graph, list(times))
    known_at = np.full(graph.node_count, np.nan)
    known_at[:] = np.nan if graph.label_times is None else graph.label_times
    known_at[list(positions.values())] = [times[node] for node in positions]
    return replace(graph, label_times=known_at, labels_dated=graph.dated)


def _later_names(words: set[str], graph: Graph) -> dict[str, str]:
    """For verdicts that were given before an append brought the graph's own name for a class."""
    first = graph.labels if graph.first_labels is None else graph.first_labels
    had = [graph.classes[code] for code in np.unique(first[first != UNLABELLED])]
    names = own_spellings(sorted(words), graph.classes, label_column(graph))
    if len(had) == 1 and len(graph.classes) == 2:
        stand_in, other = allowed_classes(had)[1], graph.classes[graph.classes[0] == had[0]]
        # Whatever else it may be, a class called "mule" is not what `negative` stood for.
        if stand_in in words and meaning(other) is not (stand_in == NEGATIVE):
            names.setdefault(stand_in, other)
    return names


def positions_of(graph: Graph, ids: list[str]) -> dict[str, int]:
    found = graph.ids.is_in(pl.Series(ids, dtype=pl.String).implode()).arg_true()
    return dict(zip(graph.ids.gather(found), found, strict=True))


def _is_text(node: str) -> bool:
    """JSON can hold a lone surrogate, which no id does."""
    return node.encode(errors="replace").decode() == node
