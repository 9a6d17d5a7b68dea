"""`align_series` needs only pandas. test_frameworks.py shows what it does for neuralforecast."""

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.integrations.alignment import align_series

TABLE = pd.DataFrame({"unique_id": list("baaabb"), "ds": [1, 0, 2, 3, 2, 4], "y": [5, 1, np.nan, 3, 6, 7]})


def test_gaps_and_ends_repeat_the_past_and_are_masked():
    aligned = align_series(TABLE.assign(price=[10, 20, 30, 40, np.nan, 60]), 1)
    expected = {
        "unique_id": list("aaaaabbbb"),
        "ds": [0, 1, 2, 3, 4, 1, 2, 3, 4],
        "y": [1.0, 1, 1, 3, 3, 5, 6, 6, 7],
        "price": [20, 20, 30, 40, 40, 10, np.nan, 10, 60],  # an empty cell in an observed row is the user's
        "available_mask": [1.0, 0, 0, 1, 0, 1, 1, 0, 1],
    }
    pd.testing.assert_frame_equal(aligned, pd.DataFrame(expected), check_dtype=False)


@pytest.mark.parametrize("mask", [[1, 1, 1, 0, 1, 1], [True, True, True, False, True, True]])
def test_a_mask_is_kept_and_the_table_left_alone(mask):
    table = TABLE.assign(available_mask=mask).rename(columns={"unique_id": "shop", "ds": "day", "y": "sales"})
    before = table.copy()
    aligned = align_series(table, 1, id_col="shop", time_col="day", target_col="sales")
    assert aligned.available_mask.tolist() == [1, 0, 0, 0, 0, 1, 1, 0, 1]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("freq", ["15min", "h", "D", "B", "W-TUE", "MS"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    "ids", [list("abc"), [3, 10, 20], pd.Categorical(list("abc"), list("abcd"))], ids=str
)
def test_any_rows_of_a_full_table_go_back_to_their_places(freq, zone, ids):
    times = pd.date_range("2024-03-30", periods=40, freq=freq, tz=zone)  # across a change of the clocks
    full = pd.MultiIndex.from_product([ids, times], names=["unique_id", "ds"]).to_frame(index=False)
    full = full.assign(y=np.arange(120, dtype=np.float32), colour="red")
    kept = (np.random.default_rng(0).random(120) < 0.6) | (full.index % 40 == 0) | (full.index == 39)
    aligned = align_series(full[kept].sample(frac=1, random_state=0), freq)
    pd.testing.assert_frame_equal(
        aligned, full.assign(y=full.y.where(kept).ffill(), available_mask=kept.astype("float32"))
    )
    pd.testing.assert_frame_equal(align_series(aligned, freq), aligned)


@pytest.mark.parametrize(
    ("table", "freq", "message"),
    [
        (pd.concat([TABLE, TABLE[2:3]]), 1, "series 'a' has more than one row at 2"),
        (TABLE, 2, "series 'b' has a row at 1, between two steps of 2"),
        (TABLE.assign(ds=pd.to_datetime(TABLE.ds, unit="h")), "D", "between two steps of 'D'"),
        (TABLE.assign(y=TABLE.y.where(TABLE.unique_id == "a")), 1, "series 'b' has no value"),
        (TABLE.assign(ds="2024-01-01"), "D", "pd.to_datetime"),
        (TABLE, "h", "whole numbers with a positive whole step"),
        (TABLE, 0, "whole numbers with a positive whole step"),
        (TABLE.assign(ds=pd.NaT), "h", "each with a value"),
        (TABLE[:0], 1, "needs rows"),
        (TABLE.drop(columns="y"), 1, "no column 'y'"),
    ],
)
def test_a_table_that_has_no_grid_is_refused(table, freq, message):
    with pytest.raises(ValueError, match=message):
        align_series(table, freq)
