"""From any frame of cells to numeric columns in order of time."""

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from cvloss_ref.data import limits
from cvloss_ref.data.columns import chosen_measures
from cvloss_ref.data.files.cells import CLOCK, TIME_NAME, column_kind
from cvloss_ref.data.files.long import find_keys, is_long, to_wide
from cvloss_ref.data.files.numbers import as_floats, to_numbers
from cvloss_ref.data.files.timeline import time_columns
from cvloss_ref.data.files.times import read_times
from cvloss_ref.data.reading import Account, Reading, require_columns
from cvloss_ref.data.wording import listing


def tidy(cells: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Floats, oldest row first. The index holds dates, a count of steps, or with no times 0, 1, 2, …"""
    if cells.empty:
        raise ValueError("there are no rows of numbers")
    cells, reading = cells.set_axis(_distinct(cells.columns), axis=1), account.reading
    require_columns(reading.time or (), cells.columns, "--time")
    require_columns(reading.keys, cells.columns, "--keys")
    account.keys = reading.keys or tuple(name for name in cells.columns if is_long([name]))[:1]
    limits.check_size(len(cells), cells.shape[1] - 1, long=bool(account.keys))
    account.time = tuple(time_columns(cells, account)) if reading.time is None else reading.time
    if not account.time:
        return _without_times(cells, account)
    times = read_times(cells[list(account.time)], account)
    cells = cells.drop(columns=list(account.time))
    account.keys = find_keys(cells, times, account)
    numbers = _readings(cells.drop(columns=list(account.keys)), account).set_axis(times)
    if account.keys:
        return to_wide(chosen_measures(numbers, account), cells[list(account.keys)], account)
    if not times.is_monotonic_increasing:
        account.notes.append("Sorted the rows by time, oldest first.")
    return numbers.sort_index(kind="stable")


def _without_times(cells: pd.DataFrame, account: Account) -> pd.DataFrame:
    if account.keys:
        raise ValueError(f"{listing(account.keys)} names its series, but it has no times; see --time")
    years = cells.columns.str.fullmatch(r"(19|20)\d\d").mean() > 0.5
    if years or column_kind([CLOCK.sub("", name[:60]) or "clock" for name in cells.columns]) == "time":
        raise ValueError("the columns are named by dates; transpose the table, so that each row is a time")
    numbers = _readings(cells, account).reset_index(drop=True)
    account.notes.append("Found no times, so took the rows as evenly spaced and oldest first.")
    if len(numbers) > 5 and _ends_in_totals(numbers):
        account.notes.append("Skipped the last row, which holds the columns' totals.")
        return numbers.iloc[:-1]
    return numbers


def _ends_in_totals(numbers: pd.DataFrame) -> bool:
    """Whether the last row sums the others. Readings that have all occurred before are no totals."""
    last = numbers.iloc[-1].dropna()
    above = numbers.iloc[:-1][last.index]
    sums = last.any() and np.allclose(last, above.sum(), 1e-3, 0)
    return bool(sums) and not np.isclose(above.fillna(0), last, 1e-3, 0).any(axis=0).all()


def unindex(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """A user's frame as cells: an index that may hold times or names becomes columns."""
    long = bool(reading.keys) or is_long([*frame.columns, *frame.index.names])
    limits.check_size(len(frame), frame.shape[1] - 1, long=long)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    cells = frame.set_axis(names, axis=1).reset_index(drop=True)
    for level, name in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        if isinstance(values, pd.TimedeltaIndex):
            values, name = values.total_seconds(), "time"
        counts = is_any_real_numeric_dtype(values.dtype)
        wanted = TIME_NAME.fullmatch(str(name)) or frame.index.nlevels > 1 or name in reading.named
        if not counts or (name is not None and wanted):
            cells.insert(0, "index" if name is None else str(name), values, allow_duplicates=True)
    for i, dtype in enumerate(cells.dtypes):
        if isinstance(dtype, pd.PeriodDtype):
            cells.isetitem(i, cells.iloc[:, i].dt.to_timestamp())
        elif isinstance(dtype, pd.CategoricalDtype):
            cells.isetitem(i, cells.iloc[:, i].astype(object))
    return cells.infer_objects().rename_axis("row")


def _distinct(names: pd.Index) -> list[str]:
    """Names without outer spaces. A second `a` becomes `a (2)`."""
    stripped = pd.Series(names.astype(str)).str.strip()
    while stripped.duplicated().any():
        number = stripped.groupby(stripped).cumcount() + 1
        stripped = stripped.where(number == 1, stripped + " (" + number.astype(str) + ")")
    return list(stripped)


def _readings(cells: pd.DataFrame, account: Account) -> pd.DataFrame:
    """The columns that hold numbers, without the texts that the user calls missing."""
    nameless = cells.columns.intersection(["", "Unnamed: 0"])  # the index that pandas and R write by default
    row_numbers = [name for name in nameless if (as_floats(cells[name]) % 1 == 0).all()]
    account.leave_out(row_numbers, "it has no name, and numbers the rows")
    cells = cells.drop(columns=row_numbers)
    flags = cells.select_dtypes(bool).columns.intersection(account.reading.variables)
    cells = cells.mask(cells.isin(account.reading.missing)) if account.reading.missing else cells
    numbers = to_numbers(cells.astype(dict.fromkeys(flags, float)) if len(flags) else cells, account.reading)
    account.leave_out(cells.columns.difference(numbers.columns, sort=False), "not numbers")
    if numbers.shape[1] == 0:
        raise ValueError(f"no column holds numbers. {' '.join(account.notes)}")
    numbers.attrs = {}
    return numbers
