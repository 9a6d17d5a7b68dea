"""DLinear (Zeng et al., 2023): one linear map for the trend and one for the rest, shared by all variables."""

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import along_first, linear


class DLinear(Backbone):
    """The trend is a moving average of `moving_average` rows, with the first and last row repeated at the ends."""

    parts: Tensor

    def __init__(self, shape: Shape, moving_average: int = 25) -> None:
        super().__init__()
        n = shape.lookback
        reach = torch.arange(n)[:, None] + torch.arange(moving_average) - moving_average // 2
        trend = nn.functional.one_hot(reach.clamp(0, n - 1), n).float().mean(1)
        self.register_buffer("parts", torch.cat([torch.eye(n) - trend, trend]), persistent=False)
        # Both maps start as the mean of their input, and each has its own bias.
        self.weight = nn.Parameter(torch.full((shape.horizon, 2 * n), 1 / n))
        self.biases = nn.Parameter(torch.empty(2, shape.horizon).uniform_(-(n**-0.5), n**-0.5))

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        # Splitting the history and mapping its parts is one linear map, which is cheaper than the two steps.
        values = along_first(history.transpose(0, 1), self.weight @ self.parts, self.biases.sum(0))
        return Forecast(
            values.transpose(0, 1), linear(history.mT, self.parts) if self.gives_features else None
        )
