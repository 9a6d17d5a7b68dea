from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.compare import compare, recipe


@pytest.fixture(scope="session")
def brief():
    """A context in which every run trains for a few steps only."""
    training = recipe.training
    return partial(
        patch.object, recipe, "training", lambda *task: training(*task) | {"epochs": 1, "epoch_steps": 4}
    )


@pytest.fixture(scope="session")
def quick(brief):
    def run(data, **options):
        usual = {"horizon": 5, "lookback": 24, "folds": 3, "out": None, "device": "cpu", "progress": False}
        with brief():
            return compare(data, **usual | options)

    return run


@pytest.fixture(scope="session")
def frame():
    rng, hours = np.random.default_rng(0), np.arange(400)[:, None]
    values = 50 + 10 * np.sin(hours / 24 * 2 * np.pi + np.arange(3)) + rng.normal(size=(400, 3))
    return pd.DataFrame(
        values, pd.date_range("2024-01-01", periods=400, freq="h", name="when"), ["a", "b", "c"]
    )


@pytest.fixture(scope="session")
def holed(frame):
    """With empty cells, a placeholder, a text column, and names that are markup or a formula."""
    names = {"a": "<script>alert(1)</script> $\\frac{ 温度\u202e", "c": "=cmd|' /C calc'!A0" + "x" * 60}
    holed = frame.rename(columns=names).assign(**{"<i>site": "north"})
    holed.iloc[[50, 300, 390], 0] = [np.nan, -9999, np.nan]
    return holed


@pytest.fixture(scope="session")
def result(quick, holed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    holed.to_csv(path := folder / "My Plant\u202e.csv")
    return quick(path, out=folder)
