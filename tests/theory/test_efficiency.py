import numpy as np
import pytest
import torch
from torch.nn.functional import l1_loss, mse_loss

from cvloss_ref import CvLoss
from cvloss_ref.theory.efficiency import FactorModel, fit_slopes
from cvloss_ref.theory.factor_series import FactorSeries
from cvloss_ref.theory.linear import fit_own_past


def test_bisection_finds_the_mean_and_the_median():
    targets = torch.rand(3, 21, 1, 1, generator=torch.Generator().manual_seed(0)) ** 3
    ones, flat = torch.ones_like(targets), targets.flatten(1)
    np.testing.assert_allclose(fit_slopes(ones, targets, mse_loss), flat.mean(1), atol=5e-4)
    np.testing.assert_allclose(fit_slopes(ones, targets, l1_loss), flat.median(1).values, atol=5e-4)


@pytest.mark.parametrize("alpha", [0.0, 0.6, 1.0])
def test_cvloss_variance_is_that_of_simulated_fits(alpha):
    model = FactorModel(3, common_noise=0.7, common_input=0.4, volatility=0.3, size=0.5)
    inputs, noise, _ = model.draw(np.random.default_rng(0), 1000, 80)
    simulated = 80 * fit_slopes(inputs, noise, CvLoss(alpha)).var()
    assert simulated == pytest.approx(model.cvloss_variance(alpha), rel=0.15)


def test_the_textbook_efficiencies_on_normal_noise():
    model = FactorModel(10**6)
    assert model.mse_variance() / model.mae_variance() == pytest.approx(2 / np.pi)
    assert model.mse_variance() / model.cvloss_variance(1.0) == pytest.approx(3 / np.pi, rel=1e-5)


def test_the_excess_error_is_what_a_long_series_shows():
    process = FactorSeries(0.6, 0.9, 0.2, volatility=0.3)
    series = process.draw(np.random.default_rng(0), 1, 40_000, 3)
    assert series.var() == pytest.approx(1, abs=0.05)
    (best,) = fit_own_past(series, mse_loss, 2, 2, shared=True)[0]
    worse = best + np.array([[0.3, 0.0], [-0.1, 0.4], [0.2, 0.2]])
    windows = np.lib.stride_tricks.sliding_window_view(series[0], 4, axis=0)
    errors = [np.mean((windows[..., :2] @ w[:2] + w[2] - windows[..., 2:]) ** 2) for w in (best, worse)]
    assert process.excess(best) < 0.002
    assert process.excess(worse) == pytest.approx(errors[1] - errors[0], rel=0.15)
