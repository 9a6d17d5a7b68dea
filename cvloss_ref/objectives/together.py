"""CvLoss added to a rival objective."""

import torch
from torch import Tensor

from cvloss_ref.loss.checks import check_choice
from cvloss_ref.objectives.base import Context
from cvloss_ref.objectives.cross_variable import CrossVariable
from cvloss_ref.objectives.dbloss import DBLoss
from cvloss_ref.objectives.fredf import FreDF

_RIVALS = {"dbloss": DBLoss, "fredf": FreDF}


class WithRival(CrossVariable):
    """(1 − α)·rival + α·L_cv: the rival stands where MSE stood, as in the authors' scripts for DBLoss.

    Args:
        alpha: The weight of the structural term.
        rival: "dbloss" or "fredf".
        rival_alpha: The rival's own `alpha`.
        patches: As for `CvLoss`.
    """

    def __init__(
        self, alpha: float = 0.5, rival: str = "dbloss", rival_alpha: float = 0.5, patches: int | None = None
    ) -> None:
        super().__init__(alpha, patches)
        check_choice("rival", rival, _RIVALS)
        self.rival = _RIVALS[rival](rival_alpha)

    def prepare(self, context: Context) -> None:
        self.rival.prepare(context)

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        rival = self.rival(prediction, target, mask)
        return torch.lerp(rival, self.penalty(prediction, target, mask), self.alpha.to(rival))
