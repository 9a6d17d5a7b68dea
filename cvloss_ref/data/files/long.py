"""The long layout: one row for each series at each time, as in `unique_id, ds, y`."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.files.cells import part_of_time
from cvloss_ref.data.files.numbers import as_floats, bad_cell
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import listing, quote

KEY_NAME = re.compile(r"(?i:(.*[_ ])?id|series|variable|sensor|station|store|item)|.*[a-z]I[Dd]")
_PERIODS_OF_A_DAY = (24, 25, 48, 50, 96)  # 25 and 50 where summer time ends
_MOST_CANDIDATES = 8


def is_long(names: Iterable[object]) -> bool:
    """Whether one of the names says for certain that its column names the series."""
    return any(str(name).strip().lower() == "unique_id" for name in names)


def find_keys(cells: pd.DataFrame, times: pd.Index, account: Account) -> tuple[str, ...]:
    """The columns that name each row's series: those given, or the fewest that tell repeated times apart."""
    if account.keys or times.nunique() > 0.9 * len(times):
        return account.keys
    moments, codes, sure = pd.factorize(times)[0], {}, set()
    for name in cells.columns.difference(account.reading.variables, sort=False):
        column, distinct = pd.factorize(cells[name])
        if 1 < len(distinct) <= len(cells) / 2:
            numbers = as_floats(pd.Series(distinct)).dropna()
            if len(numbers) < len(distinct) / 2 or KEY_NAME.fullmatch(name):
                sure.add(name)
            if name in sure or not any(numbers % 1):
                codes[name] = column

    def filled(names: list[str]) -> tuple[float, float]:
        """With these keys, the share of rows that are no repeats, and the share of the wide table filled."""
        series = pd.Series(moments).groupby([0 * moments, *(codes[name] for name in names)]).ngroup()
        distinct = len(pd.unique(series * len(times) + moments))
        return distinct / len(times), distinct / (series.max() + 1) / (moments.max() + 1)

    # Each value of a key occurs at nearly every time. Drop what is not needed, the least likely first.
    keys = sorted(codes, key=lambda name: (round(filled([name])[1], 1), name in sure))[-_MOST_CANDIDATES:]
    most = filled(keys)[0]
    for name in list(keys):
        if filled(fewer := [key for key in keys if key != name])[0] >= most - 0.02:
            keys = fewer
    if most < 0.95 or filled(keys)[1] < (0.15 if sure.issuperset(keys) else 0.5):
        return ()  # enough columns of readings tell rows apart too, but only by chance
    for name in set(keys) - sure:
        periods = cells[name].nunique() in _PERIODS_OF_A_DAY and times.dtype.kind == "M"
        if periods or part_of_time(name) or as_floats(cells[name]).between(1800, 2100).all():
            raise ValueError(
                f"{quote(name)} may be a part of the time, or a key; add it to --time or to --keys"
            )
    return tuple(name for name in cells.columns if name in keys)


def to_wide(numbers: pd.DataFrame, keys: pd.DataFrame, account: Account) -> pd.DataFrame:
    """One column for each series and measure, in order of appearance. A repeated time stays a repeated row."""
    for _, key in keys.items():
        if key.hasnans:
            raise bad_cell(key, key.isna(), "names no series; give the row its name, or remove it")
    first, *others = (key.astype(str).str.strip() for _, key in keys.items())
    moment, times = pd.factorize(numbers.index, sort=True)
    series, names = _series(first.str.cat(others, sep="/") if others else first, moment, account.notes)
    repeat = pd.Series(moment).groupby(moment * len(names) + series).cumcount().to_numpy()
    row, rows = pd.factorize(moment * (repeat.max() + 1) + repeat, sort=True)
    limits.check_size(len(rows), len(names) * numbers.shape[1])
    wide = np.full((len(rows), len(names), numbers.shape[1]), np.nan)
    wide[row, series] = numbers.to_numpy()
    columns = names if numbers.shape[1] == 1 else [f"{a} {b}" for a in names for b in numbers.columns]
    account.measures = dict(zip(columns, list(numbers.columns) * len(names), strict=True))
    account.notes.append(f"Read the long layout: {len(names)} series named by {listing(keys.columns)}.")
    index = times[rows // (repeat.max() + 1)].rename(numbers.index.name)
    return pd.DataFrame(wide.reshape(len(rows), -1), index, list(columns))


def _series(ids: pd.Series, moment: np.ndarray, notes: list[str]) -> tuple[np.ndarray, pd.Index]:
    """Each row's series, and their names. Two spellings of a name are one series unless they share a time."""
    series, names = pd.factorize(ids)
    plain = pd.Index([unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names])
    joined = pd.factorize(plain)[0][series]
    slots = moment * len(names)
    if plain.is_unique or len(np.unique(slots + joined)) < len(np.unique(slots + series)):
        return series, names
    notes.append(f"Took {listing(names[plain.duplicated()])} as other spellings of a series' name.")
    return joined, names[~plain.duplicated()]
