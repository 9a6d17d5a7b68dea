"""A norm N of the residuals as a score: mean_m N(X_m − y) − ½·mean_{m≠m'} N(X_m − X_m').

Each of our norms is linear between its kinks, so N(e) is the product of e with the gradient at e. The same
then holds for the score. Its gradient is added up a few samples at a time, outside autograd, and memory does not
grow with the number of pairs of samples.
"""

from collections.abc import Callable

import torch
from torch import Tensor

PAIRINGS = ("all", "halves")
_LEAST_BLOCK = {"cpu": 1 << 17, "other": 1 << 22}  # values; a CPU's block stays in its cache


def lags(count: int, pairing: str) -> tuple[range, int]:
    """The k for which each sample m is paired with sample m + k, and the number of pairs that this makes."""
    if pairing == "all":
        return range(1, count), count * (count - 1) // 2
    return range(count // 2, count // 2 + 1), count - count // 2


def score_gradient(errors: Tensor, slopes: Callable[[Tensor], Tensor], pairing: str) -> Tensor:
    """M times the score's gradient by `errors`, `[M, ...]`. `slopes` gives the norm's gradient, as a new tensor."""
    count, step = len(errors), _block(errors)
    parts = [slopes(block) for block in errors.split(step)]
    gradient = parts[0] if len(parts) == 1 else torch.cat(parts)
    del parts
    distances, pairs = lags(count, pairing)
    for lag in distances:
        for start in range(0, count - lag, step):
            end = min(start + step, count - lag)
            spread = slopes(errors[start:end] - errors[start + lag : end + lag])
            gradient[start:end].sub_(spread, alpha=count / (2 * pairs))
            gradient[start + lag : end + lag].add_(spread, alpha=count / (2 * pairs))
            del spread
    return gradient


def _block(errors: Tensor) -> int:
    """How many samples to take at once."""
    if torch.compiler.is_compiling():  # a choice by size would fix the batch size in the compiled code
        return len(errors)
    least = _LEAST_BLOCK["cpu" if errors.is_cpu else "other"]
    return max(1, least // max(1, errors[0].numel()))
