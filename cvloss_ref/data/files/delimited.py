"""Read the cells of a CSV, TSV or other delimited text file."""

import bz2
import csv
import gzip
import heapq
import lzma
import re
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.files.cells import TIME_NAME, kind
from cvloss_ref.data.files.layout import (
    AS_WRITTEN,
    HEAD_ROWS,
    TOO_MANY,
    Layout,
    body,
    find_layout,
    is_data,
    trim,
)
from cvloss_ref.data.files.long import is_long
from cvloss_ref.data.reading import Account

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_SEPARATORS = (";", "\t", "|", ",")
_UNSPLIT = re.compile(r"\d[;\t|]+-?\d|,$")  # a cell that still holds the true separator
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?")
_SPACES = r"\s+"
_read_csv = partial(pd.read_csv, skipinitialspace=True, skip_blank_lines=False, **AS_WRITTEN)
_LONGEST_LINE = 100 * limits.MAX_VARIABLES
_END = 1 << 16  # the characters at the end of a file in which remarks are looked for


def read_delimited(path: Path, account: Account) -> pd.DataFrame:
    """The table's cells. Columns of plain numbers come parsed; the rest stay text."""
    limits.check_bytes(path.stat().st_size, limits.MAX_TEXT_BYTES)
    reading, opener = account.reading, _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
        lines = list(islice(iter(lambda: _read_line(file), ""), reading.skip + HEAD_ROWS))
        separator = _separator(lines[reading.skip :])
        head = _split(lines, separator)
        limits.check_size(0, max(map(len, head), default=0) - 2)  # less a time column and a last separator
        layout = _align(head, find_layout(head, account), separator)
        end = _split(_scan_rest(file, layout, len(head) - layout.start, bool(reading.keys)), separator)
        remarks = [row for row in end if len(row) > len(layout.kinds) and not is_data(row, layout.kinds)]
        width = max(map(len, [*head[layout.start :], *remarks, layout.names or []]))
        # "1.234" may be 1234 where commas are decimal marks, so there pandas must not parse numbers.
        commas = any("," in cell and kind(cell) == "number" for row in body(head) for cell in row)
        keys = [i for i, name in enumerate(layout.names or []) if is_long([name]) or name in reading.keys]
        dtype = str if commas or reading.decimal or separator == ";" else dict.fromkeys(keys, str)
        file.seek(0)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                cells = _read_csv(file, sep=separator, names=range(width), skiprows=layout.start, dtype=dtype)
        except pd.errors.ParserError as error:
            cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
            raise ValueError(f"{cause}. Look there for a remark, an unclosed quote, or {TOO_MANY}") from error
    cells.index = pd.RangeIndex(layout.start + 1, layout.start + 1 + len(cells), name="line")
    cells = trim(cells, layout, account.notes)
    cells.attrs["semicolons"] = separator == ";"
    return cells


def _read_line(file: TextIO) -> str:
    line = file.readline(_LONGEST_LINE)
    if "\0" in line:
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8, .xlsx, .parquet or .npy")
    if len(line) == _LONGEST_LINE:
        raise ValueError(f"one line is too long; the limit is {limits.MAX_VARIABLES:,} variables")
    return line


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == _SPACES:
        lines, separator = [" ".join(line.split()) for line in lines], " "
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most numbers and times in a row. A first row as wide counts as one more."""

    def values(separator: str) -> int:
        try:
            head = _split(lines, separator)
        except csv.Error:  # with the wrong separator, a wide row is one overlong cell
            return -1
        if not (rows := body(head)[:5]) or len(rows[0]) < 2:
            return -1
        as_wide = [row for row in reversed(head) if len(row) == len(rows[0])]
        rows += heapq.nsmallest(2, as_wide, key=lambda row: row.count(""))  # a header, and the fullest data
        found = max(map(_count_values, rows))
        return found + (separator != _SPACES and found > 0 and len(head[0]) == len(rows[0]))

    scores = {separator: values(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if best == "," and _is_one_column(lines):
        return "\t"  # any separator that the rows lack
    return best if scores[best] > 0 or values(_SPACES) < 2 else _SPACES


def _is_one_column(lines: list[str]) -> bool:
    """Whether 3,05 is one number: a leading zero follows some comma, and no line could name two columns."""
    if any(line.count(",") == 1 and kind(line) == "text" for line in lines):
        return False
    rows = [row[0].strip() for row in body([[line] for line in lines]) if kind(row[0]) != "text"]
    return all(map(_DECIMAL_COMMA.fullmatch, rows)) and any(re.search(r",0\d", row) for row in rows)


def _count_values(row: list[str]) -> int:
    """The numbers and times in a row, less the cells that still hold a separator."""
    return sum(-1 if _UNSPLIT.search(cell) else kind(cell) in ("number", "time") for cell in row)


def _align(head: list[list[str]], layout: Layout, separator: str) -> Layout:
    """Put each name above its values. NumPy writes # before the names, and R none above its row names."""
    names, width = layout.names or [], len(layout.kinds)
    if names[:1] == ["#"] and len(names) > width:
        return layout._replace(names=names[1:])
    first = [row[0].strip() for row in head[layout.start :] if row]
    # Between commas, the cell too many in a dated row may come from a decimal comma.
    dates = layout.kinds[0] == "time" and separator != "," and not any(map(TIME_NAME.fullmatch, names[:1]))
    row_names = dates or layout.kinds[0] == "text" or first[:3] == ["1", "2", "3"]
    if names and len(names) == width - 1 and layout.kinds[-1] != "empty" and row_names:
        return layout._replace(names=["", *names])
    return layout


def _scan_rest(file: TextIO, layout: Layout, rows: int, has_keys: bool) -> list[str]:
    """The last lines. On the way, count the others, which is far quicker than parsing them, and stop at a limit."""
    size, end = 0, "\n"
    variables, long = max(1, layout.kinds.count("number")), has_keys or is_long(layout.names or [])
    while chunk := file.read(1 << 22):
        if "\0" in chunk:
            raise ValueError("it holds zero bytes, as a damaged file does; export it again")
        rows, size = rows + chunk.count("\n"), size + len(chunk)
        limits.check_size(rows, variables, long=long)
        limits.check_bytes(size, limits.MAX_TEXT_BYTES)
        end = (end + chunk[-_END:])[-_END:]
    return end.split("\n")[1:]  # the first may be part of a line
