"""`read_table` gives the same numbers however a file spells them, or says why it cannot."""

import gzip
import io
import os
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cvloss_ref.data import limits, read_table


def assert_same(frame, table, *, names=True, times=True):
    np.testing.assert_allclose(frame.to_numpy(), table.to_numpy(), rtol=1e-12)
    assert not names or list(frame.columns) == list(table.columns)
    assert list(frame.index) == list(table.index if times else range(len(table)))


def at_line(text, number, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:number], line, *lines[number:]])


def spelled(table, form, **options):
    return table.map(form).to_csv(**options)


def timed(table, times):
    return table.set_axis(pd.Index(times, name="Zeitpunkt")).to_csv()


def melted(table, time="ds", name="unique_id", value="y"):
    long = table.rename_axis(time).reset_index().melt(time, var_name=name, value_name=value)
    return long[[name, time, value]]


SECONDS = lambda table: (table.index - pd.Timestamp(0)) // pd.Timedelta("1s")  # noqa: E731
SAME = {
    "plain": lambda t: t.to_csv(),
    "tabs": lambda t: t.to_csv(sep="\t"),
    "pipes": lambda t: t.to_csv(sep="|"),
    "spaces": lambda t: t.to_csv(sep=" ", date_format="%Y-%m-%dT%H:%M"),
    "decimal commas": lambda t: t.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(decimal=","),
    "windows": lambda t: "\ufeff" + t.to_csv(lineterminator="\r\n"),
    "old mac": lambda t: t.to_csv(lineterminator="\r"),
    "all quoted": lambda t: t.to_csv(quoting=1),
    "spaced": lambda t: t.to_csv().replace(",", ", "),
    "title": lambda t: "Plant 4, north\n\n" + t.to_csv(),
    "a date as the title": lambda t: "2024-05-01,,,\n,,,\n" + t.to_csv(),
    "zone names": lambda t: t[::-1].to_csv(date_format="%Y-%m-%d %H:%M EST"),
    "export details": lambda t: "Exported,2024-03-01,,\nRows,400,,\n,,,\n" + t.to_csv(),
    "units": lambda t: at_line(t.to_csv(), 1, "UTC,kW,°C,l/s\n"),
    "details wider than the table": lambda t: (
        "a,b,c,d,e,f,g,h\nx,1,2,3,4,5,6,7\n" + t.to_csv(lineterminator="\n").replace("\n", ",,,,\n")
    ),
    "comments": lambda t: '# one two three\n# 5" of rain, or more, in all\n#\n' + t.to_csv(),
    "groups": lambda t: ",Inside,,Outside\n" + t.to_csv(),
    "empty rows": lambda t: at_line(at_line(t.to_csv(), 300, "  \n"), 5, ",,,\n\n") + "\n,,,\n",
    "totals": lambda t: t.to_csv() + "Total,1,2,3\nSource: the plant\n",
    "a long legend": lambda t: t.to_csv() + "\n" + "load: power (kW, gross)\n" * 15,
    "trailing separator": lambda t: t.to_csv(lineterminator="\n").replace("\n", ",\n"),
    "newest first": lambda t: t[::-1].to_csv(),
    "shuffled": lambda t: t.sample(frac=1, random_state=0).to_csv(),
    "time last": lambda t: t.assign(when=t.index).to_csv(index=False),
    "row numbers": lambda t: t.reset_index().to_csv(),
    "row names of R": lambda t: t.reset_index().set_axis(range(1, 401)).to_csv(index_label=False),
    "dates as row names of R": lambda t: t.to_csv(sep=" ", index_label=False, quoting=2),
    "text column": lambda t: t.assign(site="gate; north, 2").to_csv(),
    "thousands commas": lambda t: spelled(t, "{:,.10g}".format),
    "thousands points": lambda t: spelled(t, lambda x: f"{x:,.10g}".translate({44: 46, 46: 44}), sep=";"),
    "thousands spaces": lambda t: spelled(t, lambda x: f"{x:,.10g}".replace(",", "\u202f")),
    "brackets": lambda t: spelled(t, lambda x: f"${x}" if x >= 0 else f"({-x})"),
    "units in cells": lambda t: spelled(t, lambda x: f"{x} kW".replace("-", "−")),
    "day first": lambda t: t.to_csv(date_format="%d/%m/%Y %H:%M"),
    "month first": lambda t: t.to_csv(date_format="%m/%d/%y %I:%M %p"),
    "dotted": lambda t: t.to_csv(date_format="%d.%m.%Y %H:%M:%S"),
    "month names": lambda t: t.to_csv(date_format="%a, %d %b %Y %H:%M"),
    "digits": lambda t: t.to_csv(date_format="%Y%m%d%H"),
    "unix seconds": lambda t: timed(t, SECONDS(t)),
    "unix milliseconds": lambda t: timed(t[::-1], SECONDS(t)[::-1] * 1000),
    "spreadsheet days": lambda t: timed(t, SECONDS(t) / 86400 + 25569),
    "date and clock": lambda t: t.assign(clock=t.index.time).to_csv(date_format="%d/%m/%Y"),
    "date and hour": lambda t: t.assign(hr=t.index.hour).to_csv(date_format="%Y-%m-%d"),
    "date in parts": lambda t: t.assign(
        **{part: getattr(t.index, part) for part in ("year", "month", "day", "hour")}
    ).to_csv(index=False),
    "long": lambda t: melted(t).assign(price=1.5).to_csv(index=False),
    "long, other names": lambda t: melted(t, "when", "meter", "value").to_csv(index=False),
    "long, two spellings": lambda t: (
        melted(t).to_csv(index=False).replace("temp,2024-01-12", "Temp,2024-01-12")
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_each_spelling_gives_the_same_frame(form, table, write):
    assert_same(read_table(write(SAME[form](table))), table)


UNTIMED = {
    "header": lambda t: t.to_csv(index=False),
    "no header": lambda t: t.to_csv(index=False, header=False),
    "no header, decimal commas": lambda t: t.to_csv(index=False, header=False, sep=";", decimal=","),
    "title and no header": lambda t: "Plant 4\n" + t.to_csv(index=False, header=False),
    "numbered header": lambda t: pd.DataFrame(t.to_numpy()).to_csv(index=False),
    "numbered header and rows": lambda t: pd.DataFrame(t.to_numpy()).to_csv(),
    "sensor numbers": lambda t: t.to_csv(index=False, header=["4000001", "4000017", "4000030"]),
    "units": lambda t: at_line(t.to_csv(index=False), 1, "-,-,-\n"),
    "totals": lambda t: pd.concat([t, t.sum().to_frame().T]).to_csv(index=False),
    "labels and summaries": lambda t: t.rename(lambda _: "x").to_csv() + "Total,9,9,9\nAverage:,1,2,3\n",
    "comments": lambda t: (
        "# any use is free\n# a b c\n#\n# no names\n#\n" + t.to_csv(index=False, header=False, sep=" ")
    ),
    "a numbered first column": lambda t: t.reset_index(drop=True).to_csv(index=False, header=["#", "a", "b"]),
    "savetxt": lambda t: "# a b c\n" + t.to_csv(index=False, header=False, sep=" ", float_format="%.18e"),
}


@pytest.mark.parametrize("form", UNTIMED)
def test_a_file_without_times_keeps_every_row(form, table, write):
    assert_same(read_table(write(UNTIMED[form](table))), table, names=False, times=False)


def test_times_with_no_header_or_a_numbered_one(table, write):
    assert_same(read_table(write(table.to_csv(header=False))), table, names=False)
    assert list(read_table(write(table.to_csv(header=["0", "1", "OT"]))).columns) == ["0", "1", "OT"]


def test_names_and_titles_that_look_like_numbers(table, write):
    table.columns = ["10m", "50m", "1h"]
    assert_same(read_table(write("Station,12,52.1,13.4\n" + table.to_csv(index=False))), table, times=False)


def test_clock_times_alone_order_the_rows_across_midnight(table, write):
    frame = read_table(write(table.set_axis(table.index.time)[::-1].to_csv()))
    assert_same(frame.set_axis(table.index), table)
    assert set(np.diff(frame.index)) == {3600}


def test_other_formats(table, tmp_path, write):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame([["About", "this file"]]).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Plant 4"
    table.to_parquet(tmp_path / "a.parquet")
    melted(table).astype({"unique_id": "category"}).to_parquet(tmp_path / "b.parquet")
    write(gzip.compress(table.to_csv().encode()), "a.CSV.GZ")
    for name in ("a.xlsx", "a.parquet", "b.parquet", "a.CSV.GZ"):
        assert_same(read_table(tmp_path / name), table)
    np.save(tmp_path / "a.npy", table.to_numpy(">f8"))
    np.savez(tmp_path / "a.npz", data=np.stack([table, -table], axis=2), other=[1])
    for name in ("a.npy", "a.npz"):
        assert_same(read_table(tmp_path / name), table, names=False, times=False)


@pytest.mark.parametrize(
    "cell", ["", "NaN", "n/a", "-", "?", "***", "---", "..", "#DIV/0!", "inf", "-Infinity"]
)
@pytest.mark.parametrize("row", [0, 350])
def test_an_empty_cell_is_nan(cell, row, table, write):
    table.iloc[row, 1] = np.nan
    assert_same(read_table(write(table.to_csv(na_rep=cell))), table)


def test_offsets_become_utc_across_a_change_of_clocks(table, write):
    table.index = pd.date_range("2024-10-20", periods=400, freq="h", tz="Europe/Berlin")
    assert_same(read_table(write(table.to_csv())), table)


@pytest.mark.parametrize(
    ("step", "form"), [("MS", "%d/%m/%Y"), ("MS", "%m/%d/%Y"), ("MS", "%b-%y"), ("MS", "%Y-%m")]
)
def test_even_steps_tell_the_day_from_the_month(step, form, table, write):
    table = table[:30].set_axis(pd.date_range("2020-01-01", periods=30, freq=step))
    assert_same(read_table(write(table.to_csv(date_format=form))), table)


def test_a_count_of_steps_orders_the_rows_and_a_variable_named_like_one_stays(table, write):
    table.index = pd.RangeIndex(400, name="step")
    assert_same(read_table(write(table[::-1].to_csv())), table)
    assert_same(read_table(write(melted(table).to_csv(index=False))), table)
    table = table.set_axis(["time", "T", "hour"], axis=1).assign(T=np.arange(400.0) ** 1.5)
    assert_same(read_table(write(table.to_csv(index=False))), table)


def test_text_columns_are_named_and_odd_names_survive(write):
    frame = read_table(write("date,site,a,a,°C\n2024-01-01,x,1,2,3\n2024-01-02,y,4,5,6\n".encode("latin-1")))
    assert list(frame.columns) == ["a", "a (2)", r"\xb0C"]
    assert frame.attrs["notes"] == ["Left out 'site': not numbers."]


def test_series_named_like_numbers_or_empty_cells_stay_apart(write):
    rows = [f"{name},{day},{day}.5\n" for name in ("NA", "01", "1", "na") for day in (1, 2)]
    assert list(read_table(write("unique_id,ds,y\n" + "".join(rows))).columns) == ["NA", "01", "1", "na"]


GOOD = "".join(f"2024-02-{day:02},{day}.5,2\n" for day in range(1, 20))
REFUSED = {
    "": "it is empty",
    ",,\n,,\n": "it is empty|no rows of numbers",
    "date,a,b\n": "no rows of numbers",
    "date,a,b\n2024-01-31,about 5,2\n" + GOOD: "line 2, column 'a': 'about 5' is not a number",
    "date,a\n2024-01-31,about 5\n2024-02-01,4\n2024-02-02,4\n": "line 2, column 'a': 'about 5'",
    "date,a,b\n" + GOOD + "2024-02-20,5k,2\n": "line 21, column 'a': '5k' is not a number",
    "date,a,b\n2024-01-32,1,2\n" + GOOD: "line 2, column 'date': '2024-01-32' is not a time",
    "date,a,b\nday 1,1,2\n" + GOOD: "line 2, column 'date': 'day 1' is not a time",
    "date,a,b\n" + GOOD + ",1,2\n" + GOOD: "line 21, column 'date': an empty cell is not a time",
    "date,a,b\n01/02/2024,1,2\n02/02/2024,3,4\n03/02/2024,5,6\n": "day or the month first",
    "date,a,b\n2024-01-01 00:00Z,1,2\n2024-01-01 01:00,3,4\n": "line 3.*no offset from UTC",
    'a,b\n"1,234",2\n987,3\n': "line 2, column 'a': '1,234' may have a decimal mark or a thousands mark",
    "a;b\n1.234;2\n987;3\n": "'1.234' may have a decimal mark",
    "date,a,b\n2024-01-01,1,5,2,5\n2024-01-02,3,5,4,5\n": "line 2 has more cells than the header",
    "date;a\n2024-01-01;1;5\n2024-01-02;3;5\n": "line 2 has more cells than the header has names",
    "Title\ndate,a,b\n" + GOOD * 15 + "2024-03-01,1,5,2\n": "3 fields in line 288, saw 4.*decimal comma",
    "date,a,b\n" + GOOD * 15 + '2024-03-01,"1,2\n' + GOOD: "unclosed quote",
    "unique_id,y\na,1.5\nb,2.5\n": "no times",
}


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_a_refusal_names_the_cause(content, write):
    with pytest.raises(ValueError, match=REFUSED[content]):
        read_table(write(content))


def test_utf16_a_folder_and_pickles_are_refused(write, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    refused = {
        write(GOOD.encode("utf-16")): "save it as CSV UTF-8",
        tmp_path: "not a CSV",
        write(b"x", "a.pkl"): "not a CSV",
        tmp_path / "objects.npy": "Python objects",
    }
    for path, message in refused.items():
        with pytest.raises(ValueError, match=message):
            read_table(path)


def test_the_limits_hold_ten_times_traffic():
    limits.check_size(10 * 17544, 862)
    limits.check_size(17544, 10 * 862)
    limits.check_size(10 * 17544 * 862, 1, long=True)


def test_a_file_past_a_limit_is_refused_before_it_is_parsed(write, monkeypatch):
    monkeypatch.delattr("cvloss_ref.data.files.delimited._read_csv")
    with pytest.raises(ValueError, match="limit of 2,000,000 rows"):
        read_table(write("a,b\n" + "1,2\n" * 2_000_001))
    with pytest.raises(ValueError, match="limit is 10,000"):
        read_table(write(("1.5," * 10_005 + "\n") * 3))
    header = {"descr": "|i1", "fortran_order": False, "shape": (1_000_000, 1000)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    os.truncate(path := write(file.getvalue(), "a.npy"), 10**9 + 128)  # a sparse file, which takes no room
    with pytest.raises(ValueError, match="limit of 200,000,000 cells"):
        read_table(path)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".csv.xz", ".xlsx", ".parquet", ".npy", ".npz"])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(suffix, table, tmp_path):
    path, table, rng = tmp_path / f"a{suffix}", table[:8], random.Random(0)
    savers = {".xlsx": table.to_excel, ".parquet": table.to_parquet}
    savers |= {".npy": lambda path: np.save(path, table), ".npz": lambda path: np.savez(path, table)}
    savers.get(suffix, table.to_csv)(path)
    whole, refused = path.read_bytes(), 0
    for _ in range(15):
        at = rng.randrange(len(whole))
        for content in (whole[:at], whole[:at] + rng.randbytes(2) + whole[at + 2 :]):
            path.write_bytes(content)
            try:
                assert (read_table(path).dtypes == np.float64).all()
            except ValueError as error:
                refused += 1
                assert str(error).startswith(f"cannot read {path}")
    assert refused


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.floats(-1e12, 1e12) | st.just(np.nan)] * 2), min_size=1, max_size=12),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ",")]),
)
@example([(0.0, 0.0), (np.nan, np.nan), (np.nan, np.nan)], ("\t", ","))
@example([(0.0, np.nan), (np.nan, np.nan)], ("\t", ","))
def test_any_floats_come_back(tmp_path_factory, rows, marks):
    table = pd.DataFrame([(0.5, 0.25), *rows], pd.date_range("2024-01-01", periods=len(rows) + 1), ["a", "b"])
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    table.to_csv(path, sep=marks[0], decimal=marks[1])
    assert_same(read_table(path), table)


