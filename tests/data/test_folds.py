"""Rolling origins, subsets of variables, and what must never reach a fold."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.data import Series, as_folds, as_series, load


def fingerprints(source, folds=3):
    return [series.fingerprint for series in as_folds(source, folds)[0]]


def test_folds_test_on_consecutive_periods_and_keep_name_cycle_and_proportions(table):
    folds, notes = as_folds(Series.from_frame(table, "t", ends=(180, 240, 300), cycle=7), 3)
    assert [series.ends for series in folds] == [(180, 240, 300), (144, 192, 240), (115, 153, 192)]
    assert [(series.name, series.cycle, series.fold) for series in folds] == [("t", 7, k) for k in range(3)]
    assert folds[2].mean == pytest.approx(table[:115].mean().to_numpy())
    assert (len(folds[2].values), notes) == (192, [])


def test_every_kind_of_source_gives_the_same_folds(table, write):
    table.iloc[20, 1] = -9999
    expected = fingerprints(table)
    assert expected[0] == as_series(table)[0].fingerprint and len(set(expected)) == 3
    assert fingerprints(write(table.to_csv())) == fingerprints(as_series(table)[0]) == expected
    assert torch.equal(as_folds(table.to_numpy(), 3)[0][2].values, as_folds(table, 3)[0][2].values)
    assert fingerprints("appliances", 2) == fingerprints(load("appliances"), 2)


@pytest.mark.parametrize("fold", range(3))
def test_no_row_of_a_test_period_or_later_reaches_the_rows_before_it(fold, table):
    # Later rows would make 999 a reading, and would give `late` and `new` a scale.
    table.iloc[20, 2] = 999
    start = as_folds(table, 3)[0][fold].ends[1]
    table = table.assign(late=0.0, new=np.nan)
    changed = table.copy()
    changed.iloc[start:] = np.random.default_rng(1).uniform(0, 2000, changed.iloc[start:].shape)
    # A gap makes the file's rows and the series' rows differ in number.
    first, second = (as_folds(x.drop(x.index[330:395]), 3)[0][fold] for x in (table, changed))
    assert first.columns == second.columns == ("load", "temp", "flow")
    assert (first.mean == second.mean).all() and (first.std == second.std).all()
    assert torch.equal(first.values[:start], second.values[:start])
    assert torch.equal(first.observed[:start], second.observed[:start]) and not first.observed[20, 2]


def test_a_fold_says_which_further_columns_it_leaves_out(table):
    table.iloc[:200, 0] = np.nan
    folds, notes = as_folds(table, 3)
    assert [series.variables for series in folds] == [3, 3, 2]
    assert notes[-1].startswith("Fold 2: Left out") and "'load'" in notes[-1]


def test_too_many_folds_are_refused_with_the_number_that_fit(table):
    assert len(as_folds(table, 3, lookback=24, horizon=24)[0]) == 3
    with pytest.raises(ValueError, match="400 rows of data allow at most 3 folds at horizon 24"):
        as_folds(table, 10**9, lookback=24, horizon=24)
    for wrong in (0, 1.5, True):
        with pytest.raises(ValueError, match="whole number"):
            as_folds(table, wrong)


def test_copies_for_training_leave_the_raw_values_behind(table):
    series = as_series(table)[0]
    for copy in (series.to("cpu"), series.training_rows(), pickle.loads(pickle.dumps(series))):
        assert copy.raw is None and series.raw is not None
        assert as_folds(copy, 1)[0] == [copy]
    with pytest.raises(ValueError, match="give the original series"):
        as_folds(series.to("cpu"), 2)


def test_subsets_are_nested_random_and_the_same_in_every_fold():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 40))).add_prefix("v")
    folds = as_folds(frame, 2)[0]
    small, large = folds[0].subset(8), folds[0].subset(32)
    assert set(small.columns) < set(large.columns) and small.columns != folds[0].columns[:8]
    assert small.name == "data" and small.fingerprint == as_series(frame[list(small.columns)])[0].fingerprint
    assert as_folds(small, 2)[0][1].fingerprint == folds[1].subset(8).fingerprint
    assert folds[0].subset(40).fingerprint == folds[0].fingerprint
    with pytest.raises(ValueError, match="2 to 40 variables, not 41"):
        folds[0].subset(41)


def test_windows_need_no_pandas():
    code = "import sys; from cvloss_ref.data import Batch, Windows; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
