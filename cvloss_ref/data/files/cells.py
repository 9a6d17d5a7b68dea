"""What a written cell holds: nothing, a number, a time or text."""

import re
import unicodedata
from typing import Literal

Kind = Literal["empty", "number", "time", "text"]

# In lower case. The last ones are a spreadsheet's errors.
EMPTY = frozenset(
    ("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "missing", "\\n")
) | {"-", "--", "–", "—", "?", ".", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")
CURRENCY = "[$€£¥₹]"
UNIT = "[A-Za-z%°µμ$€£¥₹][A-Za-z%°µμ/²³]{0,7}"
_NUMBER = re.compile(
    rf"[-+−(]?{CURRENCY}? ?[-−]?(?:[.,]?\d[\d.,'’\s]*(?:e[-+−]?\d+)?[-)]? ?(?:{UNIT})?|inf|infinity)", re.I
)

CLOCK = re.compile(
    r"(?:^|(?<=\d)T|,?\s+)(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AP]M)?)\s*(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?"
    r"(?:[A-Z]{1,3}T\b)?",  # a zone's name, such as EST, has no sure offset: the time stays local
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
