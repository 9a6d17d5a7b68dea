"""Forecasts that need no training: the last value again, or the last season."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.signal import fftconvolve, find_peaks
from torch import Tensor

from cvloss_ref.compare.units import measure
from cvloss_ref.data import Batch, Series
from cvloss_ref.study import score

LAST_VALUE, LAST_SEASON = "repeat last value", "repeat last season"

_MOST_ROWS, _MOST_VARIABLES = 2**15, 64  # enough to find a season in
_FEWEST_SEASONS = 4
_DIP = 0.15  # how far the mean squared change must fall at a season, as a share of its highest value before
_CHANCE = 8  # over the root of the number of values, it is more than noise alone makes that share


def _repeat(series: Series, season: int, batch: Batch) -> Tensor:
    """Repeat the `season` rows before each forecast. They may reach further back than the lookback."""
    offsets = torch.arange(batch.target.shape[1]) % season - season
    return series.values[batch.start[:, None] + offsets]


def find_season(series: Series, horizon: int, longest: int) -> int | None:
    """After how many rows, up to `longest`, the training rows best repeat themselves. None if they do not."""
    columns = slice(None, None, -(-series.variables // _MOST_VARIABLES))
    rows = series.values[: series.ends[0], columns][-_MOST_ROWS:].double().numpy()
    count = len(rows)
    longest = min(longest, count // _FEWEST_SEASONS)
    lags = np.arange(min(2 * longest + horizon + 1, count))
    products = fftconvolve(rows, rows[::-1], axes=0).mean(1)[count - 1 + lags]
    squares = np.square(rows).mean(1)
    ends = (squares.cumsum() + squares[::-1].cumsum())[count - 1 - lags]
    change = (ends - 2 * products) / (count - lags)  # the mean squared change over each lag

    dips, found = find_peaks(-change, prominence=0)
    depth = max(_DIP, _CHANCE / rows.size**0.5)
    deep = found["prominences"] > depth * np.maximum.accumulate(change)[dips]
    if not len(seasons := dips[deep & (dips <= longest)]):
        return None
    if isinstance(
        series.times, pd.DatetimeIndex
    ):  # a dip that noise has moved by a row is still a day or a week
        whole = np.rint(seasons / series.cycle).astype(int) * series.cycle
        seasons = np.where((abs(seasons - whole) <= 0.04 * seasons) & (whole <= longest), whole, seasons)
    errors = np.array(
        [change.take(lag * (np.arange(horizon) // lag + 1), mode="clip").mean() for lag in seasons]
    )
    # Multiples of a season do about as well as it does, so take the shortest that is near the best.
    return int(seasons[errors <= 1.1 * errors.min() + 1e-9][0])


def naive_runs(folds: Sequence[Series], lookback: int, horizon: int) -> pd.DataFrame:
    """A row like a run's for each fold and each such forecast."""
    seasons = {LAST_VALUE: 1}
    if found := find_season(folds[0], horizon, longest=folds[-1].ends[0]):
        seasons[LAST_SEASON] = found
    rows = []
    for name, season in seasons.items():
        for series in folds:
            predict = partial(_repeat, series, season)
            sums = measure(predict, series, series.windows("test", lookback, horizon))
            absolute, squared, count = (sum(sums[key][:-1]) for key in ("absolute", "squared", "counts"))
            errors = {
                "val_mse": score(predict, series.windows("val", lookback, horizon))[0].item(),
                "test_mse": squared / count,
                "test_mae": absolute / count,
            }
            rows.append(
                {"objective": name, "fold": series.fold, "season": season, **errors, "inspected": sums}
            )
    return pd.DataFrame(rows)
