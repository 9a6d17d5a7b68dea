"""What a user may say about their data, and the account of how it was then read."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from cvloss_ref.data.limits import MAX_ROWS
from cvloss_ref.data.wording import listing, quote
from cvloss_ref.options import integer

Names = str | Iterable[str] | None
ORDERS = ("day-first", "month-first")
SECONDS = "seconds from the start"  # the name of an index made from times that lack their date or year

HELP = {
    "time": "the column that holds the time, or its parts from the year down; 'none' takes the rows as they come",
    "keys": "the columns that tell a long table's series apart",
    "targets": "the columns to forecast (default: every column of readings that is not an input)",
    "inputs": "columns that the model reads but does not forecast",
    "missing": "values that mean 'not observed', such as 0, -200 or M",
    "time_format": "day-first, month-first, or a format such as '%d/%m/%Y %H:%M'",
    "decimal": "the decimal mark, '.' or ','",
    "skip": "the number of lines to pass over at the top of the file",
    "sheet": "the workbook's sheet (default: the fullest visible one)",
}


@dataclass(init=False)
class Reading:
    """How to read a table. Whatever is left as `None` is found from the data.

    `read_table`, `as_series` and `as_folds` take these as keywords. Give columns by one name or a list.

    Args:
        time: The column that holds the time, or its parts from the year down. `"none"` takes the rows as
            they come.
        keys: The columns that tell a long table's series apart.
        targets: The columns to forecast. Columns that are neither targets nor inputs are then left out.
        inputs: Columns that the model reads, but that no loss or score counts.
        missing: Numbers or texts that mean "not observed".
        time_format: `"day-first"`, `"month-first"`, or a format of `strptime`.
        decimal: The decimal mark, `"."` or `","`.
        skip: The number of lines to pass over at the top of a text file or a sheet.
        sheet: The name of a workbook's sheet.
    """

    time: tuple[str, ...] | None
    keys: tuple[str, ...]
    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    missing: tuple[str, ...]
    time_format: str | None
    decimal: str | None
    skip: int
    sheet: str | None

    def __init__(
        self,
        *,
        time: Names = None,
        keys: Names = None,
        targets: Names = None,
        inputs: Names = None,
        missing: float | str | Iterable[float | str] | None = None,
        time_format: str | None = None,
        decimal: str | None = None,
        skip: int | None = None,
        sheet: str | None = None,
    ) -> None:
        self.time = None if time is None else () if _texts(time) == ("none",) else _texts(time)
        self.keys, self.targets, self.inputs, self.missing = map(_texts, (keys, targets, inputs, missing))
        self.time_format, self.decimal, self.sheet = time_format, decimal, sheet
        self.skip = integer("skip", skip or 0, low=0, high=MAX_ROWS)
        if decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {decimal!r}")
        if time_format not in (None, *ORDERS) and "%" not in str(time_format):
            raise ValueError(f"--time-format must be {HELP['time_format']}, not {time_format!r}")
        if twice := [name for name, times in Counter(self.named).items() if times > 1]:
            raise ValueError(f"{quote(twice[0])} is named twice in --time, --keys, --targets and --inputs")

    @property
    def named(self) -> tuple[str, ...]:
        """Every column that is named."""
        return (self.time or ()) + self.keys + self.variables

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that are named as targets or as inputs."""
        return self.targets + self.inputs


@dataclass
class Account:
    """What each column of a table was taken for. The reader fills it in as it goes."""

    reading: Reading = field(default_factory=Reading)
    title: str = ""  # the file's name as it is written
    notes: list[str] = field(default_factory=list)
    time: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)  # the reason for each column
    measures: dict[str, str] = field(default_factory=dict)  # the long table's column behind each variable
    date_order: str | None = None  # one of `ORDERS`, if the dates told which
    local_clock: bool = False  # whether times with an offset were kept local, as opening hours are
    placeholders: set[float] = field(default_factory=set)

    def leave_out(self, names: Collection[str], reason: str) -> None:
        """Record that some columns are not used, and why."""
        if len(names):
            self.left_out |= dict.fromkeys(names, reason)
            self.notes.append(f"Left out {listing(names)}: {reason}.")

    def among(self, names: Iterable[str], columns: Iterable[str]) -> list[str]:
        """The columns that the names mean. A long table's column means its variable in every series."""
        wanted = set(names)
        return [column for column in columns if column in wanted or self.measures.get(column) in wanted]


class NoSuchColumnError(ValueError):
    """An option names a column that the data lacks."""


def require_columns(names: Iterable[str], columns: Collection[str], option: str) -> None:
    """Refuse a name that is not among the columns."""
    if absent := [name for name in names if name not in columns]:
        raise NoSuchColumnError(f"{option} names {listing(absent)}, and the columns are {listing(columns)}")


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(str(value).strip() for value in several)
