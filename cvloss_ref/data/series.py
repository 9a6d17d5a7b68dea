"""A multivariate series, split and standardised as the benchmark does."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cvloss_ref.data.description import describe
from cvloss_ref.data.limits import Ends, split_ends
from cvloss_ref.data.reading import Account
from cvloss_ref.data.spacing import later_times
from cvloss_ref.data.windows import Windows

Split = Literal["train", "val", "test"]


@dataclass(frozen=True, eq=False)
class Series:
    """Standardised values with the rows at which the training, validation and test splits end."""

    name: str
    columns: tuple[str, ...]
    values: Tensor  # [rows, D], float32; an empty cell holds the last value before it
    observed: Tensor | None  # [rows, D], or None if no cell is empty
    calendar: Tensor  # [rows, 4 or 0]
    ends: tuple[int, int, int]
    mean: np.ndarray
    std: np.ndarray
    cycle: int  # rows in the main period, for TQNet
    fold: int = 0  # 0 for the benchmark's split; see `as_folds`
    # The values before screening and scaling, from which earlier folds are cut. Copies for training lack them.
    raw: pd.DataFrame | None = field(default=None, repr=False)
    times: pd.Index = field(default_factory=lambda: pd.RangeIndex(0), repr=False)  # of each row
    inputs: tuple[str, ...] = ()  # the columns that a model reads, and that no loss or score counts
    account: Account = field(default_factory=Account, repr=False)  # what the source's columns were taken for
    screened: bool = False  # whether placeholders and unusable columns were looked for

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, name: str, *, ends: tuple[int, int, int] | None = None, cycle: int = 24
    ) -> Self:
        """Standardise numeric columns by their training rows. Without `ends`, split 70/10/20."""
        ends = ends or split_ends(len(frame))
        frame = frame.iloc[: ends[2]]
        raw = frame.to_numpy(np.float64)
        observed = ~np.isnan(raw)
        unseen = frame.columns[~observed[: ends[0]].any(axis=0)]
        if len(unseen):
            raise ValueError(f"column {unseen[0]!r} has no value in the training rows; leave it out")
        mean, std = np.nanmean(raw[: ends[0]], axis=0), np.nanstd(raw[: ends[0]], axis=0)
        std[np.nanmax(raw[: ends[0]], axis=0) == np.nanmin(raw[: ends[0]], axis=0)] = 1.0
        return cls.scaled(frame, name, ends, mean, std, cycle)

    @classmethod
    def scaled(
        cls, frame: pd.DataFrame, name: str, ends: Ends, mean: np.ndarray, std: np.ndarray, cycle: int
    ) -> Self:
        """Standardise numeric columns by a given mean and deviation."""
        raw = frame.to_numpy(np.float64)
        observed = ~np.isnan(raw)
        with np.errstate(all="ignore"):
            scaled = ((raw - mean) / std).astype(np.float32)
        if len(wild := frame.columns[(observed & ~np.isfinite(scaled)).any(axis=0)]):
            raise ValueError(
                f"column {wild[0]!r} has values too far from its training rows' scale; leave it out"
            )
        values = pd.DataFrame(scaled).ffill().fillna(0.0).to_numpy()
        columns, dated = tuple(map(str, frame.columns)), isinstance(frame.index, pd.DatetimeIndex)
        return cls(
            name=name,
            columns=columns,
            values=torch.from_numpy(values.copy(order="C")),
            observed=None if observed.all() else torch.from_numpy(observed.copy(order="C")),
            calendar=_calendar(frame.index),
            ends=ends,
            mean=mean,
            std=std,
            cycle=cycle,
            raw=frame.set_axis(columns, axis=1).copy(),
            times=frame.index,
            account=Account(time=(str(frame.index.name or "index"),) if dated else ()),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "raw": None}

    @property
    def variables(self) -> int:
        """D, the number of variables."""
        return self.values.shape[1]

    @property
    def title(self) -> str:
        """The file's name as it is written, or else the series' name."""
        return self.account.title or self.name

    @property
    def targets(self) -> tuple[str, ...]:
        """The columns that are forecast: all but the inputs."""
        inputs = set(self.inputs)
        return tuple(name for name in self.columns if name not in inputs)

    @property
    def scored(self) -> Tensor:
        """[D], true for a target and false for an input."""
        return torch.from_numpy(~np.isin(self.columns, self.inputs)).to(self.values.device)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that a run can see, so that changed data never reuses a record."""
        digest = hashlib.sha256(repr((self.ends, self.cycle, tuple(self.values.shape))).encode())
        for tensor in (self.values, self.calendar, self.observed):
            if tensor is not None:
                digest.update(tensor.cpu().numpy().tobytes())
        if self.inputs:
            digest.update(self.scored.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def describe(self, most: int | None = 10) -> dict[str, str]:
        """What was read, as labels and texts: each column's role, the step, and the times of each split.

        A list of columns is cut short after `most` names.
        """
        return describe(self.account, self.targets, self.inputs, self.times, self.ends, most)

    def raw_values(self) -> pd.DataFrame:
        """The values in their own units, by time, with any placeholders still in them."""
        if self.raw is None:
            raise ValueError(
                f"this copy of {self.name} was pickled or moved to a device, so it lacks its raw values; give the "
                "original series, or its source"
            )
        return self.raw

    def frame(self) -> pd.DataFrame:
        """The values in their own units, by time, with NaN in each empty cell."""
        raw = self.raw_values()
        return raw.copy() if self.observed is None else raw.where(self.observed.numpy())

    def all_rows(self) -> Self:
        """The series standardised on all its rows, which all train: the data for a final model."""
        rows = len(self.values)
        whole = self.from_frame(self.frame(), self.name, ends=(rows, rows, rows))
        return replace(self, values=whole.values, mean=whole.mean, std=whole.std, ends=whole.ends)

    def next_times(self, horizon: int) -> pd.Index:
        """The times of the rows that would follow the last."""
        return later_times(self.times, horizon)

    def to(self, device: torch.device | str) -> Self:
        """The same series on a device."""
        observed = None if self.observed is None else self.observed.to(device)
        return replace(
            self,
            values=self.values.to(device),
            observed=observed,
            calendar=self.calendar.to(device),
            raw=None,
        )

    def subset(self, variables: int) -> Self:
        """The same series, under the same name, on a fixed random choice of its variables.

        The choice follows from the columns' names. So it is the same in every fold, and a larger subset
        holds each smaller one.
        """
        if not 2 <= variables <= self.variables:
            raise ValueError(f"a subset of {self.name} has 2 to {self.variables} variables, not {variables}")
        lots = [hashlib.sha256(name.encode(errors="replace")).hexdigest() for name in self.columns]
        chosen = sorted(np.argsort(lots, kind="stable")[:variables].tolist())
        observed = None if self.observed is None else self.observed[:, chosen]
        return replace(
            self,
            columns=tuple(self.columns[i] for i in chosen),
            values=self.values[:, chosen],
            observed=None if observed is None or observed.all() else observed,
            inputs=tuple(self.columns[i] for i in chosen if self.columns[i] in self.inputs),
            mean=self.mean[chosen],
            std=self.std[chosen],
            raw=None if self.raw is None else self.raw.iloc[:, chosen],
        )

    def training_rows(self) -> Self:
        """A copy that ends with the training split."""
        end = self.ends[0]
        return replace(
            self,
            values=self.values[:end].clone(),
            observed=None if self.observed is None else self.observed[:end].clone(),
            calendar=self.calendar[:end].clone(),
            ends=(end, end, end),
            times=self.times[:end],
            raw=None,
        )

    def windows(self, split: Split, lookback: int, horizon: int) -> Windows:
        """Each window whose target lies in the split. Its history may reach into the split before."""
        which = ("train", "val", "test").index(split)
        first, end = max((0, *self.ends)[which], lookback), self.ends[which]
        if end - first < horizon:
            raise ValueError(
                f"the {split} split of {self.name} has {max(end - first, 0)} rows to forecast, and horizon "
                f"{horizon} needs {horizon}; use a shorter horizon or lookback, or more rows"
            )
        counted = self.observed
        if self.inputs:
            counted = self.scored.expand_as(self.values) if counted is None else counted & self.scored
        return Windows.cut(self.values, counted, self.calendar, lookback, horizon, first, end)


def _calendar(index: pd.Index) -> Tensor:
    """Hour, weekday, day of the month and day of the year, each from −0.5 to 0.5."""
    if not isinstance(index, pd.DatetimeIndex):
        return torch.zeros(len(index), 0)
    parts = [index.hour / 23, index.day_of_week / 6, (index.day - 1) / 30, (index.day_of_year - 1) / 365]
    return torch.from_numpy(np.stack(parts, axis=1) - 0.5).float()
