"""Test errors in the data's own units, for each variable and for their total."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cvloss_ref.data import Batch, Series, Windows
from cvloss_ref.study import Outcome
from cvloss_ref.study.scoring import forecasts

_BATCH_SIZE = 128
_SHOWN = 2
_SUMS = ("absolute", "squared", "counts")


def shown_columns(series: Series) -> list[int]:
    """The variables whose last forecast the report draws."""
    targets = series.scored.nonzero()[:, 0].tolist()
    return [targets[i] for i in np.unique(np.linspace(0, len(targets) - 1, _SHOWN).astype(int))]


def _scales(series: Series) -> np.ndarray:
    """What one standardised unit is worth in each variable and, last, in the total."""
    scales = series.std * series.scored.cpu().numpy()
    return np.append(scales, scales.max())


@torch.no_grad()
def measure(predict: Callable[[Batch], Tensor], series: Series, windows: Windows) -> dict[str, Any]:
    """Sums of standardised `absolute` and `squared` errors with their `counts`, by variable and for the total.

    The total at one step is that of the targets observed then. `last` is the last forecast of a few variables.
    """
    scales = torch.from_numpy(_scales(series))
    shares = (scales[:-1] / scales[-1]).to(windows.target)
    sums = torch.zeros(len(_SUMS), len(scales), dtype=torch.float64, device=shares.device)
    for forecast, batch in forecasts(predict, windows, _BATCH_SIZE):
        error = forecast.values - batch.target
        if batch.mask is None:
            sums[2] += error[..., 0].numel()
        else:
            error = error.where(batch.mask, 0.0)
            sums[2] += torch.cat([batch.mask.sum((0, 1)), batch.mask.any(-1).sum()[None]])
        for columns, part in ((slice(-1), error), (-1, (error * shares).sum(-1))):
            sums[0, columns] += part.abs_().sum((0, 1))
            sums[1, columns] += part.square_().sum((0, 1))
    last = forecast.values[-1, :, shown_columns(series)]
    return {**dict(zip(_SUMS, sums.tolist(), strict=True)), "last": last.tolist()}


def measure_run(outcome: Outcome, series: Series) -> dict[str, Any]:
    """`measure` for a trained run. A study keeps the result in the run's record."""

    def predict(batch: Batch) -> Tensor:
        return outcome.model(batch.history, batch.calendar, batch.start).values

    series = series.to(next(outcome.model.parameters()).device)
    return measure(predict, series, series.windows("test", outcome.run.lookback, outcome.run.horizon))


measure_run.revision = "1"  # type: ignore[attr-defined]


def pooled_errors(measured: Iterable[tuple[Series, Mapping[str, Any]]], total: str) -> pd.DataFrame:
    """`mae` and `rmse` in the data's units over some runs, with a row named `total` and one for each target."""
    parts = []
    for series, sums in measured:
        in_units = np.array([sums[name] for name in _SUMS], float).T * _scales(series)[:, None] ** [1, 2, 0]
        parts.append(pd.DataFrame(np.roll(in_units, 1, axis=0), [total, *series.columns], _SUMS))
    pooled = pd.concat(parts).groupby(level=0, sort=False).sum()
    means = pooled[pooled["counts"] > 0].div(pooled["counts"][pooled["counts"] > 0], axis=0)
    return pd.DataFrame({"mae": means["absolute"], "rmse": means["squared"] ** 0.5})
