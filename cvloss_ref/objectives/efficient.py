"""MSE plus an absolute term whose weight a linear forecaster has tried out on the training rows."""

from typing import ClassVar

import torch
from torch import Tensor

from cvloss_ref.objectives.base import Context, Objective, residual
from cvloss_ref.objectives.common import no_autocast
from cvloss_ref.objectives.pilot import Pilot, along_axes
from cvloss_ref.options import integer, number

ODDS = tuple(2.0**power for power in range(-6, 4))  # of the term against MSE, that the pilot tries
_TIME_AXES = 8
_FLOOR = 1e-4  # of the parts' mean sum of squares: below it the term turns from absolute to squared


def _principal(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean squares along the principal axes of the last dimension, largest first, and those axes as columns."""
    rows = values.flatten(0, -2)
    variances, axes = torch.linalg.eigh((rows.T @ rows).cpu().double() / len(rows))
    return variances.flip(0).clamp(min=1e-30).to(values), axes.flip(1).to(values)


def _sum_of_squares(rows: Tensor) -> Tensor:
    """Over the last dimension. A norm reads its input once, and keeps no squares for the backward pass."""
    return torch.linalg.vector_norm(rows, dim=-1).square()


class Efficient(Objective):
    """MSE plus an absolute term, whose weight is tried out on the training rows.

    The term splits a window's residual into parts: its coordinates on the leading axes across variables, and
    what remains of each variable. It damps each part's low frequencies, and sums the parts' ℓ2 norms over the
    horizon. So a volatile part pulls no harder than a calm one, and no direction is left out.

    ``fit`` takes the axes from the residuals of a linear *pilot* forecaster. It then refits the pilot with the
    term weighing 1/64 to 8 times as much as MSE, and keeps as ``odds`` the ratio that does best on held-out
    stretches of the training rows. ``gains`` has the share of the pilot's error that each ratio saved.

    Args:
        alpha: The ratio in training is ``odds``·α/(1 − α). So 0 is plain MSE, 0.5 gives the pilot's ratio, the
            default gives a third of that ratio, and 1 is the term alone.
        axes: The most axes across variables.
        whiten: From 0 to 1. The 8 leading axes along time are divided by this power of their deviation,
            relative to the other axes. A model that is far from trained learns slow movements sooner at 0.
    """

    fitted_buffers: ClassVar[tuple[str, ...]] = ("across", "along", "floor", "gauge", "odds", "gains")
    alpha: Tensor
    across: Tensor  # [D, K], the leading axes across variables
    along: Tensor  # [T, K], the leading axes along time, scaled so that I − along·alongᵀ damps them
    floor: Tensor  # added to each part's sum of squares
    gauge: Tensor  # the factor that makes the term pull as hard as MSE on the pilot's residuals
    odds: Tensor  # of the term against MSE, when alpha is 0.5
    gains: Tensor  # the pilot's held-out gain at each of `ODDS`, as a share of its error

    def __init__(self, alpha: float = 0.25, axes: int = 8, whiten: float = 0.5) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, high=1, zero=True)))
        self.axes, self.whiten = integer("axes", axes, low=0), number("whiten", whiten, high=1, zero=True)

    def prepare(self, context: Context) -> None:
        with no_autocast(context.rows):
            pilot = Pilot(context.windows)
            self._learn(pilot, pilot.residuals)

    def _learn(self, pilot: Pilot, error: Tensor) -> None:
        if self.axes:
            self.across = _principal(error)[1][:, : self.axes].contiguous()
        else:
            self.across = error.new_zeros(error.shape[-1], 1)
        variances, axes = _principal(error.mT)
        variances = 0.95 * variances / variances.mean() + 0.05
        count = max(min(_TIME_AXES, len(variances) - 1), 1)
        kept = (variances[min(count, len(variances) - 1) :].mean() / variances[:count]) ** self.whiten
        self.along = axes[:, :count] * (1 - kept.sqrt()).clamp(min=0).sqrt()

        squares = self._squares(error)
        self.floor = (_FLOOR * squares.mean()).clamp(min=1e-30)
        sizes = (squares + self.floor).sqrt()
        self.gauge = 2 * error.square().sum() / (squares / sizes).sum().clamp(min=1e-30)
        self._try_out(pilot, error, sizes)

    def _try_out(self, pilot: Pilot, error: Tensor, sizes: Tensor) -> None:
        # A size pulls as its square does when divided by it. The factor makes odds of 1 an even blend.
        factor = error.square().sum() / (along_axes(error, self.across).square().sum(1) / sizes).sum().clamp(
            min=1e-30
        )
        self.gains = pilot.held_out_gains(
            self.across, lambda error: factor * (self._squares(error) + self.floor).rsqrt(), ODDS
        ).to(error)
        self.odds = error.new_tensor(ODDS)[self.gains.argmax()]

    def _squares(self, error: Tensor) -> Tensor:
        """The sums of squares, `[batch, parts]`, of the parts of `along_axes`, with slow movements damped."""
        rows, across = error.mT, self.across.to(error).expand(len(error), -1, -1)
        if self.whiten:
            flat, along = rows.flatten(0, 1), self.along.to(error)
            rows = torch.addmm(flat, flat @ along, along.T, alpha=-1).view(rows.shape)
        shared = across.mT @ rows
        if shared.shape == rows.shape:
            return _sum_of_squares(shared)
        own = torch.baddbmm(rows, across, shared, alpha=-1)
        return torch.cat([_sum_of_squares(shared), _sum_of_squares(own)], 1)

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        """The absolute term, from the residual, which is 0 where nothing was observed."""
        floor, values = self.floor.to(error), error.shape[1] * error.shape[2]
        sizes = ((self._squares(error) + floor).sqrt() - floor.sqrt()).sum(-1)
        # A sum of squares grows with the number of observed values, so its root grows with the root of that.
        divisor = values if mask is None else (values * mask.sum((1, 2)).clamp(min=1)).to(error).sqrt()
        return self.gauge.to(error) * (sizes / divisor).mean()

    def _blend(self, error: Tensor, mask: Tensor | None) -> Tensor:
        self.require_fit()
        self.require_size("horizon", len(self.along), error.shape[1])
        self.require_size("variables", len(self.across), error.shape[2])
        error = error.mT.contiguous().mT  # sums over the horizon are fastest in this order
        observed = error.shape[1] * error.shape[2] if mask is None else mask.sum((1, 2)).clamp(min=1)
        mse = (_sum_of_squares(error.mT).sum(1) / observed).mean()
        with no_autocast(error):
            term = self.term(error, mask)
        weight = self.alpha * self.odds
        return torch.lerp(mse, term, (weight / (1 - self.alpha + weight)).to(error))

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._blend(residual(prediction, target, mask), mask)
