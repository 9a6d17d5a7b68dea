"""Read the cells of workbooks, Parquet files and NumPy arrays. Nothing is ever unpickled."""

import math
import warnings
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.files.layout import HEAD_ROWS, find_layout, trim
from cvloss_ref.data.files.long import is_long
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import listing, quote


def read_workbook(path: Path, account: Account) -> pd.DataFrame:
    """The table on the visible sheet whose first rows are fullest."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(item.file_size for item in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
    options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
    # openpyxl warns of styles and extensions that it skips. None of them changes a value.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        chosen, skip, notes = account.reading.sheet, account.reading.skip, account.notes
        if chosen is not None and chosen not in book.sheet_names:
            raise ValueError(f"--sheet names {quote(chosen)}, and the sheets are {listing(book.sheet_names)}")
        visible = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        heads = book.parse([chosen] if chosen else visible, nrows=skip + HEAD_ROWS, **options)
        sheet = max(heads, key=lambda name: heads[name].count().sum())
        if len(heads) > 1:
            notes.append(f"Read the sheet {quote(sheet)}, the fullest of {listing(heads)}; see --sheet.")
        limits.check_size(0, heads[sheet].shape[1] - 1)
        head = [["" if pd.isna(cell) else str(cell) for cell in row] for row in heads[sheet].to_numpy()]
        layout = find_layout([[]] * skip + head[skip:], notes)
        cells = book.parse(sheet, **options)
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return trim(cells.iloc[layout.start :], layout, notes).infer_objects()


def read_parquet(path: Path, account: Account) -> pd.DataFrame:
    """The frame stored in a file or a folder, once its metadata shows it to be within the limits."""
    from pyarrow.dataset import dataset

    stored = dataset(path, partitioning="hive")
    names = stored.schema.names
    limits.check_size(stored.count_rows(), len(names) - 1, long=bool(account.reading.keys) or is_long(names))
    return pd.read_parquet(path)


def read_npy(path: Path, account: Account) -> pd.DataFrame:
    """The stored array."""
    with path.open("rb") as file:
        return from_array(_read_array(file), account.notes)


def read_npz(path: Path, account: Account) -> pd.DataFrame:
    """The array named `data`, or the only one."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "data.npy" not in names and len(names) != 1:
            raise ValueError(f"it holds the arrays {listing(names)}; save the series under the name 'data'")
        if len(names) > 1:
            account.notes.append(f"Read the array 'data' and none of the other {len(names) - 1}.")
        with archive.open("data.npy" if len(names) > 1 else names[0]) as file:
            return from_array(_read_array(file), account.notes)


def from_array(array: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """An array of [rows, variables] as a frame. Of [rows, variables, channels], as in PEMS, channel 0."""
    if not 1 <= array.ndim <= 3 or 0 in array.shape:
        raise ValueError(f"the array has shape {array.shape}; give one of [rows, variables]")
    limits.check_size(len(array), array.shape[1] if array.ndim > 1 else 1)
    if array.ndim == 3:
        notes.append(f"Read the shape {array.shape} as [rows, variables, channels], and took channel 0.")
        array = array[:, :, 0]
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))


def _read_array(file: IO[bytes]) -> np.ndarray:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are not safe to load; save an array of numbers")
    rows, variables, *channels = (*shape, 1, 1)
    limits.check_size(rows, variables)
    limits.check_size(math.prod((rows, *channels)), variables, long=True)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
