"""Read each row's time from the columns that hold it."""

import numpy as np
import pandas as pd

from cvloss_ref.data.files import dates
from cvloss_ref.data.files.cells import CLOCK, part_of_time
from cvloss_ref.data.files.numbers import as_floats, bad_cell, sample
from cvloss_ref.data.reading import SECONDS, Account

_LETTERS = {"week": " W", "quarter": " Q", "doy": " D"}  # as in 2024 W5


def read_times(cells: pd.DataFrame, account: Account) -> pd.Index:
    """Dates, or else a count of steps or of seconds, from one column or from a time's parts."""
    date, *rest = (column for _, column in cells.items())
    name, numbers = date.name, as_floats(date)
    yearless = bool(rest) and part_of_time(name) == "month"
    if yearless or (rest and numbers.between(1800, 2200).all()):
        letter = _LETTERS.get(part_of_time(rest[0].name) or "", " ")
        date = _text(date) + letter + _text(rest.pop(0)).str.removeprefix(letter.strip())
        if yearless:
            date = ("2000 " if date.str.fullmatch("0?2 29").any() else "2001 ") + date
        elif rest and letter == " ":
            date += " " + _text(rest.pop(0))
    elif numbers.count() > len(numbers) / 2 and "%" not in (account.reading.time_format or ""):
        if numbers.hasnans:
            raise bad_cell(date, numbers.isna(), "is not a time; mend the row, or remove it or its table")
        if (days := dates.from_numbers(numbers.to_numpy(), serial=True)) is None:
            counts = cells.apply(as_floats).groupby([*cells], dropna=False).ngroup() if rest else numbers
            return pd.Index(counts.convert_dtypes().to_numpy(), name=name)
        date = pd.Series(days, date.index)
    elif not rest and all(CLOCK.fullmatch(cell.strip()) for cell in sample(date)):
        return _seconds(dates.from_text("2000-01-01 " + _text(date), account), days=1)
    if rest and as_floats(rest[0]).isna().all():  # a written clock
        date = _text(date).str.replace(r"[ T]0?0:00(:00)?$", "", regex=True) + " " + _text(rest.pop(0))
    exact = date.dtype.kind == "M" and not date.hasnans
    times = pd.DatetimeIndex(date) if exact else dates.from_text(date.rename(name), account)
    times = times + _time_of_day(rest) if rest else times
    return _seconds(times, days=365 + times.is_leap_year[0]) if yearless else times.rename(name or None)


def _text(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().str.removesuffix(".0")


def _time_of_day(columns: list[pd.Series]) -> pd.TimedeltaIndex:
    """From hours, minutes and seconds. The first may also be written as 1330, or count a day's equal periods."""
    hours, *finer = map(as_floats, columns)
    if hours.max() > 300:
        hours = hours // 100 + hours % 100 / 60
    elif hours.max() > 25:
        hours = (hours - hours.min()) / round(hours.max() / 24)
    seconds = 3600 * hours + sum(part * scale for part, scale in zip(finer, (60, 1), strict=False))
    if (bad := ~seconds.between(0, 26 * 3600)).any():
        raise bad_cell(columns[0], bad, "is not a time of day; correct it, or name the time with --time")
    return pd.to_timedelta(seconds.round().to_numpy(), unit="s")


def _seconds(times: pd.DatetimeIndex, days: int) -> pd.Index:
    """Seconds from times that lack their date or their year. Each step is the shorter way round."""
    seconds = (times - times[0].normalize()).total_seconds()
    return pd.Index(np.unwrap(seconds, period=86_400 * days), name=SECONDS)
