"""Find the columns that say when each row was measured."""

import re

import numpy as np
import pandas as pd

from cvloss_ref.data.files import dates
from cvloss_ref.data.files.cells import CLOCK, column_kind
from cvloss_ref.data.files.long import find_keys, is_long
from cvloss_ref.data.files.numbers import as_floats, sample
from cvloss_ref.data.files.times import DATE_NAME, in_order, part_of_time, without_span_ends
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import quote

_STEP_NAME = re.compile(r"t|(time.?)?(step|idx|index)|period|year|month|week|day|hour|(unnamed: \d+)?", re.I)
_YEAR_OR_CLOCK = re.compile(r"(?<!\d)(19|20)\d\d|\d:\d\d")
_DATES_IN_PARTS = ("year month day", "year doy", "year week", "year month", "year quarter", "month day")
_LONGEST_CLOCK = 60  # a count that starts again sooner may be a day, a week or a minute


def is_time_name(name: object) -> bool:
    """Whether a column of numbers with this name may hold times or a count of steps."""
    return bool(DATE_NAME.fullmatch(str(name)) or _STEP_NAME.fullmatch(str(name)))


def time_columns(cells: pd.DataFrame, account: Account) -> list[str]:
    """The column of times, or the columns of their parts from the largest down. Dates come before counts."""
    if is_long(cells.columns) and (ds := [name for name in cells.columns if name.lower() == "ds"]):
        return ds[:1]
    taken = {*account.keys, *account.reading.variables}
    samples = {
        name: sample(cells[name]) for name in cells.select_dtypes(exclude="number") if name not in taken
    }
    timed = [name for name, some in samples.items() if column_kind(without_span_ends(some)) == "time"]
    clocks = [name for name in timed if CLOCK.fullmatch(without_span_ends(samples[name])[0].strip())]
    names = sorted((name for name in cells.columns if name not in taken), key=lambda x: not is_time_name(x))
    parts = {part_of_time(name): name for name in reversed(names)}
    dated = [name for name in timed if name not in clocks] or [x for x in names if _holds_dates(cells[x])]
    if dated:
        date = [max(dated, key=lambda name: (name.lower() == "ds", cells[name].nunique()))]
    else:
        unread = [
            name for name, some in samples.items() if name not in clocks and _looks_like_times(name, some)
        ]
        date = _date_in_parts(cells, names, parts) or unread[:1]
    if not date:
        return _count_of_steps(cells, names, account) or clocks[:1]
    clock = clocks[:1] or (
        [parts[x] for x in ("hour", "minute", "second") if x in parts] if "hour" in parts else []
    )
    has_clock = any(re.search(r"[1-9]\d?:|:\d?[1-9]", cell) for cell in samples.get(date[0], []))
    return (
        date
        if has_clock or not cells.duplicated(date).any()
        else [*date, *(x for x in clock if x not in date)]
    )


def _holds_dates(column: pd.Series) -> bool:
    """Whether numbers stand for dates. Their name must say so, or else their even steps."""
    name, head = str(column.name), as_floats(column.iloc[:200]).dropna().to_numpy()
    named = bool(DATE_NAME.fullmatch(name))
    if not len(head) or dates.from_numbers(head, serial=named or in_order(head)) is None:
        return False
    values = as_floats(column).dropna().to_numpy()
    if len(values) < 0.9 * len(column) or dates.from_numbers(values, serial=True) is None:
        return False
    return named or _is_even(values, 0.7)


def _looks_like_times(name: str, some: list[str]) -> bool:
    """Whether a column's cells vary, and hold a year or a clock time, or digits under a time's name."""
    if all(re.fullmatch(r"[-+]?[\d.,]*", cell.strip()) for cell in some):
        return False
    sign = re.compile(r"\d") if DATE_NAME.fullmatch(name) else _YEAR_OR_CLOCK
    return len(set(some)) > 5 and sum(bool(sign.search(cell)) for cell in some) > 0.9 * len(some)


def _date_in_parts(cells: pd.DataFrame, names: list[str], parts: dict[str | None, str]) -> list[str]:
    """Columns named as a date's parts. Under other names, a year and the month, day and hour that follow it."""
    for wanted in map(str.split, _DATES_IN_PARTS):
        if all(part in parts for part in wanted):
            return [parts[part] for part in wanted]
    for place in map(cells.columns.get_loc, names):
        found: list[str] = []
        for name, (low, high) in zip(
            cells.columns[place:], [(1800, 2100), (1, 12), (1, 31), (0, 24)], strict=False
        ):
            values = as_floats(cells[name])
            if not values.isin(range(low, high + 1)).all() or (found and not cells.duplicated(found).any()):
                break
            found.append(name)
        if len(found) > 1 and in_order(
            cells[found].apply(as_floats).to_numpy() @ 100.0 ** -np.arange(len(found))
        ):
            return found
    return []


def _count_of_steps(cells: pd.DataFrame, names: list[str], account: Account) -> list[str]:
    """A column that counts years or steps, once or for each series."""
    for name in names:
        named = is_time_name(name)
        if not named and not in_order(as_floats(cells[name].iloc[:10_000]).dropna().to_numpy()):
            continue
        values = as_floats(cells[name]).dropna().to_numpy()
        distinct = np.unique(values)
        if len(values) < 0.9 * len(cells) or not (_is_even(values, 0.9) or DATE_NAME.fullmatch(name)):
            continue
        named = named or bool(np.isin(distinct, range(1800, 2101)).all())
        if len(distinct) > len(values) / 2:
            found, doubt = in_order(values), values[0] > values[-1]  # the rows may be newest first
        elif len(distinct) > _LONGEST_CLOCK or (named and part_of_time(name) in (None, "year")):
            found = doubt = bool(find_keys(cells.drop(columns=name), pd.Index(cells[name]), account))
        else:
            continue
        if found and (named or account.keys):
            return [name]
        if found and doubt:
            raise ValueError(
                f"the column {quote(name)} counts down or starts again, so it may be the time; name the time with "
                "--time, or give '--time none' to take the rows as they come"
            )
    return []


def _is_even(values: np.ndarray, share: float) -> bool:
    steps = np.diff(np.unique(values))
    return len(steps) > 2 and np.isclose(steps, np.median(steps), rtol=1e-3, atol=0).mean() > share
