"""Checks on the lists and tables of a spec."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np


def without_numpy(value: Any) -> Any:
    """NumPy's numbers and lists of numbers as Python's, throughout a spec."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: without_numpy(item) for key, item in value.items()}
    return [without_numpy(item) for item in value] if isinstance(value, list | tuple) else value


def as_list(value: Any) -> list[Any]:
    """One value or several as a list, which is not empty and repeats nothing."""
    values = list(value) if isinstance(value, list | range) else [value]
    if value is None or not values:
        raise ValueError("give at least one value")
    plain = [item for item in values if isinstance(item, str | int | float)]
    if len(set(plain)) < len(plain):
        raise ValueError("a value is repeated")
    return values


def as_table(value: Any, known: Collection[str] | None = None) -> Mapping[str, Any]:
    """A table, all of whose keys are among `known` if that is given."""
    if not isinstance(value, Mapping):
        raise ValueError(f"{value!r} is not a table")
    for key in value:
        if known is not None and key not in known:
            raise ValueError(f"unknown key {key!r}; the keys are {', '.join(known)}")
    return value
