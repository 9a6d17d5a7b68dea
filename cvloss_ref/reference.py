"""The definition of the loss, slowly: edge by edge, in NumPy and float64, through the incidence matrix.

It shares no code with the fast loss, and is the oracle for the tests and the chapters. Patch p of variable d
is node ``p * D + d``. Memory grows with edges times nodes, so keep to a few hundred nodes.
"""

from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def edges(patches: int, variables: int, graph: str = "full") -> Array:
    """The edges of a named graph, ``[E, 2]``: pairs of nodes i < j of different variables."""
    same_patch = {"full": (True, False), "sync": (True,), "async": (False,)}[graph]
    pairs = [
        (i, j)
        for i, j in combinations(range(patches * variables), 2)
        if i % variables != j % variables and (i // variables == j // variables) in same_patch
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def incidence(pairs: ArrayLike, nodes: int) -> Array:
    """The matrix A, ``[E, N]``. The row of the edge (i, j) has +1 at i and −1 at j."""
    first, second = np.asarray(pairs).T
    return np.eye(nodes)[first] - np.eye(nodes)[second]


def to_nodes(values: ArrayLike, patch_len: int) -> Array:
    """``[batch, T, D]`` as ``[batch, N, L]``, with zeros after the end of a short last patch."""
    array = np.asarray(values)
    batch, horizon, variables = array.shape
    padded = np.pad(array, ((0, 0), (0, -horizon % patch_len), (0, 0)))
    return padded.reshape(batch, -1, patch_len, variables).swapaxes(2, 3).reshape(batch, -1, patch_len)


def value_and_gradient(
    prediction: ArrayLike,
    target: ArrayLike,
    *,
    alpha: float = 1.0,
    patches: int | None = None,
    patch_len: int | None = None,
    graph: str | ArrayLike = "full",
    weights: ArrayLike | None = None,
    norm: str = "l1",
    mask: ArrayLike | None = None,
    weight: ArrayLike = 1.0,
    scale: ArrayLike = 1.0,
) -> tuple[Array, Array]:
    """Each window's (1 − α)·MSE + α·L_cv, ``[batch]``, and its gradient by the forecast, ``[batch, T, D]``.

    ``graph`` is a name or pairs of nodes, which may have ``weights``, one an edge. The other options are the
    fast loss's, ``weight`` among them, which has one number a value.
    """
    error = np.asarray(prediction, dtype=np.float64) - np.asarray(target, dtype=np.float64)
    units = np.asarray(scale, dtype=np.float64)
    observed = np.ones(error.shape, dtype=bool) if mask is None else np.asarray(mask, dtype=bool)
    of_value = observed * np.asarray(weight, dtype=np.float64)
    error = np.where(of_value > 0, error, 0.0) / units
    batch, horizon, variables = error.shape
    length = patch_len or ceil(horizon / (patches or 3))
    count = ceil(horizon / length)
    a = incidence(edges(count, variables, graph) if isinstance(graph, str) else graph, count * variables)

    differences = a @ to_nodes(error, length)  # [batch, E, L]
    of_node = to_nodes(of_value, length)
    of_pair: Array = ((a > 0) @ of_node) * ((a < 0) @ of_node)  # the product of the weights at the two ends
    of_pair = of_pair * (1.0 if weights is None else np.asarray(weights, dtype=np.float64)[:, None])
    penalty, slope = {
        "l1": (np.abs(differences), np.sign(differences)),
        "l2": (differences**2, 2 * differences),
    }[norm]
    cv = (of_pair * penalty).sum((1, 2)) / _total(of_pair).ravel()
    by_node = (a.T @ (of_pair * slope) / _total(of_pair)).reshape(batch, count, variables, length)
    cv_gradient = by_node.swapaxes(2, 3).reshape(batch, -1, variables)[:, :horizon]

    mse = (of_value * error**2).sum((1, 2)) / _total(of_value).ravel()
    mse_gradient = 2 * of_value * error / _total(of_value)
    return (1 - alpha) * mse + alpha * cv, ((1 - alpha) * mse_gradient + alpha * cv_gradient) / units


def cross_variable_loss(prediction: ArrayLike, target: ArrayLike, **options: Any) -> float:
    """L_cv as a mean over the batch, with the options of :func:`value_and_gradient`."""
    return float(value_and_gradient(prediction, target, alpha=1.0, **options)[0].mean())


def _total(weight: Array) -> Array:
    """Each window's total weight, or 1 where there is none, so that an empty window scores 0."""
    total = weight.sum((1, 2), keepdims=True)
    return np.where(total > 0, total, 1)
