"""The season of the forecast that needs no training."""

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.compare.naive import find_season
from cvloss_ref.data import as_series


def season_of(values):
    return find_season(as_series(values)[0], horizon=12, longest=500)


@pytest.mark.parametrize("season", [2, 7, 12, 25, 168])
def test_a_season_is_found_without_times(season):
    rng = np.random.default_rng(season)
    pattern = np.tile(rng.normal(size=(season, 4)), (2000 // season, 1))
    assert season_of(pattern + 0.5 * rng.normal(size=pattern.shape)) == season


@pytest.mark.parametrize("seed", range(20))
def test_noise_has_no_season(seed):
    assert season_of(np.random.default_rng(seed).normal(size=(100 + 10 * seed**2, 2))) is None


def test_ten_years_of_months_show_their_season():
    rng = np.random.default_rng(0)
    values = np.sin(np.arange(120)[:, None] * 2 * np.pi / 12 + [0, 1]) + 0.3 * rng.normal(size=(120, 2))
    assert season_of(values) == 12


def test_a_smooth_day_under_noise_is_a_whole_day():
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=1500, freq="15min")
    values = np.sin(np.arange(1500)[:, None] * 2 * np.pi / 96 + [0, 1]) + 0.5 * rng.normal(size=(1500, 2))
    assert season_of(pd.DataFrame(values, times)) == 96
