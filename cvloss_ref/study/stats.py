"""Paired statistics. A gain is the percentage by which an arm's error is below the baseline's."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from cvloss_ref.study.periods import interval_over_periods
from cvloss_ref.study.results import CELL
from cvloss_ref.study.scores import check_lower_is_better

_COLUMNS = ["baseline", "error", "gain", "median", "low", "high", "p", "seeds", "lost"]
_PAIRED_BY = ["fold", "seed", "on_cpu", "precision"]


def mean_interval(values: ArrayLike) -> dict[str, float]:
    """The t test's 95% interval for a mean, `low` to `high`, and its `p` against 0. NaN if all are alike."""
    values = np.asarray(values, float)
    if len(values) < 2 or not np.ptp(values) > 1e-12:
        return dict.fromkeys(["low", "high", "p"], np.nan)
    test = stats.ttest_1samp(values, 0.0)
    return {**test.confidence_interval()._asdict(), "p": test.pvalue}


def paired_gain(baseline: ArrayLike, arm: ArrayLike) -> dict[str, float]:
    """The mean and median gain over paired seeds, with the paired t test's 95% interval and p-value.

    `lost` counts the pairs in which a run has no score. They are left out of the rest.
    """
    pairs = np.column_stack([baseline, arm]).astype(float)
    whole = pairs[~np.isnan(pairs).any(axis=1)]
    result = dict.fromkeys(_COLUMNS, np.nan) | {"seeds": len(whole), "lost": len(pairs) - len(whole)}
    if len(whole):
        base, error = whole.mean(axis=0)
        gains = 100 * (whole[:, 0] - whole[:, 1]) / (abs(base) or np.nan)
        result |= {"baseline": base, "error": error, "gain": gains.mean(), "median": np.median(gains)}
        result |= mean_interval(gains)
    return result


def _gain_over_folds(pairs: pd.DataFrame, metric: str) -> dict[str, float]:
    """The gain from pairs of runs, whose columns end in `_base` and `_arm`. Each fold counts alike.

    A seed counts if it has scores in every fold that has any.
    """
    scored = pairs.dropna(subset=[f"{metric}_base", f"{metric}_arm"])
    folds = scored["fold"].nunique()
    whole = scored[scored.groupby("seed")["fold"].transform("nunique") == folds].sort_values(["fold", "seed"])
    lost = len(pairs) - len(whole)
    if whole.empty:
        return paired_gain([], []) | {"lost": lost, "folds": 0, "periods": 0}
    base, arm = (whole[f"{metric}_{side}"].to_numpy(float).reshape(folds, -1) for side in ("base", "arm"))
    scale = abs(base.mean(1, keepdims=True))
    scale[scale == 0] = np.nan
    gain = paired_gain((base / scale).mean(0), (arm / scale).mean(0))
    gain |= {
        "baseline": base.mean(),
        "error": arm.mean(),
        "seeds": base.shape[1],
        "lost": lost,
        "folds": folds,
    }
    gain |= {"seed_low": gain["low"], "seed_high": gain["high"], "periods": 1}
    split, _, name = metric.partition("_")
    blocks = [
        whole[f"blocks_{side}"].map(lambda x: x.get(name) if isinstance(x, dict) else None)
        for side in ("base", "arm")
    ]
    if split != "test" or any(side.isna().any() for side in blocks):
        return gain | (
            mean_interval(100 * ((base - arm) / scale).mean(1)) | {"periods": folds} if folds > 1 else {}
        )
    base_sums, arm_sums = [
        [np.array([each["sums"] for each in fold], float) for _, fold in side.groupby(whole["fold"])]
        for side in blocks
    ]
    horizons = (whole["test_windows_base"] / whole["horizon_base"]).groupby(whole["fold"]).min()
    return (
        gain
        | interval_over_periods(base_sums, arm_sums, horizons.tolist())
        | {"periods": sum(x.shape[1] for x in base_sums)}
    )


def paired_gains(results: pd.DataFrame, baseline: str = "mse", metric: str = "test_mse") -> pd.DataFrame:
    """Each loss's gain on each task of a study, as a mean over its test periods and paired seeds.

    `low`, `high` and `p` allow for the luck of the seeds and that of the test period, from `periods` stretches of
    it. Records of format 1 have no stretches: there `periods` is 1, and the three allow for the seeds alone, as
    `seed_low` and `seed_high` always do. `q` is the p-value after Benjamini and Hochberg's correction for that
    arm's number of cells. Runs are paired only within one kind of device and one precision.
    """
    check_lower_is_better(metric)
    if metric not in results:
        scores = [
            name for name in results if name.startswith(("val_", "test_")) and results[name].dtype == float
        ]
        raise ValueError(f"the results have no score {metric!r}; they have {', '.join(scores)}")
    optional = {"fold": 0, "device": "cpu", "precision": "", "blocks": None, "test_windows": np.nan}
    finals = results[results["final"]].assign(**{k: x for k, x in optional.items() if k not in results})
    finals = finals.assign(on_cpu=finals["device"] == "cpu")
    rows = []
    for cell, runs in finals.groupby(CELL, sort=False):
        needed = runs[[*_PAIRED_BY, metric, "blocks", "test_windows", "horizon"]]
        arms = dict(iter(needed.groupby(runs["objective"], sort=False)))
        for arm, own in arms.items():
            if arm != baseline and baseline in arms:
                pairs = arms[baseline].merge(own, on=_PAIRED_BY, suffixes=("_base", "_arm"))
                rows.append(
                    {
                        **dict(zip(CELL, cell, strict=True)),
                        "objective": arm,
                        **_gain_over_folds(pairs, metric),
                    }
                )
    table = pd.DataFrame(
        rows, columns=[*CELL, "objective", *_COLUMNS, "folds", "periods", "seed_low", "seed_high"]
    )
    tested = table["p"].astype(float).fillna(1.0)
    return table.assign(q=tested.groupby(table["objective"]).transform(stats.false_discovery_control))


def median_interval(values: ArrayLike) -> tuple[float, float]:
    """A 95% interval for the median, from order statistics. It needs six values; with fewer it is NaN."""
    low, high = stats.quantile_test(np.asarray(values, float), p=0.5).confidence_interval()
    return float(low), float(high)


def summarise(gains: pd.DataFrame) -> pd.DataFrame:
    """For each arm, its gain over the cells in which every arm has one.

    `median`, with `low` and `high`, and `mean` count each cell once. `wins` cells have a positive gain; `better`
    and `worse` are those with `q` below 0.05. Cells of one data set are not independent, so for a claim about
    other data use `dataset_mean`, which counts each of the `datasets` once, subsets and all, with its t interval from
    `dataset_low` to `dataset_high`.
    """
    scored = gains.dropna(subset="gain")
    shared = scored[scored.groupby(CELL)["objective"].transform("nunique") == scored["objective"].nunique()]
    rows = {}
    for arm, cells in shared.groupby("objective", sort=False):
        gain, clear = cells["gain"], cells["q"] < 0.05
        counts = ((gain > 0).sum(), (clear & (gain > 0)).sum(), (clear & (gain < 0)).sum())
        each = gain.groupby(cells["dataset"].astype(str).str.replace(r"\[\d+\]$", "", regex=True)).mean()
        interval = mean_interval(each)
        over_datasets = (len(each), each.mean(), interval["low"], interval["high"])
        rows[arm] = (len(gain), gain.median(), *median_interval(gain), gain.mean(), *counts, *over_datasets)
    columns = ["cells", "median", "low", "high", "mean", "wins", "better", "worse"]
    columns += ["datasets", "dataset_mean", "dataset_low", "dataset_high"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)
