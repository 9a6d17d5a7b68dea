"""A user's rows and model, in the form that studies give to an objective."""

import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cvloss_ref.data import Windows
from cvloss_ref.options import integer


def training_windows(rows: Any, lookback: int, horizon: int, device: torch.device) -> tuple[Tensor, Windows]:
    """A float32 copy of the rows, with each empty cell holding the last value before it, and every window."""
    lookback, horizon = integer("lookback", lookback), integer("horizon", horizon)
    try:
        values = rows if isinstance(rows, Tensor) else torch.from_numpy(np.array(rows, np.float32))
    except (TypeError, ValueError) as error:
        raise ValueError(f"rows must hold only numbers, with NaN for an empty cell ({error})") from error
    if values.ndim != 2 or values.shape[1] == 0 or len(values) < lookback + horizon:
        raise ValueError(
            f"rows must have the shape [rows, variables], with at least lookback + horizon = "
            f"{lookback + horizon} rows, not {tuple(values.shape)}: pass the series, not its windows"
        )
    values = values.detach().to(device, torch.float32)
    if values.isinf().any():
        raise ValueError("rows holds an infinite value: write NaN for an empty cell")
    observed = ~values.isnan()
    last_observed = (observed * torch.arange(len(values), device=device)[:, None]).cummax(0).values
    values = values.gather(0, last_observed).nan_to_num().contiguous()
    mask = None if observed.all() else observed
    return values, Windows.cut(values, mask, values[:, :0], lookback, horizon, lookback, len(values))


class CalledAsBackbone(nn.Module):
    """A copy of a model that reads the history alone, called as a study calls a backbone."""

    def __init__(self, model: nn.Module | None, objective: str) -> None:
        super().__init__()
        if not isinstance(model, nn.Module):
            raise ValueError(
                f"{objective} learns from the model too: call fit(rows, lookback=..., horizon=..., model=model) "
                "with the untrained module that maps [batch, lookback, variables] to its forecast"
            )
        self.model = copy.deepcopy(model)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> SimpleNamespace:
        return SimpleNamespace(values=self.model(history.to(next(self.parameters(), history).dtype)))
