"""How much data is too much, and how little is too little."""

Ends = tuple[int, int, int]  # the rows at which the training, validation and test splits end

MAX_ROWS = 2_000_000
MAX_VARIABLES = 10_000
MAX_CELLS = 200_000_000  # Traffic has 15 million
MAX_TEXT_BYTES = 5 * 10**9  # once unpacked
MAX_ARRAY_BYTES = 8 * MAX_CELLS + 10**6  # of an array in an .npz file, once unpacked
MAX_WORKBOOK_BYTES = 10**9  # once unpacked


def check_size(rows: int, variables: int, *, long: bool = False) -> None:
    """Refuse a table past the limits. In the long layout a row is one value, so only its cells count."""
    if variables > MAX_VARIABLES:
        raise ValueError(
            f"the data has {variables:,} variables and the limit is {MAX_VARIABLES:,}; keep fewer columns, "
            "or transpose it if each column is a time"
        )
    if rows > MAX_ROWS and not long:
        raise ValueError(f"the data is past the limit of {MAX_ROWS:,} rows; keep the latest, or resample it")
    if rows * variables > MAX_CELLS:
        raise ValueError(f"the data is past the limit of {MAX_CELLS:,} cells; keep fewer rows or columns")


def check_bytes(size: int, limit: int) -> None:
    """Refuse a file that unpacks to more than `limit` bytes."""
    if size > limit:
        raise ValueError(f"it is past the limit of {limit / 1e9:.2g} GB for its format; save it as Parquet")


def split_ends(rows: int) -> Ends:
    """The rows at which the benchmark's 70/10/20 splits end."""
    return int(rows * 0.7), rows - int(rows * 0.2), rows


def rows_needed(lookback: int, horizon: int) -> int:
    """The length from which on each of the 70/10/20 splits holds a window."""
    rows = max(10 * horizon, (lookback + horizon) * 10 // 7)
    while split_ends(rows)[0] < lookback + horizon:
        rows += 1
    return rows


def check_length(rows: int, lookback: int, horizon: int) -> None:
    """Refuse a series too short to train, validate and test on."""
    if rows < (needed := rows_needed(lookback, horizon)):
        raise ValueError(
            f"the data has {rows} rows, and horizon {horizon} with lookback {lookback} needs at least "
            f"{needed}; give more rows (one row a time), or a shorter horizon or lookback"
        )
