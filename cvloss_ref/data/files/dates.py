"""Turn written dates, and numbers that stand for dates, into times."""

import re

import numpy as np
import pandas as pd

from cvloss_ref.data.files.cells import MONTH, YEAR_LAST
from cvloss_ref.data.files.numbers import bad_cell
from cvloss_ref.data.reading import ORDERS, Account

_ENDS_IN_OFFSET = r"^(.*:\d\d(?:[.,]\d+)? ?(?:[AaPp][Mm])?) ?(?:Z|UTC|GMT|(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?))$"
_SHORT_YEAR = re.compile(r"^(\d\d?[-/.]\d\d?[-/.]|\d\d?[-/ ]?[A-Z]{3,9}[-/ ]?|[A-Z]{3}-)(\d\d)(?![^ ,])")
# Weekdays, ordinals, and names of zones. Such a name has no sure offset, so the time stays local.
_FILLER = re.compile(r"(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|ST|ND|RD|TH|[THMZ]|[A-Z]{1,2}[SDE]T|UTC|GMT")
# The layouts of a cell's words, whatever stands between them.
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p", " %I %p")
_RARER_CLOCKS = (" %H", " %H %M", " %H %M %S", " %H%M", " %H%M%S")
_DAYS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d")
_PERIODS = ("%Y %m", "%m %Y", "%Y %b", "%b %Y", "%G W %V %u", "%Y D %j")
_LAYOUTS = {
    order: [*_PERIODS, *(day + clock for clock in _CLOCKS + _RARER_CLOCKS for day in (own, *_DAYS))]
    for order, own in zip(ORDERS, ("%d %m %Y", "%m %d %Y"), strict=True)
}


def from_text(column: pd.Series, account: Account) -> pd.DatetimeIndex:
    """Written times. Those with an offset come in UTC, unless they follow the local clock as opening hours do."""
    codes, distinct = pd.factorize(column.astype("string").fillna("").str.strip())
    written, form = pd.Series(distinct), account.reading.time_format
    cells = written.str.replace(_ENDS_IN_OFFSET, r"\1", regex=True)
    zoned = (cells != written).to_numpy(bool)
    own_format = None if form in ORDERS else form
    local = _parse(cells, (own_format or "ISO8601").removesuffix("%z").strip())
    if local.hasnans and not own_format:
        if local.day.max() <= 12 and (left := cells.str.match(YEAR_LAST.pattern).to_numpy(bool)).any():
            problem = "is text among dates whose day and month a spreadsheet may have swapped"
            raise bad_cell(column, left[codes], f"{problem}; import them again")
        local = _in_any_layout(cells, account)
    if local is None or local.hasnans:
        problem = "may have the day or the month first; say which: --time-format day-first or month-first"
        if local is None:
            raise bad_cell(column, column.notna(), problem)
        problem = "is not a time; correct it, describe the times with --time-format, or give another --time"
        raise bad_cell(column, local.isna()[codes], f"{problem} ('none' takes the rows as they come)")
    if not zoned.any():
        return local[codes]
    if not zoned.all():
        raise bad_cell(column, ~zoned[codes], "has no offset from UTC, and other times do")
    midnights = _parse(
        "2000-01-01 00:00" + written.str.replace(_ENDS_IN_OFFSET, r"\2", regex=True), "ISO8601"
    )
    if midnights.hasnans:
        raise bad_cell(column, midnights.isna()[codes], "has an offset from UTC that cannot be right")
    utc = (local + (midnights - pd.Timestamp("2000-01-01"))).tz_localize("UTC")
    return min(utc, local, key=lambda times: (times - times.normalize()).nunique())[codes]


def from_numbers(values: np.ndarray, *, serial: bool) -> pd.DatetimeIndex | None:
    """Times from 20240131 or the week 202405, from Unix time, or with `serial` from a spreadsheet's count of days."""
    low, high = values.min(), values.max()
    for layout in ("%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m", "%G%V%u"):
        weeks = layout == "%G%V%u"
        scale = 100.0 if weeks else 10.0 ** (len(layout) - 2)
        if 1800 * scale < low <= high < 2200 * scale and (values % 1 == 0).all():
            digits = pd.Series((values * 10 + 1 if weeks else values).astype(np.int64).astype(str))
            if not (times := _parse(digits, layout)).hasnans:
                return times
    for per_second in (1.0, 1e3, 1e6, 1e9):
        if 3e8 < low / per_second <= high / per_second < 4e9:  # 1979 to 2096
            return pd.to_datetime(np.rint(values * (1e6 / per_second)).astype(np.int64), unit="us")
    if serial and 10_000 < low <= high < 80_000:  # 1927 to 2119
        return pd.to_datetime(values, unit="D", origin="1899-12-30").round("s")
    return None


def _parse(cells: pd.Series, layout: str) -> pd.DatetimeIndex:
    times = pd.to_datetime(cells, format=layout, utc=True, errors="coerce")
    return pd.DatetimeIndex(times).tz_localize(None).as_unit("us")


def _in_any_layout(cells: pd.Series, account: Account) -> pd.DatetimeIndex | None:
    """The times, with NaT from the first that is none. None if the day or the month may come first."""
    words = cells.map(_words).astype("string")
    next_day = pd.to_timedelta(words.str.contains(" 24:").to_numpy(int), unit="D")
    words = words.str.replace(" 24:", " 00:")
    orders = [account.reading.time_format] if account.reading.time_format else ORDERS
    readings = {order: _in_layouts(words, _LAYOUTS[order]) + next_day for order in orders}
    whole = [order for order, times in readings.items() if not times.hasnans]
    if not whole:
        return max(readings.values(), key=lambda times: times.isna().argmax())
    if len(whole) == 2 and readings[whole[0]].equals(readings[whole[1]]):
        return readings[whole[0]]
    if len(whole) == 2 and not re.match(r"\d\d?\.\d\d?\.", cells[0]):  # dotted dates have the day first
        whole = [order for order in whole if _is_dense(readings[order])]
        if len(whole) != 1:
            return None
    account.date_order = whole[0]
    return readings[whole[0]]


def _words(cell: str) -> str:
    """A time as its numbers and the words that count. Years get four digits: 39 is 2039, and 40 is 1940."""
    cell = _SHORT_YEAR.sub(
        lambda found: f"{found[1]} {20 if found[2] < '40' else 19}{found[2]}", cell.upper()
    )
    cell = re.sub(r"Q([1-4])\b", lambda found: f" {3 * int(found[1]) - 2}", cell)
    words = re.findall(r"\d[\d:]*|[A-Z]+", re.sub(r"W ?\d\d?$", r"\g<0> 1", cell))
    return " ".join(
        word[:3] if MONTH.fullmatch(word) else word for word in words if not _FILLER.fullmatch(word)
    )


def _in_layouts(words: pd.Series, layouts: list[str]) -> pd.DatetimeIndex:
    """Read every cell in the layout of the first, then the rest in that of the first one left, and so on."""
    times = np.full(len(words), np.datetime64("NaT", "us"))
    while (unread := np.isnat(times)).any():
        rest = words[unread]
        layout = next((layout for layout in layouts if not _parse(rest.iloc[:1], layout).hasnans), None)
        if layout is None:
            break
        times[unread] = _parse(rest, layout)
    return pd.DatetimeIndex(times)


def _is_dense(times: pd.DatetimeIndex) -> bool:
    """Whether the times fill a fair part of their span. Swapping day and month spreads them thinly."""
    steps = np.diff(np.unique(times.asi8))
    return len(steps) > 1 and steps.mean() <= 7 * np.median(steps)
