"""Find the table in a sheet of cells: past titles and units above it, and totals below."""

import re
from itertools import chain
from statistics import mode
from typing import NamedTuple

import pandas as pd

from cvloss_ref.data.files.cells import PLAIN_NUMBER, Kind, column_kind, kind
from cvloss_ref.data.reading import Account
from cvloss_ref.data.wording import count, listing

HEAD_ROWS = 200  # the table must start within the first half of these
AS_WRITTEN = {"header": None, "keep_default_na": False, "na_values": [""]}  # options for pandas' readers
TOO_MANY = "a separator in an unquoted cell, such as a decimal comma"
_FOOTER_ROWS = 20
_BLANK = " \t\n\xa0,;"  # a spreadsheet may pad a file with a second kind of separator
_SUMMARY = r"(?i)((grand )?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|std|count)[.:]?"


class Layout(NamedTuple):
    """Where the data starts among the first rows, and what its columns are."""

    start: int
    names: list[str] | None
    kinds: list[Kind]


def body(head: list[list[str]]) -> list[list[str]]:
    """The first rows that are most surely data: the later half of those with the usual width."""
    rows = [row for row in head if _filled(row)]
    width = mode([len(row) for row in rows[len(rows) // 3 :]] or [0])
    rows = [row for row in rows if len(row) == width]
    return rows[len(rows) // 2 :]


def find_layout(head: list[list[str]], account: Account) -> Layout:
    """The layout of a sheet, from its first rows."""
    head, notes = [[]] * account.reading.skip + head[account.reading.skip :], account.notes
    if not any(map(_filled, head)):
        raise ValueError("it is empty")
    columns = [list(column) for column in zip(*body(head), strict=True)]
    kinds = [column_kind(column) for column in columns]
    written, width = head, max((i + 1 for i, column in enumerate(kinds) if column != "empty"), default=0)
    if not any(map(_has_unit, chain(*columns))):  # above plain numbers, 10m and 50m are names
        head = [[f"name {cell}" if _has_unit(cell) else cell for cell in row] for row in head]
    start = _first_data_row(head, kinds)
    above = [i for i in range(start) if _filled(head[i])]

    def likeness(i: int) -> tuple[int, ...]:
        """The header is as wide as the data and names the most columns. Titles and units name fewer."""
        named = {cell for cell, column in zip(head[i], kinds, strict=False) if column != "empty"} - {""}
        overhang = bool(_filled(head[i][width:]))
        fits, numbers = len(head[i]) == len(kinds), sum(kind(cell) == "number" for cell in named)
        return len(named) + fits, fits, -numbers, -overhang, i - 1 not in above, -i

    # One of several comments is the header only if it stands just above the data and fits it.
    comments = {i for i in above if head[i][0][:1] == "#"}
    comments -= {i for i in above[-2:] if len(comments) == 1 or len(head[i]) - head[i].count("#") == width}
    header = max(set(above) - comments, key=likeness, default=None)
    if header is not None and len(_filled(head[header])) < 2:  # one name above three values is a title
        rows = [head[start], *(row for row in head[start:] if len(row) == len(kinds))]
        header = None if any(len(_filled(row)) > 2 for row in rows) else header
    if header is None and "time" not in kinds and _is_numbered_header(head[start], columns):
        notes.append(f"Took the first row, {listing(head[start])}, as the columns' names.")
        header, start = start, start + 1
    if header is not None:
        # Under the header, a time or some readings make a row data, so that its faults are reported.
        for i in reversed(range(header + 1, start)):
            labelled = "text" in _under(["" if re.search(r"\d", x) else x for x in head[i]], kinds, "time")
            if "time" in _under(head[i], kinds, "time") or (_mostly_numbers(head[i], kinds) and not labelled):
                start = i
    names, used = (None, []) if header is None else _names(written[:start], header, kinds)
    if skipped := [i for i in above if i not in used and i < start]:
        first = listing(_filled(written[skipped[0]])[:2])
        notes.append(f"Skipped {count(len(skipped), 'row')} of titles or units above the data, from {first}.")
    return Layout(start, names, kinds)


def _names(above: list[list[str]], header: int, kinds: list[Kind]) -> tuple[list[str], list[int]]:
    """The names and their rows. If one row's names repeat, there are several, in which a blank continues a name."""
    names = [cell.strip(_BLANK) for cell in above[header]]
    if len(set(_filled(names))) == len(_filled(names)):
        return names, [header]
    rows = [i for i, row in enumerate(above) if len(row) == len(names) and (i >= header or _filled(row[1:]))]
    levels = pd.DataFrame([above[i] for i in rows]).replace("", None)
    levels.iloc[:, 1:] = levels.iloc[:, 1:].ffill(axis=1)
    columns = [_filled(list(column.dropna())) for _, column in levels.items()]
    if "time" in kinds[:1]:  # above the times stand the names of the header's own rows
        columns[0] = columns[0][-1:]
    return [" ".join(parts) for parts in columns], rows


def trim(cells: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    """Name the columns, and drop empty rows, nameless empty columns and whatever stands below the table."""
    filled = cells.notna()
    for place in {0, cells.shape[1] - 1}:  # spaces reach the first column only, and stray separators the last
        if cells.dtypes.iloc[place].kind == "O":
            filled[place] &= cells[place].astype(str).str.strip(_BLANK).ne("").to_numpy(bool)
    rows = filled.any(axis=1)
    cells = cells[rows]
    end = len(cells)
    while end > max(1, len(cells) - _FOOTER_ROWS) and _is_footer(cells, end - 1, layout.kinds):
        end -= 1
    if end < len(cells):
        notes.append(f"Skipped {count(len(cells) - end, 'row')} of totals or remarks below the data.")
    if inner := int((~rows.loc[: cells.index[end - 1]]).sum() if end else 0):
        notes.append(f"Skipped {count(inner, 'empty row')}.")
    names = [str(i) for i in cells.columns] if layout.names is None else layout.names
    filled = filled[rows].iloc[:end]
    used = filled.any()
    if (extra := filled.iloc[:, len(names) :].any(axis=1)).any():
        raise ValueError(
            f"line {extra.idxmax()} has more cells than the header has names; look for {TOO_MANY}"
        )
    names = (names + [""] * cells.shape[1])[: cells.shape[1]]
    keep = [i for i, name in enumerate(names) if used[i] or (name and layout.names)]
    return cells.iloc[:end, keep].set_axis([names[i] for i in keep], axis=1)


def _filled(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip(_BLANK)]


def _under(row: list[str], kinds: list[Kind], wanted: Kind) -> list[Kind]:
    """The kinds of a row's cells in the columns of the wanted kind."""
    return [kind(cell) for cell, column in zip(row, kinds, strict=False) if column == wanted]


def _mostly_numbers(row: list[str], kinds: list[Kind]) -> bool:
    found = _under(row, kinds, "number")
    return found.count("number") >= max(1, len(found) - found.count("empty") - found.count("number"))


def _has_unit(cell: str) -> bool:
    return cell.rstrip()[-1:].isalpha() and kind(cell) == "number" and "inf" not in cell.lower()


def _first_data_row(head: list[list[str]], kinds: list[Kind]) -> int:
    start = None
    for i, row in enumerate(head):
        if is_data(row, kinds):
            start = i if start is None else start
            if _mostly_numbers(row, kinds):
                break
        elif _filled(row):
            start = None  # a date with no readings was a title, as other text follows it
    if start is None:
        raise ValueError("it has no rows of numbers; give one row a time and one column a variable")
    return start


def is_data(row: list[str], kinds: list[Kind]) -> bool:
    """Whether a row belongs to a table with such columns, and is no title or remark."""
    if "time" in kinds:
        remark = "text" in _under(row, kinds, "number") and not _mostly_numbers(row, kinds)
        return "time" in _under(row, kinds, "time") and not remark
    if not _filled(row) or (len(row) < len(kinds) and len(_filled(row)) <= 2):
        return False
    found = _under(row, kinds, "number")
    if found and set(found) == {"empty"}:  # any readings stand in columns that are empty further down
        return "nan" in map(str.lower, _filled(row)) or {*map(kind, _filled(row))} == {"number"}
    return _mostly_numbers(row, kinds) and found[0] != "text"


def _is_numbered_header(row: list[str], columns: list[list[str]]) -> bool:
    """Whether a row of numbers names the columns: 0, 1, 2, …, or sensor numbers unlike any reading."""
    numbered = {i: cell.strip() for i, cell in enumerate(row[: len(columns)]) if kind(cell) == "number"}
    names = list(numbered.values())
    if len(set(names)) < max(2, len(names)) or not all(name.isdecimal() for name in names):
        return False
    readings = [cell.strip() for i in numbered for cell in columns[i] if kind(cell) == "number"]
    whole = sum(cell.lstrip("-").isdecimal() for cell in readings) > len(readings) / 2
    if names == [str(int(names[0]) + i) for i in range(len(names))] and (int(names[0]) < 2 or len(names) > 5):
        return not whole or len(names) > 3 or not row[0].strip()
    plain = [float(cell) for cell in readings if PLAIN_NUMBER.fullmatch(cell)]
    return bool(plain) and min(map(int, names)) > max(1000, 10 * max(plain))


def _is_footer(cells: pd.DataFrame, place: int, kinds: list[Kind]) -> bool:
    row = ["" if pd.isna(cell) else str(cell) for cell in cells.iloc[place]]
    if "time" in kinds:
        return "time" not in _under(row, kinds, "time")
    if "number" not in map(kind, row) and "text" in map(kind, row):
        return True
    # A label that comes again names a series of the long layout.
    if re.fullmatch(_SUMMARY, row[0].strip()) and cells.iloc[:, 0].eq(row[0]).sum() == 1:
        return True
    pairs = ((kind(cell), column) for cell, column in zip(row, kinds, strict=False) if cell.strip())
    return next(pairs, None) == ("text", "number")
