"""The energy and variogram scores, each over the variables of one step.

`samples` is `[..., M, batch, T, D]`. Each returns sums and counts, `[..., batch]`, whose ratio is a window's score.
Both estimates are unbiased for independent samples.
"""

import torch
from torch import Tensor

from cvloss_ref.loss.nodes import residual
from cvloss_ref.score.kernel import lags


def energy_sums(
    samples: Tensor, target: Tensor, mask: Tensor | None = None, pairing: str = "all"
) -> tuple[Tensor, Tensor]:
    """The energy score over √D, which puts it in the CRPS's units. A step counts once for each observed value."""
    errors, count = residual(samples, target, mask), samples.shape[-4]
    distances, pairs = lags(count, pairing)
    score = torch.linalg.vector_norm(errors, dim=-1).mean(-3)
    for lag in distances:
        gaps = errors.narrow(-4, 0, count - lag) - errors.narrow(-4, lag, count - lag)
        score = score - torch.linalg.vector_norm(gaps, dim=-1).sum(-3) / (2 * pairs)
    observed = torch.full_like(score, target.shape[-1]) if mask is None else mask.sum(-1).to(score)
    return (score * observed.sqrt()).sum(-1), observed.expand_as(score).sum(-1)


def variogram_sums(
    samples: Tensor, target: Tensor, mask: Tensor | None, order: Tensor, partners: int, floor: float = 0.0
) -> tuple[Tensor, Tensor]:
    """The variogram score of order ½, as a mean over pairs of variables.

    The variables stand round a circle in the given `order`, and each is paired with the next `partners`. That is
    every pair if there are at most 2·partners + 1 variables. A difference below `floor` counts as `floor`, which
    bounds the root's gradient.
    """
    count, variables = samples.shape[-4], samples.shape[-1]
    if mask is not None:
        samples, target = torch.where(mask, samples, 0.0), torch.where(mask, target, 0.0)
        mask = mask.gather(-1, order.expand(mask.shape))
    samples, target = (x.gather(-1, order.expand(x.shape)) for x in (samples, target))
    sums, counts = [], []
    for lag in range(1, min(partners, variables // 2) + 1):
        drawn, true = ((x - x.roll(lag, -1)).abs().clamp(min=floor).sqrt() for x in (samples, target))
        gaps = drawn - true
        # The mean product of two different samples' gaps. The square of their mean would reward too little spread.
        products = (gaps.sum(-4).square() - gaps.square().sum(-4)) / (count * (count - 1))
        counted = torch.ones_like(true) if mask is None else (mask & mask.roll(lag, -1)).to(true)
        share = 0.5 if 2 * lag == variables else 1.0  # half way round, each pair comes up twice
        sums.append(share * (products * counted).sum((-2, -1)))
        counts.append(share * counted.sum((-2, -1)))
    total = torch.stack(sums).sum(0)
    return total, torch.stack(counts).sum(0).expand_as(total)
