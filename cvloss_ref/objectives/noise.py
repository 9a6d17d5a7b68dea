"""Random numbers for objectives, apart from torch's global generator."""

import torch
from torch import Tensor, nn


class Noise(nn.Module):
    """A counter-based generator (SplitMix64's mixer) whose whole state is one buffer.

    It gives the same stream on every device, alone or stacked with other runs, and in a CUDA graph.
    """

    counter: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.register_buffer("counter", torch.tensor(first_count(seed)))

    def forward(self, rows: int, columns: int) -> Tensor:
        """The next `[rows, columns]` random 64-bit integers."""
        x = self.counter + torch.arange(rows * columns, device=self.counter.device)
        self.counter += rows * columns
        return scramble(x).view(rows, columns)


def first_count(seed: int) -> int:
    """Where a seed's stream starts. Streams lie 2⁴⁰ apart."""
    return seed % 2**23 << 40


def scramble(counts: Tensor) -> Tensor:
    """A random-looking 64-bit integer for each count."""
    for factor, shift in ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)):
        counts = counts * (factor - 2**64)
        counts = counts ^ ((counts >> shift) & (2 ** (64 - shift) - 1))
    return counts
