"""Read the cells of a CSV, TSV or other delimited text file."""

import bz2
import csv
import gzip
import lzma
import re
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from cvloss_ref.data import limits
from cvloss_ref.data.files.cells import kind
from cvloss_ref.data.files.layout import HEAD_ROWS, Layout, body, find_layout, trim
from cvloss_ref.data.files.long import is_long, is_series_name
from cvloss_ref.data.reading import Account

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_SEPARATORS = (";", "\t", "|", ",")
_SPACES = r"\s+"
_LONGEST_LINE = 100 * limits.MAX_VARIABLES


def read_delimited(path: Path, account: Account) -> pd.DataFrame:
    """The table's cells. Columns of plain numbers come parsed; the rest stay text."""
    limits.check_bytes(path.stat().st_size, limits.MAX_TEXT_BYTES)
    reading, notes = account.reading, account.notes
    opener = _OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
        first_lines = islice(iter(lambda: _read_line(file), ""), reading.skip + HEAD_ROWS)
        lines = ["\n" if i < reading.skip else line for i, line in enumerate(first_lines)]
        if not any(map(str.strip, lines)):
            raise ValueError("it is empty")
        separator = _separator(lines)
        head, line_before = _split(lines, separator)
        limits.check_size(0, max(map(len, head)) - 2)  # less a time column and a trailing separator
        layout = _align(head, find_layout(head, notes), line_before)
        _check_size(file, layout, len(head) - layout.start, bool(reading.keys))
        width = max(map(len, [*head[layout.start :], layout.names or []]))
        # "1.234" may be 1234 where commas are decimal marks, so there pandas must not parse numbers.
        commas = any("," in cell and kind(cell) == "number" for row in body(head) for cell in row)
        ids = {
            i: str
            for i, name in enumerate(layout.names or [])
            if is_series_name(name) or name in reading.keys
        }
        file.seek(0)
        skip = line_before[layout.start]
        for _ in range(skip):
            file.readline()
        cells = _parse(
            file, separator, width, str if commas or reading.decimal or separator == ";" else ids, skip
        )
    cells.index = pd.RangeIndex(skip + 1, skip + 1 + len(cells), name="line")
    cells = trim(cells, layout, notes)
    cells.attrs["semicolons"] = separator == ";"
    return cells


def _read_line(file: TextIO) -> str:
    line = file.readline(_LONGEST_LINE)
    if "\0" in line:
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8, .xlsx, .parquet or .npy")
    if len(line) == _LONGEST_LINE:
        raise ValueError(f"one line is too long; the limit is {limits.MAX_VARIABLES:,} variables")
    return line


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the count of lines before each: a quoted cell may span lines."""
    if separator == _SPACES:
        lines, separator = [" ".join(line.split()) for line in lines], " "
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    return list(rows), [0, *ends]


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most numbers and times in a row."""

    def values(separator: str) -> float:
        try:
            rows = _split(lines, separator)[0]
        except csv.Error:  # with the wrong separator, a wide row is one overlong cell
            return -1
        if not (rows := body(rows)) or len(rows[0]) < 2:
            return -1
        return sum(kind(cell) in ("number", "time") for row in rows[:5] for cell in row) / len(rows[:5])

    best = max(_SEPARATORS, key=values)
    return best if values(best) > 0 or values(_SPACES) < 2 else _SPACES


def _align(head: list[list[str]], layout: Layout, line_before: list[int]) -> Layout:
    """Make sure that each value has a name above it. R writes none above its row names."""
    if layout.names is None:
        return layout
    names = (
        layout.names[1:] if layout.names[0] == "#" and len(layout.names) > len(layout.kinds) else layout.names
    )
    if len(names) == len(layout.kinds) - 1 and layout.kinds[-1] != "empty":
        first = [row[0].strip() for row in head[layout.start :] if row]
        if layout.kinds[0] == "text" or first[:3] == ["1", "2", "3"]:
            names = ["", *names]
    for i, row in enumerate(head[layout.start :], layout.start):
        if any(map(str.strip, row[len(names) :])):
            raise _too_many(line_before[i] + 1, len(row), len(names))
    return layout._replace(names=names)


def _too_many(line: int, found: int, expected: int) -> ValueError:
    return ValueError(
        f"line {line} has {found} cells where {expected} are expected; put quotes around a cell that "
        "holds the separator, or use semicolons between numbers with decimal commas"
    )


def _check_size(file: TextIO, layout: Layout, rows: int, has_keys: bool) -> None:
    """Count the remaining lines, which is far quicker than parsing them, and stop at a limit."""
    size = 0
    variables, long = max(1, layout.kinds.count("number")), has_keys or is_long(layout.names or [])
    while chunk := file.read(1 << 22):
        if "\0" in chunk:
            raise ValueError("it holds zero bytes, as a damaged file does; export it again")
        rows, size = rows + chunk.count("\n"), size + len(chunk)
        limits.check_size(rows, variables, long=long)
        limits.check_bytes(size, limits.MAX_TEXT_BYTES)


def _parse(file: TextIO, separator: str, width: int, dtype: Any, skipped: int) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                file,
                sep=separator,
                header=None,
                names=range(width),
                dtype=dtype,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"line (\d+), saw (\d+)", str(error)):
            raise _too_many(int(found[1]) + skipped, int(found[2]), width) from error
        raise ValueError(f"its rows cannot be told apart; look for an unclosed quote ({error})") from error
