"""Series in a long table, put on one time grid. Only pandas is needed."""

import numpy as np
import pandas as pd


def align_series(
    table: pd.DataFrame,
    freq: str | int,
    *,
    id_col: str = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
) -> pd.DataFrame:
    """Give each series a row at every step from its first value to the table's last time.

    neuralforecast lines series up by position, counting back from their last rows. After this, equal positions
    are equal times. A row that was absent, or whose target was empty, gets 0 in ``available_mask`` and repeats
    the series' last values, so nothing comes from the future. A mask that the table already has is kept.
    The arguments have neuralforecast's meanings. A repeated time, or one off the grid, raises ``ValueError``.
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError("align_series takes a pandas DataFrame: convert a polars one with .to_pandas()")
    keys = [id_col, time_col]
    if absent := [name for name in (*keys, target_col) if name not in table]:
        raise ValueError(
            f"the table has no column {absent[0]!r}: name yours in id_col, time_col and target_col"
        )
    if table.empty or table[keys].isna().any(axis=None):
        raise ValueError(f"the table needs rows, each with a value in {id_col!r} and in {time_col!r}")
    grid = _grid(table[time_col], freq)
    for faulty, problem in (
        (table.duplicated(keys), "more than one row at {}: keep one, or take their mean"),
        (
            ~table[time_col].isin(grid),
            f"a row at {{}}, between two steps of {freq!r}: check freq, or resample",
        ),
    ):
        if faulty.any():
            name, time = (table.loc[faulty.to_numpy(), key].iloc[0] for key in keys)
            raise ValueError(f"series '{name}' has {problem.format(time)}")

    names = table[id_col].drop_duplicates().sort_values()
    full = table.set_index(keys).reindex(pd.MultiIndex.from_product([names, grid], names=keys))
    available = full[target_col].notna()
    if "available_mask" in full:
        available &= full.pop("available_mask").astype(float).fillna(0) != 0
    last = full.groupby(level=id_col, observed=True).ffill()
    full = full.where(available, last, axis=0).assign(available_mask=available.astype(np.float32))
    aligned = full[full[target_col].notna()].reset_index()
    if len(empty := names[~names.isin(aligned[id_col])]):
        raise ValueError(f"series '{empty.iloc[0]}' has no value in {target_col!r}: leave it out")
    return aligned


def _grid(times: pd.Series, freq: str | int) -> pd.Index:
    """Every step from the first time to the last."""
    counted = isinstance(freq, int | np.integer)
    if counted and freq > 0 and pd.api.types.is_integer_dtype(times):
        return pd.RangeIndex(times.min(), times.max() + 1, freq)
    if not counted and pd.api.types.is_datetime64_any_dtype(times):
        return pd.date_range(times.min(), times.max(), freq=freq)
    raise ValueError(
        f"{times.name!r} holds {times.dtype}, and freq is {freq!r}. Give dates (pd.to_datetime makes them) with a "
        "frequency such as 'h', or whole numbers with a positive whole step"
    )
