"""CvLoss with darts' sample weights, which are also how darts marks missing targets."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from darts.utils.serialization import add_safe_globals
from torch import Size, Tensor

from cvloss_ref.integrations.windows import weighted_sum
from cvloss_ref.loss import CvLoss, Edges, SampledEdges, TopKEdges


class DartsCvLoss(CvLoss):
    """:class:`~cvloss_ref.CvLoss`, with the same options, for a darts model that may get ``sample_weight``.

    With α = 0 it equals darts' weighted MSE. Importing this module lets darts load a model that was saved with
    it, or with a ``CvLoss`` that has neither ``scale`` nor :class:`~cvloss_ref.SampledEdges`.
    """

    def __init__(self, alpha: float = 0.5, **options: Any) -> None:
        super().__init__(alpha, **deepcopy(options))
        # darts saves the loss whole, and cannot load a model whose `state_dict` holds the loss's buffers too.
        for module in self.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=False)

    def forward(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> Any:
        """The objective. darts sets ``reduction`` to ``"none"`` when it has weights, and supplies them next."""
        if self.reduction == "none":
            return _AwaitingWeights(self, prediction, target)
        return super().forward(prediction, target, mask, weight)


@dataclass(frozen=True)
class _AwaitingWeights:
    """Stands for the loss of each value, of which darts takes `(loss * weight).mean()`.

    A sum over pairs has no such losses, so the objective is computed when the weights arrive. Any other use
    of this object raises an error, and cannot give a wrong number.
    """

    criterion: CvLoss
    prediction: Tensor
    target: Tensor

    @property
    def shape(self) -> Size:
        return self.target.shape

    def __mul__(self, weight: Tensor) -> Tensor:
        return weighted_sum(self.criterion, self.prediction, self.target, weight) / self.target.numel()


add_safe_globals([DartsCvLoss, CvLoss, Edges, SampledEdges, TopKEdges])
