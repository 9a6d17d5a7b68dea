"""One way in for every kind of data."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from torch import Tensor

from cvloss_ref.data.catalogue import DATASETS
from cvloss_ref.data.files.binary import from_array
from cvloss_ref.data.files.tidy import tidy, unindex
from cvloss_ref.data.limits import Ends, check_length, split_ends
from cvloss_ref.data.named import load
from cvloss_ref.data.screening import may_be_placeholder, note_oddities, usable_columns, without_placeholders
from cvloss_ref.data.series import Series
from cvloss_ref.data.spacing import evenly_spaced, main_cycle
from cvloss_ref.data.table import read_table
from cvloss_ref.data.wording import count

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | np.ndarray | Tensor | Series


def as_series(source: Source, *, lookback: int = 1, horizon: int = 1) -> tuple[Series, list[str]]:
    """A name, a path, a frame or an array as a `Series`, with notes on what was done to it.

    A named data set stays as the benchmark has it. Anything else is mended and split 70/10/20. Give
    `lookback` and `horizon` to have too short a series refused with the number of rows needed.
    """
    if isinstance(source, Series):
        return source, []
    if isinstance(source, str) and source.lower() in DATASETS:
        return load(source), list(DATASETS[source.lower()].notes)
    name, frame, notes = _read(source)
    frame = evenly_spaced(_trim(frame, notes), notes)
    _check_variables(frame, notes)
    check_length(len(frame), lookback, horizon)
    return screened_series(frame, name, split_ends(len(frame)), main_cycle(frame.index), notes), notes


def screened_series(raw: pd.DataFrame, name: str, ends: Ends, cycle: int, notes: list[str]) -> Series:
    """Evenly spaced rows as a `Series`, without their placeholders and unusable columns."""
    frame = without_placeholders(raw, ends, notes)
    if not (usable := usable_columns(frame, ends, notes)).all():
        frame, raw = frame.loc[:, usable], raw.loc[:, usable]
    _check_variables(frame, notes)
    note_oddities(frame, ends, notes)
    return replace(Series.from_frame(frame, name, ends=ends, cycle=cycle), raw=raw.copy(), screened=True)


def _read(source: Source) -> tuple[str, pd.DataFrame, list[str]]:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not path.exists():
            raise FileNotFoundError(f"{source} is neither a file nor one of {', '.join(DATASETS)}")
        frame = read_table(path)
        name = os.fsencode(path.name).decode(errors="backslashreplace").lower()
        # A file never takes a named set's name, so their records cannot be confused.
        return f"{name} (file)" if name in DATASETS else name, frame, frame.attrs.pop("notes")
    notes: list[str] = []
    if isinstance(source, Tensor):
        source = source.detach().cpu().double().numpy()
    if not isinstance(source, pd.DataFrame | pd.Series):
        source = from_array(np.asanyarray(source), notes)
    return "data", tidy(unindex(pd.DataFrame(source)), notes), notes


def _trim(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the rows before the first value and after the last."""
    filled = np.flatnonzero((frame.notna() & ~may_be_placeholder(frame.to_numpy())).any(axis=1))
    if not len(filled):
        raise ValueError("every cell of the data is empty")
    if dropped := len(frame) - (filled[-1] + 1 - filled[0]):
        notes.append(f"Skipped {count(dropped, 'row')} with no values at the start or the end.")
    return frame.iloc[filled[0] : filled[-1] + 1]


def _check_variables(frame: pd.DataFrame, notes: list[str]) -> None:
    if frame.shape[1] < 2:
        left_out = "".join(f" {note}" for note in notes if note.startswith("Left out"))
        raise ValueError(
            f"the data has {count(frame.shape[1], 'usable variable')}, and CvLoss compares variables with "
            f"each other, so it needs at least 2. Give each variable a column.{left_out}"
        )
