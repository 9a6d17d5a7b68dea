"""CvLoss for neuralforecast's multivariate models."""

from typing import Any

import torch
from neuralforecast import register_loss
from neuralforecast.losses.pytorch import BasePointLoss
from torch import Tensor

from cvloss_ref.integrations.windows import weighted_sum
from cvloss_ref.loss import CvLoss, Edges, Graph, SampledEdges, TopKEdges
from cvloss_ref.loss.checks import fixed_tensor


class NeuralForecastCvLoss(BasePointLoss):
    """:class:`~cvloss_ref.CvLoss` as a neuralforecast loss, with the same options.

    It takes neuralforecast's mask and sample weights, and with α = 0 it equals neuralforecast's ``MSE``. It
    refuses univariate models, and training with :class:`~cvloss_ref.Edges`. Importing this module registers
    it, so that a model can be saved and loaded.

    Args:
        horizon_weight: One number for each step of the horizon, none negative. Only their ratios matter.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        patches: int | None = None,
        patch_len: int | None = None,
        graph: str | Graph = "full",
        norm: str = "l1",
        horizon_weight: Any = None,
    ) -> None:
        if horizon_weight is not None:
            horizon_weight = fixed_tensor("horizon_weight", horizon_weight, torch.float32)
            if not (horizon_weight.isfinite().all() and (horizon_weight >= 0).all() and horizon_weight.any()):
                raise ValueError("horizon_weight must be finite and not negative, and somewhere above 0")
        super().__init__(horizon_weight, outputsize_multiplier=1, output_names=[""])
        self.criterion = CvLoss(
            alpha, patches=patches, patch_len=patch_len, graph=graph, norm=norm, reduction="none"
        )

    def forward(
        self, y: Tensor, y_hat: Tensor, y_insample: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """The objective, with neuralforecast's names: ``y`` is the target and ``y_hat`` the forecast."""
        if y.shape[-1] == 1:
            raise ValueError(
                "CvLoss compares series, and each window of this batch has only one. neuralforecast's "
                "univariate models, DLinear and PatchTST among them, mix windows from different series and "
                "times. Use a multivariate model, such as iTransformer or TSMixer, with n_series of at least 2"
            )
        if self.training and isinstance(self.criterion.graph, Edges):
            raise ValueError(
                "neuralforecast shuffles the series at every training step, so Edges would join the wrong ones. "
                "Use a named graph such as 'full' or 'sync', which takes all series alike, or train in darts"
            )
        if self.horizon_weight is not None and len(self.horizon_weight) != y.shape[1]:
            raise ValueError(
                f"horizon_weight has {len(self.horizon_weight)} numbers, and the horizon has {y.shape[1]} steps"
            )
        weight = self._compute_weights(y, None if mask is None else mask.to(y.dtype))
        total = weight.sum(dtype=torch.promote_types(weight.dtype, torch.float32))
        return weighted_sum(self.criterion, y_hat, y, weight) / torch.where(total > 0, total, 1.0)


for _saved in (NeuralForecastCvLoss, Edges, SampledEdges, TopKEdges):
    register_loss(_saved)
