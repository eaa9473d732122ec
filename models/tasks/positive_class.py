"""Which class a job looks for: by its name if that tells, else by what the model finds rare."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from steadygraph.config.model import ModelConfig
from steadygraph.errors import JobError
from steadygraph.graphs.graph import Graph
from steadygraph.graphs.meaning import answer, label_column, meaning, sought_among, sought_class
from steadygraph.graphs.wording import listed, quote
from steadygraph.models.tasks.examples import Examples, Mask

_FEWEST_UNLABELLED = 20
_CLEARLY_RARE = 0.35


class Sought(NamedTuple):
    name: str
    reason: str
    sure: bool = True
    """Not so for a 1 under a name such as `label`, which only custom makes the rare class."""


def choose_class(examples: Examples, learned: Mask, config: ModelConfig) -> Sought | None:
    """By the labels of the `learned` nodes. None also for two classes whose names do not tell."""
    classes = examples.classes_among(examples.labels[learned])
    sought = _by_name(examples.graph, classes, config.positive_class)
    if sought is None and len(classes) == 2 and (named := sought_class(examples.graph)):
        sought = Sought(*named, sure=False)
    if sought and not sought.sure and examples.are_events:
        # Unlabelled events are often of another kind or period, so their scores cannot overrule
        # a name that the labels bear out.
        share = examples.of_class(sought.name)[learned & examples.labelled].mean()
        sought = sought._replace(sure=bool(share < _CLEARLY_RARE))
    if sought is None and (alone := examples.only_uploaded_class):
        return Sought(alone, "It is the only class that was uploaded.")
    if sought is None and len(classes) != 2 and (config.alert_budget or config.target_precision):
        raise JobError(
            "A threshold needs a class to look for. Set positive_class to one of "
            f"{listed(examples.graph.classes)}.",
            code="no_positive_class",
        )
    return sought


def presumed_class(examples: Examples, config: ModelConfig) -> str | None:
    """Before there is a split or a model: by its name, else the rarer of two."""
    classes = examples.classes_among(examples.labels)
    if sought := _by_name(examples.graph, classes, config.positive_class):
        return sought.name
    if len(classes) != 2:
        return None
    return examples.only_uploaded_class or min(classes, key=lambda n: examples.of_class(n).sum())


def _by_name(graph: Graph, classes: list[str], asked: str | None) -> Sought | None:
    if asked is not None:
        if asked not in graph.classes:
            raise JobError(
                f"positive_class is {quote(asked)}, but the graph's classes are "
                f"{listed(graph.classes) or 'none'}.",
                code="unknown_class",
            )
        return Sought(asked, "The job names it.")
    if len(classes) == 1:
        if meaning(classes[0]) is False and meaning(label_column(graph)) is not False:
            raise JobError(
                f"Every label so far is {quote(classes[0])}. Training needs some of what is "
                "looked for: add those labels or verdicts, or name this class in positive_class.",
                code="too_few_classes",
            )
        return Sought(classes[0], "It is the only class that is labelled.")
    if len(classes) == 2:
        column = label_column(graph)
        found = sought_among(tuple(classes), column)
        return found and Sought(*found, not found[0].isdigit() or meaning(column) is not None)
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
    presumed: Sought | None,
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
            if presumed and (name == presumed.name or share > _CLEARLY_RARE):
                return presumed
            return Sought(
                name,
                f"The names do not tell, and the model finds {quote(name)} the rarer class among "
                f"the unlabelled nodes, at {f'about {share:.0%}' if share > 0.01 else 'under 1%'}.",
            )
    name = classes[int(counts[1] <= counts[0])]
    return presumed or Sought(
        name,
        f"Neither the names nor the unlabelled nodes tell, and {quote(name)} has fewer labels.",
    )
