"""A linear forecaster that starts at the least-squares solution, so that any loss is fitted in a few steps."""

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import along_first
from cvloss_ref.backbones.ridge import ridge
from cvloss_ref.data import Windows

_SAMPLE_VALUES = 2**23  # the most that a least-squares fit reads
_INPUT_FEATURES = 256
_BURN_IN = 20  # steps that the average of the weights leaves out


class Linear(Backbone):
    """Each variable's history, less its mean, goes through one linear map that all variables share.

    `prepare` solves least squares. Training then moves the solution in coordinates in which the features are
    uncorrelated and the residuals have size 1, so one learning rate suits all data. A forecast uses the
    average of the weights over the steps, shrunk as by ridge regression. The shrinkage is the same whatever
    the loss: a penalty inside the loss would weigh differently in each.

    A variable that is never a target is an input. Each target has its own coefficients on the inputs' latest
    rows, which `prepare` fits to what the shared map leaves.
    """

    whitening: Tensor  # [lookback + 1, lookback + 1]; the last feature is the constant 1
    solution: Tensor  # [lookback + 1, horizon]
    shrinkage: Tensor  # [lookback + 1, 1]
    spread: Tensor  # [horizon], the size of the residuals
    average: Tensor  # of `shift`
    steps: Tensor
    inputs: Tensor  # their column numbers
    input_weights: Tensor  # [inputs × their rows, variables × horizon]

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        features = shape.lookback + 1
        self.shift = nn.Parameter(torch.zeros(features, shape.horizon))
        self.register_buffer("whitening", torch.eye(features))
        self.register_buffer("solution", torch.zeros(features, shape.horizon))
        self.register_buffer("shrinkage", torch.ones(features, 1))
        self.register_buffer("spread", torch.ones(shape.horizon))
        self.register_buffer("average", torch.zeros(features, shape.horizon))
        self.register_buffer("steps", torch.zeros(()))
        self.register_buffer("inputs", torch.zeros(0, dtype=torch.long))
        self.register_buffer("input_weights", torch.zeros(0, 0))

    @torch.no_grad()
    def prepare(self, windows: Windows) -> None:
        count, lookback, variables = windows.history.shape
        device, width = windows.history.device, lookback + windows.target.shape[1]
        usable = torch.ones(count, variables, dtype=torch.bool, device=device)
        if windows.mask is not None:
            usable = windows.mask[:, 0] | windows.mask[:, -1]
        pairs = usable.nonzero()
        window, variable = pairs[_spread_out(len(pairs), _SAMPLE_VALUES // width).to(device)].T
        past, future = windows.history[window, :, variable], windows.target[window, :, variable]
        level = past.mean(1, keepdim=True)
        features, future = nn.functional.pad(past - level, (0, 1), value=1.0), future - level
        self.whitening, self.solution, self.shrinkage = ridge(features, future)
        residuals = future - features @ self.whitening @ self.solution
        self.spread = residuals.square().mean(0).sqrt()
        if not usable.any(0).all():
            self._fit_inputs(windows, inputs=(~usable.any(0)).nonzero()[:, 0])

    def _fit_inputs(self, windows: Windows, inputs: Tensor) -> None:
        values = windows.history[0].numel() + windows.target[0].numel()
        batch = windows[_spread_out(len(windows), _SAMPLE_VALUES // values).to(inputs.device)]
        residuals = batch.target - self._from_own_past(batch.history, self.shrinkage * self.solution).values
        self.inputs = inputs
        assert batch.mask is not None
        targets = residuals.where(batch.mask, 0.0).mT.flatten(1)
        self.input_weights = ridge(self._input_features(batch.history), targets).weights

    def _input_features(self, history: Tensor) -> Tensor:
        read = history.index_select(-1, self.inputs)
        rows = max(_INPUT_FEATURES // len(self.inputs), 1)
        return (read - read.mean(1, keepdim=True))[:, -rows:].flatten(1)

    def _from_own_past(self, history: Tensor, coefficients: Tensor) -> Forecast:
        weights = self.whitening @ coefficients
        # Taking the history's mean away and adding it back are folded into the weights.
        slopes = weights[:-1] - weights[:-1].mean(0) + 1 / history.shape[1]
        values = along_first(history.transpose(0, 1), slopes.T, weights[-1])
        return Forecast(values.transpose(0, 1), history.mT)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        if self.training:
            self.steps += 1
            self.average += (self.shift.detach() - self.average) / (self.steps - _BURN_IN).clamp(min=1)
            coefficients = self.solution + self.spread * self.shift
        else:
            coefficients = self.shrinkage * (self.solution + self.spread * self.average)
        forecast = self._from_own_past(history, coefficients)
        if not len(self.inputs):
            return forecast
        added = (self._input_features(history) @ self.input_weights).unflatten(1, (history.shape[-1], -1))
        return forecast._replace(values=forecast.values + added.mT)


def _spread_out(count: int, most: int) -> Tensor:
    """At most `most` of the numbers below `count`, in order: one at random from each of so many equal runs."""
    most = max(min(count, most), 1)
    jitter = torch.rand(most, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return ((torch.arange(most) + jitter) * (count / most)).long()
