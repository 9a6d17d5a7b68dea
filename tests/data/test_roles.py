"""Which columns are the time, the keys, the targets and the inputs: by default, and as the user says."""

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.data import as_folds, as_series, read_table

RNG = np.random.default_rng(0)


def panel(table):
    """Two shops, each with the table's three measures."""
    shops = {"north": table, "south": table[::-1].set_axis(table.index)}
    return pd.concat(shops, names=["shop"]).reset_index()


def test_inputs_are_read_and_never_scored_in_any_fold(table):
    table.iloc[30, 0] = np.nan
    for series in as_folds(table.assign(open=table.temp > 0), 2, inputs=["temp", "open"])[0]:
        assert (series.targets, series.inputs) == (("load", "flow"), ("temp", "open"))
        batch = series.training_rows().windows("train", 24, 12)[torch.tensor([0])]
        assert batch.mask[0].sum(0).tolist() == [11, 0, 12, 0]
        assert batch.history[0, :, 1].numpy() * series.std[1] + series.mean[1] == pytest.approx(
            table.temp[:24], 1e-4
        )
    assert as_series(table, inputs="temp")[0].fingerprint != as_series(table)[0].fingerprint


def test_the_description_names_every_column_and_the_times_of_each_split(table, write):
    path = write(table.assign(site="x", rain=table.temp**2, spare=table.flow).to_csv(), "Plant.csv")
    series = as_series(path, targets=["load", "temp", "rain"], inputs="flow")[0]
    assert series.title == "Plant.csv" and series.describe(most=2) == {
        "Time": "'when'",
        "Step": "1 hour",
        "Keys": "none",
        "Targets": "'load', 'temp' and 1 more",
        "Inputs": "'flow'",
        "Left out": "'site': not numbers; 'spare': not among the targets or inputs",
        "Training": "2024-01-11 00:00:00 to 2024-01-22 15:00:00 (280 rows)",
        "Validation": "2024-01-22 16:00:00 to 2024-01-24 07:00:00 (40 rows)",
        "Test": "2024-01-24 08:00:00 to 2024-01-27 15:00:00 (80 rows)",
    }
    assert as_series(table.to_numpy())[0].describe()["Test"] == "row 321 to 400 (80 rows)"


def test_a_long_tables_targets_are_its_measures_or_its_series(table):
    series = as_series(panel(table), keys="shop", targets="load", inputs="temp")[0]
    assert (series.targets, series.inputs) == (("north load", "south load"), ("north temp", "south temp"))
    assert as_series(panel(table), targets="flow")[0].columns == ("north", "south")
    assert as_series(panel(table), targets=["north load", "south flow"])[0].variables == 2


def test_a_series_takes_targets_and_inputs_as_its_source_does(table):
    table.iloc[20, 2] = 999
    table.iloc[270, 2] = 998  # makes 999 a reading, but only in the latest fold
    first, second = (as_folds(source, 2, inputs="load")[0] for source in (table, as_series(table)[0]))
    assert [series.fingerprint for series in first] == [series.fingerprint for series in second]
    assert second[0].observed is None and not second[1].observed[20, 2]


def test_a_named_set_takes_targets_and_inputs():
    folds = as_folds("appliances", 2, targets=["T1", "T2"], inputs="T_out")[0]
    assert (folds[1].name, folds[1].targets, folds[1].inputs) == ("appliances", ("T1", "T2"), ("T_out",))


