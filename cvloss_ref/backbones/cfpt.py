"""CFPT (Kou et al., 2025): low and high frequencies inform each other, and a second branch reads the clock."""

import math

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.layers import Linear, standardise


class Coupling(nn.Module):
    """Stretches and shifts one half of the features by amounts that the other half decides."""

    def __init__(self, half: int) -> None:
        super().__init__()
        self.stretch, self.shift = (
            nn.Sequential(Linear(half, 2 * half), nn.LayerNorm(2 * half), nn.ReLU(), Linear(2 * half, half))
            for _ in range(2)
        )
        self.gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, x: Tensor, other: Tensor) -> Tensor:
        return x * (self.gain * self.stretch(other)).clamp(-5, 5).exp() + self.shift(other)


class Clock(nn.Module):
    """A forecast from the time alone, by a convolution over the horizon folded into periods."""

    def __init__(self, shape: Shape, period: int, kernel: int, reduction: int) -> None:
        super().__init__()
        self.horizon, self.period = shape.horizon, period
        # Each hand of the clock has a number of rows to a tick, and of ticks to a turn. A week has two hands.
        day = shape.cycle // 7
        self.hands = [(1, day), (day, 7)] if day > 1 and shape.cycle % 7 == 0 else [(1, shape.cycle)]
        periods, narrow = math.ceil(shape.horizon / period), max(shape.variables // reduction, 2)
        self.embed = nn.Sequential(
            *(Linear(len(self.hands), narrow), nn.LayerNorm(narrow), nn.ReLU()),
            *(Linear(narrow, shape.variables), nn.LayerNorm(shape.variables), nn.ReLU()),
        )
        self.pad = nn.ZeroPad2d(((kernel - 1) // 2, kernel // 2, (kernel - 1) // 2, kernel // 2))
        self.convolution = nn.Conv2d(periods, periods, kernel)
        self.across_variables = Linear(shape.variables, shape.variables)
        self.across_time = Linear(shape.horizon, shape.horizon)

    def forward(self, start: Tensor, dtype: torch.dtype) -> Tensor:
        rows = start[:, None] + torch.arange(self.convolution.in_channels * self.period, device=start.device)
        time = [(rows // tick % turn).to(dtype) / max(turn - 1, 1) - 0.5 for tick, turn in self.hands]
        x = self.embed(torch.stack(time, dim=-1))
        folded = self.convolution(self.pad(x.unflatten(1, (-1, self.period)).mT))
        # The published code does not undo the transpose before it unfolds. Its figures come from that, so we follow it.
        return self.across_time(self.across_variables(folded.reshape(x.shape)[:, : self.horizon]).mT)


class CFPT(Backbone):
    """`share` of the forecast comes from each variable's spectrum, and the rest from the time of its rows.

    The published model reads the calendar. Ours reads a row's place in the series' cycle, so it needs no
    dates: that is the time of day, with the day of the week if the cycle is a week, and never the season.
    """

    is_low: Tensor

    def __init__(
        self,
        shape: Shape,
        layers: int = 3,
        width: int = 256,
        share: float = 0.5,
        period: int = 24,
        kernel: int = 3,
        reduction: int = 1,
    ) -> None:
        super().__init__()
        if width % 2:
            raise ValueError(f"CFPT splits its width between two bands, so it must be even, not {width}")
        self.share, self.horizon = share, shape.horizon
        half, given, wanted = width // 2, shape.lookback // 2 + 1, shape.horizon // 2 + 1
        self.register_buffer("is_low", (torch.arange(given) < given // 2).float().repeat(2), persistent=False)
        self.embed_low, self.embed_high = Linear(2 * given, half), Linear(2 * given, half)
        self.couplings = nn.ModuleList(Coupling(half) for _ in range(2 * layers))
        self.head_low, self.head_high = Linear(half, 2 * wanted), Linear(half, 2 * wanted)
        self.clock = Clock(shape, period, kernel, reduction)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise(history)
        spectrum = torch.fft.rfft(x)
        parts = torch.cat([spectrum.real, spectrum.imag], dim=-1)
        low, high = self.embed_low(parts * self.is_low), self.embed_high(parts * (1 - self.is_low))
        for coupling in self.couplings:  # the bands take turns, and are back in place after each pair
            low, high = high, coupling(low, high)
        real, imaginary = (self.head_low(low) + self.head_high(high)).to(x.dtype).chunk(2, dim=-1)
        waves = torch.fft.irfft(torch.complex(real, imaginary), n=self.horizon)
        values = self.share * waves + (1 - self.share) * self.clock(start, x.dtype)
        # The heads and the inverse transform together are one linear layer on the two bands.
        return Forecast((values * scale + mean).mT, torch.cat([low, high], dim=-1), self.share * scale)
