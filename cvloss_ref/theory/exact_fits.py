"""A linear forecaster fitted to the minimum of any loss, so that no learning rate or stopping rule plays a part."""

from collections.abc import Callable

import torch
from torch import Tensor


class SharedLinear:
    """One linear map with an intercept, from `[windows, lookback, D]` to `[windows, T, D]`, for all variables.

    With `centred`, each history's mean is taken out first and added back to the forecast. Weights are
    `[T, features]`, in coordinates in which the training histories are uncorrelated and have size 1.
    """

    def __init__(self, history: Tensor, target: Tensor, *, centred: bool) -> None:
        self.centred = centred
        inputs, level = self._inputs(history)
        self._change = (target - level).mT.contiguous().mT
        rows = inputs.flatten(0, 1).double()
        variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
        used = variances > 1e-7 * variances[-1]
        self._variances = variances[used].to(history)
        self._whitening = (axes[:, used] / variances[used].sqrt()).to(history)
        self._features = inputs @ self._whitening
        self.least_squares = torch.einsum("wtd,wdf->tf", self._change, self._features) / len(rows)

    def _inputs(self, history: Tensor) -> tuple[Tensor, Tensor]:
        level = history.mean(1, keepdim=True) * self.centred
        return torch.cat([history - level, torch.ones_like(level)], 1).mT.contiguous(), level

    def forecast(self, weights: Tensor, history: Tensor) -> Tensor:
        """The forecast of these weights from any histories."""
        inputs, level = self._inputs(history)
        return (inputs @ (self._whitening @ weights.T)).mT + level

    def ridge(self, penalty: float) -> Tensor:
        """The weights that minimise a window's squared error plus `penalty` times the squared coefficients."""
        return self.least_squares * self._variances / (self._variances + penalty)

    def minimise(self, loss: Callable[[Tensor, Tensor], Tensor], steps: int = 20) -> Tensor:
        """The weights that minimise `loss(forecast, target)`, by L-BFGS from those of least squares.

        The loss must depend on their difference alone, as both are given less the history's level.
        """
        weights = self.least_squares.clone().requires_grad_()
        optimiser = torch.optim.LBFGS([weights], max_iter=steps, line_search_fn="strong_wolfe")

        def evaluate() -> Tensor:
            optimiser.zero_grad()
            # The factor makes the curvature of MSE 1, which is what the first step assumes.
            value = loss((self._features @ weights.T).mT, self._change) * len(weights) / 2
            value.backward()
            return value

        optimiser.step(evaluate)
        return weights.detach()
