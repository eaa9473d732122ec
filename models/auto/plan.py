"""What a search trains and how it combines the fits, which follows from the dataset and job."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadygraph.config.model import ModelConfig
from steadygraph.models.auto.candidates import Candidates, baseline, contenders
from steadygraph.models.auto.traits import Traits
from steadygraph.models.training.dataset import Dataset

_FEWEST_TO_BLEND_BY = 10
"""Validation nodes outside the largest class."""


@dataclass(frozen=True)
class SearchPlan:
    candidates: Candidates
    """The likeliest winner first, so that it has the whole budget, and the baseline last."""
    blends: bool
    usual: frozenset[str]
    """Those of the default effort. The others join a blend only if they clearly improve it."""
    favours_trees: bool
    """Whether networks join the blend only if they rank better than all trees by a standard error.
    On events they keep less of their validation score, after a refit and in a later period."""
    tries_dvd: bool

    @classmethod
    def of(cls, dataset: Dataset, job: ModelConfig) -> Self:
        traits, labels = Traits.of(dataset), dataset.labels[dataset.val]
        can_compare = len(labels) > 0
        usual = _candidates(traits, job.model_copy(update={"effort": "balanced"}), can_compare)
        outside_largest = int(len(labels) - np.bincount(labels).max(initial=0))
        blends = traits.suits_a_table and outside_largest >= _FEWEST_TO_BLEND_BY
        wants_dvd = job.effort == "best" or (job.effort == "balanced" and not blends)
        return cls(
            candidates=_candidates(traits, job, can_compare),
            blends=blends,
            usual=frozenset(usual),
            favours_trees=traits.as_of,
            tries_dvd=can_compare and job.debias is None and wants_dvd,
        )


def _candidates(traits: Traits, job: ModelConfig, can_compare: bool) -> Candidates:
    candidates = contenders(traits, job)
    if not can_compare:
        candidates = dict([next(iter(candidates.items()))])
    # Plain GCN reads none of what edges say, and blurs a well-labelled node's own columns. There
    # it could gain a share only by chance.
    outclassed = traits.as_of or (traits.edges_say_more and job.params.edge_activity)
    outclassed = outclassed or (traits.many_labels and traits.features == "table")
    if job.effort == "fast" or (outclassed and job.effort == "balanced"):
        return candidates
    return candidates | baseline(job)
