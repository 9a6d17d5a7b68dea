"""The model that a user keeps: trained on all the rows, with its scaling inside."""

import copy
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from cvloss_ref.compare.writing import write
from cvloss_ref.data import Series, Source, read_like
from cvloss_ref.study import fit


class InUnits(nn.Module):
    """A backbone between its scaling: `[lookback, columns]` in the data's units to `[horizon, targets]`.

    NaN stands for an empty cell, and is filled from the rows before it.
    """

    mean: Tensor
    std: Tensor
    targets: Tensor

    def __init__(self, backbone: nn.Module, series: Series) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("mean", torch.tensor(series.mean))
        self.register_buffer("std", torch.tensor(series.std))
        self.register_buffer("targets", series.scored.nonzero()[:, 0])

    def forward(self, history: Tensor, calendar: Tensor | None = None, start: Tensor | None = None) -> Tensor:
        scaled = ((history - self.mean) / self.std).float()
        seen = scaled.isfinite()
        latest = torch.where(seen, torch.arange(len(seen))[:, None], seen.int().argmax(0)).cummax(0).values
        filled = scaled.gather(0, latest).nan_to_num(0.0, 0.0, 0.0)
        calendar = filled[:, :0] if calendar is None else calendar
        start = torch.zeros((), dtype=torch.long) if start is None else start
        forecast = self.backbone(filled[None], calendar[None], start[None]).values[0]
        return (forecast * self.std + self.mean)[:, self.targets]


class _Taking(nn.Module):
    """A module with only some of its arguments, given in order."""

    def __init__(self, module: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.module, self.names = module, names

    def forward(self, *arguments: Tensor) -> Tensor:
        return self.module(**dict(zip(self.names, arguments, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    """A trained model that reads and forecasts in the data's own units.

    Attributes:
        module: The torch module, on the CPU. It maps `[lookback, columns]` to `[horizon, targets]`.
        series: The rows that it was trained on.
        about: Its `columns`, `targets`, `lookback`, `horizon`, `backbone`, `loss` and `options`.
    """

    module: nn.Module
    series: Series
    about: dict[str, Any]

    def forecast(self, data: Source | None = None) -> pd.DataFrame:
        """The horizon that follows the last row of `data`, or without it the last row that it was trained on.

        `data` is a frame, a path or an array, laid out as the training data was, with at least a lookback of rows.
        """
        series, first_row = (self.series, 0) if data is None else read_like(self.series, data)
        with torch.no_grad():
            values = self.module(**self._inputs(series, first_row))
        return pd.DataFrame(values.numpy(), series.next_times(self.about["horizon"]), self.about["targets"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.pt2` file that `torch.export.load` opens without this package. It holds `about` too."""
        inputs = self._inputs(self.series, 0)
        needed = self._needed(inputs)
        program = torch.export.export(_Taking(self.module, needed), tuple(inputs[name] for name in needed))
        program.example_inputs = None  # they are the user's latest rows
        about = self.about | {"arguments": needed, "rows": len(self.series.values)}
        torch.export.save(program, file := io.BytesIO(), extra_files={"about.json": json.dumps(about)})
        write(path, file.getvalue())

    def _inputs(self, series: Series, first_row: int) -> dict[str, Tensor]:
        if (rows := len(series.values)) < (lookback := self.about["lookback"]):
            raise ValueError(f"the model reads the last {lookback} rows, and the data has {rows}")
        return {
            "history": series.values[-lookback:] * torch.tensor(series.std) + torch.tensor(series.mean),
            "calendar": series.calendar[-lookback:].clone(),
            "start": torch.tensor(first_row + rows),
        }

    @torch.no_grad()
    def _needed(self, inputs: dict[str, Tensor]) -> list[str]:
        """The arguments that change the forecast. Most backbones read neither the calendar nor the row's number."""
        usual = self.module(**inputs)
        changed = (
            name
            for name in ("calendar", "start")
            if not usual.equal(self.module(**inputs | {name: inputs[name] + 1}))
        )
        return ["history", *changed]

    def __repr__(self) -> str:
        shown = ("backbone", "loss", "options", "lookback", "horizon")
        return f"Forecaster({', '.join(f'{name}={self.about[name]!r}' for name in shown)})"


def train_on_all_rows(
    series: Series, run: Mapping[str, Any], settings: Mapping[str, Any], device: str
) -> Forecaster:
    """Train a run again with no rows held out, for as many epochs as served it best."""
    whole, horizon = series.all_rows(), int(run["horizon"])
    task = (run["backbone"], horizon, run["loss"], run["options"])
    curve = np.nan_to_num(np.array(run["val_curve"], float), nan=np.inf)
    best = {"epochs": int(curve.argmin()) + 1, "patience": 0} if settings["patience"] else {}
    outcome = fit(
        _with_spare_rows(whole, horizon), *task, seed=int(run["seed"]), device=device, **{**settings, **best}
    )
    if outcome.test_mse is None:
        raise ValueError(
            f"training with {run['loss']} on all the rows diverged; look for extreme values in the data"
        )
    about = {
        "columns": list(whole.columns),
        "targets": list(whole.targets),
        "lookback": settings["lookback"],
        "horizon": horizon,
        **{name: copy.copy(run[name]) for name in ("backbone", "loss", "options")},
    }
    return Forecaster(InUnits(outcome.model.cpu(), whole).eval().requires_grad_(False), whole, about)


def _with_spare_rows(series: Series, horizon: int) -> Series:
    """The trainer scores a validation and a test window. Give it copies of the last row, which decide nothing."""
    count = len(series.values)
    rows = torch.arange(count + 2 * horizon).clamp(max=count - 1)
    observed = series.observed
    return replace(
        series,
        values=series.values[rows],
        observed=None
        if observed is None
        else torch.cat([observed, observed.new_ones(2 * horizon, series.variables)]),
        calendar=series.calendar[rows],
        ends=(count, count + horizon, count + 2 * horizon),
    )
