"""Consistency training: every visible node is pulled toward a sharpened form of its own prediction.

It follows GRAND (Feng et al., NeurIPS 2020), and needs no further labels. GRAND averages several
dropout passes in each epoch; a running average over epochs (Laine and Aila, ICLR 2017) serves the
same end with one pass. With m that average and p this pass's probabilities:

    q    ∝ m^(1/T) · (training class shares / mean of m^(1/T) over nodes)^class_alignment
    loss = weight · ramp · mean over nodes of ‖p − q‖²

Alignment (Berthelot et al., ICLR 2020) keeps one class from swallowing the others, which is what
sharpening does when the labels sit on the borders between classes.
"""

import torch
from torch import Tensor, nn

from steadygraph.config.params import Params, required

TEMPERATURE = 0.2
MEMORY = 0.8
"""The share of the running average that each epoch keeps."""
RAMP_SHARE, LONGEST_RAMP = 0.4, 100
"""The weight grows over this share of the epochs, because the first predictions are guesses."""


class Consistency(nn.Module):
    """Tensors are classes x nodes: torch reduces over a short last axis very slowly."""

    average: Tensor
    shares: Tensor

    def __init__(self, params: Params, class_counts: Tensor, nodes: int) -> None:
        super().__init__()
        self.weight = required(params.consistency)
        self.alignment = required(params.class_alignment)
        self.ramp_epochs = min(RAMP_SHARE * required(params.epochs), LONGEST_RAMP)
        counts = class_counts.sign() if params.class_weights == "balanced" else class_counts
        self.register_buffer("shares", (counts.double() / counts.sum()).float()[:, None])
        self.register_buffer("average", torch.ones(len(counts), nodes) / len(counts))

    def loss(self, logits: Tensor, epoch: int, calm: Tensor | None = None) -> Tensor:
        """`calm`, the logits without dropout, stand in for the running average if given."""
        predicted = logits.T.contiguous().softmax(dim=0)
        with torch.no_grad():
            if calm is None:
                targets = self._targets(self.average)
                self.average.lerp_(predicted, 1 - MEMORY)
            else:
                targets = self._targets(calm.T.contiguous().softmax(dim=0))
        weight = self.weight * min(epoch / self.ramp_epochs, 1)
        error = torch.nn.functional.mse_loss(predicted, targets, reduction="sum")
        return error * (weight / predicted.shape[1])

    def _targets(self, average: Tensor) -> Tensor:
        # The floor keeps the powers clear of denormal numbers, which are slow.
        sharpened = (average.clamp_min(1e-5).log() / TEMPERATURE).softmax(dim=0)
        if not self.alignment:
            return sharpened
        wanted = self.shares / sharpened.mean(dim=1, keepdim=True).clamp_min(1e-6)
        aligned: Tensor = sharpened * wanted.clamp_min(1e-6) ** self.alignment
        return aligned / aligned.sum(dim=0)
