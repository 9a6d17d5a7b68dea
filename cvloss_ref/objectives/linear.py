"""What a linear forecaster gets wrong on the training windows: a cheap stand-in for any model's errors."""

import torch
from torch import Tensor

from cvloss_ref.data import Windows

_WINDOWS = 1024  # evenly spaced training windows that the forecaster is fitted to


def linear_residuals(windows: Windows) -> Tensor:
    """Residuals `[windows, T, D]`, in float64, of a least-squares forecaster that all variables share."""
    chosen = torch.linspace(0, len(windows) - 1, min(_WINDOWS, len(windows))).long()
    batch = windows[chosen.to(windows.target.device)]
    level = batch.history.mean(1, keepdim=True)
    past, future = ((x - level).mT.flatten(0, 1).double() for x in (batch.history, batch.target))
    gram = (past.T @ past).cpu()
    weights = torch.linalg.solve(
        gram + (1e-3 * gram.diagonal().mean() + 1e-9) * torch.eye(len(gram)), (past.T @ future).cpu()
    )
    return (future - past @ weights.to(past.device)).unflatten(0, (len(level), -1)).mT
