"""A small network that mixes variables, for studies that need many runs."""

from torch import Tensor, addcmul, addmm, cat, nn
from torch.nn.functional import gelu

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import along_first, standardise_along


class Compact(Backbone):
    """A linear path plus one hidden layer, on standardised windows, with weights shared by all variables.

    The hidden layer sees a variable's own history and the mean of all the variables' histories.
    """

    def __init__(self, shape: Shape, hidden: int = 128) -> None:
        super().__init__()
        self.own = nn.Linear(shape.lookback, hidden)
        self.common = nn.Linear(shape.lookback, hidden, bias=False)
        self.head = nn.Linear(shape.lookback + hidden, shape.horizon)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise_along(history.transpose(0, 1).contiguous(), 0)  # [lookback, batch, D]
        common = along_first(x.mean(-1, keepdim=True), self.common.weight, self.own.bias)
        hidden = gelu((self.own.weight @ x.flatten(1)).unflatten(1, x.shape[1:]) + common)
        # The head reads its two inputs apart, which saves copying them and the gradient by the history.
        on_history, on_hidden = self.head.weight.split([len(x), len(hidden)], dim=1)
        output = along_first(x, on_history, self.head.bias)
        output = addmm(output.flatten(1), on_hidden, hidden.flatten(1)).view_as(output)
        features = cat([x, hidden]).permute(1, 2, 0) if self.gives_features else None
        return Forecast(addcmul(mean, output, scale).transpose(0, 1), features, scale.permute(1, 2, 0))
