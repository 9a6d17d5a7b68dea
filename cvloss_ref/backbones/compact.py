"""A small network that mixes variables, for studies that need many runs."""

from torch import Tensor, cat
from torch.nn.functional import gelu

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import Linear, standardise


class Compact(Backbone):
    """A linear path plus one hidden layer, on standardised windows, with weights shared by all variables.

    The hidden layer sees a variable's own history and the mean of all the variables' histories.
    """

    def __init__(self, shape: Shape, hidden: int = 128) -> None:
        super().__init__()
        self.own = Linear(shape.lookback, hidden)
        self.common = Linear(shape.lookback, hidden, bias=False)
        self.head = Linear(shape.lookback + hidden, shape.horizon)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise(history)
        features = cat([x, gelu(self.own(x) + self.common(x.mean(1, keepdim=True)))], dim=-1)
        return Forecast((self.head(features) * scale + mean).mT, features, scale)
