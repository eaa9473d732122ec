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
    blends_baseline: bool
    favours_trees: bool
    """Whether networks join the blend only if they rank better than all trees by a standard error.
    On events they keep less of their validation score, after a refit and in a later period."""
    tries_dvd: bool

    @classmethod
    def of(cls, dataset: Dataset, job: ModelConfig) -> Self:
        traits, labels = Traits.of(dataset), dataset.labels[dataset.val]
        candidates, can_compare = contenders(traits, job), len(labels) > 0
        if not can_compare:
            candidates = dict([next(iter(candidates.items()))])
        outside_largest = int(len(labels) - np.bincount(labels).max(initial=0))
        blends = traits.suits_a_table and outside_largest >= _FEWEST_TO_BLEND_BY
        wants_dvd = job.effort == "best" or (job.effort == "balanced" and not blends)
        return cls(
            candidates=candidates | ({} if job.effort == "fast" else baseline(job)),
            blends=blends,
            # Where no plain network is a candidate, it could only gain a share by chance.
            blends_baseline=not (traits.edges_say_more and job.params.edge_activity),
            favours_trees=traits.as_of,
            tries_dvd=can_compare and job.debias is None and wants_dvd,
        )
