"""Read the cells of workbooks, Parquet files and NumPy arrays. Nothing is ever unpickled."""

import warnings
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.files.layout import AS_WRITTEN, HEAD_ROWS, find_layout, trim
from cvloss_ref.data.files.long import is_long
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import listing, quote


def read_workbook(path: Path, account: Account) -> pd.DataFrame:
    """The table on the visible sheet whose first rows are fullest."""
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(item.file_size for item in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
    # openpyxl warns of styles and extensions that it skips. None of them changes a value.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        chosen, skip, notes = account.reading.sheet, account.reading.skip, account.notes
        if chosen is not None and chosen not in book.sheet_names:
            raise ValueError(f"--sheet names {quote(chosen)}, and the sheets are {listing(book.sheet_names)}")
        visible = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        read = partial(book.parse, dtype=object, **AS_WRITTEN)
        heads = read([chosen] if chosen else visible, nrows=skip + HEAD_ROWS)
        sheet = max(heads, key=lambda name: heads[name].count().sum())
        if len(heads) > 1:
            notes.append(f"Read the sheet {quote(sheet)}, the fullest of {listing(heads)}; see --sheet.")
        limits.check_size(0, heads[sheet].shape[1] - 1)
        head = [["" if pd.isna(cell) else str(cell) for cell in row] for row in heads[sheet].to_numpy()]
        layout = find_layout(head, account)
        cells = read(sheet)
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return trim(cells.iloc[layout.start :], layout, notes).infer_objects()


def read_parquet(path: Path, account: Account) -> pd.DataFrame:
    """The frame stored in a file or a folder, once its metadata shows it to be within the limits."""
    from pyarrow.dataset import dataset

    stored = dataset(path, partitioning="hive")
    long = bool(account.reading.keys) or is_long(stored.schema.names)
    limits.check_size(stored.count_rows(), len(stored.schema) - 1, long=long)
    return pd.read_parquet(path)


def read_npy(path: Path, account: Account) -> pd.DataFrame:
    """The stored array. It is mapped, so that its size is checked before it is read."""
    return from_array(np.lib.format.open_memmap(path, "r"), account.notes).copy()


def read_npz(path: Path, account: Account) -> pd.DataFrame:
    """The array named `data`, or the only one."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        name = names[0] if len(names) == 1 else "data.npy"
        if name not in names:
            raise ValueError(f"it holds the arrays {listing(names)}; save the series under the name 'data'")
        limits.check_bytes(archive.getinfo(name).file_size, limits.MAX_ARRAY_BYTES)
        with archive.open(name) as file:
            return from_array(np.lib.format.read_array(file, allow_pickle=False), account.notes)


def from_array(array: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """An array of [rows, variables] as a frame. Of [rows, variables, channels], as in PEMS, channel 0."""
    if not 1 <= array.ndim <= 3 or 0 in array.shape:
        raise ValueError(f"the array has shape {array.shape}; give one of [rows, variables]")
    limits.check_size(len(array), array.shape[1] if array.ndim > 1 else 1)
    if array.ndim == 3:
        notes.append(f"Read the shape {array.shape} as [rows, variables, channels], and took channel 0.")
        array = array[:, :, 0]
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))
