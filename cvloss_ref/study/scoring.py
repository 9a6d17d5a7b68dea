"""Scores over the windows of a split."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cvloss_ref.backbones import Forecast
from cvloss_ref.data import Batch, Windows
from cvloss_ref.study.scores import SCORES

STRETCHES = 16  # of the test period, in a record
_CPU_BATCH_VALUES = 2**20  # a larger batch leaves the cache, and is several times slower

#: Maps a batch to forecasts `[..., batch, T, D]`, or to a `Forecast` of them. Leading axes count forecasters.
Predict = Callable[[Batch], Tensor | Forecast]


class Totals(NamedTuple):
    """A score's sum and count in each window, in float64. Both are `[..., windows]`."""

    sums: Tensor
    counts: Tensor

    def mean(self) -> Tensor:
        """The score over all the windows."""
        return self.sums.sum(-1) / self.counts.sum(-1)

    def by_stretch(self) -> "Totals":
        """The sums and counts over consecutive stretches of nearly equal length."""
        pieces = min(STRETCHES, self.sums.shape[-1])
        return Totals(*(torch.stack([x.sum(-1) for x in each.tensor_split(pieces, -1)], -1) for each in self))


def forecasts(
    predict: Predict, windows: Windows, batch_size: int, most: int = 0
) -> Iterator[tuple[Forecast, Batch]]:
    """Each batch of the windows, in order, with its forecast. With `most`, only so many, evenly spread."""
    if windows.target.is_cpu:
        values = windows.history[0].numel() + windows.target[0].numel()
        batch_size = min(batch_size, max(1, _CPU_BATCH_VALUES // values))
    count = min(most or len(windows), len(windows))
    chosen = torch.arange(count, device=windows.target.device) * (len(windows) - 1) // max(count - 1, 1)
    for index in chosen.split(batch_size):
        batch = windows[index]
        forecast = predict(batch)
        yield forecast if isinstance(forecast, Forecast) else Forecast(forecast), batch


@torch.no_grad()
def evaluate(
    predict: Predict, windows: Windows, names: Sequence[str], batch_size: int, most: int = 0
) -> dict[str, Totals]:
    """The named scores, window by window, on the CPU."""
    parts: dict[str, list[Tensor]] = {name: [] for name in names}
    for forecast, batch in forecasts(predict, windows, batch_size, most):
        for name in names:
            given = forecast.samples if SCORES[name].takes_samples else forecast.values
            assert given is not None
            sums, counts = SCORES[name].by_window(given, batch.target, batch.mask)
            parts[name].append(torch.stack(torch.broadcast_tensors(sums.double(), counts.double())))
    return {name: Totals(*torch.cat(each, -1).cpu()) for name, each in parts.items()}


def score(predict: Predict, windows: Windows, batch_size: int = 256) -> tuple[Tensor, Tensor]:
    """MSE and MAE over all observed target values, summed in float64."""
    mse, mae = evaluate(predict, windows, ("mse", "mae"), batch_size).values()
    return mse.mean().to(windows.target.device), mae.mean().to(windows.target.device)


@torch.no_grad()
def errors_by_variable(predict: Predict, windows: Windows, batch_size: int) -> dict[str, Tensor]:
    """Each variable's MSE and MAE, `[..., D]`. They are NaN for a variable that was never observed."""
    squared = absolute = count = torch.zeros((), dtype=torch.float64, device=windows.target.device)
    for forecast, batch in forecasts(predict, windows, batch_size):
        error = (forecast.values - batch.target).abs_()
        if batch.mask is not None:
            error = torch.where(batch.mask, error, 0.0)
        count = count + (batch.target[..., 0].numel() if batch.mask is None else batch.mask.sum((0, 1)))
        absolute = absolute + error.sum(-2).sum(-2, dtype=torch.float64)
        squared = squared + error.square_().sum(-2).sum(-2, dtype=torch.float64)
    return {"mse": (squared / count).cpu(), "mae": (absolute / count).cpu()}
