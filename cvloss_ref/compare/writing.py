"""Write a comparison's files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from cvloss_ref.study.tables import spreadsheet_text


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put a path into an error that has none, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file whole, or leave the path as it was."""
    path = Path(path).expanduser()
    partial = path.with_name(f".{path.name}.part")
    try:
        with naming(path):
            partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write a table in which users' names stay text when a spreadsheet opens it."""
    frame = frame.rename(index=lambda x: spreadsheet_text(x) if isinstance(x, str) else x)
    frame = frame.rename(columns=spreadsheet_text).rename_axis(spreadsheet_text(frame.index.name))
    write(path, frame.to_csv().encode("utf-8"))
