"""PDF (Dai et al., 2024): the history is folded by its periods, and read both along and across them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import Dropout, Linear, feed_forward, join_heads, split_heads, standardise
from cvloss_ref.options import integer


class Layer(nn.Module):
    """A Transformer layer with batch norms, whose attention scores add to those of the layer before."""

    def __init__(self, width: int, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} attention heads do not divide a width of {width}")
        self.heads = heads
        self.project, self.out = Linear(width, 3 * width), Linear(width, width)
        self.feed_forward = feed_forward(width, hidden, dropout)
        self.first_norm, self.second_norm = nn.BatchNorm1d(width), nn.BatchNorm1d(width)
        self.dropout = Dropout(dropout)
        self.attention_dropout = Dropout(1 - (1 - dropout) ** 2)  # the published code applies it twice

    def forward(self, x: Tensor, scores: Tensor | float) -> tuple[Tensor, Tensor]:
        q, k, v = (split_heads(part, self.heads) for part in self.project(x).chunk(3, dim=-1))
        scores = (q / math.sqrt(q.shape[-1])) @ k.mT + scores
        x = x + self.attention_dropout(self.out(join_heads(scores.softmax(-1) @ v)))
        x = self.first_norm(x.flatten(0, 1)).view_as(x)
        x = x + self.dropout(self.feed_forward(x))
        return self.second_norm(x.flatten(0, 1)).view_as(x), scores


class Fold(nn.Module):
    """The history as one row a period. Convolutions run along the rows, and a token is a strip of columns."""

    def __init__(
        self,
        lookback: int,
        period: int,
        patch_len: int,
        kernels: Sequence[int],
        width: int,
        layers: Sequence[Layer],
        dropout: float,
        convolution_dropout: float,
    ) -> None:
        super().__init__()
        self.period, self.patch_len = period, patch_len
        rows, tokens = math.ceil(lookback / period), math.ceil(period / patch_len)
        self.convolutions = nn.Sequential()
        for kernel in kernels:
            self.convolutions.append(nn.Conv1d(rows, rows, kernel, padding=kernel // 2, groups=rows))
            self.convolutions.append(nn.SELU())
        self.convolutions.append(Dropout(convolution_dropout))
        strip = rows * patch_len
        self.embed = nn.Sequential(Linear(strip, strip), Linear(strip, width))
        self.positions = nn.Parameter(torch.empty(tokens, width).uniform_(-0.02, 0.02))
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(layers)
        self.out = Linear(tokens * width, lookback)

    def forward(self, x: Tensor) -> Tensor:
        lookback = x.shape[-1]
        folded = pad(x, (0, -lookback % self.period)).unflatten(-1, (-1, self.period))
        strips = pad(folded, (0, -self.period % self.patch_len)).unflatten(-1, (-1, self.patch_len))
        tokens, scores = self.dropout(self.embed(strips.transpose(1, 2).flatten(2)) + self.positions), 0.0
        for layer in self.layers:
            tokens, scores = layer(tokens, scores)
        return self.out(tokens.flatten(1)) + self.convolutions(folded).flatten(1)[:, :lookback]


class PDF(Backbone):
    """The Periodicity Decoupling Framework, on one variable at a time.

    As in the published code, `periods` are given and not found from the data. By default there is one, the
    series' cycle. `patch_lens` has a number of columns to a token for each; by default a period has about 24 tokens.
    """

    def __init__(
        self,
        shape: Shape,
        layers: int = 3,
        width: int = 16,
        hidden: int = 128,
        heads: int = 2,
        dropout: float = 0.2,
        convolution_dropout: float = 0.0,
        periods: Sequence[int] | None = None,
        patch_lens: Sequence[int] | None = None,
        kernels: Sequence[int] = (3, 7, 9),
    ) -> None:
        super().__init__()
        periods = [shape.cycle] if periods is None else _sizes("periods", periods)
        if patch_lens is None:
            patch_lens = [math.ceil(period / 24) for period in periods]
        if len(_sizes("patch_lens", patch_lens)) != len(periods):
            raise ValueError(
                f"PDF needs one of patch_lens for each of periods, not {patch_lens} for {periods}"
            )
        if any(kernel % 2 == 0 for kernel in _sizes("kernels", kernels)):
            raise ValueError(f"PDF's kernels must be odd, not {kernels}")
        self.folds = nn.ModuleList()
        for period, patch_len in zip(periods, patch_lens, strict=True):
            encoder = [Layer(width, hidden, heads, dropout) for _ in range(layers)]
            self.folds.append(
                Fold(shape.lookback, period, patch_len, kernels, width, encoder, dropout, convolution_dropout)
            )
        self.head = Linear(len(periods) * shape.lookback, shape.horizon)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise(history)
        features = torch.cat([fold(x.flatten(0, 1)).view_as(x) for fold in self.folds], dim=-1)
        return Forecast((self.head(features) * scale + mean).mT, features, scale)


def _sizes(name: str, values: object) -> list[int]:
    if not isinstance(values, list | tuple) or not values:
        raise ValueError(f"{name} must be a list of whole numbers, not {values!r}")
    return [integer(f"each of {name}", value) for value in values]
