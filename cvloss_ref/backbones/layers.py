"""Layers that several backbones share."""

import math

import torch
from torch import Tensor, nn

from cvloss_ref.backbones import fused

_LARGE_PRODUCT = 2 * 10**7  # multiplications
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`. On a CPU with AVX-512, a large one in float32 runs as a 1×1 convolution.

    That reaches oneDNN. torch's matrix product leaves AVX-512 unused on AMD processors, and is half as fast there.
    """
    large = x.is_cpu and _AVX512 and x.ndim == 3 and x.numel() * len(weight) >= _LARGE_PRODUCT
    if not large or torch.is_autocast_enabled("cpu"):
        return nn.functional.linear(x, weight, bias)
    image = x.unsqueeze(1).permute(0, 3, 1, 2)
    return nn.functional.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).squeeze(1)


def along_first(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer on the first axis of `[inputs, batch, D]`. With few outputs it is twice as fast as on the last."""
    return torch.addmm(bias[:, None], weight, x.flatten(1)).unflatten(1, x.shape[1:])


class Linear(nn.Linear):
    """A linear layer that goes through `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(nn.Module):
    """Dropout whose mask depends on the input's shape alone, so that stacked runs and a single run share it."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {rate!r}")
        self.rate = rate

    def draw(self, shape: tuple[int, ...], device: torch.device) -> tuple[Tensor | None, float]:
        """Which values are kept, or None if all are, and the factor on them."""
        if not self.training or self.rate == 0:
            return None, 1.0
        return fused.draw_keep(shape, self.rate, device), 1 / (1 - self.rate)

    def forward(self, x: Tensor) -> Tensor:
        keep, factor = self.draw(x.shape, x.device)
        return x if keep is None else fused.drop(x, keep, factor)


def standardise(
    history: Tensor, enabled: bool = True, unbiased: bool = False
) -> tuple[Tensor, Tensor | float, Tensor | float]:
    """Each variable's history as `[batch, D, lookback]` with mean 0 and deviation 1, then that mean and scale."""
    x = history.mT.contiguous()
    return standardise_along(x, -1, unbiased) if enabled else (x, 0.0, 1.0)


def standardise_along(x: Tensor, axis: int, unbiased: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with mean 0 and deviation 1 along an axis, then that mean and scale."""
    mean = x.mean(axis, keepdim=True)
    x = x - mean
    variance = (x * x).mean(axis, keepdim=True)
    if unbiased:
        variance = variance * (x.shape[axis] / (x.shape[axis] - 1))
    scale = (variance + 1e-5).sqrt()
    return x / scale, mean, scale


def sinusoids(positions: int, width: int) -> Tensor:
    """The Transformer's fixed position codes, `[positions, width]`."""
    angles = torch.outer(torch.arange(positions), 10000.0 ** (-torch.arange(0, width, 2) / width))
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


def split_heads(x: Tensor, heads: int) -> Tensor:
    """`[batch, tokens, width]` to `[batch, heads, tokens, width / heads]`."""
    return x.unflatten(-1, (heads, -1)).transpose(-3, -2)


def join_heads(x: Tensor) -> Tensor:
    """The inverse of `split_heads`."""
    return x.transpose(-3, -2).flatten(-2)


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Module:
    """Two linear layers with a GELU and dropout between them."""
    return nn.Sequential(Linear(width, hidden), nn.GELU(), Dropout(dropout), Linear(hidden, width))


class Attention(nn.Module):
    """Multi-head attention, with dropout on the weights."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} attention heads do not divide a width of {width}")
        self.heads = heads
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        self.dropout = Dropout(dropout)

    @torch.no_grad()
    def initialise_as_torch(self) -> None:
        """Draw the weights as `torch.nn.MultiheadAttention` does, in place of those of four linear layers."""
        theirs = nn.MultiheadAttention(self.out.in_features, self.heads)
        weights = (*theirs.in_proj_weight.chunk(3), theirs.out_proj.weight)
        for layer, weight in zip((self.query, self.key, self.value, self.out), weights, strict=True):
            layer.weight.copy_(weight)
            layer.bias.zero_()

    def forward(self, queries: Tensor, tokens: Tensor) -> Tensor:
        q, k, v = (
            split_heads(x, self.heads) for x in (self.query(queries), self.key(tokens), self.value(tokens))
        )
        weights = ((q / math.sqrt(q.shape[-1])) @ k.mT).softmax(-1)
        return self.out(join_heads(self.dropout(weights) @ v))


class EncoderLayer(nn.Module):
    """A Transformer layer that normalises after each residual sum."""

    def __init__(self, width: int, hidden: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.feed_forward = feed_forward(width, hidden, dropout)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first_norm(x + self.dropout(self.attention(x, x)))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))
