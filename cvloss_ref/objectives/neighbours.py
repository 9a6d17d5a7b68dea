"""CvLoss on a graph that is chosen from the training rows."""

from typing import Any

import torch
from torch import Tensor

from cvloss_ref.loss import Edges
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.objectives.base import Context
from cvloss_ref.objectives.cross_variable import CrossVariable
from cvloss_ref.objectives.linear import residual_moments
from cvloss_ref.options import integer


class Neighbours(CrossVariable):
    """CvLoss on the graph that joins each variable to those whose errors are most like its own.

    Likeness is the correlation of a linear forecaster's training residuals. Two variables that choose each
    other are joined twice.

    Args:
        alpha: The weight of the structural term.
        neighbours: How many others each variable chooses, or all of them if there are no more.
        choice: "nearest", or "random" for a control: the same graph with its variables renumbered at random.
        patches: As for `CvLoss`.
    """

    fitted_buffers = ("table",)
    table: Tensor  # [D, neighbours], each variable's neighbours

    def __init__(
        self, alpha: float = 0.5, neighbours: int = 3, choice: str = "nearest", patches: int | None = None
    ) -> None:
        super().__init__(alpha, patches)
        check_choice("choice", choice, ("nearest", "random"))
        self.neighbours, self.choice = integer("neighbours", neighbours), choice

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        CrossVariable(patches=self.patches).check(target)

    def prepare(self, context: Context) -> None:
        mean, products, _ = residual_moments(context.windows)
        covariance = products - mean.outer(mean)
        correlation = covariance / covariance.diagonal().outer(covariance.diagonal()).sqrt()
        likeness = correlation.nan_to_num(0, 0, 0).fill_diagonal_(-torch.inf)  # a constant variable has none
        if self.choice == "random":
            order = torch.randperm(len(likeness), generator=torch.Generator().manual_seed(context.seed))
            likeness = likeness[order][:, order]
        self.table = likeness.topk(min(self.neighbours, len(likeness) - 1)).indices
        self._join()

    def _join(self) -> None:
        own = torch.arange(len(self.table), device=self.table.device)[:, None].expand_as(self.table)
        self.graph = Edges(torch.stack([own, self.table], -1).flatten(0, 1)).to(self.table.device)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        if len(self.table):
            self._join()

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        self.require_size("variables", len(self.table), error.shape[-1])
        return super().term(error, mask)
