"""Many small linear forecasters trained at once, to compare objectives where the truth is known."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor


def fit_own_past(
    series: np.ndarray,
    objective: Callable[[Tensor, Tensor], Tensor],
    lookback: int,
    horizon: int,
    steps: int = 60,
    *,
    shared: bool = False,
) -> np.ndarray:
    """For each of `[runs, rows, D]` series, train a linear forecaster in which a variable reads its own past.

    The result is `[runs, D, lookback + 1, T]`: the weights of the lookback, oldest first, then the intercept.
    With `shared`, a run's variables have one set of weights, and the second axis has length 1.
    Training is full-batch Adam from zero, with a rate that falls to zero. `objective` must be a mean over
    windows; each run's windows then reach only its own weights. The rate suits series of variance near 1.
    """
    windows = torch.tensor(sliding_window_view(series, lookback + horizon, axis=1), dtype=torch.float32)
    history, future = windows.transpose(1, 2).split([lookback, horizon], dim=-1)  # [runs, D, windows, ·]
    inputs = torch.nn.functional.pad(history, (0, 1), value=1.0)

    def as_batch(values: Tensor) -> Tensor:
        return values.permute(0, 2, 3, 1).flatten(0, 1)

    target = as_batch(future)
    weights = torch.zeros(
        len(series), 1 if shared else series.shape[-1], lookback + 1, horizon, requires_grad=True
    )
    optimiser = torch.optim.Adam([weights], lr=0.1, betas=(0.7, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        (len(series) * objective(as_batch(inputs @ weights), target)).backward()
        optimiser.step()
        schedule.step()
    return weights.detach().double().numpy()


def excess_mse(weights: np.ndarray, persistence: np.ndarray) -> np.ndarray:
    """Each run's mean squared distance from the best forecast of an `autoregression`, exactly.

    It is what the weights of `fit_own_past` add to the best forecast's MSE on an endless test period.
    """
    lookback, horizon = weights.shape[-2] - 1, weights.shape[-1]
    slopes, intercept = weights[..., :-1, :].copy(), weights[..., -1, :]
    slopes[..., -1, :] -= persistence[:, None] ** np.arange(1, horizon + 1)
    lags = np.arange(lookback)
    covariance = persistence[:, None, None] ** np.abs(lags[:, None] - lags)
    return ((slopes * (covariance @ slopes)).sum(axis=-2) + intercept**2).mean(axis=(-2, -1))
