"""Keep values that would skew a comparison out of it, and say so.

What happens to the rows of one split never depends on a later split.
"""

import numpy as np
import pandas as pd

from cvloss_ref.data.limits import Ends
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import count, listing, quote

_NINES = (99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999)
_CODES = (
    -9.99,
    -99,
    -200,
    -999.25,
    -6999,
    -7777,
    -7999,
    -8888,
    -32768,
    -32767,
    32767,
    65535,
    -(2**31),
    2**31 - 1,
    2**32 - 1,
    1e20,
)
_WRITTEN = np.array([*_NINES, *(-nines for nines in _NINES), *_CODES])
_PLACEHOLDERS = np.union1d(_WRITTEN, _WRITTEN.astype(np.float32))
_HUGE = 1e30  # netCDF's fill value and the largest floats lie beyond
_FAR = 30  # in widths of the range of a column's usual values


def may_be_placeholder(values: np.ndarray) -> np.ndarray:
    """Which values equal a code that is in use for 'not observed'."""
    return np.isin(values, _PLACEHOLDERS) | (abs(values) >= _HUGE)


def without_missing(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Empty the cells that hold a number which the user calls missing."""
    codes = (
        pd.to_numeric(pd.Series(account.reading.missing, dtype=object), errors="coerce")
        .dropna()
        .to_numpy(float)
    )
    if not len(codes):
        return frame
    with np.errstate(over="ignore"):
        found = np.isin(frame.to_numpy(), np.union1d(codes, codes.astype(np.float32)))
    account.notes.append(
        f"Took {count(int(found.sum()), 'cell')} holding {_codes(codes)} as empty, as asked."
    )
    return frame.mask(found)


def without_placeholders(frame: pd.DataFrame, ends: Ends, account: Account) -> pd.DataFrame:
    """Empty the cells that hold a code such as −9999, where it lies far outside the column's other values.

    A code found so in one column is then a placeholder in any other whose range it lies outside, or in
    which it comes at the same times.
    """
    values = frame.to_numpy()
    suspect = may_be_placeholder(values)
    found = np.zeros(values.shape, dtype=bool)
    columns = np.flatnonzero(suspect.any(axis=0))
    for start, end in zip((0, *ends), ends, strict=False) if len(columns) else ():
        part, suspects = values[start:end, columns], suspect[start:end, columns]
        others = pd.DataFrame(values[:end, columns]).mask(suspect[:end, columns])
        low, high = others.min().fillna(0).to_numpy(), others.max().fillna(0).to_numpy()
        # A narrow range is not enough: among pressures of 1010 to 1020, 999.9 is a reading.
        room = np.max([high - low, abs(high) / 2, abs(low) / 2], axis=0)
        far = (
            (part < low - room) | (part > high + room) | ((part <= -999) & (low >= 0)) | (abs(part) >= _HUGE)
        )
        sure = suspects & far
        account.placeholders |= set(np.unique(part[sure]).tolist())
        known = np.isin(part, list(account.placeholders))
        found[start:end, columns] = known & (
            (part < low) | (part > high) | sure.any(axis=1, keepdims=True) | sure
        )
    if not found.any():
        return frame
    where = listing(frame.columns[found.any(axis=0)])
    cells = count(found.sum(), "cell")
    account.notes.append(
        f"Took {cells} holding the placeholder {_codes(values[found])} as empty, in {where}."
    )
    if (kept := np.isin(values, list(account.placeholders)) & ~found).any():
        account.notes.append(
            f"Kept {_codes(values[kept])} in {listing(frame.columns[kept.any(axis=0)])}, where it lies among the "
            "readings. If it is a placeholder there too, name it with --missing."
        )
    return frame.mask(found)


def _codes(values: np.ndarray) -> str:
    return ", ".join(f"{code:.10g}" for code in np.unique(values)[:5])


def note_oddities(frame: pd.DataFrame, ends: Ends, notes: list[str]) -> None:
    """Tell of empty cells, of rows of zeros, and of values so far out that they may decide the scores alone."""
    values, (train, val, _) = frame.to_numpy(), ends
    empty = np.isnan(values)
    for split, rows in (("validation", empty[train:val]), ("test", empty[val:])):
        if rows.all():
            raise ValueError(f"the {split} rows are all empty; keep a stretch of time that has values")
    if empty.any():
        notes.append(
            f"Masked {count(empty.sum(), 'empty cell')} ({empty.mean():.2%}) in the loss and the scores. "
            "The model's input repeats the last value before each."
        )
    zeros = ((values == 0) | empty).all(axis=1) & ((values == 0).sum(axis=1) > 1)
    if zeros.any():
        notes.append(
            f"Kept {count(zeros.sum(), 'row')} in which every value is 0, first at {frame.index[zeros.argmax()]}. "
            "If 0 means 'not observed', give --missing 0."
        )
    far = {}
    for name, column in zip(frame.columns, values.T, strict=True):
        # Distinct values, so that neither many zeros nor a repeated code sets the range.
        distinct = np.unique(column[:train][~np.isnan(column[:train])])
        low, high = np.quantile(distinct, [0.05, 0.95], method="nearest")
        distance = np.maximum(low - column, column - high)
        if np.nanmax(distance) > _FAR * (high - low):
            far[name] = int(np.nanargmax(distance))
    if far:
        name, row = next(iter(far.items()))
        notes.append(
            f"Kept values far beyond the usual range of {listing(far)}, such as {frame[name].iloc[row]:g} in "
            f"{quote(name)} at {frame.index[row]}. They may decide the scores; name any that are faults with --missing."
        )
