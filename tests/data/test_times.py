"""Times in a file are read or refused. Were they passed over, the rows could train in any order."""

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.data import as_series, read_table


def every(step, table, start="1990-01-01"):
    return table.set_axis(pd.date_range(start, periods=len(table), freq=step, name="when"))


def assert_read(path, table, **reading):
    frame = read_table(path, **reading)
    assert (list(frame.index), list(frame.columns)) == (list(table.index), list(table.columns))
    np.testing.assert_allclose(frame, table)


@pytest.mark.parametrize(
    ("step", "form"),
    [
        ("h", "%Y-%m-%d %H"),
        ("h", "%Y-%m-%dT%H"),
        ("h", "%Y%m%d %H%M"),
        ("h", "%Y%m%d:%H%M"),
        ("h", "%Y-%m-%d_%H-%M-%S"),
        ("h", "%Y年%m月%d日 %H:%M"),
        ("h", "%d.%m.%Y %H.%M"),
        ("h", "%d/%m/%Y %Hh%M"),
        ("h", "%B %d, %Y %I:%M %p"),
        ("D", "%d%b%Y"),
        ("D", "%b-%d-%y"),
        ("h", "%m/%d/%Y %I:%M:%S.%f %p"),
        ("W-MON", "%G-W%V"),
        ("W-MON", "%G%V"),
        ("MS", "%YM%m"),
        ("MS", "%m-%Y"),
        ("MS", "%Y %b"),
    ],
)
def test_rarer_spellings(step, form, table, write):
    table = every(step, table)
    assert_read(write(table[::-1].rename_axis("date").to_csv(date_format=form)), table)


@pytest.mark.parametrize("form", ["Q{0.quarter} {0.year}", "{0.year} Q{0.quarter}"])
def test_quarters(form, table, write):
    table = every("QS", table[:100])
    assert_read(write(table[::-1].rename(form.format).to_csv()), table)


@pytest.mark.parametrize("form", ["%a %b %d %H:%M:%S %Y", "%H:%M on %d/%m/%Y", "%y.%j %H:%M"])
def test_times_in_an_unknown_layout_are_refused_and_read_with_their_format(form, table, write):
    path = write(table[::-1].to_csv(date_format=form))
    with pytest.raises(ValueError, match=r"line 2, column 'when'.*is not a time.*--time-format"):
        read_table(path)
    assert_read(path, table, time_format=form)
    assert read_table(path, time="none").to_numpy() == pytest.approx(table[::-1].to_numpy())


def test_labels_are_no_times(table, write):
    table = table.reset_index(drop=True)
    labelled = table.rename("sample {}".format).assign(source="survey of 2020", day="Monday")
    assert_read(write(labelled.to_csv()), table)


PARTS = {
    "month": ("MS", lambda t: {"Year": t.year, "Month": t.month}),
    "month's name": ("MS", lambda t: {"Year": t.year, "Month": t.month_name()}),
    "quarter": ("QS", lambda t: {"year": t.year, "quarter": t.quarter}),
    "week": ("W-MON", lambda t: {"year": t.strftime("%G"), "week": t.strftime("%V")}),
    "short names": ("h", lambda t: {"YEAR": t.year, "MO": t.month, "DY": t.day, "HR": t.hour}),
}


@pytest.mark.parametrize("form", PARTS)
def test_the_parts_of_a_date_are_no_variables(form, table, write):
    step, parts = PARTS[form]
    table = every(step, table)
    assert_read(write(table.assign(**parts(table.index))[::-1].to_csv(index=False)), table)


def test_a_loggers_drifting_unix_time_under_any_name(table, write):
    table.index += pd.to_timedelta(np.random.default_rng(0).integers(0, 20, 400), unit="s")
    seconds = (table.index - pd.Timestamp(0)).total_seconds()
    assert_read(write(table.assign(logged=seconds)[::-1].to_csv(index=False)), table)


