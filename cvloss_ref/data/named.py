"""Load a named data set with the benchmark's splits and scaling."""

import io
import lzma
from pathlib import Path

import numpy as np
import pandas as pd

from cvloss_ref.data.catalogue import DATASETS
from cvloss_ref.data.fetch import fetch
from cvloss_ref.data.series import Series
from cvloss_ref.data.table import DAMAGED


def load(name: str) -> Series:
    """A data set of `DATASETS`, by its name in any case, with the benchmark's splits and scaling.

    Nothing is cleaned: Weather keeps its −9999 and its repeated time, so scores match published ones.
    """
    key = name.lower()
    if key not in DATASETS:
        raise ValueError(f"no data set is named {name!r}; choose from {', '.join(DATASETS)}")
    dataset = DATASETS[key]
    path = fetch(dataset)
    try:
        frame = _read(path)
        if path.name.startswith("exchange_rate.csv"):
            # The benchmark's copy has invented dates, and its last two columns swapped. Undo both.
            frame = pd.DataFrame(frame.to_numpy()[:, [*range(frame.shape[1] - 2), -1, -2]])
        if frame.shape != (dataset.rows, dataset.variables):
            raise ValueError(f"it has {len(frame)} rows of {frame.shape[1]} variables")
    except (ValueError, IndexError, *DAMAGED) as error:
        raise ValueError(
            f"{path} is not {dataset.label}, which has {dataset.rows} rows of {dataset.variables} variables: "
            f"{error}. Replace the file, or give its path in place of the name."
        ) from error
    return Series.from_frame(frame, key, ends=dataset.ends, cycle=dataset.cycle)


def _read(path: Path) -> pd.DataFrame:
    source = io.BytesIO(lzma.decompress(path.read_bytes())) if path.suffix == ".xz" else path
    if ".npz" in path.suffixes:
        with np.load(source) as arrays:
            return pd.DataFrame(arrays["data"][:, :, 0])  # channel 0 is flow
    frame = pd.read_csv(
        source,
        header=None if ".txt" in path.suffixes else 0,
        compression="gzip" if ".gz" in path.suffixes else None,
    )
    if "date" in frame:
        frame.index = pd.DatetimeIndex(frame.pop("date"))
    return frame.astype(np.float64)
