"""The family of objectives that "Beyond CvLoss" explores: a norm of the residual in another basis."""

import math

import torch
from torch import Tensor

from cvloss_ref.loss import cross_variable_loss
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.objectives.base import Blend, Context, window_mean
from cvloss_ref.objectives.common import along_time, no_autocast
from cvloss_ref.objectives.linear import residual_moments

_SHRINKAGE = 0.05


def _basis(moments: Tensor, kind: str) -> tuple[Tensor, Tensor]:
    """Axes as columns, and the shrunk variance along each, from the products of variables, `[D, D]`."""
    variances, axes = torch.linalg.eigh(moments)
    variances = _shrink(variances)
    match kind:
        case "axes":
            return axes, variances
        case "graph":
            precision = axes / variances @ axes.T
            return precision / precision.diagonal(), 1 / precision.diagonal()
        case "signs":
            axes = torch.diag(torch.where(axes[:, -1] < 0, -1.0, 1.0))
        case "random":
            axes = torch.linalg.qr(torch.randn(axes.shape, generator=torch.Generator().manual_seed(0))).Q
        case "none":
            axes = torch.eye(len(axes))
    axes = axes.double()
    return axes, _variances(moments, axes)


def _variances(moments: Tensor, axes: Tensor) -> Tensor:
    return _shrink((axes * (moments @ axes)).sum(0))


def _shrink(variances: Tensor) -> Tensor:
    return (1 - _SHRINKAGE) * variances / variances.mean().clamp(min=1e-30) + _SHRINKAGE


def _cosines(size: int) -> Tensor:
    """The orthonormal cosine transform (DCT-II), one wave a column."""
    steps = torch.arange(size, dtype=torch.float64)
    waves = torch.cos(math.pi / size * torch.outer(steps + 0.5, steps))
    return waves / waves.norm(dim=0)


def _weighted(basis: Tensor, variances: Tensor, whiten: float) -> Tensor:
    """Columns divided by a power of their deviation, then scaled together to a mean square length of 1."""
    basis = basis * variances ** (-whiten / 2)
    return basis / basis.square().sum(0).mean().sqrt()


def _polar(x: Tensor) -> Tensor:
    """Each window with its singular values raised towards 1, by Newton and Schulz's iteration.

    It stands in for the nuclear norm's gradient. Values below about a twentieth of the whole stay small.
    """
    x = x / (x.square().sum((-2, -1), keepdim=True) + 1e-12).sqrt()
    for _ in range(8):
        x = 1.5 * x - 0.5 * x @ (x.mT @ x)
    return x


class Candidate(Blend):
    """(1 − α)·MSE + α·norm(Uᵀ e V), with U along time and V across variables, both fixed before training.

    Args:
        variables: V. "axes" are principal axes; "graph" takes from each variable its regression on the
            others, which is the signed, weighted graph of partial correlations; "signs" negates the variables
            that oppose the first axis; "random" is a random rotation; "none" mixes nothing.
        time: U. "cosine", or "none".
        source: What V is estimated from: the training rows' one-row "steps", their 24-row "changes", or
            the "residuals" of a linear forecaster.
        whiten: The power of its deviation by which each axis across variables is divided, from −2 to 2.
        whiten_time: The same along time.
        norm: "l1"; "squared"; "root", the root of the absolute value; the Euclidean norm "across" variables
            or "along" time; "nuclear", the sum of each window's singular values; or "cvloss".
        also: A second ℓ1 term, averaged with the first: the "plain" residual's, or that of its "cosine"
            transform after V. Or "none".
    """

    fitted_buffers = ("across", "along", "waves")
    across: Tensor
    along: Tensor
    waves: Tensor

    def __init__(
        self,
        alpha: float = 0.5,
        variables: str = "axes",
        time: str = "cosine",
        source: str = "residuals",
        whiten: float = 0.0,
        whiten_time: float = 0.0,
        norm: str = "l1",
        also: str = "none",
    ) -> None:
        super().__init__(alpha)
        check_choice("variables", variables, ("axes", "graph", "signs", "random", "none"))
        check_choice("time", time, ("cosine", "none"))
        check_choice("source", source, ("steps", "changes", "residuals"))
        check_choice("norm", norm, ("l1", "squared", "root", "across", "along", "nuclear", "cvloss"))
        check_choice("also", also, ("none", "plain", "cosine"))
        if not all(type(power) in (int, float) and abs(power) <= 2 for power in (whiten, whiten_time)):
            raise ValueError("whiten and whiten_time must be numbers from −2 to 2")
        self.variables, self.time, self.source, self.norm = variables, time, source, norm
        self.whiten, self.whiten_time, self.also = whiten, whiten_time, also

    def prepare(self, context: Context) -> None:
        _, across, along = residual_moments(context.windows)
        if self.source != "residuals":
            lag = 1 if self.source == "steps" else 24
            if len(context.rows) <= lag:
                raise ValueError(f"source={self.source!r} needs more than {lag} training rows")
            changes = (context.rows[lag:] - context.rows[:-lag]).double()
            across = (changes.T @ changes).cpu()
        self.across = _weighted(*_basis(across, self.variables), self.whiten).float()

        horizon = len(along)
        waves = _cosines(horizon) if self.time == "cosine" else torch.eye(horizon, dtype=torch.float64)
        self.along = _weighted(waves, _variances(along, waves), self.whiten_time).float()
        self.waves = _cosines(horizon).float()

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        in_time = self.time != "none" or self.whiten_time
        self.require_size("variables", len(self.across), error.shape[-1])
        if in_time or self.also == "cosine":
            self.require_size("horizon", len(self.along), error.shape[-2])
        with no_autocast(error):
            turned = error @ self.across.to(error) if self.variables != "none" or self.whiten else error
            size = self._norm(along_time(self.along.T, turned) if in_time else turned, mask)
        if self.also == "none":
            return size
        second = error if self.also == "plain" else along_time(self.waves.T, turned)
        return (size + window_mean(second.abs(), mask)) / 2

    def _norm(self, x: Tensor, mask: Tensor | None) -> Tensor:
        match self.norm:
            case "cvloss":
                return cross_variable_loss(x, torch.zeros_like(x), mask=mask)
            case "across" | "along":
                return (x.square().mean(-1 if self.norm == "across" else -2) + 1e-8).sqrt().mean()
            case "nuclear":
                return (x * _polar(x.detach())).mean() * max(x.shape[-2:]) ** 0.5
            case "root":
                return window_mean((x.abs() + 0.01).sqrt() - 0.1, mask)
        return window_mean(x.abs() if self.norm == "l1" else x.square(), mask)


class Axes(Candidate):
    """(1 − α)·MSE + α·mean|eV|, where V holds the principal axes of a linear forecaster's residuals.

    The axes run across variables, and `fit` finds them from the training rows. An unobserved value enters
    the rotation as a residual of 0.
    """

    def __init__(self, alpha: float = 0.5) -> None:
        super().__init__(alpha, time="none")
