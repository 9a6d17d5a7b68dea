"""One way in for every kind of data."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from cvloss_ref.data.catalogue import DATASETS
from cvloss_ref.data.columns import chosen_columns, usable_columns
from cvloss_ref.data.files.binary import from_array
from cvloss_ref.data.files.tidy import tidy, unindex
from cvloss_ref.data.limits import Ends, check_length, split_ends
from cvloss_ref.data.named import load
from cvloss_ref.data.reading import Account, Reading
from cvloss_ref.data.screening import may_be_placeholder, note_oddities, without_missing, without_placeholders
from cvloss_ref.data.series import Series
from cvloss_ref.data.spacing import evenly_spaced, main_cycle
from cvloss_ref.data.table import read_file
from cvloss_ref.data.wording import count

type Source = str | os.PathLike[str] | pd.DataFrame | np.ndarray | Tensor | Series


def as_series(
    source: Source, *, lookback: int = 1, horizon: int = 1, **reading: Any
) -> tuple[Series, list[str]]:
    """A name, a path, a frame or an array as a `Series`, with notes on what was done to it.

    A named data set stays as the benchmark has it. Anything else is mended and split 70/10/20. Give
    `lookback` and `horizon` to have too short a series refused with the number of rows needed. `reading`
    takes the keywords of `Reading`.
    """
    account = Account(Reading(**reading))
    if isinstance(source, str) and source.lower() in DATASETS:
        account.notes += DATASETS[source.lower()].notes
        source = load(source)
    if isinstance(source, Series):
        return source if account.reading == Reading() else _narrowed(source, account), account.notes
    frame = without_missing(chosen_columns(read_source(source, account), account), account)
    frame = evenly_spaced(_trim(frame, account.notes), account.notes)
    _check_targets(frame, account)
    check_length(len(frame), lookback, horizon)
    name = account.title.lower() or "data"
    # A file never takes a named set's name, so their records cannot be confused.
    name = f"{name} (file)" if name in DATASETS else name
    series = screened_series(frame, name, split_ends(len(frame)), main_cycle(frame.index), account)
    return series, list(account.notes)


def screened_series(raw: pd.DataFrame, name: str, ends: Ends, cycle: int, account: Account) -> Series:
    """Evenly spaced rows as a `Series`, without their placeholders and unusable columns."""
    frame = without_placeholders(raw, ends, account)
    if not (usable := usable_columns(frame.iloc[: ends[0]], account)).all():
        frame, raw = frame.loc[:, usable], raw.loc[:, usable]
    inputs = _check_targets(frame, account)
    note_oddities(frame, ends, account.notes)
    series = Series.from_frame(frame, name, ends=ends, cycle=cycle)
    return replace(series, raw=raw.copy(), inputs=inputs, account=account, screened=True)


def read_source(source: Source, account: Account) -> pd.DataFrame:
    """Every column of numbers in a file, a frame or an array."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{source} is neither a file nor one of {', '.join(DATASETS)}")
        account.title = os.fsencode(path.name).decode(errors="backslashreplace")
        return read_file(path, account)
    if isinstance(source, Series):
        source = source.frame()
    if isinstance(source, Tensor):
        source = source.detach().cpu().double().numpy()
    if not isinstance(source, pd.DataFrame | pd.Series):
        source = from_array(np.asanyarray(source), account.notes)
    return tidy(unindex(pd.DataFrame(source), account.reading), account)


def _narrowed(series: Series, asked: Account) -> Series:
    """A series that is already read, with the user's choice of targets, inputs and missing values."""
    choices = {name: getattr(asked.reading, name) for name in ("targets", "inputs", "missing")}
    if asked.reading != Reading(**choices):
        raise ValueError(
            f"{series.name} is already read, so only --targets, --inputs and --missing apply to it"
        )
    known = series.account
    reading = replace(known.reading, **{name: choice for name, choice in choices.items() if choice})
    account = replace(known, reading=reading, notes=asked.notes, left_out=dict(known.left_out))
    frame = without_missing(chosen_columns(series.raw_values(), account), account)
    if series.screened:
        account.placeholders = set()
        return replace(
            screened_series(frame, series.name, series.ends, series.cycle, account), fold=series.fold
        )
    inputs = _check_targets(frame, account)
    narrowed = Series.from_frame(frame, series.name, ends=series.ends, cycle=series.cycle)
    return replace(narrowed, fold=series.fold, inputs=inputs, account=account)


def _trim(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the rows before the first value and after the last."""
    filled = np.flatnonzero((frame.notna() & ~may_be_placeholder(frame.to_numpy())).any(axis=1))
    if not len(filled):
        raise ValueError("every cell of the data is empty")
    if dropped := len(frame) - (filled[-1] + 1 - filled[0]):
        notes.append(f"Skipped {count(dropped, 'row')} with no values at the start or the end.")
    return frame.iloc[filled[0] : filled[-1] + 1]


def _check_targets(frame: pd.DataFrame, account: Account) -> tuple[str, ...]:
    """Refuse fewer than two targets, and return the inputs."""
    inputs = tuple(account.among(account.reading.inputs, frame.columns))
    if (targets := frame.shape[1] - len(inputs)) < 2:
        left_out = "".join(f" {note}" for note in account.notes if note.startswith("Left out"))
        raise ValueError(
            f"the data has {count(targets, 'usable variable')} to forecast, and CvLoss compares variables with "
            f"each other, so it needs at least 2. Give each a column, or name a long table's --keys.{left_out}"
        )
    return inputs
