"""The one signature of every training objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from cvloss_ref.data import Windows
from cvloss_ref.loss import nodes
from cvloss_ref.objectives.fitting import CalledAsBackbone, training_windows
from cvloss_ref.options import integer, number

__all__ = ["Blend", "Context", "Objective", "residual", "window_mean"]


@dataclass(frozen=True)
class Context:
    """All that an objective may learn from before a run. It holds nothing from validation or test rows."""

    windows: Windows  # the training windows, on the run's device
    rows: Tensor  # the training rows, [rows, D]
    # Gives a fresh copy of the run's model, with its initial weights, on that device.
    model: Callable[[], nn.Module]
    seed: int
    batch_size: int
    learning_rate: float


class Objective(nn.Module):
    """``objective(prediction, target, mask)`` gives one number for a ``[batch, T, D]`` forecast.

    It works in any training loop. One that learns from the data needs a call to :meth:`fit` first, or the
    ``state_dict`` of a fitted one with the same options.

    In a study, runs whose options differ only in ``alpha`` are evaluated together under ``torch.func.vmap``,
    inside a CUDA graph on a GPU. So whatever differs between such runs, or changes from step to step, is a
    buffer or a parameter; shapes do not depend on data; and after :meth:`prepare` nothing is copied to or
    from the host. Parameters are trained beside the model's.
    """

    #: False for an objective that cannot keep to the rules above. It is then called run by run, eagerly.
    stackable: bool = True
    #: True if ``forward`` also takes ``head``, of shape ``[batch, D, F]``. That is the input of the model's
    #: last linear layer, times any factor by which the model then scales each variable's forecast.
    uses_head: ClassVar[bool] = False
    #: True if the prediction is to be the model's samples, ``[M, batch, T, D]``.
    uses_samples: ClassVar[bool] = False
    #: True if the prediction is to be the packed parameters of a sampler's Gaussian.
    uses_gaussian: ClassVar[bool] = False
    #: True if ``forward`` also takes ``history``, the model's input, ``[batch, lookback, D]``.
    uses_history: ClassVar[bool] = False
    #: True if ``forward`` also takes ``start``, the row at which each forecast starts, ``[batch]``.
    uses_start: ClassVar[bool] = False
    #: True if what :meth:`prepare` learns depends on the seed. Otherwise a group of runs learns it once.
    seeded: ClassVar[bool] = False
    #: The buffers that :meth:`prepare` fills. They start empty, and a ``state_dict`` gives them their shapes.
    fitted_buffers: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        for name in self.fitted_buffers:
            self.register_buffer(name, torch.empty(0))

    def fit(
        self,
        rows: Any,
        *,
        lookback: int,
        horizon: int,
        model: nn.Module | None = None,
        seed: int = 0,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
    ) -> Self:
        """Learn from the training data, on the objective's own device, and return the objective.

        Args:
            rows: The standardised training rows, ``[rows, D]`` in order of time, as a tensor, an array or a
                data frame. NaN marks an empty cell.
            lookback: How many rows the model reads.
            horizon: How many rows it forecasts.
            model: For QDF: the untrained model, which maps ``[batch, lookback, D]`` to its forecast. It is
                copied, and left as it is.
            seed: Fixes what the objective draws at random.
            batch_size: For QDF: the size of the batches that the model will train on.
            learning_rate: For QDF: the rate that the model will train at.
        """
        device = next(self.buffers(), torch.empty(0)).device
        values, windows = training_windows(rows, lookback, horizon, device)
        context = Context(
            windows,
            values,
            lambda: CalledAsBackbone(model, type(self).__name__).to(device),
            integer("seed", seed, low=0),
            integer("batch_size", batch_size),
            number("learning_rate", learning_rate),
        )
        self.check(windows.target[:2])
        self.prepare(context)
        return self.to(device)

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        """Raise ``ValueError`` if the options do not fit targets of this shape. Called before :meth:`prepare`."""

    def prepare(self, context: Context) -> None:
        """Learn from the training data, before the first step. What is learned must not depend on ``alpha``.

        Studies and :meth:`fit` call it. A subclass overrides it.
        """

    def finish(self, model: nn.Module, windows: Windows) -> nn.Module:
        """The model to score, from the trained one and the training windows. A study calls it after training."""
        return model

    def require_fit(self) -> None:
        """Raise ``ValueError``, naming :meth:`fit`, if any of the ``fitted_buffers`` is still empty."""
        if any(getattr(self, name).numel() == 0 for name in self.fitted_buffers):
            raise ValueError(
                f"{type(self).__name__} learns from the training data: call "
                "fit(rows, lookback=..., horizon=...) first, or load the state_dict of a fitted one"
            )

    def require_size(self, name: str, fitted: int, given: int) -> None:
        """Raise ``ValueError`` unless a forecast has the size, such as the horizon, that was fitted."""
        if fitted != given:
            raise ValueError(
                f"{type(self).__name__} was fitted with {name} = {fitted}, and this forecast has {given}. "
                "The shape must be [batch, horizon, variables]; for other data, call fit again"
            )

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        for name in self.fitted_buffers:
            if (saved := state_dict.get(prefix + name)) is not None:
                setattr(self, name, torch.empty_like(saved, device=getattr(self, name).device))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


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
        self.require_fit()
        error = residual(prediction, target, mask)
        return torch.lerp(window_mean(error * error, mask), self.term(error, mask), self.alpha.to(error))


def residual(prediction: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
    """Forecast less target in at least float32, and 0 where the target was not observed. Checks the shapes."""
    shapes = [tuple(tensor.shape) for tensor in (prediction, target, mask) if tensor is not None]
    if prediction.ndim != 3 or any(shape != shapes[0] for shape in shapes):
        raise ValueError(
            "prediction, target and any mask must share one shape, [batch, horizon, variables], "
            f"not {' and '.join(map(str, shapes))}"
        )
    if mask is not None and mask.dtype != torch.bool:
        raise ValueError(f"mask must be boolean, not {mask.dtype}: for one of 0 and 1, pass mask.bool()")
    return nodes.residual(prediction, target, mask)


def window_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean over windows of each window's mean over its observed values. Masked values must be 0."""
    if mask is None:
        return values.mean()
    return (values.sum((-2, -1)) / mask.sum((-2, -1)).clamp(min=1)).mean()
