"""The scores that a record can hold, by name. A lower one is better, but a cover should be 0.9."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from cvloss_ref.study import sample_scores


@dataclass(frozen=True)
class Score:
    """A mean over the test period, kept as a sum and a count so that stretches of it can be added up.

    `by_window(forecast, target, mask)` gives each window's sum and count. The forecast is `[..., batch, T, D]`,
    or `[..., M, batch, T, D]` if the score takes samples. Its leading axes count runs.
    """

    by_window: Callable[[Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]
    takes_samples: bool = False


def over_observed(values: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each window's sum of the values at observed places, and their count."""
    if mask is None:
        return values.sum((-2, -1)), values.new_full(values.shape[-3:-2], values.shape[-2] * values.shape[-1])
    return torch.where(mask, values, 0.0).sum((-2, -1)), mask.sum((-2, -1))


def _mse(forecast: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    return over_observed((forecast - target).square_(), mask)


def _mae(forecast: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    return over_observed((forecast - target).abs_(), mask)


def _crps(samples: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The unbiased estimate: the mean distance to the target, less half that between two different samples."""
    errors = (samples - target).movedim(-4, -1).sort(-1).values
    count = errors.shape[-1]
    ranks = torch.arange(1 - count, count, 2, device=errors.device)
    return over_observed(errors.abs().mean(-1) - (errors * ranks).sum(-1) / (count * (count - 1)), mask)


def _cover(samples: Tensor, target: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    return over_observed(sample_scores.covered(samples, target), mask)


_OF_SAMPLES: dict[str, Callable[[Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]] = {
    "crps": _crps,
    "cover": _cover,
    "energy": sample_scores.energy,
    "variogram": sample_scores.variogram,
    "pair_crps": sample_scores.differences,
    "total_crps": lambda *given: _crps(*sample_scores.total(*given)),
    "total_cover": lambda *given: _cover(*sample_scores.total(*given)),
    "group_crps": lambda *given: _crps(*sample_scores.groups(*given)),
    "group_cover": lambda *given: _cover(*sample_scores.groups(*given)),
}
SCORES: dict[str, Score] = {"mse": Score(_mse), "mae": Score(_mae)}
SCORES |= {name: Score(by_window, takes_samples=True) for name, by_window in _OF_SAMPLES.items()}


def check_lower_is_better(name: str) -> None:
    """Refuse a score that cannot select a setting or give a gain."""
    if name.endswith("cover"):
        raise ValueError(f"{name} should be 0.9, and not as low as can be; use another score, such as crps")
