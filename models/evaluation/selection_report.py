"""How the labels seem to have been chosen, in words."""

import math

import numpy as np

from steadygraph.graphs.wording import counted, quote
from steadygraph.models.evaluation.propensity import PHIS, Propensity, Rule
from steadygraph.models.features.columns import Column

AS_GIVEN = "The labels came with their chances of being reviewed, which were used as given."

_SURE = 0.9
_NOTABLE = 0.4
"""In log odds."""
_FEW_LABELS = 30
_MOST_SAID = 3


def how_chosen(model: Propensity, columns: list[Column], positive: str) -> str:
    parts = [
        f"{times(effect)} for nodes {_who(rule, columns)}"
        for rule, effect in list(zip(model.rules, model.effects[1:], strict=True))[:_MOST_SAID]
    ]
    if max(model.posterior[sign * PHIS > _NOTABLE].sum() for sign in (1, -1)) > _SURE:
        parts.append(f"{times(model.phi)} for {quote(positive)} nodes as for others like them")
    return in_words(parts)


def in_words(parts: list[str]) -> str:
    if not parts:
        return "The labels look as if they were chosen at random."
    return f"The odds of having a label seem {', and '.join(parts)}."


def blind_spot(model: Propensity, columns: list[Column], unlabelled: int) -> str | None:
    """The largest group of unlabelled nodes, on one side of a rule, that has next to no labels."""
    observed, count, groups = model.observed, len(model.observed.labels), []
    for rule in (each for each in model.rules if each.within is None):
        above = rule.on(observed.table) > 0.5
        for side in (True, False):
            labels, share = int((above[:count] == side).sum()), (above[count:] == side).mean()
            if labels < _FEW_LABELS and labels / count < share / 3:
                groups.append((share, labels, _whose(rule, side, columns)))
    if not groups:
        return None
    share, labels, who = max(groups)
    return (
        f"The labels say next to nothing of the {round(share * unlabelled):,} or so unlabelled "
        f"nodes {who}: the model learned from {counted(labels, 'such node')}."
    )


def times(log_odds: float) -> str:
    factor = float(f"{math.exp(min(abs(log_odds), 12)):.2g}")
    return f"{factor:,g} times as {'high' if log_odds > 0 else 'low'}"


def _who(rule: Rule, columns: list[Column]) -> str:
    if len(rule.cuts) > 1:
        return f"at the top of {columns[rule.column].name!r} as at the bottom"
    parts = [(rule, True)] if rule.within is None else [rule.within, (rule, True)]
    return " and ".join(_whose(each, side, columns) for each, side in parts)


def _whose(rule: Rule, above: bool, columns: list[Column]) -> str:
    column, cut = columns[rule.column], float(rule.cuts[len(rule.cuts) // 2])
    if np.isinf(cut):
        return f"{'with' if above else 'without'} a value for {column.name!r}"
    return f"whose {column.name!r} is {'above' if above else 'at most'} {column.figure(cut)}"
