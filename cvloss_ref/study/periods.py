"""An interval for a gain that allows for the luck of the test period, of the fold and of the seed."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, optimize, special

_LEAST_P = 1e-9
_WAVES = 4  # of each fold; more would give a shorter interval, but miss slow drifts in the gain


def _variance_of_mean(series: np.ndarray, waves: int) -> np.ndarray:
    """The variance of the mean of autocorrelated values along the last axis, with `waves` degrees of freedom.

    It is the equal-weighted cosine estimate: the mean power of the slowest cosines, over the length.
    """
    return np.mean(fft.dct(series, norm="ortho")[..., 1 : waves + 1] ** 2, axis=-1) / series.shape[-1]


def interval_over_periods(
    baseline: Sequence[np.ndarray], arm: Sequence[np.ndarray], horizons: Sequence[float]
) -> dict[str, float]:
    """A 95% interval, `low` to `high`, and a p-value for the mean gain over folds.

    For each fold, `baseline` and `arm` hold the sums of a score, `[seeds, stretches]`, and `horizons` says how
    many horizons fit in its test period. The variance is that within folds, plus whatever folds and seeds differ
    by beyond it. Each of the three is widened by its own t value.
    """
    unknown = dict.fromkeys(["low", "high", "p"], np.nan)
    folds, seeds = len(baseline), len(baseline[0])
    within, interaction, by_seed = [], 0.0, []
    for base, own, length in zip(baseline, arm, horizons, strict=True):
        if not (scale := abs(base.mean())) > 0 or base.shape[1] < 2:
            return unknown
        # A gain is a ratio. To first order it is the mean of these, in which a hard stretch's weight is allowed for.
        ratio = (base - own).mean() / base.mean()
        gains = 100 * ((base - own - ratio * base) + ratio * base.mean()) / scale
        waves = int(np.clip(length, 1, min(_WAVES, base.shape[1] - 1)))
        within.append((float(_variance_of_mean(gains.mean(0), waves)) / folds**2, waves))
        interaction += _variance_of_mean(gains - gains.mean(0), waves).mean() / max(seeds - 1, 1) / folds**2
        by_seed.append(gains.mean(1))
    means = np.array(by_seed)  # [folds, seeds]
    total = sum(variance for variance, _ in within)
    # Each part is a variance with its degrees of freedom. Those of a sum are Satterthwaite's.
    parts = [(total, total**2 / sum(x**2 / waves for x, waves in within) if total > 1e-24 else 1)]
    if folds > 1:
        parts.append((max(means.mean(1).var(ddof=1) / folds - total, 0), folds - 1))
    if seeds > 1:
        parts.append((max(means.mean(0).var(ddof=1) / seeds - interaction, 0), seeds - 1))
    variances, freedoms = np.array(parts).T
    if not variances.sum() > 1e-24:
        return unknown

    def half_width(p: float) -> float:
        """With three folds or seeds, one t value for the whole variance would cover too seldom."""
        return float(special.stdtrit(freedoms, p / 2) ** 2 @ variances) ** 0.5

    gain, half, p = means.mean(), half_width(0.05), _LEAST_P
    if half_width(p) > abs(gain):
        p = optimize.brentq(lambda p: half_width(p) - abs(gain), p, 1) if abs(gain) > half_width(1) else 1.0
    return {"low": gain - half, "high": gain + half, "p": p}
