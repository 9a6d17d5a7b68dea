"""Read each row's time from the columns that hold it."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from cvloss_ref.data.files import dates
from cvloss_ref.data.files.cells import CLOCK
from cvloss_ref.data.files.numbers import as_floats, bad_cell, sample
from cvloss_ref.data.reading import SECONDS, Account

DATE_NAME = re.compile(
    r"ds|ts|dt|(.*[_ ])?dat(e|um)|fecha|zeit|date.?time|time.?(stamp)?|epoch|unix.?(time)?", re.I
)
_PARTS = {
    part: part for part in ("year", "quarter", "month", "week", "doy", "day", "hour", "minute", "second")
}
_PARTS |= {"yr": "year", "mo": "month", "dy": "day", "hr": "hour", "time": "hour"}
_LETTERS = {"week": "W", "quarter": "Q", "doy": "D"}
_SPAN_END = re.compile(r"(?<=\d:\d\d) ?[-–] ?(?:[\d./-]{8,10} )?(\d\d?:\d\d)(?: \([A-Z/]+\))?\s*$")


def part_of_time(name: object) -> str | None:
    """The part of a date or a clock, such as "month", that a column's name stands for."""
    return _PARTS.get(str(name).lower())


def in_order(values: np.ndarray) -> bool:
    """Whether nearly every change is a rise, or nearly every change a fall."""
    moves = np.sign(np.diff(values))
    return bool(abs(moves.sum()) > 0.8 * abs(moves).sum())


def without_span_ends(cells: list[str]) -> list[str]:
    """13:00-14:00 as 13:00. An offset from UTC looks the same, but it has two values at most."""
    ends = {found[1] for found in map(_SPAN_END.search, cells) if found}
    return [_SPAN_END.sub("", cell) for cell in cells] if len(ends) > 2 else cells


def read_times(cells: pd.DataFrame, account: Account) -> pd.Index:
    """Dates, or else a count of steps or of seconds, from one column or from a time's parts."""
    first, *rest = (cells[name] for name in cells.columns)
    numbers = as_floats(first)
    yearless = bool(rest) and part_of_time(first.name) == "month"
    if yearless or (rest and (part_of_time(first.name) == "year" or numbers.between(1800, 2200).all())):
        taken = 1 if yearless or part_of_time(rest[0].name) in _LETTERS else 2
        first, rest = _joined([first, *rest[:taken]]), rest[taken:]
        if yearless:
            first = ("2000 " if first.str.fullmatch("0?2 29").any() else "2001 ") + first
    elif numbers.count() > len(numbers) / 2 and "%" not in (account.reading.time_format or ""):
        if numbers.hasnans:
            raise bad_cell(first, numbers.isna(), "is not a time; give the row its time, or remove it")
        days = dates.from_numbers(
            numbers.to_numpy(), serial=bool(rest) or not re.search("step|idx", first.name)
        )
        if days is None:  # several counts order the rows together
            counts = cells.apply(as_floats).groupby(list(cells), dropna=False).ngroup() if rest else numbers
            return pd.Index(
                counts.astype(np.int64) if (counts.abs() < 2**62).all() and not any(counts % 1) else counts
            )
        first = pd.Series(days, first.index, name=first.name)
    elif not rest and all(CLOCK.fullmatch(cell.strip()) for cell in without_span_ends(sample(first))):
        return _seconds(dates.from_text("2000-01-01 " + _joined([first]), account), days=1)
    if rest and as_floats(rest[0]).isna().all():
        first, rest = (
            _joined([first.astype("string").str.replace(r"[ T]0?0:00(:00)?$", "", regex=True), *rest]),
            [],
        )
    exact = is_datetime64_any_dtype(first) and not first.hasnans
    times = pd.DatetimeIndex(first) if exact else dates.from_text(_joined([first]), account)
    times = times + _time_of_day(rest) if rest else times
    return _seconds(times, days=365 + times.is_leap_year[0]) if yearless else times


def _joined(columns: list[pd.Series]) -> pd.Series:
    """The parts of a time as one text. A week, a quarter or a day of the year gets its letter."""
    texts: list[pd.Series] = []
    for column in columns:
        text = column.astype("string").str.strip().str.removesuffix(".0")
        if without_span_ends(some := sample(text)) != some:
            text = text.str.replace(_SPAN_END, "", regex=True)
        if texts and (letter := _LETTERS.get(part_of_time(column.name) or "")):
            text = letter + text.str.removeprefix(letter)
        texts.append(text)
    return texts[0].str.cat(texts[1:], sep=" ") if texts[1:] else texts[0]


def _time_of_day(columns: list[pd.Series]) -> pd.TimedeltaIndex:
    """From hours, minutes and seconds. The first may also be written as 1330, or count a day's equal periods."""
    hours, *finer = (as_floats(column) for column in columns)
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
    return pd.Index(
        np.unwrap((times - times[0].normalize()).total_seconds(), period=86_400 * days), name=SECONDS
    )
