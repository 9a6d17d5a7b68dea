"""Decide which columns of numbers are variables: those that the user names, or else all that are readings."""

import numpy as np
import pandas as pd

from cvloss_ref.data.files.cells import DATE_NAME, part_of_time
from cvloss_ref.data.files.long import KEY_NAME, is_long
from cvloss_ref.data.reading import Account, require_columns
from cvloss_ref.data.wording import quote

_SAMPLE = 300  # rows on which a column is compared with the calendar
_CALENDAR_PARTS = ("year", "month", "day", "hour", "minute")
# The largest value of each part of a time. A column named "hour" that exceeds it is a duration.
_LARGEST = {"year": 2200, "quarter": 4, "month": 12, "week": 53, "doy": 366, "day": 31, "hour": 24}
_LARGEST |= {"minute": 60, "second": 60}


def chosen_columns(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    """The targets and inputs that the user names. With no targets named, every column."""
    reading = account.reading
    for name in reading.variables:
        if name in account.left_out and name not in frame:
            raise ValueError(f"{quote(name)} cannot be a target or an input: {account.left_out[name]}")
    known = dict.fromkeys([*account.measures.values(), *frame.columns])
    require_columns(reading.targets, known, "--targets")
    require_columns(reading.inputs, known, "--inputs")
    if not reading.targets:
        return frame
    chosen = account.among(reading.variables, frame.columns)
    account.leave_out(frame.columns.difference(chosen, sort=False), "not among the targets or inputs")
    return frame[chosen]


def chosen_measures(numbers: pd.DataFrame, account: Account) -> pd.DataFrame:
    """The columns of a long table to spread over its series: the inputs, and the targets or else `y` or all."""
    targets = set(account.reading.targets) or ({"y", "Y"} & set(numbers) if is_long(account.keys) else set())
    if not targets or not targets <= set(numbers):
        return numbers
    unused = numbers.columns.difference([*targets, *account.reading.inputs], sort=False)
    account.leave_out(unused, "not among the targets or inputs")
    return numbers.drop(columns=unused)


def usable_columns(train: pd.DataFrame, account: Account) -> np.ndarray:
    """Which columns to keep, judged by the training rows.

    A column that they cannot scale always goes. A clock, a date, a counter or a key goes unless the user
    names it.
    """
    named = set(account.among(account.reading.variables, train.columns))
    rows = np.unique(np.linspace(0, len(train) - 1, _SAMPLE).astype(int))
    calendar = _calendar(train.index[rows])
    reasons: dict[str, list[str]] = {}
    for name, column in zip(train.columns, train.to_numpy().T, strict=True):
        known = column[~np.isnan(column)]
        if not len(known):
            reason = "no value in the training rows"
        elif known.min() == known.max():
            reason = "constant in the training rows"
        elif name in named:
            continue
        elif _counts(column) or _follows(column[rows], calendar) or _named_as_time(name, known):
            reason = "a clock, a date or a counter (name it in --inputs or --targets to use it)"
        elif name not in account.measures and KEY_NAME.fullmatch(name) and not (known % 1).any():
            reason = "a key (name it in --inputs or --targets to use it)"
        else:
            continue
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        account.leave_out(names, reason)
    return ~train.columns.isin([name for names in reasons.values() for name in names])


def _counts(column: np.ndarray) -> bool:
    """Whether a column moves by one fixed step at regular intervals, but for carries and fresh starts."""
    steps = np.diff(column)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if min(rises, falls) > 0.3 * (rises + falls):  # as in most readings
        return False
    changes = np.flatnonzero((steps != 0) & ~np.isnan(steps))
    if np.isfinite(steps).sum() <= 10 or not len(changes):
        return False
    if len(changes) < 4:  # a year or a month, in a short table
        values = column[changes + 1]
        ordinal = np.isin(values, range(1800, 2101)).all() or (
            len(changes) > 1 and np.isin(values, range(13)).all()
        )
        return bool(ordinal and (steps[changes] == 1).all())
    rows = np.flatnonzero(~np.isnan(column))
    ends = rows[[0, -1]]
    if np.ptp(column[rows] - np.interp(rows, ends, column[ends])) < 0.2 * np.ptp(column[ends]) / np.ptp(ends):
        return True  # a straight line, but for rounding
    step, waits = np.quantile(steps[changes], 0.5, method="higher"), np.diff(changes)
    if np.isclose(steps[changes], step, rtol=1e-3, atol=0).mean() < 0.7:
        return False
    first_value = np.nanmin(column) if step > 0 else np.nanmax(column)
    onwards = (steps[changes] * step > 0) | (column[changes + 1] == first_value)
    regular = np.isclose(waits, np.median(waits), rtol=0.15).mean() > 0.8
    throughout = (len(changes) + 1) * np.median(waits) > 0.8 * np.isfinite(
        steps
    ).sum()  # unlike hours of rain
    return bool(onwards.mean() > 0.98 and regular and throughout)


def _calendar(times: pd.Index) -> np.ndarray:
    """[parts, rows]: the parts of the times that a table may repeat in columns of their own."""
    if not isinstance(times, pd.DatetimeIndex):
        return np.empty((0, len(times)))
    year, month, day, hour, minute = (np.asarray(getattr(times, part), float) for part in _CALENDAR_PARTS)
    weekday, day_of_year = times.day_of_week, times.day_of_year
    compact = [year * 100 + month, year * 10_000 + month * 100 + day, hour * 100 + minute, hour + minute / 60]
    week = [weekday, (weekday + 1) % 7, weekday >= 5, times.isocalendar().week]
    fraction = year + (day_of_year + hour / 24 + minute / 1440) / 365.25
    return np.array(
        [year, times.quarter, month, day, hour, minute, day_of_year, fraction, *compact, *week], float
    )


def _follows(column: np.ndarray, calendar: np.ndarray) -> bool:
    """Whether a column is a part of the calendar, up to a shift."""
    known = ~np.isnan(column)
    if known.sum() <= 10:
        return False
    parts = calendar[:, known]
    return bool((np.ptp(parts - column[known], axis=1) < 0.02 * np.ptp(parts, axis=1)).any())


def _named_as_time(name: str, values: np.ndarray) -> bool:
    """Whether a column's name and its whole numbers are those of a date, or of a part of one."""
    if (values % 1).any():
        return False
    if part := part_of_time(name):
        return bool(values.min() >= 0 and values.max() <= _LARGEST[part])
    return bool(DATE_NAME.fullmatch(name) and values.min() > 180_000)
