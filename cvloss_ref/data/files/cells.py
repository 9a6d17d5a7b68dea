"""What a written cell holds (nothing, a number, a time or text), and what a column's name says."""

import re
import unicodedata
from typing import Literal

Kind = Literal["empty", "number", "time", "text"]

# In lower case. The last ones are a spreadsheet's errors.
EMPTY = {"", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "missing", "\\n"}
EMPTY |= {"?", "–", "—"} | {mark * times for mark in "-*." for times in range(1, 9)}
EMPTY |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
CURRENCY = "[$€£¥₹]"
UNIT = "[A-Za-z%°µμ$€£¥₹][A-Za-z%°µμ/²³]{0,7}"
_NUMBER = re.compile(
    rf"[-+−(]?{CURRENCY}? ?[-−]?(?:[.,]?\d[\d.,'’\s]*(?:e[-+−]?\d+)?[-)]? ?(?:{UNIT})?|inf|infinity)", re.I
)

SPAN_END = r" ?[-–] ?(?:[\d./-]{8,10} )?\d\d?:\d\d(?: \([A-Z/]+\))?"  # of 13:00-14:00
CLOCK = re.compile(
    r"(?:^|(?<=\d)T|,?\s+)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AP]M)?"
    rf"(?:{SPAN_END})?\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?(?:[A-Z]{{1,3}}T\b)?",
    re.I,
)
YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
_MONTHS = "january february march april may june july august september october november december sept"
MONTH = re.compile("|".join(f"{month}|{month[:3]}" for month in _MONTHS.split()), re.I)
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?|\d{{4}}[-/]\d\d?|\d\d?/\d{{4}}|\d{{4}}-?Q[1-4]|\d{{8}}T\d{{4,6}}Z?|\d{{8}}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}[-/ ]?)?(?:{MONTH.pattern})\.?[-/ ]?(?: ?\d\d?,?[-/ ])?\d{{2,4}}",
    re.I,
)

_DATE_NAMES = r"ds|ts|dt|(.*[_ ])?dat(e|um)|fecha|zeit|date.?time|time.?(stamp)?|epoch|unix.?(time)?"
_STEP_NAMES = r"t|(time.?)?(step|idx|index)|period|year|month|week|day|hour|(unnamed: \d+)?"
DATE_NAME = re.compile(_DATE_NAMES, re.I)
TIME_NAME = re.compile(f"{_DATE_NAMES}|{_STEP_NAMES}", re.I)
_PARTS = ("year", "quarter", "month", "week", "doy", "day", "hour", "minute", "second")
_SHORT_PARTS = {"yr": "year", "mo": "month", "dy": "day", "hr": "hour", "time": "hour"}


def part_of_time(name: object) -> str | None:
    """The part of a date or a clock, such as "month", that a column's name stands for."""
    lower = str(name).lower()
    return lower if lower in _PARTS else _SHORT_PARTS.get(lower)


def kind(cell: str) -> Kind:
    """A first judgement, good enough to find a header or a time column. Parsing comes later."""
    if PLAIN_NUMBER.fullmatch(cell):
        return "number"
    cell = unicodedata.normalize("NFKC", cell).strip()
    if cell.lower() in EMPTY:
        return "empty"
    if len(cell) > 60:
        return "text"
    date = CLOCK.sub("", cell)
    if not cell.isdigit() and (not date or _DATE.fullmatch(date) or YEAR_LAST.fullmatch(date)):
        return "time"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def column_kind(cells: list[str]) -> Kind:
    """The kind of most of a column's cells that are not empty."""
    kinds: list[Kind] = [found for found in map(kind, cells) if found != "empty"]
    order: list[Kind] = ["time", "number", "text"]
    return max(order, key=kinds.count) if kinds else "empty"
