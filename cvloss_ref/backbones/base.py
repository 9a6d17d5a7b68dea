"""What every backbone is given and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from torch import Tensor, nn

from cvloss_ref.options import integer

if TYPE_CHECKING:
    from cvloss_ref.data import Windows


@dataclass(frozen=True)
class Shape:
    """The sizes of a forecasting task. `cycle` is the number of rows in the series' main period."""

    lookback: int
    horizon: int
    variables: int
    cycle: int = 24


class Forecast(NamedTuple):
    """A forecast, with what some objectives need beside it."""

    #: The forecast, `[batch, T, D]`.
    values: Tensor
    #: The input of the output layer, `[batch, D, F]`.
    features: Tensor | None = None
    #: The factor on that layer's output, `[batch, D, 1]`.
    scale: Tensor | float = 1.0
    #: The model's own loss, which is added to any objective.
    penalty: Tensor | float = 0.0
    #: The samples of a model that draws its forecasts, `[M, batch, T, D]`.
    samples: Tensor | None = None
    #: The packed parameters of a `SampleHead`, `[batch, 3T + K, D]`.
    gaussian: Tensor | None = None


class Backbone(nn.Module):
    """A forecaster built as `Backbone(shape, **options)`.

    Runs are stacked, so it must work under `torch.func.vmap` and in a CUDA graph: no shape depends on data,
    and all state is in parameters and buffers. One that cannot sets `stackable = False`, and trains alone.
    """

    stackable: ClassVar[bool] = True
    #: The trainer turns this off while no objective reads `Forecast.features`. A model may then leave them out.
    gives_features: bool = True

    def prepare(self, windows: "Windows") -> None:
        """Learn from the training windows. It is called once, on the run's device, before the first step."""

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        """Forecast from `[batch, lookback, D]` values, their calendar features and each forecast's first row."""
        raise NotImplementedError


def check_options(backbone: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Hold each option to its annotation: an `int` is a size, and a `float` a share."""
    known = {name: entry.annotation for name, entry in list(signature(backbone).parameters.items())[1:]}
    for name, value in options.items():
        if name not in known:
            raise ValueError(f"unknown setting {name!r}; the model's own are {', '.join(known)}")
        if known[name] is bool and type(value) is not bool:
            raise ValueError(f"{name} must be true or false, not {value!r}")
        if known[name] is int:
            integer(name, value)
        if known[name] is float and (type(value) not in (int, float) or not 0 <= value <= 1):
            raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")


class Plain(nn.Module):
    """Adapts a user's module, which maps `[batch, lookback, D]` to `[batch, T, D]`.

    An output with four axes is taken as samples, `[M, batch, T, D]`, and their mean as the point forecast.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        output = self.model(history)
        return Forecast(output.mean(0), samples=output) if output.ndim == 4 else Forecast(output)
