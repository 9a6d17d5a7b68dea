"""Keep values and columns that would skew a comparison out of it, and say so.

What happens to the rows of one split never depends on a later split.
"""

import numpy as np
import pandas as pd

from cvloss_ref.data.limits import Ends
from cvloss_ref.data.wording import count, listing, quote

_NINES = (99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999)
_CODES = (
    -99,
    -200,
    -999.25,
    -7777,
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


def without_placeholders(frame: pd.DataFrame, ends: Ends, notes: list[str]) -> pd.DataFrame:
    """Empty the cells that hold a code such as −9999, where it lies far outside the column's other values."""
    values = frame.to_numpy()
    found = np.zeros(values.shape, dtype=bool)
    for j, column in enumerate(values.T):
        huge = abs(column) >= _HUGE
        suspect = may_be_placeholder(column)
        for start, end in zip((0, *ends), ends, strict=False) if suspect.any() else ():
            rest = column[:end][~suspect[:end] & ~np.isnan(column[:end])]
            part = column[start:end]
            low, high = (rest.min(), rest.max()) if len(rest) else (0.0, 0.0)
            # A narrow range is not enough: among pressures of 1010 to 1020, 999.9 is a reading.
            room = max(high - low, abs(high) / 2, abs(low) / 2)
            below = (part < low - room) | ((part < 0) & (low >= 0) & (part <= -999))
            above = part > high + room
            found[start:end, j] = suspect[start:end] & (below | above | huge[start:end])
    if not found.any():
        return frame
    codes = ", ".join(f"{code:.10g}" for code in np.unique(values[found])[:5])
    where = listing(frame.columns[found.any(axis=0)])
    notes.append(f"Took {count(found.sum(), 'cell')} holding the placeholder {codes} as empty, in {where}.")
    return frame.mask(found)


def usable_columns(frame: pd.DataFrame, ends: Ends, notes: list[str]) -> np.ndarray:
    """Which columns to keep: not those that the training rows cannot scale, or that only count the rows."""
    train = frame.iloc[: ends[0]]
    steps = train.diff()
    empty, constant = train.count() == 0, train.max() == train.min()
    least, most = steps.min(), steps.max()
    counter = ~constant & (steps.count() > 10) & (most - least <= 1e-6 * most.abs())
    reasons = {
        "with no value in the training rows": empty,
        "constant in the training rows": constant,
        "that only counts the rows": counter,
    }
    for reason, chosen in reasons.items():
        if chosen.any():
            notes.append(f"Left out each column {reason}: {listing(frame.columns[chosen])}.")
    return ~(empty | constant | counter).to_numpy()


def note_oddities(frame: pd.DataFrame, ends: Ends, notes: list[str]) -> None:
    """Tell of empty cells, and of values so far out that they may decide the scores alone."""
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
            f"{quote(name)} at {frame.index[row]}. They may decide the scores; empty any that are faults."
        )
