"""The definition of the score, slowly: the CRPS of each value, each difference and each mean, in NumPy and float64.

It shares no code with the fast score, and is the oracle for the tests and the chapters.
"""

from itertools import combinations
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from cvloss_ref.reference import Array, edges, incidence, to_nodes


def crps(samples: Array, target: Array, pairing: str = "all") -> Array:
    """The unbiased estimate of each value's CRPS, from samples on the first axis."""
    count = len(samples)
    pairs = {
        "all": list(combinations(range(count), 2)),
        "halves": [(m, m + count // 2) for m in range(count - count // 2)],
    }[pairing]
    spread = sum(np.abs(samples[m] - samples[n]) for m, n in pairs) / len(pairs)
    return np.abs(samples - target).mean(0) - spread / 2


def terms(
    samples: ArrayLike,
    target: ArrayLike,
    *,
    patches: int | None = None,
    patch_len: int | None = None,
    graph: str | ArrayLike = "sync",
    weights: ArrayLike | None = None,
    weight: ArrayLike = 1.0,
    pairing: str = "all",
) -> tuple[Array, Array, Array]:
    """Each window's marginal, pair and total terms, ``[batch]``.

    ``graph`` is a name or pairs of nodes, which may have ``weights``. ``weight`` is each value's, and a mask is a
    weight of 0 or 1. The other options are the fast score's.
    """
    weight = np.broadcast_to(np.asarray(weight, dtype=np.float64), np.shape(target))
    x, y = (np.where(weight > 0, np.asarray(values, dtype=np.float64), 0.0) for values in (samples, target))
    _, horizon, variables = y.shape
    marginal = _mean(crps(x, y, pairing), weight)

    length = patch_len or ceil(horizon / (patches or 3))
    count = ceil(horizon / length)
    pairs = edges(count, variables, graph) if isinstance(graph, str) else np.asarray(graph)
    a = incidence(pairs, count * variables)
    differences = np.stack([a @ to_nodes(sample, length) for sample in x])  # [M, batch, E, L]
    both = to_nodes(weight, length)[:, pairs].prod(2)
    both = both * (1.0 if weights is None else np.asarray(weights, dtype=np.float64)[:, None])
    pair = _mean(crps(differences, a @ to_nodes(y, length), pairing), both)

    steps = weight.sum(-1, keepdims=True)
    shares = weight / np.where(steps > 0, steps, 1)
    means = ((values * shares).sum(-1, keepdims=True) for values in (x, y))
    return marginal, pair, _mean(crps(next(means), next(means), pairing), steps)


def _mean(values: Array, weight: Array) -> Array:
    """Each window's weighted mean, or 0 if it has no weight."""
    total = weight.sum((1, 2))
    return (values * weight).sum((1, 2)) / np.where(total > 0, total, 1)
