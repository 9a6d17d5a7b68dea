"""Read new data into the columns and the scale of a series, so that its model can forecast from them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvloss_ref.data.limits import MAX_ROWS
from cvloss_ref.data.reading import Account, NoSuchColumnError, Reading
from cvloss_ref.data.screening import without_missing, without_placeholders
from cvloss_ref.data.series import Series
from cvloss_ref.data.source import Source, read_source
from cvloss_ref.data.spacing import evenly_spaced, later_times, usual_step
from cvloss_ref.data.wording import listing


def read_like(series: Series, source: Source) -> tuple[Series, int]:
    """New rows, of any number, read as `series` was and standardised by its mean and deviation.

    `source` is laid out as the series' own source was, or as `Series.frame` is. Other columns are ignored, and
    an array gives the columns in order. The number is the row of `series` at which the new rows start. It
    lies past the last row for later times, and is 0 without times.
    """
    frame, account = _read(series, source)
    if list(frame.columns) == [str(i) for i in range(series.variables)] and series.columns[-1] not in frame:
        frame = frame.set_axis(series.columns, axis=1)
    if absent := [name for name in series.columns if name not in frame]:
        raise ValueError(f"the new data has no numbers for {listing(absent)}, which the model reads")
    dated = isinstance(series.times, pd.DatetimeIndex)
    if dated and not isinstance(frame.index, pd.DatetimeIndex):
        raise ValueError(f"the new data has no dates; give them as an index, or as {listing(account.time)}")
    frame = without_missing(frame[list(series.columns)], account)
    if dated and series.times.tz is not None:
        zone = series.times.tz
        frame = frame.tz_convert(zone) if frame.index.tz else frame.tz_localize(zone)
    elif dated:
        frame = frame.tz_localize(None)
    first_row = 0
    if account.time and series.account.time:
        frame, first_row = _on_the_same_steps(frame, series.times, account)
    rows = len(frame)
    if series.screened:
        frame = without_placeholders(frame, (rows, rows, rows), account)
    new = Series.scaled(frame, series.name, (rows, rows, rows), series.mean, series.std, series.cycle)
    return replace(new, inputs=series.inputs, account=account), first_row


def _read(series: Series, source: Source) -> tuple[pd.DataFrame, Account]:
    """Read with all that was found out before, since a few rows may not tell it again."""
    known = series.account
    measures = {known.measures[name] for name in series.columns if name in known.measures}
    form = known.reading.time_format or known.date_order
    reading = replace(known.reading, time=known.time, keys=known.keys, time_format=form, inputs=())
    reading = replace(reading, targets=tuple(measures))
    account = Account(reading, local_clock=known.local_clock, placeholders=set(known.placeholders))
    try:
        return read_source(source, account), account
    except NoSuchColumnError:
        account.reading = Reading(targets=series.columns, missing=reading.missing)
        return read_source(source, account), account


def _on_the_same_steps(frame: pd.DataFrame, times: pd.Index, account: Account) -> tuple[pd.DataFrame, int]:
    """The rows with their gaps filled, and the row of `times`, continued, at which they start."""
    step, start = usual_step(times), frame.index[0]
    distinct = frame.index.unique()
    if len(distinct) > 2 and not 0.85 < usual_step(distinct) / step < 1.15:
        raise ValueError(f"the new data has a step of {usual_step(distinct)}, and the model's is {step}")
    if start < times[0] or (frame.index[-1] - times[-1]) / step > MAX_ROWS:
        return evenly_spaced(frame, account.notes), round((start - times[0]) / step)
    ahead = max(0, int(np.ceil((frame.index[-1] - times[-1]) / step)))
    grid = times.append(later_times(times, ahead + 1)).unique()
    first = int(grid.searchsorted(start - step / 2))
    due = grid[first : grid.searchsorted(frame.index[-1], side="right")]
    if (
        frame.index.is_unique and frame.index.isin(due).all()
    ):  # a few rows cannot show that weekends are no gaps
        return frame.reindex(due), first
    return evenly_spaced(frame, account.notes), first
