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
    (owners, names), steps = pd.factorize(table[id_col], sort=True), grid.get_indexer(table[time_col])
    places = pd.Index(owners * len(grid) + steps)
    for faulty, problem in (
        (steps < 0, f"a row at {{}}, between two steps of {freq!r}: check freq, or resample"),
        (places.duplicated(), "more than one row at {}: keep one, or take their mean"),
    ):
        if faulty.any():
            name, time = (table[key].iloc[faulty.argmax()] for key in keys)
            raise ValueError(f"series '{name}' has {problem.format(time)}")

    full = table.drop(columns=keys).set_axis(places).reindex(range(len(names) * len(grid)))
    owners, steps = np.divmod(full.index.to_numpy(), len(grid))
    available = full[target_col].notna()
    if "available_mask" in full:
        available &= full.pop("available_mask").astype(float).fillna(0) != 0
    full = full.where(available, full.groupby(owners).ffill(), axis=0)
    begun = full[target_col].notna().to_numpy()
    if len(empty := names[~begun[steps == len(grid) - 1]]):
        raise ValueError(f"series '{empty[0]}' has no value in {target_col!r}: leave it out")
    full.insert(0, id_col, names.take(owners))
    full.insert(1, time_col, grid.take(steps))
    return full.assign(available_mask=available.astype(np.float32))[begun].reset_index(drop=True)


def _grid(times: pd.Series, freq: str | int) -> pd.Index:
    """Every step from the first time to the last."""
    counted = isinstance(freq, int | np.integer)
    if counted and int(freq) > 0 and pd.api.types.is_integer_dtype(times):
        return pd.RangeIndex(times.min(), times.max() + 1, freq)
    if not counted and pd.api.types.is_datetime64_any_dtype(times):
        return pd.date_range(times.min(), times.max(), freq=freq)
    raise ValueError(
        f"{times.name!r} holds {times.dtype}, and freq is {freq!r}. Give dates (pd.to_datetime makes them) with a "
        "frequency such as 'h', or whole numbers with a positive whole step"
    )
