"""What would make a model's results mislead: misspelt classes, and columns that tell too much."""

import re
from difflib import get_close_matches

import numpy as np
import polars as pl

from steadygraph.graphs.edges import Categories
from steadygraph.graphs.graph import Attributes, Graph
from steadygraph.graphs.leaks import find_leaks
from steadygraph.graphs.meaning import sought_class
from steadygraph.graphs.verdicts import spelling
from steadygraph.graphs.wording import counted, listed, quote
from steadygraph.ingest.intake import Intake


def warn_of_traps(graph: Graph, intake: Intake) -> None:
    _warn_of_spellings(graph, intake)
    for types in filter(None, (graph.node_types, graph.edges.types)):
        if len(
            names := pl.Series(types.names, dtype=pl.String).filter(
                spelling(types.names).is_duplicated()
            )
        ):
            message = f"{listed(names)} are separate types. If they are one, spell them alike."
            intake.warn("similar_types", message)
    sought = sought_class(graph)
    for leak in find_leaks(graph, sought and sought[0]):
        option = "feature_columns" if leak.table == "nodes" else "edge_columns"
        intake.warn(
            "label_leak",
            f"{'Column' if leak.table == 'nodes' else 'Edge column'} {quote(leak.name)} gives the "
            f"label away, so jobs leave it out. {leak.reason} If it is known before any review, "
            f"name it in {option}.",
        )
    if graph.node_count > 1 and _are_constant(graph.attributes):
        intake.warn(
            "constant_features",
            "Every node has the same features, so they tell no nodes apart. Check the export, or "
            "name the columns in ignore_columns to describe nodes by their edges.",
        )


def _are_constant(attributes: Attributes) -> bool:
    numbers, others = attributes.numbers, attributes.filled_others
    return (
        isinstance(numbers, np.ndarray)
        and bool(numbers.shape[1] or others)
        and not attributes.texts.width
        and all((part == numbers[0]).all() for part in (numbers[:100], numbers))
        and all(column.head(100).n_unique() == 1 == column.n_unique() for column in others)
    )


def _warn_of_spellings(graph: Graph, intake: Intake) -> None:
    sizes = Categories(graph.labels, graph.classes).counts()
    for name, size in sizes.items():
        least = (4 if size < 4 else 20) * size
        common = {other.casefold(): other for other in sizes if sizes[other] >= least > 0}
        if meant := _meant(name.casefold(), list(common)):
            intake.warn(
                "similar_labels",
                f"The class {quote(name)} has only {counted(size, 'node')}, and looks like a "
                f"misspelling of {quote(common[meant])}. As a class of its own it changes the "
                "metrics: correct it, or name it in unlabelled.",
            )


def _meant(rare: str, common: list[str]) -> str | None:
    """Names that differ in their digits, such as `tier 1` and `tier 2`, are meant to."""
    digits = re.findall(r"\d+", rare)
    common = [
        name for name in common if 3 <= len(name) <= 100 and re.findall(r"\d+", name) == digits
    ]
    common = [name for name in common if abs(len(name) - len(rare)) < 2 and not name.isdigit()]
    close = get_close_matches(rare, common, 1, 0.75)
    return next(iter(close or (name for name in common if sorted(name) == sorted(rare))), None)
