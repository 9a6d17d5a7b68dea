"""Turn written dates, and numbers that stand for dates, into times."""

import re

import numpy as np
import pandas as pd

from cvloss_ref.data.files.cells import MONTH, SPAN_END, YEAR_LAST
from cvloss_ref.data.files.numbers import bad_cell
from cvloss_ref.data.reading import ORDERS, Account
from cvloss_ref.data.wording import OR_NO_TIME

_ENDS_IN_OFFSET = r"^(.*:\d\d(?:[.,]\d+)? ?(?:[AaPp][Mm])?) ?(?:Z|UTC|GMT|(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?))$"
_BEFORE_YEAR = r"\d\d?[-/.]\d\d?[-/.]|\d\d?[-/ ]?[A-Z]{3,9}[-/ ]?|[A-Z]{3,9}[-/ ]\d\d?,?[-/ ]|[A-Z]{3}-"
_SHORT_YEAR = re.compile(rf"^({_BEFORE_YEAR})(\d\d)(?![^ ,])")
# Weekdays, ordinals, and names of zones. Such a name has no sure offset, so the time stays local.
_FILLER = re.compile(r"(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|ST|ND|RD|TH|[THMZ]|[A-Z]{1,2}[SDE]T|UTC|GMT")
# The layouts of a cell's words, whatever stands between them.
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p", " %I %p")
_RARER_CLOCKS = (" %H", " %H %M", " %H %M %S", " %H%M", " %H%M%S", " %I:%M:%S %f %p")
_DAYS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d")
_PERIODS = ("%Y %m", "%m %Y", "%Y %b", "%b %Y", "%G W %V %u", "%Y D %j", "%Y%m%d:%H%M")
_LAYOUTS = {
    order: [*_PERIODS, *(day + clock for clock in _CLOCKS + _RARER_CLOCKS for day in (own, *_DAYS))]
    for order, own in zip(ORDERS, ("%d %m %Y", "%m %d %Y"), strict=True)
}


def from_text(column: pd.Series, account: Account) -> pd.DatetimeIndex:
    """Written times. Those with an offset come in UTC, unless they follow the local clock as opening hours do."""
    codes, distinct = pd.factorize(column.astype("string").fillna("").str.strip())
    written, form = pd.Series(distinct), account.reading.time_format
    starts = written.str.replace(rf"(\d:\d\d){SPAN_END}$", r"\1", regex=True)
    # A span's end looks like an offset, but a file has two offsets at most.
    ends = written[starts != written].str.replace(r".*(\d:\d\d).*", r"\1", regex=True)
    written = starts if ends.nunique() > 2 else written
    cells = written.str.replace(_ENDS_IN_OFFSET, r"\1", regex=True)
    zoned = (cells != written).to_numpy(bool)
    own_format = None if form in ORDERS else form
    local = _parse(cells, (own_format or "ISO8601").removesuffix("%z").strip())
    if local.hasnans and not own_format:
        if local.day.max() <= 12 and (left := cells.str.match(YEAR_LAST.pattern).to_numpy(bool)).any():
            problem = "is text among dates whose day and month a spreadsheet may have swapped"
            raise bad_cell(column, left[codes], f"{problem}; import them again")
        local = _in_any_layout(cells, account)
    if local is None:
        problem = "may have the day or the month first; give --time-format day-first or month-first"
        raise bad_cell(column, column.notna(), problem)
    if local.hasnans:
        raise bad_cell(
            column, local.isna()[codes], f"is not a time; mend it, see --time-format, {OR_NO_TIME}"
        )
    if not zoned.any():
        return local[codes]
    offsets = written.str.replace(_ENDS_IN_OFFSET, r"\2", regex=True)
    shifts = _parse("2000-01-01 00:00" + offsets, "ISO8601") - pd.Timestamp("2000-01-01")
    if (bad := ~zoned | shifts.isna()).any():
        raise bad_cell(column, bad[codes], "has no offset from UTC that can be read, and other times do")
    utc = (local + shifts).tz_localize("UTC")
    account.local_clock |= (local - local.normalize()).nunique() < (utc - utc.normalize()).nunique()
    return (local if account.local_clock else utc)[codes]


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
    cell = _SHORT_YEAR.sub(lambda at: f"{at[1]} {20 if at[2] < '40' else 19}{at[2]}", cell.upper())
    cell = re.sub(r"Q([1-4])\b", lambda at: f" {3 * int(at[1]) - 2}", cell)
    cell = re.sub(r"W ?\d\d?$", r"\g<0> 1", cell)  # a week starts on its first day
    words = [word for word in re.findall(r"\d[\d:]*|[A-Z]+", cell) if not _FILLER.fullmatch(word)]
    return " ".join(word[:3] if MONTH.fullmatch(word) else word for word in words)


def _in_layouts(words: pd.Series, layouts: list[str]) -> pd.DatetimeIndex:
    """Read every cell in the layout of the first, then the rest in that of the first one left, and so on."""
    times = np.full(len(words), np.datetime64("NaT", "us"))
    while (unread := np.isnat(times)).any():
        first = words[unread].iloc[:1]
        if (layout := next((x for x in layouts if not _parse(first, x).hasnans), None)) is None:
            break
        times[unread] = _parse(words[unread], layout)
    return pd.DatetimeIndex(times)


def _is_dense(times: pd.DatetimeIndex) -> bool:
    """Whether the times fill a fair part of their span. Swapping day and month spreads them thinly."""
    steps = np.diff(np.unique(times.asi8))
    return len(steps) > 1 and steps.mean() <= 7 * np.median(steps)
