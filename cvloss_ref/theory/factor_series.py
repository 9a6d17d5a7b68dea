"""Series with a common and an own part, and the exact error of any forecaster that their variables share."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

_BURN_IN = 100


@dataclass(frozen=True)
class FactorSeries:
    """Each variable has variance 1, and is the sum of two autoregressions: one common to all, and its own.

    Attributes:
        common: The share of the variance that is in the common part.
        common_persistence: The fraction of the common part that is left after one row.
        own_persistence: The same for the own parts.
        volatility: The deviation of the logarithm of a slowly moving scale on all innovations.
    """

    common: float = 0.0
    common_persistence: float = 0.6
    own_persistence: float = 0.6
    volatility: float = 0.0

    def draw(self, rng: np.random.Generator, draws: int, rows: int, variables: int) -> np.ndarray:
        """Independent series, `[draws, rows, variables]`."""

        def process(persistence: float, width: int, scale: np.ndarray | float) -> np.ndarray:
            new = scale * rng.standard_normal((draws, _BURN_IN + rows, width))
            return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], new, axis=1)

        scale = np.exp(self.volatility * process(0.9, 1, 1.0) - self.volatility**2)
        common, own = (
            process(self.common_persistence, 1, scale),
            process(self.own_persistence, variables, scale),
        )
        return (np.sqrt(self.common) * common + np.sqrt(1 - self.common) * own)[:, _BURN_IN:]

    def excess(self, weights: np.ndarray) -> np.ndarray:
        """What shared weights add to the MSE of the best shared weights, on an endless test period.

        `weights` is `[..., lookback + 1, T]`: those of the lookback, oldest first, then the intercept.
        """
        lookback, times = weights.shape[-2] - 1, np.arange(sum(weights.shape[-2:]) - 1)
        lags = np.abs(times[:lookback, None] - times)
        covariance = (
            self.common * self.common_persistence**lags + (1 - self.common) * self.own_persistence**lags
        )
        past, future = np.split(covariance, [lookback], axis=1)
        wrong = weights[..., :-1, :] - np.linalg.solve(past, future)
        return ((wrong * (past @ wrong)).sum(-2) + weights[..., -1, :] ** 2).mean(-1)
