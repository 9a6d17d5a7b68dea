"""Messages that say which part of a spec is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def errors_under(key: str, also: type[Exception] = ValueError) -> Iterator[None]:
    """Turn a `ValueError`, a `TypeError` or an error of the kind `also` into a `ValueError` that names `key`."""
    try:
        yield
    except (ValueError, TypeError, also) as error:
        raise ValueError(f"{key}: {error}") from error
