"""DBLoss (Qiu et al., 2025): separate losses for the trend and for what is left."""

import torch
from torch import Tensor

from cvloss_ref.objectives.base import Context, Objective, residual, window_mean
from cvloss_ref.objectives.common import along_time
from cvloss_ref.options import number


class DBLoss(Objective):
    """(1 − α)·S + α·(S/R)·R, where S is the seasonal part's MSE, R the trend's MAE, and S/R has no gradient.

    So the value is S whatever α is: α acts on the gradient alone. The trend is the moving average
    m₀ = e₀, mₜ = s·eₜ + (1 − s)·mₜ₋₁ with s = `smoothing`, and the seasonal part is e − m. Its paper calls
    `smoothing` α, and 1 − `alpha` β.

    The published code finds the average as a ratio of powers of 1 − s, which underflow on long horizons.
    Here it is one product with a matrix, built at the first call. The published loss has no mask. Here an
    unobserved value enters the average as a residual of 0, and counts in neither S nor R.
    """

    alpha: Tensor
    average: Tensor  # [T, T]

    def __init__(self, alpha: float = 0.5, smoothing: float = 0.2) -> None:
        super().__init__()
        self.smoothing = number("smoothing", smoothing, high=1)
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, high=1, zero=True)))
        self.register_buffer("average", torch.empty(0, 0), persistent=False)

    def prepare(self, context: Context) -> None:
        self._build(context.windows.target.shape[1], context.windows.target.device)

    @torch.inference_mode(False)  # a first call may come from validation, and training must reuse the matrix
    def _build(self, horizon: int, device: torch.device) -> None:
        steps = torch.arange(horizon, dtype=torch.float64)
        weights = ((1 - self.smoothing) ** (steps[:, None] - steps)).tril()
        weights[:, 1:] *= self.smoothing
        # Weights this small change nothing, and a CPU multiplies subnormal numbers slowly.
        self.average = torch.where(weights > 1e-15, weights, 0.0).to(device, torch.float32)

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        error = residual(prediction, target, mask)
        if len(self.average) != error.shape[1]:
            self._build(error.shape[1], error.device)
        trend = along_time(self.average, error)
        if mask is not None:
            trend = torch.where(mask, trend, 0.0)
        seasonal_loss = window_mean((error - trend).square(), mask)
        trend_loss = window_mean(trend.abs(), mask)
        ratio = (seasonal_loss / (trend_loss + 1e-8)).detach()
        return torch.lerp(seasonal_loss, ratio * trend_loss, self.alpha.to(error))