@pytest.mark.parametrize("separator", ["\t", ";", "|"])
@pytest.mark.parametrize("empty", [0, 0.4, 0.8])
def test_a_table_without_times_is_not_split_at_its_decimal_commas(tmp_path, separator, empty):
    for draw in map(np.random.default_rng, range(8)):
        values = draw.choice([0, 8862, 0.5, -3.25], (6, 3))
        values[1:][draw.random((5, 3)) < empty] = np.nan
        table = pd.DataFrame(values, columns=list("abc")).dropna(how="all")
        table.to_csv(tmp_path / "table.csv", sep=separator, decimal=",", index=False)
        np.testing.assert_array_equal(read_table(tmp_path / "table.csv"), table)


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_sparse_table_without_a_header_keeps_every_value(tmp_path, separator):
    for draw in map(np.random.default_rng, range(20)):
        values = draw.choice([0, 8862, 0.5, -3.25], (7, 3))
        full = draw.integers(7)
        values[(draw.random((7, 3)) < 0.8) & (np.arange(7) != full)[:, None]] = np.nan
        table = pd.DataFrame(values).dropna(how="all")
        table.to_csv(tmp_path / "table.csv", sep=separator, decimal=",", index=False, header=False)
        np.testing.assert_array_equal(read_table(tmp_path / "table.csv"), table)


