"""With known positives alone: how many more hide among the unlabelled nodes.

This is selection by class at its limit, where no negative is ever labelled. A node is then
labelled with probability c·p (Elkan and Noto, KDD 2008), and the labelled share of the top of the
ranking, where p is near 1, tells c.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from steadygraph.config.params import required
from steadygraph.graphs.graph import TRAIN
from steadygraph.models.evaluation.calibration import Calibration, Logits, platt
from steadygraph.models.evaluation.logistic import Floats
from steadygraph.models.training.dataset import Dataset

_FEWEST_IN_THE_TOP = 40
_MOST_KNOWN = 0.98
_NORMAL = ndtri(np.linspace(0.005, 0.995, 199))


def hidden_positives(
    dataset: Dataset, logits: Logits, positive: int, of_events: bool
) -> tuple[NDArray[np.intp], Floats]:
    """Unlabelled nodes that did not train, and draws of the positives' share of them."""
    mixture, val, is_case = required(dataset.mixture), dataset.val, dataset.labels == positive
    margins = Calibration().log_odds(logits, positive)
    sample, known = np.flatnonzero(mixture & (dataset.split != TRAIN)), val[is_case[val]]
    sample = sample if len(sample) else np.flatnonzero(mixture)
    in_val = max(int(mixture[val].sum()), 1)
    given = dataset.graph.label_chances
    chances = np.empty(0) if given is None else given[is_case & (given > 0)]
    if len(chances) > is_case.sum() / 2:
        odds = 1 / chances - 1
        frequency = min(1 / (1 + odds.mean()), _MOST_KNOWN)
        below = above = np.sqrt(odds @ (odds + 1) + 1) / (odds.sum() + 1)
    else:
        frequency, above = _label_frequency(margins[known], margins[sample], in_val / len(sample))
        # Where the known positives get modest scores themselves, the top is not all positive
        # either, so more of the positives are known than its labelled share says.
        temperature, shift = platt(margins[val], is_case[val], ceiling=frequency)
        purity = expit(margins[known] / temperature + shift).mean()
        most_known = min(frequency / purity, _MOST_KNOWN)
        below = np.hypot(above, (logit(most_known) - logit(frequency)) / 1.645)
        if of_events:
            # Most bad payments are reported by their victims, unlike most bad accounts. So a list
            # of them is taken to be as complete as the scores allow.
            frequency, above = most_known, below
    share = len(known) / in_val * (1 - frequency) / frequency
    draws = share * np.exp(_NORMAL * np.where(_NORMAL < 0, below, above))
    return sample, np.minimum(draws, 0.9)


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
