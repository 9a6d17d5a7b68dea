"""Objectives that know nothing of other variables."""

from torch import Tensor

from cvloss_ref.objectives.base import Blend, Objective, residual, window_mean


class Mse(Objective):
    """The mean squared error: the baseline of every comparison."""

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        error = residual(prediction, target, mask)
        return window_mean(error * error, mask)


class Mae(Objective):
    """The mean absolute error."""

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        return window_mean(residual(prediction, target, mask).abs(), mask)


class MsePlusMae(Blend):
    """(1 − α)·MSE + α·MAE: an ℓ1 term with no graph."""

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        return window_mean(error.abs(), mask)
