"""Crossformer (Zhang and Yan, 2023): an encoder and a decoder that attend along time, then across variables."""

import math

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import Attention, Dropout, Linear, feed_forward, sinusoids


class Update(nn.Module):
    """Tokens attend to others and then pass through an MLP, with a layer norm after each residual sum."""

    def __init__(self, width: int, hidden: int, heads: int, dropout: float, mlp_dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.feed_forward = feed_forward(width, hidden, 0.0)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout, self.mlp_dropout = Dropout(dropout), Dropout(mlp_dropout)

    def forward(self, x: Tensor, others: Tensor) -> Tensor:
        """Both are `[batch, groups, tokens, width]`, and attention stays within a group."""
        tokens = x.flatten(0, 1)
        tokens = self.first_norm(tokens + self.dropout(self.attention(tokens, others.flatten(0, 1))))
        return self.second_norm(tokens + self.mlp_dropout(self.feed_forward(tokens))).reshape(x.shape)


class TwoStages(nn.Module):
    """Attention between a variable's segments, then between variables by way of a few learned routers."""

    def __init__(
        self, segments: int, routers: int, width: int, hidden: int, heads: int, dropout: float
    ) -> None:
        super().__init__()
        self.along_time = Update(width, hidden, heads, dropout, dropout)
        self.routers = nn.Parameter(torch.randn(segments, routers, width))
        self.gather = Attention(width, heads, dropout)
        self.across_variables = Update(width, hidden, heads, dropout, dropout)

    def forward(self, x: Tensor) -> Tensor:  # [batch, D, segments, width]
        x = self.along_time(x, x).transpose(1, 2).contiguous()
        gathered = self.gather(self.routers.repeat(len(x), 1, 1), x.flatten(0, 1))
        return self.across_variables(x, gathered.unflatten(0, x.shape[:2])).transpose(1, 2).contiguous()


class Crossformer(Backbone):
    """The Time-Series-Library variant, which the CvLoss paper's repository holds.

    Each encoder layer after the first joins segments in pairs. The decoder forecasts from the input and from
    each layer's output, and adds the forecasts. Windows are not standardised.
    """

    positions: Tensor

    def __init__(
        self,
        shape: Shape,
        layers: int = 2,
        width: int = 512,
        hidden: int = 2048,
        heads: int = 8,
        dropout: float = 0.1,
        patch_len: int = 12,
        routers: int = 3,
    ) -> None:
        super().__init__()
        self.patch_len, self.horizon = patch_len, shape.horizon
        given, wanted = math.ceil(shape.lookback / patch_len), math.ceil(shape.horizon / patch_len)
        sizes = (routers, width, hidden, heads, dropout)
        self.register_buffer("positions", sinusoids(given, width), persistent=False)
        self.embed, self.norm = Linear(patch_len, width, bias=False), nn.LayerNorm(width)
        self.places = nn.Parameter(torch.randn(shape.variables, given, width))
        self.encoder = nn.ModuleList(
            TwoStages(math.ceil(given / 2**level), *sizes) for level in range(layers)
        )
        self.joins = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(2 * width), Linear(2 * width, width)) for _ in range(layers - 1)
        )
        self.queries = nn.Parameter(torch.randn(shape.variables, wanted, width))
        self.decoder = nn.ModuleList(TwoStages(wanted, *sizes) for _ in range(layers + 1))
        self.reads = nn.ModuleList(Update(width, width, heads, dropout, 0.0) for _ in range(layers + 1))
        self.heads = nn.ModuleList(Linear(width, patch_len) for _ in range(layers + 1))

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x = self.norm(
            self.embed(_group(history.mT[..., None], self.patch_len)) + self.positions + self.places
        )
        levels = [x, self.encoder[0](x)]
        for join, layer in zip(self.joins, list(self.encoder)[1:], strict=True):
            levels.append(layer(join(_group(levels[-1], 2))))
        y, forecasts = self.queries.repeat(len(history), 1, 1, 1), []
        for layer, read, head, level in zip(self.decoder, self.reads, self.heads, levels, strict=True):
            y = read(layer(y), level)
            forecasts.append(head(y).to(history.dtype))
        return Forecast(torch.stack(forecasts).sum(0).flatten(2)[..., -self.horizon :].mT)


def _group(x: Tensor, size: int) -> Tensor:
    """`[batch, D, n, width]` to `[batch, D, n / size, size · width]`. The last entry is repeated to fill a group."""
    filled = torch.cat([x, x[:, :, -1:].expand(-1, -1, -x.shape[2] % size, -1)], dim=2)
    return filled.unflatten(2, (-1, size)).flatten(3)
