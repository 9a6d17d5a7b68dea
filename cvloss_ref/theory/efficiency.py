"""One shared slope, estimated under each loss, when windows differ in scale and the variables share a factor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class FactorModel:
    """Independent windows of one step, in which each variable's target is a slope times its input, plus noise.

    Inputs are standard normal. The noise is normal, times a scale that all variables of the window share.
    Each `*_variance` is the limit, for many windows, of their number times the variance of the fitted slope.

    Attributes:
        variables: D.
        common_noise: ρ, the correlation between two variables' noises.
        common_input: κ, the correlation between two variables' inputs.
        volatility: The deviation of the logarithm of a window's scale.
        size: The noise's root mean square.
    """

    variables: int
    common_noise: float = 0.0
    common_input: float = 0.0
    volatility: float = 0.0
    size: float = 1.0

    def moment(self, power: float) -> float:
        """The mean of that power of a window's scale."""
        return self.size**power * np.exp(power * (power - 2) * self.volatility**2 / 2)

    def draw(self, rng: np.random.Generator, draws: int, windows: int) -> tuple[Tensor, Tensor, Tensor]:
        """Inputs and noise, `[draws, windows, 1, D]`, and each window's scale, `[draws, windows, 1, 1]`."""

        def normal(width: int) -> Tensor:
            return torch.from_numpy(rng.standard_normal((draws, windows, 1, width), np.float32))

        def correlated(share: float) -> Tensor:
            return share**0.5 * normal(1) + (1 - share) ** 0.5 * normal(self.variables)

        scale = self.size * (self.volatility * normal(1) - self.volatility**2).exp()
        return correlated(self.common_input), scale * correlated(self.common_noise), scale

    def _repeats(self, correlation: float) -> float:
        """The variance of a mean over variables of input times pull, if pulls have this correlation."""
        return (1 + (self.variables - 1) * self.common_input * correlation) / self.variables

    def mse_variance(self) -> float:
        """Under least squares."""
        return self.moment(2) * self._repeats(self.common_noise)

    def weighted_variance(self) -> float:
        """Under least squares with each window divided by its scale."""
        return self._repeats(self.common_noise) / self.moment(-2)

    def mae_variance(self) -> float:
        """Under the mean absolute error."""
        return np.pi / 2 * self._repeats(2 / np.pi * np.arcsin(self.common_noise)) / self.moment(-1) ** 2

    def squared_variance(self) -> float:
        """Under the squared penalty alone."""
        return self.moment(2) * (1 - self.common_noise) / (1 - self.common_input) / (self.variables - 1)

    def cvloss_variance(self, alpha: float) -> float:
        """Under CvLoss with this α."""
        own_input, own_noise = 1 - self.common_input, np.sqrt(1 - self.common_noise)
        ranks = (self.variables + 1) / (3 * self.variables * (self.variables - 1))
        with_mse = self.moment(1) * own_noise / np.sqrt(np.pi) / self.variables
        pull = (1 - alpha) ** 2 * self.mse_variance()
        pull += own_input * alpha * (alpha * ranks + 2 * (1 - alpha) * with_mse)
        curvature = 1 - alpha + alpha * own_input * self.moment(-1) / (own_noise * np.sqrt(np.pi))
        return pull / curvature**2


def fit_slopes(inputs: Tensor, targets: Tensor, loss: Callable[[Tensor, Tensor], Tensor]) -> np.ndarray:
    """For each draw, the slope from −1 to 1 that minimises a convex loss, by bisection to within 0.0005.

    `loss` is given the windows of all draws as one batch, so it must be a mean over windows.
    """
    slopes = torch.zeros(len(inputs), 1, 1, 1, requires_grad=True)
    for halvings in range(1, 12):
        (gradient,) = torch.autograd.grad(
            loss((slopes * inputs).flatten(0, 1), targets.flatten(0, 1)), slopes
        )
        slopes.data -= gradient.sign() / 2**halvings
    return slopes.detach().flatten().double().numpy()
