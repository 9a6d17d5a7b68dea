"""The variants of ``Efficient`` that its design study compares, among them a scale predicted from the history."""

import torch
from torch import Tensor

from cvloss_ref.loss.checks import check_choice
from cvloss_ref.objectives.base import residual
from cvloss_ref.objectives.efficient import Efficient
from cvloss_ref.objectives.pilot import Pilot, along_axes
from cvloss_ref.options import number


def _log_variances(history: Tensor, floor: Tensor) -> Tensor:
    """Log variances of the whole history, its last quarter and its steps, and a 1: `[batch, D, 4]`."""
    recent = history[:, -max(history.shape[1] // 4, 1) :]
    steps = history.diff(dim=1, prepend=history[:, :1])
    logs = [(part.var(1, correction=0) + floor).log() for part in (history, recent, steps)]
    return torch.stack([*logs, torch.ones_like(logs[0])], -1)


def fit_volatility(history: Tensor, error: Tensor) -> Tensor:
    """Regress the log variance of each variable's residual on its history's. Gives a floor, then coefficients."""
    variances = error.square().mean(1)
    floor = (1e-3 * variances.mean()).clamp(min=1e-30)
    inputs = _log_variances(history, floor).flatten(0, 1).cpu().double()
    wanted = (variances + floor).log().flatten().cpu().double()
    slopes = torch.linalg.solve(inputs.T @ inputs + 1e-6 * torch.eye(4), inputs.T @ wanted)
    slopes[-1] -= (inputs @ slopes).exp().mean().log()
    return torch.cat([floor[None], slopes.to(floor)])


def predict_volatility(history: Tensor, fitted: Tensor) -> Tensor:
    """Each variable's residual variance, `[batch, D]`, relative to the mean over the fitted windows."""
    return (_log_variances(history, fitted[0]) * fitted[1:]).sum(-1).exp()


class EfficientCandidate(Efficient):
    """The family that ``Efficient`` was chosen from. It takes that loss's options, with α = 0.5, and three more.

    Args:
        pilot: False fixes the odds at 1, so that ``alpha`` is the term's share of the loss.
        norm: "window" takes the size of each part over the horizon, and "step" its absolute value at each step.
        history: From 0 to 1. Each variable's window is divided by the root of 1 − ``history`` + ``history``·v, where
            v is its residual variance as predicted from the history, with mean 1. The pilot does not try it out.
    """

    uses_history = True
    fitted_buffers = (*Efficient.fitted_buffers, "volatility")
    volatility: Tensor  # a floor on variances, then the coefficients of the regression that predicts v

    def __init__(
        self,
        alpha: float = 0.5,
        axes: int = 8,
        whiten: float = 0.5,
        pilot: bool = True,
        norm: str = "window",
        history: float = 0.0,
    ) -> None:
        super().__init__(alpha, axes, whiten)
        check_choice("norm", norm, ("window", "step"))
        if norm == "step" and whiten:
            raise ValueError("norm='step' needs whiten=0")
        self.pilot, self.norm, self.history = pilot, norm, number("history", history, high=1, zero=True)

    def _learn(self, pilot: Pilot, error: Tensor) -> None:
        self.volatility = fit_volatility(pilot.history, error)
        error = self._scaled(error, pilot.history)
        super()._learn(pilot, error)
        if self.norm == "step":
            self.gauge = (
                2 * error.square().sum() / along_axes(error, self.across).abs().sum().clamp(min=1e-30)
            )

    def _try_out(self, pilot: Pilot, error: Tensor, sizes: Tensor) -> None:
        if self.pilot:
            super()._try_out(pilot, error, sizes)
        else:
            self.odds, self.gains = error.new_ones(()), error.new_zeros(1)

    def _scaled(self, error: Tensor, history: Tensor) -> Tensor:
        if not self.history:
            return error
        variance = predict_volatility(history.to(error), self.volatility.to(error))
        return error * (1 - self.history + self.history * variance).rsqrt()[:, None]

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        if self.norm == "window":
            return super().term(error, mask)
        sizes = along_axes(error, self.across.to(error)).abs().sum((1, 2))
        divisor = error[0].numel() if mask is None else mask.sum((1, 2)).clamp(min=1)
        return self.gauge.to(error) * (sizes / divisor).mean()

    def forward(  # type: ignore[override]
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, *, history: Tensor
    ) -> Tensor:
        self.require_fit()
        return self._blend(self._scaled(residual(prediction, target, mask), history), mask)
