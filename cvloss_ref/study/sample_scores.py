"""The parts of the scores that judge how samples move together.

Samples are `[..., M, batch, T, D]`. Every score is taken step by step, on the standardised values.
"""

from functools import partial

import torch
from torch import Tensor

from cvloss_ref.loss.nodes import residual
from cvloss_ref.score import cross_variable_score
from cvloss_ref.score.rivals import energy_sums, variogram_sums

_GROUPS = 16
_PARTNERS = 16  # so the variogram score takes every pair of up to 33 variables
_LEVEL = 0.9

Inputs = tuple[Tensor, Tensor, Tensor | None]


def total(samples: Tensor, target: Tensor, mask: Tensor | None) -> Inputs:
    """The forecast of the mean over the observed variables, as one variable whose target is 0."""
    return _means(samples, target, mask, target.new_ones(target.shape[-1], 1))


def groups(samples: Tensor, target: Tensor, mask: Tensor | None) -> Inputs:
    """Likewise for 16 fixed random groups, whose sizes run from 2 to half the variables in equal ratios."""
    variables = target.shape[-1]
    sizes = (2 * max(variables / 4, 1) ** torch.linspace(0, 1, _GROUPS)).round()
    places = torch.rand(variables, _GROUPS, generator=torch.Generator().manual_seed(0)).argsort(0)
    return _means(samples, target, mask, (places < sizes).to(target))


def _means(samples: Tensor, target: Tensor, mask: Tensor | None, members: Tensor) -> Inputs:
    sizes = (torch.ones_like(target) if mask is None else mask.to(target)) @ members
    return residual(samples, target, mask) @ members / sizes.clamp(min=1), torch.zeros_like(sizes), sizes > 0


def covered(samples: Tensor, target: Tensor) -> Tensor:
    """1 for each value that lies inside its samples' central 90% interval, and 0 for one outside.

    M samples cut the line into M + 1 pieces that a calibrated forecast makes equally likely, so the mean is 0.9 for
    any M. A piece that the interval's end falls in counts in part. With 19, 39, 59, ... samples none does.
    """
    count = samples.shape[-4]
    piece, tail = (samples < target).sum(-4), (count + 1) * (1 - _LEVEL) / 2
    return 1 - (tail - piece).clamp(0, 1) - (tail - (count - piece)).clamp(0, 1)


def energy(samples: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The energy score over √D."""
    return energy_sums(samples, target, mask, "halves")


def variogram(samples: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The variogram score of order ½: over every pair of up to 33 variables, else over 16·D fixed random pairs."""
    order = torch.randperm(target.shape[-1], generator=torch.Generator().manual_seed(0))
    return variogram_sums(samples, target, mask, order.to(target.device), _PARTNERS)


def differences(samples: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The CRPS of the difference between two variables, over every pair."""
    observed = (torch.ones_like(target) if mask is None else mask).sum(-1)
    pairs = (observed * (observed - 1) / 2).sum(-1)
    score = partial(cross_variable_score, target=target, mask=mask, pairing="halves", reduction="none")
    means = torch.func.vmap(score)(samples.reshape(-1, *samples.shape[-4:]))
    return means.view(*samples.shape[:-4], -1) * pairs, pairs
