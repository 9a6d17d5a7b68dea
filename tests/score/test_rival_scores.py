"""The rival scores equal other people's."""

import numpy as np
import pytest
import scoringrules
import torch
from torch.testing import assert_close

from cvloss_ref.score.gaussian import Gaussian
from cvloss_ref.score.rivals import energy_sums, variogram_sums


def observed_steps(samples, target, mask):
    """Each step's observed values and samples, in scoringrules' layout, for the first window."""
    x, y, seen = (values.detach().cpu().numpy() for values in (samples[:, 0], target[0], mask[0]))
    return [(y[t, seen[t]], x[:, t, seen[t]]) for t in range(len(y)) if seen[t].any()]


@pytest.mark.parametrize("variables", [5, 6])
@pytest.mark.parametrize("masked", [False, True])
def test_energy_and_variogram_are_those_of_scoringrules(draw, device, variables, masked):
    samples, target, mask = draw(4, 2, 3, variables)
    steps = observed_steps(samples, target, mask | (not masked))
    inputs = (samples, torch.where(mask, target, torch.nan), mask) if masked else (samples, target, None)
    options = {"estimator": "fair"}

    sums, counts = energy_sums(*inputs)
    assert sums[0].item() == pytest.approx(
        sum(scoringrules.es_ensemble(y, x, **options) * len(y) ** 0.5 for y, x in steps)
    )
    assert counts[0] == sum(len(y) for y, _ in steps)

    sums, counts = variogram_sums(*inputs, torch.arange(variables, device=device).flip(0), partners=9)
    assert sums[0].item() == pytest.approx(
        sum(scoringrules.vs_ensemble(y, x, **options) / 2 for y, x in steps)
    )
    assert counts[0] == sum(len(y) * (len(y) - 1) / 2 for y, _ in steps)


@pytest.mark.parametrize("masked", [False, True])
def test_the_likelihood_is_that_of_the_whole_covariance(draw, masked):
    (mean, own, common, loadings), target, mask = draw(4, 2, 3, 5)
    gaussian = Gaussian.unpack(Gaussian(mean, own.exp(), common, loadings[:, :2]).pack(), horizon=3)
    mask = mask | (not masked)
    ours = gaussian.surprise(torch.where(mask, target, torch.nan), mask if masked else None)
    for window, step in np.ndindex(2, 3):
        seen, factors = mask[window, step], (common[window, step] * loadings[window, :2]).T
        covariance = factors @ factors.T + (2 * own[window, step]).exp().diag()
        assert_close(gaussian.deviation()[window, step], covariance.diag().sqrt())
        whole = torch.distributions.MultivariateNormal(mean[window, step, seen], covariance[seen][:, seen])
        assert_close(ours[window, step], -whole.log_prob(target[window, step, seen]))
    assert all(
        slope.isfinite().all() for slope in torch.autograd.grad(ours.sum(), [mean, own, common, loadings])
    )
