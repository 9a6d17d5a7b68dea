"""MSE plus an absolute term whose weight a linear forecaster has tried out on the training rows."""

import torch
from torch import Tensor

from cvloss_ref.objectives.base import Context, Objective, residual, window_mean
from cvloss_ref.objectives.common import no_autocast
from cvloss_ref.objectives.pilot import Pilot, along_axes
from cvloss_ref.options import integer, number

ODDS = tuple(2.0**power for power in range(-6, 4))  # of the term against MSE, that the pilot tries
_TIME_AXES = 8
_FLOOR = 1e-4  # of the pilot's mean squared error: below it the term turns from absolute to squared


def _principal(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean squares along the principal axes of the last dimension, largest first, and those axes as columns."""
    rows = values.flatten(0, -2)
    variances, axes = torch.linalg.eigh((rows.T @ rows).cpu().double() / len(rows))
    return variances.flip(0).clamp(min=1e-30).to(values), axes.flip(1).to(values)


class Efficient(Objective):
    """MSE plus the sizes of the residual's parts, with a weight that is tried out on the training rows."""

    fitted_buffers = ("across", "along", "floor", "gauge", "odds", "gains")
    alpha: Tensor
    across: Tensor  # [D, K], the leading axes across variables
    along: Tensor  # [T, K], the leading axes along time, each as long as the root of the share taken off it
    floor: Tensor  # added to each part's sum of squares
    gauge: Tensor  # the factor that makes the term pull as hard as MSE on the pilot's residuals
    odds: Tensor  # of the term against MSE, when alpha is 0.5
    gains: Tensor  # the pilot's held-out gain at each of `ODDS`, as a share of its error

    def __init__(self, alpha: float = 0.5, axes: int = 8, whiten: float = 0.5) -> None:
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
        self.along = axes[:, :count] * (1 - kept).clamp(min=0).sqrt()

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
        """Each part's sum of squares over the horizon, less a share of its slow movements, `[batch, parts]`."""
        parts = along_axes(error, self.across.to(error))
        return parts.square().sum(1) - (parts.mT @ self.along.to(error)).square().sum(-1)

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
        weight = self.alpha * self.odds
        with no_autocast(error):
            term = self.term(error, mask)
        return torch.lerp(
            window_mean(error * error, mask), term, (weight / (1 - self.alpha + weight)).to(error)
        )

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        return self._blend(residual(prediction, target, mask), mask)
