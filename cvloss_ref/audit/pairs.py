"""The draft's pairs of a baseline and CvLoss, and whether each differs in the loss alone."""

from pathlib import Path

import numpy as np
import pandas as pd

from cvloss_ref.audit.derive import CELL, CODEBASES, as_recorded
from cvloss_ref.audit.files import read_csv
from cvloss_ref.audit.printed import by_horizon, comparisons, read_printed

OTHER_BACKBONE, OTHER_SETTINGS = "another backbone", "other settings"

# Where tables repeat a pair, the first of these stands. Table 16 is last, as its iTransformer is another one.
_PREFERRED = ["7", "8", "9", "12", "3", "16"]


def judged_pairs(folder: str | Path) -> pd.DataFrame:
    """Every pair of the draft at default settings. `doubt` is empty, or says what differs besides the loss.

    It is `OTHER_BACKBONE` when the CvLoss scores at every horizon equal another backbone's best runs and
    none of its own; at one horizon that can be chance. It is `OTHER_SETTINGS` when `scripts.csv` lists a
    difference. An average takes the doubts of its horizons.
    """
    printed = read_printed(folder)
    pairs = comparisons(printed[(printed["version"] == "draft") & (printed["setting"] == "")])
    matches = read_csv(Path(folder) / "matches.csv", [*CELL, "objective", "found"])
    scripts = read_csv(Path(folder) / "scripts.csv", CELL, dtype=str)

    matches = matches[matches["objective"] == "CvLoss"]
    other = (matches["found"] == "other").groupby([matches[key] for key in CELL[:3]]).all()
    borrowed = pairs.set_index(CELL[:3]).index.isin(other.index[other])
    differing = {
        (codebase, backbone, name, when)
        for codebase, backbone, dataset, horizon in scripts[CELL].itertuples(index=False)
        for name in (pairs["dataset"].unique() if dataset == "all" else [dataset])
        for when in (horizon, "avg")
    }
    unlike = pairs.set_index(CELL).index.isin(differing)
    return pairs.assign(doubt=np.select([borrowed, unlike], [OTHER_BACKBONE, OTHER_SETTINGS], ""))


def printed_pairs(folder: str | Path) -> pd.DataFrame:
    """The draft's test MSE without and with CvLoss, for the five backbones that are ours and have logged baselines.

    One row for each `backbone`, `dataset` and `horizon`, named as in run records, with the draft's `table`,
    `baseline_mse`, `cvloss_mse`, `gain` in per cent, `like_for_like`, and the `doubt` where it is not.
    `folder` is `book/paper`.
    """
    pairs = by_horizon(judged_pairs(folder))
    pairs = pairs[pairs["backbone"].isin(CODEBASES) & (pairs["metric"] == "mse")]
    first = pd.concat(pairs[pairs["table"] == table] for table in _PREFERRED).drop_duplicates(CELL[1:])
    named = as_recorded(first).rename(columns={"baseline": "baseline_mse", "cvloss": "cvloss_mse"})
    columns = [*CELL[1:], "table", "baseline_mse", "cvloss_mse", "gain", "like_for_like", "doubt"]
    return named.assign(like_for_like=named["doubt"] == "").astype({"table": int})[columns]
