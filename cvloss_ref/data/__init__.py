"""Named data sets, users' files, splits and windows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvloss_ref.data.catalogue import DATASETS, Dataset
    from cvloss_ref.data.folds import as_folds
    from cvloss_ref.data.named import load
    from cvloss_ref.data.new_rows import read_like
    from cvloss_ref.data.reading import Reading
    from cvloss_ref.data.series import Series
    from cvloss_ref.data.source import Source, as_series
    from cvloss_ref.data.table import read_table
    from cvloss_ref.data.windows import Batch, Windows

__all__ = [
    "DATASETS",
    "Batch",
    "Dataset",
    "Reading",
    "Series",
    "Source",
    "Windows",
    "as_folds",
    "as_series",
    "load",
    "read_like",
    "read_table",
]
_MODULES = {
    "DATASETS": "catalogue",
    "Batch": "windows",
    "Dataset": "catalogue",
    "Reading": "reading",
    "Series": "series",
    "Source": "source",
    "Windows": "windows",
    "as_folds": "folds",
    "as_series": "source",
    "load": "named",
    "read_like": "new_rows",
    "read_table": "table",
}


def __getattr__(name: str) -> Any:
    """Import a name's module only when it is asked for: windows need no pandas, and files no torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
