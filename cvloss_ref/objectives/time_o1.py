"""Time-o1 (Wang et al., 2025): the residual's size along the principal axes of the targets."""

import torch
from torch import Tensor

from cvloss_ref.objectives.base import Blend, Context
from cvloss_ref.objectives.common import along_time, target_chunks
from cvloss_ref.options import number


class TimeO1(Blend):
    """(1 − α)·MSE + α·(mean absolute gap between the leading component scores of forecast and target).

    For each variable, `fit` standardises each step of the training targets and finds their principal
    axes over the horizon. The leading ⌊`ratio`·T⌋ are kept, and at least one.

    The published loss has no mask. Here an unobserved value has a residual of 0, and the axes are fitted
    to the series as the model sees it, with empty cells filled from the past.
    """

    fitted_buffers = ("basis",)
    basis: Tensor  # [D, components, T], with the standardisation folded in

    def __init__(self, alpha: float = 0.8, ratio: float = 1.0) -> None:
        super().__init__(alpha)
        self.ratio = number("ratio", ratio, high=1)

    def prepare(self, context: Context) -> None:
        windows = context.windows
        _, horizon, variables = windows.target.shape
        # The small eigenvalues of a smooth series are lost in float32.
        total = windows.target.new_zeros(variables, 1, horizon, dtype=torch.float64)
        products = total.new_zeros(variables, horizon, horizon)
        for chunk in target_chunks(windows):
            targets = chunk.to(torch.float64, memory_format=torch.contiguous_format)
            total += targets.sum(1, keepdim=True)
            products.baddbmm_(targets.mT, targets)
        mean = total / len(windows)
        covariance = products / len(windows) - mean.mT * mean
        variance = covariance.diagonal(dim1=1, dim2=2)[:, None]
        scale = torch.where(variance > 1e-10, variance, 1.0).sqrt()
        axes = torch.linalg.eigh(covariance / scale / scale.mT).eigenvectors.mT
        kept = max(int(self.ratio * horizon), 1)
        self.basis = (axes[:, -kept:] / scale).float().contiguous()

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        self.require_size("horizon", self.basis.shape[-1], error.shape[-2])
        self.require_size("variables", len(self.basis), error.shape[-1])
        return along_time(self.basis, error).abs().mean()
