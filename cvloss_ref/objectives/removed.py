"""Training with some of the targets taken away, to measure what missing values do to a loss."""

import torch
from torch import Tensor

from cvloss_ref.loss.checks import check_choice
from cvloss_ref.objectives.base import Context, window_mean
from cvloss_ref.objectives.cross_variable import CrossVariable
from cvloss_ref.options import integer, number


class RemovedTargets(CrossVariable):
    """CvLoss or MSE+MAE on a series that has lost a share of its training targets. With α = 0 it is MSE.

    A cell of the series is lost in every window that forecasts it. Which cells are lost depends on the seed,
    `share` and `outage` alone, so arms that agree in those lose the same ones. The model's input, and the
    validation and test targets, stay whole. Each call needs `start`, the row at which each forecast starts.

    Args:
        alpha: The weight of the added term.
        added: The added term, "cvloss" or "mae".
        share: The chance that a cell is lost.
        outage: How many rows of a variable are lost together. Each variable's outages have their own timing.
        patch_len: As for `CvLoss`.
    """

    uses_start = True
    fitted_buffers = ("kept",)
    kept: Tensor  # [training rows, D]

    def __init__(
        self,
        alpha: float = 0.5,
        added: str = "cvloss",
        share: float = 0.5,
        outage: int = 1,
        patch_len: int | None = None,
    ) -> None:
        super().__init__(alpha, patch_len=patch_len)
        check_choice("added", added, ("cvloss", "mae"))
        self.added = added
        self.share, self.outage = number("share", share, high=1, zero=True), integer("outage", outage)

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        CrossVariable(patch_len=self.patch_len).check(target)

    def prepare(self, context: Context) -> None:
        (rows, variables), generator = context.rows.shape, torch.Generator().manual_seed(context.seed)
        shifts = torch.randint(self.outage, (variables,), generator=generator)
        draws = torch.rand(rows // self.outage + 2, variables, generator=generator)
        self.kept = (draws >= self.share).gather(0, (torch.arange(rows)[:, None] + shifts) // self.outage)

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        return window_mean(error.abs(), mask) if self.added == "mae" else super().term(error, mask)

    def forward(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, start: Tensor | None = None
    ) -> Tensor:
        self.require_fit()
        self.require_size("variables", self.kept.shape[1], target.shape[-1])
        if start is None:
            raise ValueError("pass start=, the training row at which each window's forecast starts")
        kept = self.kept.to(start.device)[start[:, None] + torch.arange(target.shape[1], device=start.device)]
        return super().forward(prediction, target, kept if mask is None else kept & mask)
