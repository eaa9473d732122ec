"""All that a search may train. It follows from the dataset and the job, so workers agree on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadygraph.config.model import ModelConfig
from steadygraph.models.auto.candidates import Candidates, baseline, contenders, with_dvd
from steadygraph.models.auto.traits import Traits
from steadygraph.models.training.dataset import Dataset

_FEWEST_TO_BLEND_BY = 10
"""Validation nodes outside the largest class."""
_SEED_STEP = 1_000_003
"""Large, so that jobs with seeds 0, 1 and 2 share no copy."""


@dataclass(frozen=True)
class Part:
    """One fit. Numbers rise in the order of training."""

    number: int
    name: str
    config: ModelConfig


@dataclass(frozen=True)
class SearchPlan:
    """Its parts are the candidates, then each with DVD weights, then all with further seeds."""

    candidates: Candidates
    """The likeliest winner first, so that it has the whole budget, and the baseline last."""
    blends: bool
    blends_baseline: bool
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
            tries_dvd=can_compare and job.debias is None and wants_dvd,
        )

    def part(self, number: int) -> Part:
        count = len(self.candidates)
        copy, place = divmod(number, 2 * count)
        name, config = list(self.candidates.items())[place % count]
        if place >= count:
            name, config = with_dvd(name, config)
        if copy:
            seed = (config.seed + copy * _SEED_STEP) % 2**32
            name, config = f"{name}#{copy + 1}", config.model_copy(update={"seed": seed})
        return Part(number, name, config)

    def first_round(self) -> list[Part]:
        return [self.part(number) for number in range(len(self.candidates))]

    def with_dvd(self, part: Part) -> Part:
        return self.part(part.number + len(self.candidates))

    def copy(self, part: Part, copy: int) -> Part:
        return self.part(part.number + 2 * len(self.candidates) * copy)
