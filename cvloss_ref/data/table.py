"""Read a user's file."""

import csv
import lzma
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pandas as pd

from cvloss_ref.data.columns import chosen_columns
from cvloss_ref.data.files.binary import read_npy, read_npz, read_parquet, read_workbook
from cvloss_ref.data.files.delimited import read_delimited
from cvloss_ref.data.files.tidy import tidy, unindex
from cvloss_ref.data.reading import Account, NoSuchColumnError, Reading

_ARRAYS = {".parquet": read_parquet, ".pq": read_parquet, ".npy": read_npy, ".npz": read_npz}
_SHEETS = {".xlsx": read_workbook, ".xlsm": read_workbook}
_UNREAD = (".xls", ".ods", ".json", ".jsonl", ".zip", ".pkl", ".pickle", ".pt", ".h5", ".feather")
# What the libraries raise for a cut or mislabelled file, beside ValueError.
_BAD_ARCHIVE = (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
DAMAGED = (*_BAD_ARCHIVE, KeyError, TypeError, OverflowError, SyntaxError, tokenize.TokenError, csv.Error)


def read_table(path: str | os.PathLike[str], **reading: Any) -> pd.DataFrame:
    """A CSV, TSV, Parquet, xlsx or NumPy file as numeric columns, oldest row first.

    The frame is indexed by time where the file has times, and empty cells are NaN. `attrs["notes"]` lists
    what was skipped or left out. Gaps, repeated times and placeholders stay as they are in the file;
    `as_series` mends them. A file that cannot be read safely raises `ValueError`. `reading` takes the keywords of
    `Reading`.
    """
    account = Account(Reading(**reading))
    frame = chosen_columns(read_file(Path(path).expanduser(), account), account)
    frame.attrs["notes"] = account.notes
    return frame


def read_file(path: Path, account: Account) -> pd.DataFrame:
    """Every column of numbers in a file."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file {path}")
    try:
        return tidy(_read_cells(path, account), account)
    except ValueError as error:
        kind = NoSuchColumnError if isinstance(error, NoSuchColumnError) else ValueError
        raise kind(f"cannot read {path}: {error}") from error


def _read_cells(path: Path, account: Account) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if path.is_dir() and any(any(path.glob(parts)) for parts in ("*.parquet", "*=*/**/*.parquet")):
        suffix = ".parquet"
    elif suffix in (".tsf", ".ts"):
        raise ValueError(
            "it has a whole series on each line; save it with one row a time and one column a series, or in the "
            "long layout unique_id, ds, y"
        )
    elif not path.is_file() or suffix in _UNREAD:
        raise ValueError("it is not a CSV, TSV, Parquet, xlsx or NumPy file; save the data as one")
    try:
        if suffix in _ARRAYS:
            return unindex(_ARRAYS[suffix](path, account), account.reading)
        return _SHEETS.get(suffix, read_delimited)(path, account)
    except PermissionError as error:
        raise ValueError("you have no permission to read it") from error
    except MemoryError as error:
        raise ValueError("it is damaged, or too large for this machine's memory") from error
    except DAMAGED as error:
        raise ValueError(f"it is damaged, or not a {suffix} file ({error})") from error
