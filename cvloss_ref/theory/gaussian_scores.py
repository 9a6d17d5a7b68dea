"""What a wrong covariance costs under each score for samples, in closed form.

Forecast and truth are Gaussians of mean 0, given by their covariances ``[D, D]``. An *excess* is the forecast's
expected score less that of the truth itself, so it is 0 for a perfect forecast.
"""

from math import gamma, pi, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import quad

Array = NDArray[Any]


def expected_crps(forecast: Array, truth: Array) -> Array:
    """The expected CRPS of one value, from the forecast's variance and the true one."""
    return np.sqrt(2 / pi * (forecast + truth)) - np.sqrt(forecast / pi)


def variances(covariance: Array) -> dict[str, Array]:
    """The variances that the terms ``marginal``, ``pair`` and ``total`` look at."""
    own, (first, second) = np.diag(covariance), np.triu_indices(len(covariance), 1)
    differences = own[first] + own[second] - 2 * covariance[first, second]
    return {"marginal": own, "pair": differences, "total": np.array([covariance.mean()])}


def excess(forecast: Array, truth: Array) -> dict[str, float]:
    """The excess of the score's three terms, of the ``energy`` score over √D, and of the ``variogram`` score."""
    said, true = variances(forecast), variances(truth)
    result = {
        term: float((expected_crps(said[term], true[term]) - expected_crps(true[term], true[term])).mean())
        for term in true
    }
    apart = _mean_length(forecast + truth) - (_mean_length(2 * forecast) + _mean_length(2 * truth)) / 2
    root = 2**0.25 * gamma(0.75) / sqrt(pi)  # the mean of √|z| for a standard normal z
    variogram = np.mean((root * (said["pair"] ** 0.25 - true["pair"] ** 0.25)) ** 2)
    return result | {"energy": apart, "variogram": float(variogram)}


def _mean_length(covariance: Array) -> float:
    """E‖Z‖/√D, from √q = ∫ (1 − exp(−s²q))/s² ds/√π over s > 0, and the Laplace transform of ‖Z‖²."""
    shares = np.linalg.eigvalsh(covariance).clip(0) / len(covariance)
    integral, _ = quad(lambda s: -np.expm1(-np.log1p(2 * s * s * shares).sum() / 2) / s**2, 0, np.inf)
    return integral / sqrt(pi)
