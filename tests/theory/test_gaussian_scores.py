import numpy as np
import pytest
import torch

from cvloss_ref import CvScore
from cvloss_ref.score.rivals import energy_sums, variogram_sums
from cvloss_ref.theory.gaussian_scores import excess


def test_the_closed_forms_are_the_means_of_the_estimates():
    generator = torch.Generator().manual_seed(0)
    roots = torch.randn(2, 3, 3, generator=generator, dtype=torch.float64) * torch.tensor([3.0, 1.0]).view(
        2, 1, 1
    )
    noise = torch.randn(5, 1, 100_000, 3, generator=generator, dtype=torch.float64)
    target, scores = noise[0] @ roots[1], []
    for samples in (noise[1:] @ root for root in roots):
        rivals = energy_sums(samples, target), variogram_sums(samples, target, None, torch.arange(3), 1)
        scores.append([*map(float, CvScore().terms(samples, target)[1:]), *(float(a / b) for a, b in rivals)])
    forecast, truth = (roots.mT @ roots).numpy()
    assert list(excess(forecast, truth).values()) == pytest.approx(np.subtract(*scores), rel=0.03)
    assert list(excess(truth, truth).values()) == pytest.approx([0] * 5, abs=1e-9)
