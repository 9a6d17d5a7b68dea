"""QDF (Wang et al., 2026): a quadratic form along the horizon, learned before training."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from cvloss_ref.data import Batch
from cvloss_ref.objectives.base import Blend, Context, residual, window_mean
from cvloss_ref.objectives.common import along_time
from cvloss_ref.options import integer, number

# The authors take 300 steps, and halve their rate after each 100: in all, 175 times the first rate.
_PUBLISHED_STEPS = 175
_MAX_GRADIENT_NORM = 5.0


class QDF(Blend):
    """(1 − α)·MSE + α·(mean of eᵀΣ⁻¹e/T over variables), with one Σ = LLᵀ along the horizon for them all.

    `fit`, which needs the untrained `model` too, learns L from the identity by a bilevel loop. The training
    windows are cut into `splits` periods, which take turns. In each of the `updates`, the initial model takes
    one gradient step on a batch from the first 70% of a period. Then L takes one on that model's loss on a
    batch from the rest. By default the model's step is a constant to L, as in the authors' scripts;
    `second_order` differentiates through it. L is then frozen.

    Departures from the authors' code:

    - Theirs has no α; our default, 1, gives it. A smaller α moves Σ⁻¹ towards the identity, as a smaller
      `rate` does, and needs no second loop.
    - To be cheap, the loop is shorter. Theirs has 300 or more updates, each over every period, with up to
      five steps of the model. Our steps of L are longer, and add up to what `rate` gives in 300 of theirs.
    - The loop uses the run's batch size, and no dropout, so it draws nothing from the run's random numbers.
    - Theirs has no mask. Here an unobserved value has a residual of 0, and is left out of the count.
    """

    seeded = True
    fitted_buffers = ("whitener",)
    whitener: Tensor  # L⁻¹, [T, T]

    def __init__(
        self,
        alpha: float = 1.0,
        rate: float = 0.1,
        updates: int = 60,
        splits: int = 3,
        second_order: bool = False,
    ) -> None:
        super().__init__(alpha)
        if not isinstance(second_order, bool):
            raise ValueError(f"second_order must be true or false, not {second_order!r}")
        self.rate = number("rate", rate)
        self.updates = integer("updates", updates)
        self.splits = integer("splits", splits)
        self.second_order = second_order

    @torch.enable_grad()
    def prepare(self, context: Context) -> None:
        windows, model = context.windows, context.model().eval()
        weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        factor = torch.eye(windows.target.shape[1], device=windows.target.device, requires_grad=True)
        for support, query in self._draw(context).to(factor.device):
            whitener = _inverse(factor)
            inner = _loss(model, weights, windows[support], whitener)
            slopes = torch.autograd.grad(
                inner, list(weights.values()), create_graph=self.second_order, materialize_grads=True
            )
            with torch.set_grad_enabled(self.second_order):
                norm = nn.utils.get_total_norm([slope.detach() for slope in slopes])
                step = context.learning_rate * (_MAX_GRADIENT_NORM / norm).clamp(max=1)
                stepped = {
                    name: weights[name] - step * slope for name, slope in zip(weights, slopes, strict=True)
                }
            (slope,) = torch.autograd.grad(_loss(model, stepped, windows[query], whitener), factor)
            factor.detach().sub_(slope.tril(), alpha=self.rate * _PUBLISHED_STEPS / self.updates)
        self.whitener = _inverse(factor.detach()).contiguous()

    def _draw(self, context: Context) -> Tensor:
        """The windows of each update, `[updates, 2, batch]`: for the model's step, and for that of L."""
        period = len(context.windows) // self.splits
        if period < 2:
            raise ValueError(
                f"QDF with {self.splits} splits needs {2 * self.splits} training windows, not "
                f"{len(context.windows)}; use fewer splits or more rows"
            )
        generator = torch.Generator().manual_seed(context.seed)
        cut, shape = int(0.7 * period), (self.updates, context.batch_size)
        support = torch.randint(0, cut, shape, generator=generator)
        query = torch.randint(cut, period, shape, generator=generator)
        first = torch.arange(self.updates) % self.splits * period
        return torch.stack([support, query], dim=1) + first[:, None, None]

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        self.require_size("horizon", len(self.whitener), error.shape[-2])
        return _quadratic(self.whitener, error, mask)


def _quadratic(whitener: Tensor, error: Tensor, mask: Tensor | None) -> Tensor:
    return window_mean(along_time(whitener, error).square(), mask)


def _loss(model: nn.Module, weights: dict[str, Any], batch: Batch, whitener: Tensor) -> Tensor:
    forecast = functional_call(model, weights, (batch.history, batch.calendar, batch.start)).values
    return _quadratic(whitener, residual(forecast, batch.target, batch.mask), batch.mask)


def _inverse(factor: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, torch.eye(len(factor), device=factor.device), upper=False)