def test_years_under_any_name(table, write):
    table = table[:60].set_axis(pd.RangeIndex(1960, 2020, name="Jahr"))
    assert_read(write(table[::-1].to_csv()), table)


@pytest.mark.parametrize("form", ["%b-%y", "%m/%d/%y", "%d-%b-%y"])
def test_two_digit_years_before_1969(form, table, write):
    table = every("MS", table, "1949-01-01")
    assert_read(write(table.to_csv(date_format=form)), table)


@pytest.mark.parametrize("dash", ["-", " - "])
def test_a_span_of_the_clock_counts_from_its_start(dash, table, write):
    spans = table.index.strftime(f"%H:%M{dash}") + table.index.shift(1).strftime("%H:%M")
    assert_read(write(table.assign(span=spans).to_csv(date_format="%Y-%m-%d")), table)
    assert_read(write(table.set_axis(table.index.strftime("%d.%m.%Y ") + spans).to_csv()), table)
    starts, ends = (table.index.shift(by).strftime("%d.%m.%Y %H:%M") for by in (0, 1))
    assert_read(write(table.set_axis(starts + dash + ends).to_csv()), table)


def test_opening_hours_with_offsets_have_no_gaps_after_a_change_of_clocks(table, write):
    hours = pd.date_range("2024-02-12", periods=2400, freq="h", tz="America/New_York")
    table.index = hours[(hours.hour >= 9) & (hours.hour < 16) & (hours.day_of_week < 5)][:400]
    assert as_series(write(table.to_csv()))[0].fingerprint == as_series(table)[0].fingerprint


@pytest.mark.parametrize("name", ["time_idx", "Year"])
@pytest.mark.parametrize("separator", ",;")
def test_the_long_layout_with_a_count_of_steps(name, separator, table, write):
    table = table[:60].set_axis(pd.RangeIndex(1960, 2020, name=name))
    long = table.reset_index().melt(name, var_name="country")
    for rows in (long, long.sort_values(name, kind="stable")):
        assert_read(write(rows.to_csv(index=False, sep=separator)), table)


def test_days_beside_the_months_names_are_one_series(table, write):
    table = every("D", table[:365])
    content = table.assign(day=table.index.day, month=table.index.month_name()).to_csv(index=False)
    assert len(read_table(write(content))) == 365


def test_the_long_layout_in_capitals(table, write):
    long = table.rename_axis("DS").reset_index().melt("DS", var_name="UNIQUE_ID", value_name="Y")
    assert_read(write(long.assign(PRICE=long.index % 7).to_csv(index=False)), table)


def test_times_along_the_header_are_refused(table, write):
    with pytest.raises(ValueError, match="transpose"):
        read_table(write(table.T.to_csv()))
    with pytest.raises(ValueError, match="transpose"):
        read_table(write(table[:40].set_axis(range(1980, 2020)).T.to_csv()))


def test_dates_that_a_spreadsheet_half_converted_are_refused(table, tmp_path):
    def imported(day):  # 02/01/1990 becomes the first of February, and 13/01/1990 stays text
        return day.replace(month=day.day, day=day.month) if day.day <= 12 else f"{day:%d/%m/%Y}"

    every("D", table[:365]).rename(imported).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"row 14.*swapped"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("names", [["a", "b", "Total"], ["min", "mean", "max"]])
@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize(
    "ds",
    [range(40), pd.period_range("1990", periods=40, freq="Q").strftime("Q%q %Y")],
    ids=["steps", "quarters"],
)
def test_a_series_named_like_a_summary_keeps_its_last_rows(names, by_time, ds, tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), pd.Index(ds, name="ds"), names)
    long = wide.rename_axis(columns="unique_id").stack().rename("y").reset_index()[["unique_id", "ds", "y"]]
    if not by_time:
        long = pd.concat(long[long.unique_id == name] for name in names)
    long.to_csv(tmp_path / "long.csv", index=False)
    np.testing.assert_allclose(read_table(tmp_path / "long.csv")[names], wide)