def test_a_first_row_is_data_though_its_only_sensor_falls_silent(write):
    found = read_table(write("1.5,,\n2,3,4\n" + ",5,6\n" * 300))
    np.testing.assert_array_equal(found[:2], [[1.5, np.nan, np.nan], [2, 3, 4]])


def test_a_year_beside_a_header_is_still_a_title(table, write):
    indented = "".join(f",{line}\n" for line in table.to_csv(index=False).splitlines())
    assert_same(read_table(write("2024,,,\n" + indented)), table, times=False)


def test_a_rare_reading_that_comes_again_is_not_a_total(write):
    rain = [[0, 0]] * 5 + [[2.5, 0]] + [[0, 0]] * 5 + [[2.5, 0]]
    np.testing.assert_array_equal(
        read_table(write(pd.DataFrame(rain, columns=["a", "b"]).to_csv(index=False))), rain
    )


@pytest.mark.parametrize("title", ["Plant 4", "Plant 4,,", "sep=,"])
def test_a_title_above_a_sparse_first_row_is_not_the_header(title, write):
    found = read_table(write(f"{title}\n1.5,,\n2,3,4\n" + ",5,6\n" * 9))
    np.testing.assert_array_equal(found[:2], [[1.5, np.nan, np.nan], [2, 3, 4]])


