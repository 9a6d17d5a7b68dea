"""TQNet (Lin et al., 2025): learned periodic queries attend over the variables, and a small MLP forecasts."""

from typing import cast

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import Attention, Dropout, Linear, linear, standardise


class TQNet(Backbone):
    """Each variable has one learned value for each row of the cycle. A window's queries start at its phase.

    By default it differs from its authors' code in two ways. It standardises a window by the biased variance, as
    the other backbones do, and its attention starts as four plain linear layers. With `original=True` it has their
    unbiased variance and the initial weights of `torch.nn.MultiheadAttention`: at one seed of torch's generator,
    it is their model weight for weight.
    """

    def __init__(
        self,
        shape: Shape,
        width: int = 512,
        heads: int = 4,
        dropout: float = 0.5,
        attention_dropout: float = 0.5,
        normalise: bool = True,
        original: bool = False,
    ) -> None:
        super().__init__()
        if shape.lookback % heads:
            raise ValueError(f"TQNet needs a lookback that is a multiple of {heads}, not {shape.lookback}")
        self.normalise, self.original = normalise, original
        self.queries = nn.Parameter(torch.zeros(shape.cycle, shape.variables))
        with torch.random.fork_rng(devices=[], enabled=original):  # draws that are replaced do not count
            self.attention = Attention(shape.lookback, heads, attention_dropout)
        if original:
            self.attention.initialise_as_torch()
        self.embed = Linear(shape.lookback, width)
        self.mlp = nn.Sequential(Linear(width, width), nn.GELU(), Linear(width, width), nn.GELU())
        self.dropout = Dropout(dropout)
        self.head = Linear(width, shape.horizon)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise(history, self.normalise, unbiased=self.original)
        cycle = len(self.queries)
        phase = (start[:, None] + torch.arange(x.shape[-1], device=x.device)) % cycle
        # A product with one-hot rows: indexing would have a slow, unordered backward pass on a GPU.
        queries = (phase[..., None] == torch.arange(cycle, device=x.device)).to(x.dtype) @ self.queries
        x = x + self.attention(queries.mT.contiguous(), x)
        # The MLP's first layer follows the embedding directly. As one layer, the two read the window, which is
        # much shorter than its embedding is wide.
        first, *rest = self.mlp
        weight = cast(Linear, first).weight @ self.embed.weight
        hidden = linear(x, weight, first(self.embed.bias))
        for layer in rest:
            hidden = layer(hidden)
        features = self.dropout(self.embed(x) + hidden)
        return Forecast((self.head(features) * scale + mean).mT, features, scale)
