"""Objectives for samplers: the score, its control and its rivals."""

import torch
from torch import Tensor, nn

from cvloss_ref.data import Windows
from cvloss_ref.loss.nodes import residual
from cvloss_ref.objectives.base import Context, Objective
from cvloss_ref.objectives.noise import Noise
from cvloss_ref.options import integer, number
from cvloss_ref.score.function import Options, checked, weighted_score
from cvloss_ref.score.gaussian import Gaussian
from cvloss_ref.score.norms import Factor
from cvloss_ref.score.rivals import energy_sums, variogram_sums

_LEAST_DIFFERENCE = 1e-4  # of the variogram score in training, on standardised data


def _score(
    samples: Tensor,
    target: Tensor,
    mask: Tensor | None,
    marginal: Factor,
    pair: Factor = 0,
    total: Factor = 0,
) -> Tensor:
    mask, _ = checked(samples, target, mask, None)
    return weighted_score(samples, target, mask, None, None, (marginal, pair, total), Options())


def _window_mean(sums: Tensor, counts: Tensor) -> Tensor:
    return (sums / counts.clamp(min=1)).mean()


class Crps(Objective):
    """Each variable's CRPS. It says nothing of how variables move together."""

    uses_samples = True

    def forward(self, samples: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        return _score(samples, target, mask, 1.0)


class CrpsWithCopula(Crps):
    """Each variable's CRPS. After training, the sampler takes its dependence from its training residuals' ranks.

    `templates` is the most training windows that it keeps for that.
    """

    def __init__(self, templates: int = 2048) -> None:
        super().__init__()
        self.templates = integer("templates", templates, low=2)

    def finish(self, model: nn.Module, windows: Windows) -> nn.Module:
        if not callable(with_copula := getattr(model, "with_copula", None)):
            raise ValueError(
                "the copula needs each variable's forecast deviation: use the backbone 'sampler'"
            )
        return with_copula(windows, self.templates)


class JointScore(Objective):
    """(1 − α)·CRPS + α·term, where the term scores the variables together. A subclass adds the term."""

    uses_samples = True
    alpha: Tensor

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, high=1, zero=True)))
        self.noise = Noise()

    def prepare(self, context: Context) -> None:
        self.noise = Noise(context.seed)

    def term(self, samples: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        """The joint term."""
        raise NotImplementedError

    def forward(self, samples: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        mask, _ = checked(samples, target, mask, None)
        return (1 - self.alpha) * _score(samples, target, mask, 1.0) + self.alpha * self.term(
            samples, target, mask
        )


class CrossVariableScore(JointScore):
    """`CvScore`. Of the weight α, the share `total` goes to the CRPS of the mean and the rest to the pair term."""

    def __init__(self, alpha: float = 0.7, total: float = 0.15) -> None:
        super().__init__(alpha)
        self.total = number("total", total, high=1, zero=True)

    def forward(self, samples: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        pair, total = (self.alpha * share if share else 0 for share in (1 - self.total, self.total))
        return _score(samples, target, mask, 1 - self.alpha, pair, total)


class ShuffledScore(CrossVariableScore):
    """`CvScore` with each variable taken from another window of the batch, drawn afresh at each step.

    Each variable keeps its own samples and target, so all that is lost is the pairing between variables.
    """

    seeded = True

    def forward(self, samples: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        mask, _ = checked(samples, target, mask, None)
        batch, _, variables = target.shape
        windows = self.noise(variables, batch).argsort(-1).T[:, None].expand(target.shape)
        errors = residual(samples, target, mask).gather(1, windows.expand(samples.shape))
        return super().forward(
            errors, torch.zeros_like(target), None if mask is None else mask.gather(0, windows)
        )


class Energy(JointScore):
    """(1 − α)·CRPS + α·(the energy score of each step's variables, over √D)."""

    def __init__(self, alpha: float = 0.25) -> None:
        super().__init__(alpha)

    def term(self, samples: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        return _window_mean(*energy_sums(samples, target, mask))


class Variogram(JointScore):
    """(1 − α)·CRPS + α·(the variogram score of order ½), on `partners`·D pairs drawn afresh at each step."""

    seeded = True

    def __init__(self, alpha: float = 0.6, partners: int = 4) -> None:
        super().__init__(alpha)
        self.partners = integer("partners", partners)

    def term(self, samples: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        order = self.noise(1, target.shape[-1])[0].argsort()
        return _window_mean(*variogram_sums(samples, target, mask, order, self.partners, _LEAST_DIFFERENCE))


class GaussianLikelihood(Objective):
    """The negative log likelihood, for each observed value, of the head's low-rank Gaussian.

    Its prediction is `SampleHead.gaussian(history, forecast).pack()`, and not samples.
    """

    uses_gaussian = True

    def forward(self, packed: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        _, horizon, variables = target.shape
        if packed.ndim != 3 or packed.shape[1] <= 3 * horizon:
            raise ValueError(
                "the likelihood needs the head's parameters: pass head.gaussian(history, forecast).pack()"
            )
        mask = None if mask is None else mask.bool()
        sums = Gaussian.unpack(packed, horizon).surprise(target, mask).sum(-1)
        return sums.mean() / (horizon * variables) if mask is None else _window_mean(sums, mask.sum((-2, -1)))