CLOCKS = {
    "hour in another zone": lambda t: (t.hour + 5) % 24,
    "weekday": lambda t: t.day_of_week + 1,
    "weekend": lambda t: t.day_of_week // 5,
    "day of the month": lambda t: t.day,
    "week": lambda t: t.isocalendar().week.to_numpy(int),
    "hours and minutes": lambda t: t.hour * 100,
    "compact date": lambda t: t.strftime("%Y%m%d").astype(int),
    "Unix time": lambda t: (t - pd.Timestamp(0)).total_seconds(),
    "decimal year": lambda t: np.round(2024 + (t.day_of_year + t.hour / 24) / 366, 5),
    "counter that starts again": lambda t: np.arange(len(t)) % 50,
    "rounded days": lambda t: np.round(np.arange(len(t)) / 24, 3),
    "countdown": lambda t: -np.arange(len(t)) // 7,
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_clock_is_not_forecast_whatever_its_name_unless_asked_for(clock, table):
    table = table.assign(x=CLOCKS[clock](table.index)).drop(table.index[100:103])
    assert as_series(table)[0].columns == ("load", "temp", "flow")
    assert as_series(table, inputs="x")[0].inputs == ("x",)


def test_readings_that_are_regular_or_whole_stay(table):
    rows = np.arange(400)
    table = table.assign(
        rare=RNG.poisson(0.05, 400),
        switch=RNG.integers(0, 2, 400),
        wave=np.round(5 * np.sin(rows * np.pi / 12)),
        meter=RNG.poisson(0.3, 400).cumsum(),
        people=np.round(3.1e8 * 1.0001**rows + RNG.normal(0, 500, 400)),
        rain_so_far=np.r_[np.zeros(50), 1:30, np.zeros(90), 1:20, np.zeros(212)],
        hour=RNG.uniform(0, 12, 400),
    )
    for source in (table, table.reset_index(drop=True)):
        assert as_series(source)[0].columns == tuple(table)


def test_keys_are_not_forecast_and_covariates_are_no_keys(table):
    assert as_series(table.assign(orderID=RNG.permutation(400)))[0].variables == 3
    long = pd.concat([table[["load"]][:100] % 30 + shop for shop in range(40)], keys=range(40), names=["x"])
    long = long.reset_index().assign(offer=RNG.integers(0, 2, 4000), sky=RNG.choice(["sun", "rain"], 4000))
    series = as_series(long.assign(area=long.x * 1.5), inputs="offer")[0]
    assert (series.account.keys, len(series.inputs)) == (("x",), 40)
    assert series.targets == tuple(f"{shop} load" for shop in range(40))


def test_dates_in_parts_under_any_names(table):
    parts = {"Jahr": "year", "Monat": "month", "Tag": "day", "Stunde": "hour"}
    frame = table.assign(**{name: getattr(table.index, part) for name, part in parts.items()})
    frame = frame.reset_index(drop=True)
    assert as_series(frame)[0].columns == tuple(table)
    with pytest.raises(ValueError, match=r"counts down.*--time"):
        as_series(frame[::-1])
    assert as_series(frame[::-1], time=list(parts))[0].fingerprint == as_series(table)[0].fingerprint


def test_a_year_beside_its_months_is_no_long_table(table):
    months = pd.date_range("1990-01-01", periods=400, freq="MS")
    frame = table.reset_index(drop=True).assign(Jahr=months.year, Monat=months.month)
    with pytest.raises(ValueError, match=r"'Jahr'.*--time"):
        as_series(frame)
    with pytest.raises(ValueError, match=r"'Jahr' may be a part of the time"):
        as_series(frame, time="Monat")
    assert as_series(frame, time=["Jahr", "Monat"])[0].times.equals(months)


def test_where_a_count_may_be_the_time_the_reader_stops_and_the_option_settles_it(table):
    expected = as_series(table)[0].values
    steps = table.reset_index(drop=True).assign(n=np.arange(400))
    long = steps.melt("n", var_name="what")
    halves = table.set_axis(pd.date_range("2024-01-01", periods=400, freq="30min"))
    periods = halves.assign(day=halves.index.normalize(), SP=np.arange(400) % 48 + 1).reset_index(drop=True)
    for source, time in [(steps[::-1], "n"), (long, "n"), (periods, ["day", "SP"])]:
        with pytest.raises(ValueError, match="--time"):
            as_series(source)
        assert torch.equal(as_series(source, time=time)[0].values, expected)
    assert as_series(periods, time=["day", "SP"])[0].times.equals(halves.index)
    assert torch.equal(as_series(long, keys="what")[0].values, expected)


def test_options_settle_what_the_file_cannot(write):
    days = write("date,a,b\n01/02/2024,1,2\n02/02/2024,3,M\n03/02/2024,5,-1\n")
    frame = read_table(days, time_format="day-first", missing="M")
    assert frame.index.day.tolist() == [1, 2, 3] and frame.b.isna().tolist() == [False, True, False]
    assert read_table(days, time_format="month-first", missing="M").index.month.tolist() == [1, 2, 3]
    marks = write("a\tb\n1.234\t2\n987\t3\n")
    assert [read_table(marks, decimal=mark).a[0] for mark in ".,"] == [1.234, 1234]


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"time": "When"}, "--time names 'When', and the columns are 'when', 'load'"),
        ({"keys": ["shop"]}, "--keys names 'shop'"),
        ({"targets": ["load", "Temp"]}, "--targets names 'Temp'"),
        ({"inputs": "site"}, "'site' cannot be a target or an input: not numbers"),
        ({"targets": "load", "inputs": "temp"}, "1 usable variable to forecast"),
        ({"targets": ["load", "temp"], "inputs": "temp"}, "'temp' is named twice"),
        ({"time_format": "european"}, "--time-format must be"),
        ({"time_format": "%Q"}, "bad directive in format"),
        ({"decimal": ";"}, "--decimal must be"),
        ({"skip": -1}, "skip must be"),
    ],
)
def test_a_wrong_option_is_refused(reading, message, table, write):
    with pytest.raises(ValueError, match=message):
        as_series(write(table.assign(site="x").to_csv()), **reading)
