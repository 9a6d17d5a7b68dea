"""A linear forecaster, fitted in closed form, that tries out a reweighted loss on the training rows."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cvloss_ref.data import Windows

_BLOCKS = 8  # consecutive stretches of the training windows, each held out in turn
_FEWEST_WINDOWS, _MOST_WINDOWS, _MOST_VALUES = 128, 2048, 2**25
_RIDGE = 1e-4  # times the inputs' mean square


class Pilot:
    """Least squares, shared by all variables, from a centred history and its deviation to the centred target.

    It uses up to 2,048 windows, spread over the training rows. A variable's window takes no part if over half
    of its target is empty.

    Attributes:
        history: Those windows' histories, ``[windows, lookback, D]``.
        residuals: Its errors on them, ``[windows, T, D]``, and 0 where nothing was observed.
    """

    def __init__(self, windows: Windows) -> None:
        fitting = _MOST_VALUES // (windows.history[0].numel() + windows.target[0].numel())
        count = min(len(windows), _MOST_WINDOWS, max(fitting, _FEWEST_WINDOWS))
        # Even steps could fall in with a daily cycle, so each is moved on by a multiple of the golden ratio.
        steps = torch.arange(count, dtype=torch.float64)
        places = (steps + (steps * (math.sqrt(5) - 1) / 2).frac()) * len(windows) / count
        batch = windows[places.long().to(windows.target.device)]

        self.history, level = batch.history, batch.history.mean(1, keepdim=True)
        past = self.history - level
        self._inputs = past.shape[1] + 1
        self._data = torch.cat([past, past.square().mean(1, keepdim=True).sqrt(), batch.target - level], 1)
        observed = torch.ones_like(batch.target, dtype=torch.bool) if batch.mask is None else batch.mask
        self._observed = observed & (observed.float().mean(1, keepdim=True) >= 0.5)
        self._data *= self._observed.any(1, keepdim=True)

        moments = torch.stack([self._products(block.mT) for block in self._data.tensor_split(_BLOCKS)])
        self._moments = moments.cpu().double()
        self.residuals = self._errors(self._solve(self._moments.sum(0)))

    def _errors(self, slopes: Tensor) -> Tensor:
        inputs, target = self._data.tensor_split([self._inputs], 1)
        each = slopes.T.to(inputs).contiguous().expand(len(inputs), -1, -1)
        return torch.baddbmm(target, each, inputs, beta=-1).mul_(self._observed)

    def _products(self, data: Tensor) -> Tensor:
        """Each input times each input and target, summed over the first two axes of `[windows, D, values]`."""
        rows = data.flatten(0, 1)
        return rows[:, : self._inputs].T @ rows

    def _solve(self, moments: Tensor) -> Tensor:
        gram, cross = moments.tensor_split([self._inputs], -1)
        size = gram.diagonal(dim1=-2, dim2=-1).mean(-1).clamp(min=1e-30)[..., None, None]
        return torch.linalg.solve(gram + _RIDGE * size * torch.eye(self._inputs), cross)

    def excess_risk(self) -> float:
        """The share of its error that is due to the luck of its training rows, by a jackknife over stretches."""
        total = self._moments.sum(0)
        slopes = self._solve(total - self._moments)
        spread = slopes - slopes.mean(0)
        excess = (spread * (total[:, : self._inputs] @ spread)).sum().item() * (_BLOCKS - 1) / _BLOCKS
        return excess / max(self.residuals.square().sum().item(), 1e-30)

    def held_out_gains(
        self, axes: Tensor, weigh: Callable[[Tensor], Tensor], odds: Sequence[float]
    ) -> Tensor:
        """By what share a reweighted fit lowers the squared error on stretches that it was not fitted to.

        Args:
            axes: The axes that `along_axes` splits each window by.
            weigh: Gives a weight for each window and part, ``[windows, parts]``, from the residuals.
            odds: For each of these the fit minimises the squared error plus that many times the weighted one.
        """
        blocks = [along_axes(block, axes).mT.contiguous() for block in self._data.tensor_split(_BLOCKS)]
        others = self._moments.sum(0) - self._moments
        weighted = self._data.new_zeros(others.shape)
        for held, slopes in enumerate(self._solve(others).to(self._data)):
            # Weights from a fit that had seen the held-out stretch would pull towards it, and flatter the result.
            roots = weigh(self._errors(slopes)).sqrt()[..., None].tensor_split(_BLOCKS)
            for number, (block, root) in enumerate(zip(blocks, roots, strict=True)):
                if number != held:
                    weighted[held] += self._products(block * root)
        weighted = weighted.cpu().double()
        gram, cross = self._moments.tensor_split([self._inputs], -1)
        total = self._data[:, self._inputs :].square().sum().item()

        def held_out_error(ratio: float) -> Tensor:
            slopes = self._solve(others + ratio * weighted)
            return total + (slopes * (gram @ slopes - 2 * cross)).sum()

        plain = held_out_error(0.0)
        return (plain - torch.stack([held_out_error(ratio) for ratio in odds])) / plain.clamp(min=1e-30)


def along_axes(values: Tensor, axes: Tensor) -> Tensor:
    """Split ``[..., D]`` into its coordinates on K orthonormal axes and what those leave of each variable.

    There are K + D parts, or K if the axes leave nothing, and their squares add up to those of the values.
    """
    shared = values @ axes
    if axes.shape[0] == axes.shape[1]:
        return shared
    return torch.cat([shared, values - shared @ axes.T], -1)
