"""Small invented files in the layouts of real exports, each with its right reading."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.data import as_series, read_table

CASES = Path(__file__).parent / "cases"
TREES = ("oak", "elm", "ash")
SHOPS = ("north/jam", "north/tea", "south/jam", "south/tea")
# The time, the keys, the targets, the rows, the step, and the oldest value of the first target.
RIGHT = {
    "ambiguous_with_one_gap.csv": (("when",), (), TREES, 280, "10 minutes", 19.33),
    "code_row_under_header.csv": (("when",), (), TREES, 300, "1 month", 18.21),
    "compact_date_newest_first.csv": (("OBS_DATE",), (), TREES, 480, "1 day", 18.63),
    "compact_date_second_column.csv": (("OBS_DATE",), (), TREES, 480, "1 day", 18.63),
    "covariate_column.csv": (("when",), (), (*TREES, "mode"), 480, "1 hour", 21.17),
    "month_day_hour.csv": (("Month", "Day", "Hour"), (), TREES, 480, "1 hour", 20.28),
    "names_like_months.csv": (("ds",), ("unique_id",), ("Junction 10", "Junction 11"), 200, "1", 20.38),
    "panel_camel_id.csv": (("date",), ("userID",), tuple("0123"), 300, "1 day", 19.42),
    "panel_number_key_steps.csv": (("time_idx",), ("group",), tuple("0123"), 300, "1", 21.18),
    "panel_two_keys.csv": (("date",), ("shop", "product"), SHOPS, 300, "1 day", 18.69),
    "panel_two_keys_steps.csv": (("time_idx",), ("shop", "product"), SHOPS, 300, "1", 19.29),
    "placeholder_wide_range.csv": (("when",), (), TREES, 480, "1 hour", 20.0),
    "span_with_zone.csv": (("slot",), (), TREES, 400, "1 hour", 20.34),
    "tail_of_separators.csv": (("when",), (), TREES, 480, "1 hour", 21.89),
    "two_level_header.csv": (
        ("Date",),
        (),
        ("Close QQA", "Close ZZB", "Volume QQA", "Volume ZZB"),
        300,
        "1 day",
        20.43,
    ),
}


@pytest.mark.parametrize("file", RIGHT)
def test_each_case_is_read_rightly(file):
    series = as_series(CASES / file)[0]
    found = (series.account.time, series.account.keys, series.targets, len(series.values))
    assert (*found, series.describe()["Step"], series.frame().iloc[0, 0]) == RIGHT[file]


def test_a_placeholder_found_in_one_column_is_found_in_all():
    placed = read_table(CASES / "placeholder_wide_range.csv") == -200
    assert placed.any().all() and as_series(CASES / "placeholder_wide_range.csv")[0].frame().isna().equals(
        placed
    )


def test_rows_of_zeros_get_a_note_and_can_be_called_missing():
    series, notes = as_series(CASES / "zero_means_missing.csv")
    assert (
        series.observed is None
        and "48 rows in which every value is 0" in notes[0]
        and "--missing 0" in notes[0]
    )
    assert (~as_series(CASES / "zero_means_missing.csv", missing=0)[0].observed).sum() == 48 * 3


def test_a_skipped_row_is_named_and_a_row_of_the_header_is_not():
    assert "'Recipe:'" in as_series(CASES / "code_row_under_header.csv")[1][0]
    assert "Ticker" not in " ".join(as_series(CASES / "two_level_header.csv")[1])


def test_a_refusal_names_its_cure():
    with pytest.raises(ValueError, match=r"line 2.*--skip"):
        read_table(CASES / "title_with_numbers.txt")
    frame = read_table(CASES / "title_with_numbers.txt", skip=2)
    assert frame.shape == (480, 3) and frame.iloc[0].tolist() == [20.59, 23.9, 24.04]
    with pytest.raises(ValueError, match="a whole series on each line; save it with one row a time"):
        read_table(CASES / "one_line_a_series.tsf")


def test_a_hidden_sheet_is_read_only_when_asked_for(table, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        table[:20].to_excel(book, sheet_name="Data")
        table[:30].assign(more=1.5).to_excel(book, sheet_name="Lookup")
        book.sheets["Lookup"].sheet_state = "hidden"
    assert (read_table(path).shape, read_table(path, sheet="Lookup").shape) == ((20, 3), (30, 4))
    with pytest.raises(ValueError, match="the sheets are 'Data', 'Lookup'"):
        read_table(path, sheet="data")


@pytest.mark.parametrize("by", ["unique_id", "half"])
def test_a_parquet_data_set_that_is_a_folder(by, table, tmp_path):
    long = table.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
    long.assign(half=long.index % 2).to_parquet(tmp_path / "export", partition_cols=[by])
    (tmp_path / "export" / "_SUCCESS").touch()
    np.testing.assert_array_equal(read_table(tmp_path / "export")[table.columns], table)
