"""GNM (Zhou et al., NeurIPS 2019): weight each label by the inverse of its chance to be observed.

That chance is π = sigmoid(a + γᵀh(x) + φᵀy). It is fitted by maximum likelihood on all visible
nodes, averaging over the classifier's predicted y where there is no label.
"""

from torch import Tensor
from torch.nn.functional import logsigmoid

_MAX_WEIGHT_RATIO = 100  # No single label may take over the loss.


def selection_fit(odds: Tensor, labels: Tensor, log_predictions: Tensor) -> tuple[Tensor, Tensor]:
    """The mean log-likelihood of which nodes have a label, and the labels' weights at mean 1.

    `odds` holds π's logit for each node and class, with the labelled nodes first.
    """
    log_chance = logsigmoid(odds[: len(labels)].gather(1, labels[:, None]))[:, 0]
    log_missed = (log_predictions + logsigmoid(-odds[len(labels) :])).logsumexp(1)
    inverse = (log_chance.max() - log_chance).detach().exp().clamp(max=_MAX_WEIGHT_RATIO)
    return (log_chance.sum() + log_missed.sum()) / len(odds), inverse / inverse.mean()
