"""The residual's axes, and whitening along any axes."""

import pytest
import torch

from cvloss_ref.objectives import OBJECTIVES, common

MIXING = torch.tensor([[1.0, -2.0, 0.5], [0.0, 2.0, 0.5], [0.0, 0.0, 0.2]])
STEPS = torch.randn(600, 3, generator=torch.Generator().manual_seed(0)) @ MIXING
ERROR = STEPS[:48].view(6, 8, 3)


def fitted(name, **options):
    return OBJECTIVES[name](**options).fit(STEPS.cumsum(0), lookback=4, horizon=8)


def test_axes_is_the_candidate_that_the_book_confirmed():
    assert fitted("axes")(ERROR, 0 * ERROR) == fitted("candidate", time="none")(ERROR, 0 * ERROR)


@pytest.mark.parametrize("variables", ["none", "signs", "random", "axes"])
def test_whitening_divides_each_axis_by_its_own_deviation(variables):
    options = {"alpha": 1, "variables": variables, "time": "none", "source": "steps"}
    axes = fitted("candidate", **options).across
    variances = (STEPS[1:] @ axes).square().mean(0)
    factors = 1 / (0.95 * variances / variances.mean() + 0.05)
    expected = (ERROR @ axes * factors).abs().mean() / factors.square().mean().sqrt()
    torch.testing.assert_close(fitted("candidate", **options, whiten=2)(ERROR, 0 * ERROR), expected)


def test_chunks_change_nothing(monkeypatch):
    whole = fitted("candidate", whiten=1, whiten_time=1)(ERROR, 0 * ERROR)
    monkeypatch.setattr(common, "_CHUNK_VALUES", 5000)
    torch.testing.assert_close(fitted("candidate", whiten=1, whiten_time=1)(ERROR, 0 * ERROR), whole)
