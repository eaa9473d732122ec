"""Adaptive message passing (Liu et al., *Graph Neural Networks with Adaptive Residual*, 2021)."""

import torch
from torch import Tensor, nn

from steadygraph.models.nn.ops.diffusion import beta_of, diffuse
from steadygraph.models.nn.ops.view import View


class AdaptiveMessagePassing(nn.Module):
    """K proximal steps on λ ‖X − X_in‖₂₁ + (1 − λ) tr(Xᵀ(I − Ã)X), from X = X_in.

    With the step size γ = 1 / (2(1 − λ)), each is

        Y   = Ã X
        β_i = max(1 − γλ / ‖Y_i − X_in,i‖₂, 0)
        X_i = (1 − β_i) X_in,i + β_i Y_i

    It has no parameters and takes any width. Gradients flow through β.
    """

    def __init__(self, steps: int, amp_lambda: float) -> None:
        super().__init__()
        if steps < 1 or not 0 < amp_lambda < 1:
            raise ValueError("AMP needs at least one step and a λ between 0 and 1")
        self.steps = steps
        # Below this, float32 could not tell the threshold's square from 0.
        self.rule = 1.0, max(amp_lambda / (2 * (1 - amp_lambda)), 1e-15)

    def forward(self, x: Tensor, view: View) -> tuple[Tensor, Tensor, Tensor]:
        """The targets' X, and the last step's β and residual ‖Y_i − X_in,i‖₂ without gradient."""
        smoothed, gap = self.smooth(x, view)
        residual = torch.linalg.vector_norm(gap, dim=1)
        return smoothed, beta_of(residual, self.rule), residual

    def smooth(self, x: Tensor, view: View) -> tuple[Tensor, Tensor]:
        """The targets' X, and the last step's Y − X_in without gradient."""
        smoothed, gap = diffuse(x, view, self.steps, self.rule)
        if view.guarded is not None and not self.training:
            # Faint neighbours would leave β at 0, and a guarded node with no evidence at all.
            smoothed = view.where_guarded(x[: len(gap)] + gap, smoothed)
        return smoothed, gap
