"""Soft-DTW (Cuturi and Blondel, 2017), through tslearn."""

import torch
from torch import Tensor

from cvloss_ref.objectives.base import Objective, residual, window_mean
from cvloss_ref.options import number


class SoftDTW(Objective):
    """(1 − α)·MSE + α·(soft minimum, at temperature `gamma`, of the cost of aligning forecast and target).

    All variables share one alignment, and a pair of steps costs its squared distance. The term can be
    negative. tslearn computes it on the CPU, in time and memory that grow as T² a window.

    Its paper uses the term alone, α = 1, and does not scale it. Here it is divided by the window's count of
    values, so that the alignment with no warping costs the MSE. The published loss has no mask. Here a
    variable counts in a pair of steps when it was observed at both.
    """

    stackable = False
    alpha: Tensor

    def __init__(self, alpha: float = 0.5, gamma: float = 0.1) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, high=1, zero=True)))
        gamma = number("gamma", gamma)
        try:
            from tslearn.metrics import SoftDTWLossPyTorch
        except ImportError as error:
            raise ValueError("Soft-DTW needs tslearn; install cvloss-ref[softdtw]") from error
        self.align = SoftDTWLossPyTorch(gamma=gamma, dist_func=_inner_products)

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        error = residual(prediction, target, mask)
        seen = torch.ones_like(error, dtype=torch.bool) if mask is None else mask
        # Float64, because the gradient exponentiates differences of long sums over gamma.
        x, y, ones = (torch.where(seen, v.double(), 0.0) for v in (prediction, target, seen))
        # The cost x² + y² − 2xy is one matrix product; tslearn's own distance holds T²·D values a window.
        left, right = torch.cat([x * x, ones, x], dim=-1), torch.cat([ones, y * y, -2 * y], dim=-1)
        count = seen.sum((-2, -1))
        cost = self.align(left, right) * (count > 0) / count.clamp(min=1)
        return torch.lerp(window_mean(error * error, mask), cost.mean().to(error.dtype), self.alpha.to(error))


def _inner_products(left: Tensor, right: Tensor) -> Tensor:
    return left @ right.mT
