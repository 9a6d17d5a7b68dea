import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from cvloss_ref.study import median_interval, paired_gain, paired_gains, summarise
from cvloss_ref.study.periods import interval_over_periods


def test_a_gain_worked_by_hand():
    # Differences of 1, 2 and 6 on a mean of 100: deviation √7, and t(2) = 4.3027.
    result = paired_gain([90, 100, 110], [89, 98, 104])
    half = 4.302653 * np.sqrt(7 / 3)
    assert [result[key] for key in ("gain", "median", "low", "high")] == pytest.approx(
        [3, 2, 3 - half, 3 + half]
    )


def test_intervals_cover_the_truth_95_times_in_100():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        luck = rng.normal(1, 0.02, 7)
        result = paired_gain(luck, luck - 0.01 + rng.normal(0, 0.005, 7))
        covered += result["low"] < 1 < result["high"]
    assert 368 <= covered <= 392


def test_a_diverged_run_is_counted_and_one_pair_gives_no_interval():
    result = paired_gain([1, 2], [0.5, None])
    assert (result["gain"], result["seeds"], result["lost"]) == (50, 1, 1)
    assert np.isnan(result["low"])


def test_runs_pair_by_seed_and_many_cells_are_corrected_for():
    rng = np.random.default_rng(1)
    rows = [
        (
            cell,
            "x",
            96,
            96,
            arm,
            seed,
            1 + seed + rng.normal(0, 0.01) - 0.2 * (arm == "cvloss" and cell == 0),
            True,
        )
        for cell in range(100)
        for arm, seeds in (("mse", range(7)), ("cvloss", rng.permutation(7)))
        for seed in seeds
    ]
    columns = ["dataset", "backbone", "lookback", "horizon", "objective", "seed", "test_mse", "final"]
    gains = paired_gains(pd.DataFrame(rows, columns=columns))
    assert (gains.p < 0.05).sum() > 1
    assert gains[gains.q < 0.05].dataset.tolist() == [0]
    summary = summarise(gains).loc["cvloss"]
    assert (summary["cells"], summary["better"], summary["worse"]) == (100, 1, 0)
    assert summary["low"] < 0 < summary["high"]


def test_the_interval_of_a_median_is_a_pair_of_order_statistics():
    assert median_interval(range(1, 13)) == (3, 10)


def simulated_fold(rng, seeds, memory, seed_luck, fold_luck):
    """Sums over 16 stretches of overlapping windows of two arms' squared errors, whose true gain is 2%."""

    def drifting(*shape):
        noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(*shape, 2600)))
        return noise[..., 1000:]

    hardness = np.exp(0.5 * drifting() - 0.125)
    gain = 0.02 + 0.05 * drifting() + 0.02 * drifting(len(seeds)) + seed_luck * seeds[:, None]
    errors = np.broadcast_to(hardness, gain.shape), hardness * (1 - gain - fold_luck * rng.normal())
    windows = (lfilter(np.ones(24), 1, each) for each in errors)
    return [each.reshape(len(seeds), 16, -1).sum(-1) for each in windows]


@pytest.mark.parametrize(
    ("folds", "seeds", "memory", "seed_luck", "fold_luck"),
    [
        (1, 3, 0.99, 0, 0),
        (1, 1, 0.9, 0, 0),
        (1, 3, 0.9, 0.02, 0),
        (3, 3, 0.98, 0.005, 0),
        (3, 3, 0.9, 0, 0.02),
    ],
)
def test_the_interval_over_periods_covers_the_truth(folds, seeds, memory, seed_luck, fold_luck):
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        luck = rng.normal(size=seeds)
        sums = zip(
            *(simulated_fold(rng, luck, memory, seed_luck, fold_luck) for _ in range(folds)), strict=True
        )
        found.append(interval_over_periods(*sums, [1600 / 24] * folds))
    covered = np.mean([each["low"] < 2 < each["high"] for each in found])
    assert 0.9 <= covered < 0.995


def test_a_gain_that_comes_from_one_stretch_is_no_gain():
    """Every seed agrees on it, so the interval over seeds alone is sure."""
    rows = []
    for seed, fold, arm in np.ndindex(3, 2, 2):
        sums = (
            np.ones(16) * (1 + fold) * np.where(np.arange(16) < 3, 1 - arm * (0.16 + 0.001 * seed) * fold, 1)
        )
        blocks = {"mse": {"sums": sums.tolist(), "counts": [1] * 16}}
        rows.append(("a", "x", 96, 8, ("mse", "cvloss")[arm], seed, fold, sums.mean(), blocks, 800, True))
    columns = [
        "dataset",
        "backbone",
        "lookback",
        "horizon",
        "objective",
        "seed",
        "fold",
        "test_mse",
        "blocks",
    ]
    (gain,) = paired_gains(pd.DataFrame(rows, columns=[*columns, "test_windows", "final"])).itertuples()
    assert gain.gain == pytest.approx(100 * 0.161 * 3 / 16 / 2) == (gain.low + gain.high) / 2
    assert gain.low < 0 < gain.seed_low and gain.p > 0.05


def test_a_summary_takes_shared_cells_and_counts_each_data_set_once():
    cells = [("a", 1, 1.0), ("a[8]", 2, 1.0), ("a", 3, 1.0), ("b", 1, 2.0), ("c", 1, 6.0)]
    rows = [
        (name, "x", 96, horizon, arm, gain, 1.0) for name, horizon, gain in cells for arm in ("one", "two")
    ]
    rows.append(("d", "x", 96, 1, "one", 99.0, 1.0))
    summary = summarise(
        pd.DataFrame(rows, columns=["dataset", "backbone", "lookback", "horizon", "objective", "gain", "q"])
    )
    assert summary.loc["one"].equals(summary.loc["two"]) and summary.loc["one", "mean"] == 2.2
    half = 4.302653 * np.sqrt(7 / 3)
    assert summary.loc["one", "datasets":].tolist() == pytest.approx([3, 3, 3 - half, 3 + half])
