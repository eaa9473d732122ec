"""With known positives alone: how many more hide among the unlabelled nodes.

This is selection by class at its limit, where no negative is ever labelled. A node is then
labelled with probability c·p (Elkan and Noto, KDD 2008), and the labelled share of the top of the
ranking, where p is near 1, tells c.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from steadygraph.config.params import required
from steadygraph.graphs.graph import TRAIN
from steadygraph.models.evaluation.calibration import Calibration, Logits, platt
from steadygraph.models.review.expectation import Doubt, shift_to
from steadygraph.models.tasks.task import Task
from steadygraph.models.training.dataset import Dataset

_FEWEST_IN_THE_TOP = 40
_MOST_KNOWN = 0.98


def hidden_positives(
    dataset: Dataset, val_logits: Logits, logits: Logits, positive: int, task: Task
) -> tuple[Calibration, Doubt]:
    """The calibration gives the probability that an *unlabelled* node is positive."""
    mixture, known = required(dataset.mixture), dataset.labels[dataset.val] == positive
    margins, everyone = (Calibration().log_odds(each, positive) for each in (val_logits, logits))
    held_out = everyone[mixture & (dataset.split != TRAIN)]
    scale = mixture[dataset.val].sum() / max(len(held_out), 1)
    frequency, error = _label_frequency(margins[known], held_out, scale)
    given = dataset.graph.label_chances
    chances = np.empty(0) if given is None else given[(dataset.labels == positive) & (given > 0)]
    if is_given := len(chances) > (dataset.labels == positive).sum() / 2:
        odds = 1 / chances - 1
        frequency = min(1 / (1 + odds.mean()), _MOST_KNOWN)
        error = float(np.sqrt(odds @ (odds + 1) + 1) / (odds.sum() + 1))

    temperature, shift = platt(margins, known, ceiling=frequency)
    calibration = Calibration(temperature, shift + float(np.log1p(-frequency)), positive)
    if task.periods is None:  # Otherwise c is that of one period.
        count = int(
            (task.graph.labels == task.graph.classes.index(dataset.classes[positive])).sum()
        )
        hidden = min(count * (1 - frequency) / frequency, mixture.sum() / 2)
        shift = shift_to(everyone[mixture] / temperature, hidden)
        calibration = replace(calibration, shift=shift)
    # Where the known positives themselves get modest scores, the top is not all positive either,
    # so more of the positives are known than its labelled share says.
    purity = (
        1.0
        if is_given
        else expit(margins[known] / temperature + platt(margins, known, frequency)[1]).mean()
    )
    most_known = min(frequency / purity, _MOST_KNOWN)
    low = -np.hypot(1.645 * error, max(logit(most_known) - logit(frequency), 0))
    return calibration, (float(np.exp(low)), float(np.exp(1.645 * error)))


def _label_frequency(known: Logits, unlabelled: Logits, scale: float) -> tuple[float, float]:
    """c, and the standard error of its log odds. Each unlabelled margin counts for `scale` nodes.

    The top ends where its labelled share is most surely high (Garg et al., NeurIPS 2021).
    """
    hits = np.arange(1, len(known) + 1)
    others = np.searchsorted(np.sort(-unlabelled), np.sort(-known), "right")
    doubt = (scale * (others + np.sqrt(others + 1)) + np.sqrt(hits)) / hits
    # Among a few nodes, some top is nearly all labelled by chance.
    least = int(min(_FEWEST_IN_THE_TOP, 0.5 * len(hits)))
    best = least + np.argmin(doubt[least:])
    frequency = (hits[best] + 0.25) / (hits[best] + 0.25 + scale * (others[best] + 0.5))
    error = np.sqrt(1 / hits[best] - 1 / (len(hits) + 1) + 1 / (others[best] + 0.5))
    return float(min(frequency, _MOST_KNOWN)), float(error)
