"""The whole score, as a module."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.weights import checked_scale, scale_for
from cvloss_ref.options import number
from cvloss_ref.score.function import Options, checked, weighted_score


class ScoreTerms(NamedTuple):
    """The score, and its three terms before their weights."""

    score: Tensor
    marginal: Tensor
    pair: Tensor
    total: Tensor


class CvScore(nn.Module):
    """A proper score for samples ``[M, batch, T, D]`` and a target ``[batch, T, D]``. Lower is better.

    It is a weighted sum of three CRPSs: that of each variable, that of the difference between two variables, and
    that of the mean over variables, which is their total up to a factor. Samples must be drawn independently, and
    the variables must be on a common scale. With a mask, the mean is over the variables that were observed.
    The default weights were chosen on the validation rows of seven data sets.

    Args:
        marginal: The weight of each variable's CRPS.
        pair: The weight of the differences' CRPS, which is :func:`cross_variable_score`.
        total: The weight of the mean's CRPS. Without it, intervals for a total of many variables are too narrow.
        patches: Cut the horizon into at most this many patches; 3 if neither this nor ``patch_len`` is given.
        patch_len: The length of a patch, in steps.
        graph: Which differences are scored: ``"sync"``, ``"full"``, ``"async"`` or a graph object, as for
            :func:`cross_variable_score`.
        pairing: ``"all"`` pairs of samples, or ``"halves"``, which costs O(M) and is as unbiased.
        reduction: ``"mean"`` or ``"sum"`` over the batch, or ``"none"`` for each window's value.
        scale: One positive number for each variable, such as its standard deviation in the training rows.
            It divides the residual in all three terms, for models that forecast in raw units. It is a buffer.
    """

    scale: Tensor | None

    def __init__(
        self,
        *,
        marginal: float = 0.3,
        pair: float = 0.595,
        total: float = 0.105,
        patches: int | None = None,
        patch_len: int | None = None,
        graph: str | Graph = "sync",
        pairing: str = "all",
        reduction: str = "mean",
        scale: Any = None,
    ) -> None:
        super().__init__()
        self.marginal = number("marginal", marginal, zero=True)
        self.pair, self.total = number("pair", pair, zero=True), number("total", total, zero=True)
        if not (self.marginal or self.pair or self.total):
            raise ValueError("marginal, pair and total are all 0, so nothing is scored: make one positive")
        Options(patches, patch_len, graph, pairing, reduction).check()
        self.patches = None if patches is None else int(patches)
        self.patch_len = None if patch_len is None else int(patch_len)
        self.pairing, self.reduction = pairing, reduction
        self.edges = graph  # an exported module has a `graph` of its own
        self.register_buffer("scale", None if scale is None else checked_scale(scale))

    def forward(
        self, samples: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> Tensor:
        """The score. ``mask`` is true or 1 where the target was observed.

        ``weight`` is broadcast to the target's shape. A value counts its weight, a difference counts the product
        of its two, and the mean over variables becomes the weighted mean.
        """
        return weighted_score(
            *self._inputs(samples, target, mask, weight),
            (self.marginal, self.pair, self.total),
            self._options(),
        )

    def terms(
        self, samples: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> ScoreTerms:
        """The score with its three terms. All four carry gradients."""
        inputs = self._inputs(samples, target, mask, weight)
        marginal, pair, total = (
            weighted_score(*inputs, alone, self._options())
            for alone in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
        )
        return ScoreTerms(
            self.marginal * marginal + self.pair * pair + self.total * total, marginal, pair, total
        )

    def _inputs(
        self, samples: Tensor, target: Tensor, mask: Tensor | None, weight: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None, Tensor | None]:
        mask, weight = checked(samples, target, mask, weight)
        return samples, target, mask, weight, scale_for(self.scale, samples, target)

    def _options(self) -> Options:
        return Options(self.patches, self.patch_len, self.edges, self.pairing, self.reduction)

    def extra_repr(self) -> str:
        shown = {
            "marginal": self.marginal,
            "pair": self.pair,
            "total": self.total,
            **self._options()._asdict(),
        }
        return ", ".join(
            f"{name}={value!r}" for name, value in shown.items() if isinstance(value, str | int | float)
        )
