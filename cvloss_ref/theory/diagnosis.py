"""A few statistics of a user's training rows that bear on what a loss other than MSE can gain."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from cvloss_ref.objectives.fitting import training_windows
from cvloss_ref.objectives.pilot import Pilot

_ODDS = 4.0  # of a trial's weighted error against the plain one, as at α = 0.8


class Diagnosis(NamedTuple):
    """Statistics of a linear forecaster on the training rows. Shares and gains are in per cent of its MSE."""

    ceiling: float  #: The share of its error that is due to the luck of the training rows.
    volatility: float  #: The deviation, over windows and variables, of the logarithm of its error's size.
    kurtosis: float  #: Of its errors once each window is divided by its size; 3 for normal errors.
    common: float  #: The share of its error that is in the mean over variables.
    volatility_trial: float  #: The held-out gain from dividing each window's squared error by its size.
    graph_trial: float  #: The held-out gain from adding the squared differences between variables' errors.


def diagnose(rows: Any, *, lookback: int, horizon: int) -> Diagnosis:
    """Measure standardised training rows, `[rows, D]` in order of time. NaN marks an empty cell."""
    pilot = Pilot(training_windows(rows, lookback, horizon, torch.device("cpu"))[1])
    error = pilot.residuals
    squares, variables = error.square().mean(1), error.shape[2]
    if variables < 2:
        raise ValueError("rows must have at least two variables")
    if not squares.any():
        raise ValueError("a linear forecaster makes no error on these rows, so there is nothing to measure")

    def size(error: Tensor) -> Tensor:
        return (error.square().mean(1) + 1e-4 * squares.mean()).sqrt()

    sizes, counted = size(error), squares > 0
    scaled = (error / sizes[:, None])[error != 0]

    def trial(axis: Tensor, weigh: Callable[[Tensor], Tensor]) -> float:
        """The gain from weighting what one axis leaves of each variable. The axis itself gets no weight."""
        return 100 * pilot.held_out_gains(axis, lambda error: pad(weigh(error), (1, 0)), [_ODDS]).item()

    return Diagnosis(
        ceiling=100 * pilot.excess_risk(),
        volatility=sizes[counted].log().std().item(),
        kurtosis=(scaled.pow(4).mean() / scaled.square().mean().square()).item(),
        common=100 * (error.mean(2).square().mean() / squares.mean()).item(),
        volatility_trial=trial(torch.zeros(variables, 1), lambda x: squares.sum() / sizes.sum() / size(x)),
        graph_trial=trial(torch.full((variables, 1), variables**-0.5), lambda x: torch.ones_like(sizes)),
    )
