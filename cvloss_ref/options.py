"""Checks on options that are numbers. Records hold options, so each check returns a plain Python number."""

import math
from numbers import Integral
from typing import Any


def number(name: str, value: float, *, high: float = math.inf, zero: bool = False) -> float:
    """An option that must be finite, at most `high`, and above 0 (or 0 itself, if `zero`)."""
    real = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not 0 <= value <= high or (value == 0 and not zero):
        bounds = ("of at least 0" if zero else "above 0") + (
            f" and at most {high}" if high < math.inf else ""
        )
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)


def integer(name: str, value: Any, *, low: int = 1, high: int | None = None) -> int:
    """A whole number from `low` to `high`, as a plain `int`. NumPy's integers count, and bools do not."""
    whole = isinstance(value, (int, Integral)) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)
