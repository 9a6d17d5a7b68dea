"""Give a series one row for each step of time, so that a window always spans the same duration."""

from typing import Any

import numpy as np
import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.screening import may_be_placeholder
from cvloss_ref.data.wording import OR_NO_TIME, count

_DAY = 86_400e6  # in microseconds, the unit of dates here
_USUAL_CYCLE = 24


def evenly_spaced(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Merge repeated times, and put empty rows in gaps. The frame must be in order of time."""
    frame = _merge_repeats(frame, frame.index, notes)
    if len(frame) < 3:
        return frame
    slots = _slots(frame.index)
    frame, slots = _merge_repeats(frame, pd.Index(slots), notes), np.unique(slots)
    if slots[-1] + 1 == len(frame):
        return frame
    longest = int(np.diff(slots).argmax())
    gap = f"the longest runs from {frame.index[longest]} to {frame.index[longest + 1]}"
    too_sparse = ValueError(
        f"more than half of the times are missing; {gap}. Keep one stretch, resample, {OR_NO_TIME}"
    )
    if slots[-1] > 20 * len(frame):
        raise too_sparse
    times = _fill_times(frame.index, slots)
    due = _opening_hours(times, slots)
    if not due.all():
        notes.append(
            "Some hours or days, such as nights or weekends, never have rows. They count as no steps."
        )
    if missing := int(due.sum()) - len(frame):
        if missing > len(frame):
            raise too_sparse
        notes.append(f"Put {count(missing, 'empty row')} into gaps in time; {gap}.")
    limits.check_size(int(due.sum()), frame.shape[1])
    return frame.set_axis(slots).reindex(np.flatnonzero(due)).set_axis(times[due])


def main_cycle(index: pd.Index) -> int:
    """The rows in a day, or for daily rows a week, or for slower ones a year: the first that fits well."""
    if isinstance(index, pd.DatetimeIndex) and len(index) > 2:
        ticks = _ticks(index)
        for days in (1, 7, 365.25):
            if np.median(np.diff(ticks)) < days * _DAY * 0.75:
                cycle = int(np.median(np.unique(ticks // (days * _DAY), return_counts=True)[1]))
                return cycle if 1 < cycle <= len(index) // 4 else _USUAL_CYCLE
    return _USUAL_CYCLE


def usual_step(index: pd.Index) -> Any:
    """The middle one of the steps between rows: a `Timedelta` for dates, else a number."""
    return pd.Series(index[1:] - index[:-1]).quantile(0.5, interpolation="lower")


def later_times(index: pd.Index, rows: int) -> pd.Index:
    """The times of the next rows after evenly spaced ones. Nights or weekends that had no rows get none."""
    step = usual_step(index)
    if not isinstance(index, pd.DatetimeIndex):
        return pd.Index(index[-1] + step * np.arange(1, rows + 1), name=index.name)
    if months := months_in(step):
        at_ends = index[-3:].is_month_end.all()
        step = pd.offsets.MonthEnd(months) if at_ends else pd.DateOffset(months=months)
        return pd.DatetimeIndex([index[-1] + step * ahead for ahead in range(1, rows + 1)], name=index.name)
    if step > pd.Timedelta(days=1) or index[-1] - index[0] < 1.1 * step * len(index):
        step = (
            pd.DateOffset(days=step.days) if step.days and not step.seconds else step
        )  # keeps the local clock
        return pd.date_range(index[-1], periods=rows + 1, freq=step, name=index.name)[1:]
    open_times = _minute_of_week(index).unique()
    spare = (rows // len(open_times) + 2) * (pd.Timedelta(weeks=1) // step)
    times = pd.date_range(index[-1], periods=spare, freq=step, name=index.name)[1:]
    due = times[_minute_of_week(times.round("D") if step.days else times).isin(open_times)]
    return (due if len(due) >= rows else times)[:rows]


def months_in(step: pd.Timedelta) -> int:
    """The number of calendar months that a step stands for, or 0. Four or eight weeks are no months."""
    months = round(step.days / 30.44)
    return months if months and abs(step.days - 30.44 * months) < 1.5 else 0


def _minute_of_week(times: pd.DatetimeIndex) -> pd.Index:
    return times.day_of_week * 1440 + times.hour * 60 + times.minute


def _ticks(index: pd.Index) -> np.ndarray:
    """Each time as a float, counted from the first."""
    if isinstance(index, pd.DatetimeIndex):
        return ((index - index[0]) / pd.Timedelta(microseconds=1)).to_numpy()
    return (index - index[0]).to_numpy(np.float64)


def _merge_repeats(frame: pd.DataFrame, keys: pd.Index, notes: list[str]) -> pd.DataFrame:
    repeated = keys.duplicated()
    if not repeated.any():
        return frame
    # A placeholder must not enter a mean. It stays where a time has nothing else, for the screening to judge.
    groups = frame.mask(may_be_placeholder(frame.to_numpy())).groupby(keys, sort=False)
    differs = groups.max() > groups.min()
    differing = int(differs.any(axis=1).sum())
    surplus = (groups.size() - 1)[differs.any(axis=1)].sum()
    first = frame.index[repeated][0]
    if surplus > max(2, 0.05 * groups.ngroups):
        raise ValueError(
            f"several rows have different values at {count(differing, 'time')}, first {first}. Name the "
            "columns that tell the series apart with --keys, or all the parts of the time with --time"
        )
    how = "by their mean" if differing else "as their values are the same"
    notes.append(f"Merged {count(repeated.sum(), 'row')} with a repeated time, first at {first}, {how}.")
    merged = groups.first().mask(differs, groups.mean()).fillna(frame.groupby(keys, sort=False).first())
    return merged.set_axis(frame.index[~repeated])


def _slots(index: pd.Index) -> np.ndarray:
    """How many steps each row lies after the first."""
    ticks = _ticks(index)
    steps = np.diff(ticks)
    step = np.quantile(steps, 0.5, method="lower")
    phase = ticks % step
    usual = np.quantile(phase, 0.5, method="lower")
    if (phase == usual).mean() > 0.9:
        slots = np.rint((ticks - usual) / step)
    else:  # months, summer time and drifting clocks keep to no grid, but each step is nearly whole
        if isinstance(index, pd.DatetimeIndex) and 28 * _DAY <= step <= 31 * _DAY:
            step = 365.25 / 12 * _DAY
        whole = np.rint(steps / step)
        if (uneven := (abs(steps / step - whole) > 0.3) | (whole == 0)).mean() > 0.05:
            at = int(uneven.argmax())
            raise ValueError(
                f"the times are not evenly spaced, first from {index[at]} to {index[at + 1]}; resample the "
                f"data to one step, {OR_NO_TIME}"
            )
        slots = np.concatenate([[0], whole.cumsum()])
    return np.minimum(slots - slots[0], 2.0**62).astype(np.int64)


def _fill_times(index: pd.Index, slots: np.ndarray) -> pd.Index:
    ticks = np.interp(np.arange(slots[-1] + 1), slots, _ticks(index))
    if isinstance(index, pd.DatetimeIndex):
        return (index[0] + pd.to_timedelta(np.rint(ticks).astype(np.int64), unit="us")).rename(index.name)
    return pd.Index(index[0] + ticks, name=index.name)


def _opening_hours(times: pd.Index, slots: np.ndarray) -> np.ndarray:
    """Which times are due a row: all but the weekdays and hours that, over three weeks or more, have none."""
    if not isinstance(times, pd.DatetimeIndex) or _ticks(times)[-1] < 21 * _DAY:
        return np.ones(len(times), dtype=bool)
    step = np.median(np.diff(_ticks(times)))
    if step > _DAY:
        return np.ones(len(times), dtype=bool)
    day = times.round("D") if step == _DAY else times  # summer time moves a daily row by an hour
    moment = _minute_of_week(day)
    week = pd.DataFrame({"moment": moment, "present": np.isin(np.arange(len(times)), slots)})
    groups = week.groupby("moment")["present"]
    return (groups.transform("any") | (groups.transform("size") < 3)).to_numpy()
