"""`as_series` mends what would skew a result, and says so."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.data import Series, as_series


def mended(source, **options):
    series, notes = as_series(source, **options)
    return series, " ".join(notes)


def empty_cells(series):
    return [] if series.observed is None else (~series.observed).nonzero().tolist()


def test_clean_data_is_untouched_in_every_form(table, write):
    expected = Series.from_frame(table, "t")
    long = table.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
    forms = [table.reset_index(), table.to_period(), table.convert_dtypes(), table.astype(str), expected]
    forms += [table.reset_index().convert_dtypes(dtype_backend="pyarrow"), table.to_records()]
    for source in [table, write(table.to_csv()), *forms]:
        series, notes = as_series(source)
        assert (series.fingerprint, series.columns, notes) == (expected.fingerprint, expected.columns, [])
    for source in (long, long.set_index(["unique_id", "ds"])):
        assert as_series(source)[0].fingerprint == expected.fingerprint
    for source in (table.to_numpy(), torch.tensor(table.to_numpy()), table.to_numpy().tolist()):
        assert torch.equal(as_series(source)[0].values, expected.values)


def test_the_callers_frame_is_not_changed(table):
    table.iloc[5, 1] = -9999
    table = table[::-1].assign(site="x")
    before = table.copy()
    as_series(table)
    pd.testing.assert_frame_equal(table, before)


def test_a_file_never_takes_a_named_sets_name(table, write):
    assert as_series(write(table.to_csv(), "ETTh1.csv"))[0].name == "etth1.csv"
    assert as_series(write(table.to_csv(), "weather"))[0].name == "weather (file)"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_utf8_still_gives_a_name_that_can_be_written(table, write):
    assert as_series(write(table.to_csv(), os.fsdecode(b"\xf6l.csv")))[0].name == r"\xf6l.csv"


def test_a_masked_array_keeps_its_mask(table):
    array = np.ma.array(table.to_numpy())
    array[7, 2] = np.ma.masked
    assert empty_cells(as_series(array)[0]) == [[7, 2]]


@pytest.mark.parametrize(
    ("column", "code"),
    [
        (0, -9999),
        (0, -999),
        (1, -99.9),
        (1, np.float32(-999.9)),
        (1, 999),
        (2, -200),
        (2, 65535),
        (2, 9.97e36),
    ],
)
def test_a_placeholder_is_masked_and_spares_the_scale(column, code, table):
    spread = table.iloc[:280, column].std()
    table.iloc[[20, 390], column] = float(code)
    series, notes = mended(table)
    assert empty_cells(series) == [[20, column], [390, column]]
    assert series.std[column] == pytest.approx(spread, rel=0.01)
    assert "2 cells holding the placeholder" in notes


def test_a_reading_that_equals_a_code_is_kept(table):
    table["pressure"] = np.random.default_rng(0).normal(1015, 2, 400)
    table["count"] = np.random.default_rng(0).poisson(8, 400)
    table.iloc[20] = [9999, 1.0, 400, 999.9, 99]
    assert empty_cells(as_series(table)[0]) == []


def test_test_rows_change_nothing_about_earlier_rows(table):
    table.iloc[20, 2] = 999
    changed = table.copy()
    changed.iloc[320:] += 1000
    first, second = as_series(table)[0], as_series(changed)[0]
    assert empty_cells(first) == empty_cells(second) == [[20, 2]]
    assert torch.equal(first.values[:320], second.values[:320])


def test_a_wild_value_that_is_no_known_code_is_named(table):
    table.iloc[::12, 1] = -4321
    assert "-4321 in 'temp' at 2024-01-11 00:00:00" in mended(table)[1]


def test_columns_that_training_cannot_scale_are_left_out(table):
    late = np.r_[np.zeros(300), np.full(100, 500)]
    series, notes = mended(table.assign(late=late, new=np.where(late, 1.0, np.nan), row=np.arange(400)))
    assert series.columns == ("load", "temp", "flow")
    for note in ("'late': constant in the training", "'new': no value in the training", "'row': a clock"):
        assert note in notes


@pytest.mark.parametrize("step", ["10min", "h", "D", "W", "MS", "QS", 0.1, 5])
def test_a_gap_becomes_masked_rows(step, table):
    dated = isinstance(step, str)
    times = pd.date_range("1990-01-01", periods=400, freq=step) if dated else np.arange(400) * step
    table.index = pd.Index(times, name="time")
    series, notes = mended(table.drop(table.index[100:103]))
    assert empty_cells(series) == [[row, column] for row in (100, 101, 102) for column in range(3)]
    assert f"3 empty rows into gaps in time; the longest runs from {table.index[99]}" in notes
    if step not in ("MS", "QS"):
        assert torch.equal(series.calendar, as_series(table)[0].calendar)


@pytest.mark.parametrize(
    ("step", "cycle"), [("15min", 96), ("h", 24), ("D", 7), ("B", 5), ("W", 52), ("MS", 12)]
)
def test_the_cycle_follows_the_step_and_weekends_are_no_gaps(step, cycle, table):
    series = as_series(table.set_axis(pd.date_range("1990-01-01", periods=400, freq=step)))[0]
    assert (series.cycle, len(series.values), series.observed) == (cycle, 400, None)


def test_opening_hours_summer_time_and_jitter_are_no_gaps(table):
    hours = pd.date_range("2024-01-01", periods=3000, freq="h")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, 400), unit="s")
    days = pd.date_range("2024-01-01", periods=400, tz="Europe/Berlin")
    for times in (hours[(hours.hour >= 9) & (hours.hour < 17)][:400], table.index + jitter, days):
        series = as_series(table.set_axis(times))[0]
        assert (len(series.values), series.observed) == (400, None)


def test_repeated_times_are_merged(table):
    expected = as_series(table)[0].values
    series, notes = mended(pd.concat([table, table]))
    assert torch.equal(series.values, expected)
    assert "400 rows with a repeated time" in notes
    split = pd.concat([table.drop(table.index[9]), table[9:10] - 1, table[9:10] + 1])
    series, notes = mended(split)
    assert torch.allclose(series.values, expected)
    assert "by their mean" in notes


def test_what_cannot_be_mended_is_refused(table):
    random_times = pd.to_datetime(np.random.default_rng(0).integers(1.6e9, 1.7e9, 400), unit="s")
    refused = [
        (pd.concat([table, table + 1]), "different values at 400 times.*--keys"),
        (table.set_axis([table.index[0]] * 400), "different values at 1 time"),
        (table.set_axis(random_times), "not evenly spaced"),
        (table.rename({table.index[0]: pd.Timestamp("1970-01-01")}), "missing; the longest runs from 1970"),
        (table.drop(table.index[275:325]), "validation rows are all empty"),
        (table[["load"]], "1 usable variable.*at least 2"),
        (table.to_numpy()[:, 0], "1 usable variable"),
        (table.assign(temp=1, flow="x"), "1 usable variable.*'flow'.*'temp'"),
        (table * np.nan, "every cell of the data is empty"),
        (table[:200], "has 200 rows, and horizon 24 with lookback 96 needs at least 240"),
        (table * 1e-200, "too far from its training rows' scale"),
        (table[:0], "no rows"),
        (np.zeros((2, 2, 2, 2)), r"\[rows, variables\]"),
        (np.broadcast_to(0.0, (2_000_001, 2)), "limit of 2,000,000 rows"),
        (table.to_numpy(complex), "no column holds numbers"),
    ]
    for source, message in refused:
        with pytest.raises(ValueError, match=message):
            as_series(source, lookback=96, horizon=24)
