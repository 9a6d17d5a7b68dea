"""Find the columns that say when each row was measured."""

import re

import numpy as np
import pandas as pd

from cvloss_ref.data.files import dates
from cvloss_ref.data.files.cells import CLOCK, DATE_NAME, TIME_NAME, column_kind, part_of_time
from cvloss_ref.data.files.long import find_keys, is_long
from cvloss_ref.data.files.numbers import as_floats, sample
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import OR_NO_TIME, quote

_YEAR_OR_CLOCK = re.compile(r"(?<!\d)(19|20)\d\d|\d:\d\d")
_DATES_IN_PARTS = ("year month day", "year doy", "year week", "year month", "year quarter", "month day")
_LONGEST_CLOCK = 60  # a count that starts again sooner may be a day, a week or a minute


def time_columns(cells: pd.DataFrame, account: Account) -> list[str]:
    """The column of times, or the columns of their parts from the largest down. Dates come before counts."""
    if is_long(cells.columns) and (ds := [name for name in cells.columns if name.lower() == "ds"]):
        return ds[:1]
    cells = cells.drop(columns=[*account.keys, *account.reading.variables], errors="ignore")
    samples = {name: sample(column) for name, column in cells.select_dtypes(exclude="number").items()}
    timed = [name for name, some in samples.items() if column_kind(some) == "time"]
    clocks = [name for name in timed if CLOCK.fullmatch(samples[name][0].strip())]
    parts = {part_of_time(name): name for name in cells.columns}
    dated = [name for name in timed if name not in clocks]
    counts = {} if dated else _counts(cells)
    dated += [name for name, values in counts.items() if _are_dates(name, values)]
    # A column of dates, else a date in parts, else text that may be times in a rarer layout.
    choices = [[max(dated, key=lambda name: cells[name].nunique())]] if dated else []
    choices += [[parts[x] for x in date] for date in map(str.split, _DATES_IN_PARTS) if {*date} <= {*parts}]
    choices += [[name] for name, some in samples.items() if name not in clocks and _may_be_times(name, some)]
    if not choices:
        return _count_of_steps(cells, counts, account) or clocks[:1]
    date = choices[0]
    has_clock = any(re.search(r"[1-9]\d?:|:\d?[1-9]", cell) for cell in samples.get(date[0], []))
    if has_clock or not cells.duplicated(date).any():
        return date
    hours = [parts[part] for part in ("hour", "minute", "second") if "hour" in parts and part in parts]
    return date + [name for name in clocks[:1] or hours if name not in date]


def _counts(cells: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns of numbers that are named as dates or are evenly spaced. Those named as times come first."""
    counts = {}
    for name, column in sorted(cells.items(), key=lambda item: not TIME_NAME.fullmatch(item[0])):
        values = (column if column.dtype == np.float64 else as_floats(column)).to_numpy()
        if len(values := values[np.isfinite(values)]) <= 0.9 * len(cells):
            continue
        # Stamps of time drift, and months differ in length.
        stamps = values.min() > (1e4 if TIME_NAME.fullmatch(name) else 1e9) and _direction(values)
        steps = np.diff(np.unique(values))
        even = len(steps) > 2 and (abs(steps / np.median(steps) - 1) < (0.1 if stamps else 1e-3)).mean() > 0.7
        if even or DATE_NAME.fullmatch(name):
            counts[name] = values
    return counts


def _direction(values: np.ndarray) -> int:
    """1 if nearly every change is a rise, −1 if nearly every change is a fall, and otherwise 0."""
    moves = np.sign(np.diff(values))
    return int(np.sign(moves.sum())) if abs(moves.sum()) > 0.8 * abs(moves).sum() else 0


def _are_dates(name: str, values: np.ndarray) -> bool:
    serial = bool(DATE_NAME.fullmatch(name) or (_direction(values) and np.ptp(values) < 31 * len(values)))
    return dates.from_numbers(values, serial=serial) is not None


def _may_be_times(name: str, some: list[str]) -> bool:
    """Whether a column's cells vary, and hold a year or a clock time, or digits under a time's name."""
    sign = re.compile(r"\d") if DATE_NAME.fullmatch(name) else _YEAR_OR_CLOCK
    texts = [cell for cell in some if not re.fullmatch(r"[-+]?[\d.,]*", cell.strip())]
    return len(set(texts)) > 5 and sum(bool(sign.search(cell)) for cell in texts) > 0.9 * len(some)


def _count_of_steps(cells: pd.DataFrame, counts: dict[str, np.ndarray], account: Account) -> list[str]:
    """A column that counts years or steps, once or for each series. Only its name or its years make it sure."""
    likely = [name for name, values in counts.items() if TIME_NAME.fullmatch(name) or _direction(values)]
    for name in likely[:10]:  # as each may need a search for keys
        values = counts[name]
        distinct, direction = np.unique(values), _direction(values)
        years = direction != 0 and bool(np.isin(distinct, range(1800, 2101)).all())
        named = years or TIME_NAME.fullmatch(name)
        once = len(distinct) > len(values) / 2
        long_enough = len(distinct) > _LONGEST_CLOCK or (named and part_of_time(name) in (None, "year"))
        restarts = long_enough and not once
        keys = find_keys(cells.drop(columns=name), pd.Index(cells[name]), account) if restarts else ()
        # Beside years, a key from 1 to 53 may as well be the month or the week.
        months = years and keys and not account.keys and as_floats(cells[keys[0]]).isin(range(1, 54)).all()
        if ((once and direction) or keys) and (named or account.keys) and not months:
            return [name]
        if keys or direction < 0:
            problem = (
                f"the column {quote(name)} counts down or repeats, so it may be the time or a part of it"
            )
            raise ValueError(f"{problem}; name the time's columns with --time, {OR_NO_TIME}")
    return []