@pytest.mark.parametrize("title", ["Limits 1,5\t2,5", "Limits 1,5;2,5", "Limits 1,5|2,5"])
def test_a_title_does_not_choose_the_separator(title, table, write):
    assert_same(read_table(write(f"{title}\n{table.to_csv()}")), table)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("variables", [1, 2])
@pytest.mark.parametrize("rows", [20, 199, 400])
def test_a_title_or_a_remark_wider_than_the_table_adds_no_variable(separator, variables, rows, table, write):
    table = table.iloc[:rows, :variables].rename_axis(None)
    text = table.to_csv(sep=separator)
    remark = separator.join(["Source: Plant 4", "north hall", "line 2", "second shift", "checked"])
    for content in (f"{remark}\n{text}", f"Plant 4\n{text}", f"{text}{remark}\n"):
        assert_same(read_table(write(content)), table)


def test_a_wide_remark_is_skipped_below_a_file_of_any_length(write):
    values = np.random.default_rng(0).normal(size=(20_000, 2)).round(3)
    text = pd.DataFrame(values).to_csv(index=False, header=False)
    np.testing.assert_array_equal(read_table(write(f"{text}Source: Plant 4, north hall, checked\n")), values)
    with pytest.raises(ValueError, match=r"line 20001.*decimal comma"):
        read_table(write(f"{text}1,5,2\n"))


