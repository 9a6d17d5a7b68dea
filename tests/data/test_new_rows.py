"""The data of a final model: all the rows, the times that follow, and new rows to forecast from."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.data import as_series, read_like


def test_all_rows_train_and_set_the_scale_without_their_placeholders(table):
    placed = table.copy()
    table.iloc[390, 1], placed.iloc[390, 1] = np.nan, -9999
    whole = as_series(placed, inputs="flow")[0].all_rows()
    assert (whole.ends, whole.inputs) == ((400, 400, 400), ("flow",))
    assert whole.std == pytest.approx(table.std(ddof=0).to_numpy())
    assert whole.values.numpy()[5] * whole.std + whole.mean == pytest.approx(table.iloc[5].to_numpy(), 1e-5)
    assert len(whole.windows("train", 24, 12)) == 365


HOURS = pd.date_range("2024-01-01", periods=4000, freq="h")
TIMES = {
    step: pd.date_range("1900-01-01", periods=400, freq=step)
    for step in ("7min", "D", "B", "W", "4W", "MS", "ME", "QE")
}
TIMES |= {
    "opening hours": HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17) & (HOURS.day_of_week < 5)][:400],
    "summer time": pd.date_range("2023-04-01", periods=400, tz="Europe/Berlin"),
    "steps": pd.RangeIndex(5, 2005, 5),
}


@pytest.mark.parametrize("step", TIMES)
def test_times_go_on_as_they_went_and_new_rows_find_their_place(step, table):
    table.index = TIMES[step].rename("time")
    series = as_series(table[:350])[0]
    assert list(series.next_times(50)) == list(table.index[350:])
    for start in (340, 380):
        new, first_row = read_like(series, table[start : start + 15])
        assert (first_row, len(new.values), new.observed) == (start, 15, None)


def test_new_rows_get_the_same_columns_scale_and_mending(table, write):
    table.iloc[[7, 395], 1] = -9999
    table["flag"] = np.arange(400) % 97 < 20
    form = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M"}
    series = as_series(write(table.astype(float).to_csv(**form)), inputs="flag")[0]
    last = table[-9:].astype(float)
    copy = pickle.loads(pickle.dumps(series))
    for source in (
        write(last.to_csv(**form), "new.csv"),
        last.iloc[::-1, ::-1].assign(extra=1.0).rename_axis(None),
    ):
        new, first_row = read_like(copy, source)
        assert torch.equal(new.values, series.values[-9:]) and torch.equal(new.calendar, series.calendar[-9:])
        assert (new.columns, new.inputs, first_row) == (series.columns, ("flag",), 391)
    assert read_like(series, last.drop(last.index[2]))[0].observed[2].sum() == 0


def test_new_rows_keep_to_the_local_clock_if_the_series_did(table, write):
    hours = pd.date_range("2024-02-12", periods=2400, freq="h", tz="America/New_York")
    table.index = hours[(hours.hour >= 9) & (hours.hour < 16) & (hours.day_of_week < 5)][:400]
    series = as_series(write(table.to_csv()))[0]
    assert read_like(series, write(table[-9:].to_csv()))[0].times.equals(series.times[-9:])


def test_new_rows_of_a_long_table_come_long_or_wide(table):
    long = (
        table.reset_index().melt("when", var_name="meter").assign(price=lambda rows: rows.index // 90 * 1.5)
    )
    series = as_series(long)[0]
    for source in (long[long.when >= table.index[-5]][::-1], series.frame()[-5:]):
        assert torch.equal(read_like(series, source)[0].values, series.values[-5:])


def test_new_rows_without_times_come_as_a_frame_or_an_array(table):
    series = as_series(table.reset_index(drop=True))[0]
    for source in (table[-5:], table.to_numpy()[-5:]):
        assert torch.equal(read_like(series, source)[0].values, series.values[-5:])


def test_new_rows_that_do_not_fit_are_refused(table):
    series = as_series(table)[0]
    refused = [
        (table.drop(columns="temp"), "no numbers for 'temp'"),
        (table.reset_index(drop=True), "no dates"),
        (table[::2], "step of 0 days 02:00:00"),
    ]
    for source, message in refused:
        with pytest.raises(ValueError, match=message):
            read_like(series, source)
