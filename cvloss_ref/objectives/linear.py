"""What a linear forecaster gets wrong on the training windows: a cheap stand-in for any model's errors."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from cvloss_ref.data import Windows
from cvloss_ref.objectives.common import windows_per_chunk

_WINDOWS = 1024  # evenly spaced training windows that the forecaster is fitted to


class Moments(NamedTuple):
    """Means of residuals and of their products, in float64 on the CPU."""

    mean: Tensor  # [D]
    across: Tensor  # [D, D], between variables
    along: Tensor  # [T, T], between steps of the horizon


def residual_moments(windows: Windows) -> Moments:
    """The moments of the residuals of a least-squares forecaster that all variables share."""
    (_, lookback, variables), horizon = windows.history.shape, windows.target.shape[1]
    chosen = torch.linspace(0, len(windows) - 1, min(_WINDOWS, len(windows))).long().to(windows.target.device)

    def chunks() -> Iterator[tuple[Tensor, Tensor]]:
        """Histories and targets less each history's mean, with a row for each window of each variable."""
        for index in chosen.split(windows_per_chunk((lookback + horizon) * variables)):
            batch = windows[index]
            level = batch.history.mean(1, keepdim=True)
            past, future = ((x - level).mT.flatten(0, 1).double() for x in (batch.history, batch.target))
            yield past, future

    gram, cross, squares = (
        torch.zeros(shape, dtype=torch.float64)
        for shape in ((lookback, lookback), (lookback, horizon), (horizon, horizon))
    )
    for past, future in chunks():
        gram += (past.T @ past).cpu()
        cross += (past.T @ future).cpu()
    weights = torch.linalg.solve(gram + (1e-3 * gram.diagonal().mean() + 1e-9) * torch.eye(lookback), cross)

    total, products = gram.new_zeros(variables), gram.new_zeros(variables, variables)
    for past, future in chunks():
        error = future - past @ weights.to(past.device)
        squares += (error.T @ error).cpu()
        rows = error.unflatten(0, (-1, variables)).mT.flatten(0, 1)
        total += rows.sum(0).cpu()
        products += (rows.T @ rows).cpu()
    count = len(chosen) * horizon
    return Moments(total / count, products / count, squares / (len(chosen) * variables))