@pytest.mark.parametrize("above", ["", "load\n"])
def test_one_column_of_decimal_commas_stays_one_column(above, write):
    values = np.random.default_rng(0).normal(size=(100, 1)).round(2)
    text = pd.DataFrame(values).to_csv(index=False, header=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read_table(write(above + text)), values)


@pytest.mark.parametrize("form", ["{},{}", "a,b\n{},{:02}"])
def test_two_columns_of_whole_numbers_stay_two_columns(form, write):
    values = np.random.default_rng(0).integers(20, size=(100, 2))
    *header, row = form.split("\n")
    lines = [*header, *(row.format(*pair) for pair in values)]
    np.testing.assert_array_equal(read_table(write("\n".join(lines))), values)


@pytest.mark.parametrize("empty", [0, 0.5])
def test_tabs_after_commas_are_padding(empty, write):
    for draw in map(np.random.default_rng, range(8)):
        values = draw.normal(size=(8, 3)).round(2)
        values[1:, 1:][draw.random((7, 2)) < empty] = np.nan
        text = pd.DataFrame(values, columns=list("abc")).to_csv(index=False)
        np.testing.assert_array_equal(read_table(write(text.replace(",", ",\t"))), values)


def test_a_usual_reading_is_not_a_total_though_the_others_sum_to_it(write):
    steps = [0, -1, 1, -1, 2, -1, 1, 1]
    np.testing.assert_array_equal(read_table(write("\n".join(map(str, ["a", *steps]))))["a"], steps)
