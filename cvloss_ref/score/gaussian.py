"""A Gaussian forecast whose covariance at each step is a diagonal plus a few common factors."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor


class Gaussian(NamedTuple):
    """Variable d at step t is mean + own·ε + common·(loadings·z), for standard normal ε and K factors z."""

    mean: Tensor  # [batch, T, D]
    own: Tensor  # [batch, T, D]
    common: Tensor  # [batch, T, D]
    loadings: Tensor  # [batch, K, D]

    def pack(self) -> Tensor:
        """The four fields as one tensor, `[batch, 3T + K, D]`."""
        return torch.cat(self, -2)

    @classmethod
    def unpack(cls, packed: Tensor, horizon: int) -> Self:
        """The inverse of `pack`."""
        return cls(*packed.split([horizon] * 3 + [packed.shape[-2] - 3 * horizon], -2))

    def deviation(self) -> Tensor:
        """Each variable's standard deviation."""
        return (self.own.square() + self.common.square() * self.loadings.square().sum(-2, True)).sqrt()

    def surprise(self, target: Tensor, mask: Tensor | None = None) -> Tensor:
        """The negative log density of each step's observed values, `[batch, T]`, in O(DK²) time."""
        error, strength = target - self.mean, self.common / self.own
        plain = self.own.log() + math.log(2 * math.pi) / 2
        if mask is not None:
            error, strength, plain = (torch.where(mask, x, 0.0) for x in (error, strength, plain))
        factors = self.loadings.shape[-2]
        rows = strength[..., None, :] * self.loadings[..., None, :, :]
        rows = torch.cat([rows, (error / self.own)[..., None, :]], -2).double()
        # Woodbury's identity, by elimination: the pivots multiply to the determinant, and the last entry left
        # is the squared Mahalanobis distance. Unlike torch's solvers, this runs in any CUDA graph.
        matrix, pivots = rows @ rows.mT, []
        for _ in range(factors):
            first, rest = matrix.split([1, matrix.shape[-1] - 1], -1)
            pivots.append(first[..., :1, :] + 1)
            matrix = rest[..., 1:, :] - first[..., 1:, :] / pivots[-1] * rest[..., :1, :]
        joint = torch.cat(pivots, -1).log().sum((-2, -1)) + matrix[..., 0, 0]
        return plain.sum(-1) + joint.to(plain.dtype) / 2
