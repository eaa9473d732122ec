"""Which class a job looks for: by its name if that tells, else by what the model finds rare."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from steadygraph.errors import JobError
from steadygraph.graphs.graph import UNLABELLED, Graph
from steadygraph.graphs.meaning import answer, label_column, meaning, sought_among
from steadygraph.graphs.wording import listed, quote

_FEWEST_UNLABELLED = 20


class Sought(NamedTuple):
    name: str
    reason: str


def by_name(graph: Graph, labels: NDArray[np.int32], asked: str | None) -> Sought | None:
    """Among the classes of `labels`, or of two classes, among both."""
    if asked is not None:
        if asked not in graph.classes:
            raise JobError(
                f"positive_class is {quote(asked)}, but the graph's classes are "
                f"{listed(graph.classes) or 'none'}.",
                code="unknown_class",
            )
        return Sought(asked, "The job names it.")
    classes = classes_among(graph, labels)
    if len(classes) == 1:
        if meaning(classes[0]) is False and meaning(label_column(graph)) is not False:
            raise JobError(
                f"Every label so far is {quote(classes[0])}. Training needs some of what is "
                "looked for: add those labels or verdicts, or name this class in positive_class.",
                code="too_few_classes",
            )
        return Sought(classes[0], "It is the only class that is labelled.")
    if len(classes) == 2:
        found = sought_among(tuple(classes), label_column(graph))
        return found and Sought(*found)
    # Among several classes, a 1 is only a code.
    telling = [name for name in classes if meaning(name) and answer(name) is None]
    if len(telling) == 1:
        return Sought(telling[0], f"Of the classes, only {quote(telling[0])} names a threat.")
    return None


def by_rarity(
    classes: tuple[str, ...],
    counts: NDArray[np.integer],
    held_out: tuple[NDArray[np.floating], NDArray[np.integer]],
    unlabelled: NDArray[np.floating],
) -> Sought:
    """Of two classes, with `counts` labels. The arrays are log odds of the second class: of
    held-out nodes, with their labels, and of the unlabelled nodes.

    Labels are often mostly of the rare class, since that is what gets reviewed. The mean score of
    the unlabelled nodes lies between those of the two classes, at each class's share of them
    (Bella et al., ICDM 2010), however many of each were labelled.
    """
    margins, labels = held_out
    groups = [margins[labels == 0], margins[labels == 1], unlabelled]
    if min(map(len, groups)) > 1 and len(unlabelled) >= _FEWEST_UNLABELLED:
        middle = (np.median(groups[0]) + np.median(groups[1])) / 2
        scores = [expit(group - middle) for group in groups]
        first, second, rest = (each.mean() for each in scores)
        error = np.sqrt(np.dot([1 / 4, 1 / 4, 1], [each.var() / len(each) for each in scores]))
        if second > first and abs(rest - (first + second) / 2) > 2 * error:
            share = float(np.clip((rest - first) / (second - first), 0, 1))
            name, share = classes[share < 0.5], min(share, 1 - share)
            return Sought(
                name,
                f"The names do not tell, and the model finds {quote(name)} the rarer class among "
                f"the unlabelled nodes, at {f'about {share:.0%}' if share > 0.01 else 'under 1%'}.",
            )
    name = classes[int(counts[1] <= counts[0])]
    return Sought(
        name,
        f"Neither the names nor the unlabelled nodes tell, and {quote(name)} has fewer labels.",
    )


def classes_among(graph: Graph, labels: NDArray[np.int32]) -> list[str]:
    return [graph.classes[code] for code in np.unique(labels) if code != UNLABELLED]
