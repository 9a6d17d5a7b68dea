"""Turn written numbers into floats, whatever their decimal mark, and refuse those that are ambiguous."""

import re
import unicodedata

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from cvloss_ref.data.files.cells import CURRENCY, EMPTY, UNIT, column_kind
from cvloss_ref.data.reading import Reading
from cvloss_ref.data.wording import quote

_OTHER = {".": ",", ",": "."}
_GROUPED = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,234 or 1.234: a thousand, or a little over one
_PLAIN = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"


def sample(column: pd.Series) -> list[str]:
    """Some cells from all along a column, as text."""
    cells = column.dropna()
    return [str(cell) for cell in cells.iloc[:: max(1, len(cells) // 100)]]


def as_floats(column: pd.Series) -> pd.Series:
    """The cells that are plain finite numbers, and NaN for the others."""
    if not is_any_real_numeric_dtype(column.dtype):
        text = column.astype("string").str.strip()
        column = text.where(_fits(text, _PLAIN)).str.replace(",", ".")
    values = column.to_numpy(np.float64, na_value=np.nan)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index)


def to_numbers(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The columns that hold numbers, as floats. Each other column is left out."""
    native = [name for name, dtype in cells.dtypes.items() if is_any_real_numeric_dtype(dtype)]
    written = {
        name: _plain(column)
        for name, column in cells.drop(columns=native).items()
        if column.dtype.kind in "OUS" and column_kind(sample(column)) in ("number", "empty")
    }
    marks = {name: reading.decimal or _decimal_mark(text) for name, text in written.items()}
    seen = set(marks.values()) - {None}
    numbers = cells[native].astype(np.float64)
    if written and not seen and (numbers.round() - numbers).abs().gt(0).any(axis=None):
        seen = {"."}
    usual = seen.pop() if len(seen) == 1 else None
    parsed = {}
    for name, text in written.items():
        values = _parse(text, marks[name] or usual or _settle(text, cells.attrs.get("semicolons", False)))
        if (bad := values.isna() & text.notna()).sum() > values.count():
            continue  # codes such as 12A, 7B
        if bad.any():
            raise bad_cell(cells[name], bad, "is not a number; mend it, call it --missing, or --skip a title")
        parsed[name] = values
    numbers = pd.concat([numbers, pd.DataFrame(parsed, cells.index)], axis=1) if parsed else numbers
    return numbers[cells.columns.intersection(numbers.columns, sort=False)].replace([np.inf, -np.inf], np.nan)


def bad_cell(column: pd.Series, bad: pd.Series | np.ndarray, problem: str) -> ValueError:
    """An error that points at the first bad cell of a column."""
    first = int(np.argmax(np.asarray(bad, dtype=bool)))
    cell = column.iloc[first]
    shown = "an empty cell" if column.isna().iloc[first] else quote(cell)
    where = f"{column.index.name} {column.index[first]}, column {quote(column.name)}"
    return ValueError(f"{where}: {shown} {problem}")


def _plain(column: pd.Series) -> pd.Series:
    """Cells as digits, signs and marks. A unit goes only if it is the column's one unit."""
    text = column.astype("string").str.strip()
    text = text.mask(text.str.lower().isin(EMPTY))
    if (odd := text.notna() & ~_fits(text, _PLAIN)).any():
        cells = [unicodedata.normalize("NFKC", cell) for cell in text[odd]]
        units = {found[1] for cell in cells if (found := re.search(rf"[\d)] ?({UNIT}[23]?)$", cell))}
        # A few cells with a suffix, such as 5k among 4800 and 5100, are not in the column's unit.
        unit = units.pop() if len(units) == 1 and odd.sum() == text.count() else ""
        text.iloc[np.flatnonzero(odd)] = [_respell(cell.removesuffix(unit).strip()) for cell in cells]
    return text


def _respell(cell: str) -> str:
    cell = re.sub(rf"{CURRENCY} ?|(?<=\d)[ '’](?=\d{{3}}(?!\d))", "", cell.replace("−", "-"))
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell)


def _pattern(mark: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}][0-9]{{2,3}})*[{_OTHER[mark]}][0-9]{{3}})"
    return rf"[-+]?(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?|[iI]nf(?:inity)?|INF)"


def _fits(text: pd.Series, pattern: str) -> pd.Series:
    return text.str.fullmatch(pattern).fillna(False).astype(bool)


def _decimal_mark(text: pd.Series) -> str | None:
    """The mark under which more cells are numbers; None if both read them all."""
    points, commas = (_fits(text, _pattern(mark)).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _settle(text: pd.Series, semicolons: bool) -> str:
    """The decimal mark of a column whose every mark could also group thousands."""
    if not (grouped := _fits(text, _GROUPED)).any():
        return "."
    mark = "," if "," in text[grouped].iloc[0] else "."
    if mark == "," and semicolons:
        return ","
    if mark == "." and not _fits(text, r"[-+]?[0-9]{3}").any():
        return "."
    raise bad_cell(text, grouped, "may have a decimal mark or a thousands mark; say which with --decimal")


def _parse(text: pd.Series, mark: str) -> pd.Series:
    text = text.where(_fits(text, _pattern(mark)))
    text = text.str.replace(_OTHER[mark], "", regex=False).str.replace(",", ".", regex=False)
    return pd.Series(text.to_numpy(object, na_value=np.nan).astype(np.float64), text.index)
