"""Short forms for the names and counts in notes and messages."""

from collections.abc import Iterable

OR_NO_TIME = "or give '--time none' to take the rows as they come"


def quote(value: object) -> str:
    """A user's name or cell, quoted, shortened, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listing(names: Iterable[object], most: int | None = 10) -> str:
    """The first names, quoted, and a count of the rest."""
    quoted = [quote(name) for name in names]
    shown = quoted[:most]
    return ", ".join(shown) + (f" and {len(quoted) - len(shown)} more" if shown != quoted else "")


def count(number: int, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
