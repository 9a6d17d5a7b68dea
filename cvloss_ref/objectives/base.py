"""The one signature of every training objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from cvloss_ref.data import Windows
from cvloss_ref.loss.nodes import residual
from cvloss_ref.options import number

__all__ = ["Blend", "Context", "Objective", "residual", "window_mean"]


@dataclass(frozen=True)
class Context:
    """All that an objective may learn from before a run. It holds nothing from validation or test rows."""

    windows: Windows  # the training windows, on the run's device
    rows: Tensor  # the training rows, [rows, D]
    model: Callable[
        [], nn.Module
    ]  # a fresh copy of the run's model, with its initial weights, on that device
    seed: int
    batch_size: int
    learning_rate: float


class Objective(nn.Module):
    """`objective(prediction, target, mask)` gives one number for a `[batch, T, D]` forecast.

    For those in `OBJECTIVES`, runs whose options differ only in `alpha` are evaluated together under
    `torch.func.vmap`, inside a CUDA graph on a GPU. So whatever differs between such runs, or changes from
    step to step, is a buffer or a parameter; shapes do not depend on data; and nothing is copied to or from
    the host. Parameters are trained beside the model's.
    """

    #: False for an objective that cannot keep to the rules above. It is then called run by run, eagerly.
    stackable: ClassVar[bool] = True
    #: True if `forward` also takes `head`, `[batch, D, F]`: the derivative of `prediction[b, t, d]` by the
    #: weight `[t, f]` of the model's output layer.
    uses_head: ClassVar[bool] = False
    #: True if the prediction is to be the model's samples, `[M, batch, T, D]`.
    uses_samples: ClassVar[bool] = False
    #: True if `forward` also takes `history`, the model's input, `[batch, lookback, D]`.
    uses_history: ClassVar[bool] = False
    #: True if what `prepare` learns depends on the seed. Otherwise it is learned once for a group of runs.
    seeded: ClassVar[bool] = False

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        """Raise `ValueError` if the options do not fit targets of this shape. Called before a study trains."""

    def prepare(self, context: Context) -> None:
        """Learn from the training data, before the first step. What is learned must not depend on `alpha`."""


class Blend(Objective):
    """(1 − α)·MSE + α·term. A subclass defines the term."""

    alpha: Tensor

    def __init__(self, alpha: float = 0.5) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, high=1, zero=True)))

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        """The added term, from the residual, which is 0 where nothing was observed."""
        raise NotImplementedError

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        error = residual(prediction, target, mask)
        return torch.lerp(
            window_mean(error * error, mask), self.term(error, mask), self.alpha.to(error.dtype)
        )


def window_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean over windows of each window's mean over its observed values. Masked values must be 0."""
    if mask is None:
        return values.mean()
    return (values.sum((-2, -1)) / mask.sum((-2, -1)).clamp(min=1)).mean()
