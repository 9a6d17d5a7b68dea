"""From a forecast and its target, `[batch, T, D]`, to nodes, `[batch, P, L, D]`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad


class Inputs(NamedTuple):
    """The tensors of one call, once they are checked."""

    prediction: Tensor
    target: Tensor
    mask: Tensor | None
    weight: Tensor | None
    scale: Tensor | None


class Recipe(NamedTuple):
    """What to compute from them: `mse_factor`·MSE + `cv_factor`·L_cv, on patches of `length` steps."""

    mse_factor: float
    cv_factor: float
    length: int
    graph: Any
    norm: str
    reduction: str


def working_type(prediction: Tensor, target: Tensor) -> torch.dtype:
    """The type that the loss is computed in: float64 if either is, else float32."""
    return torch.float64 if torch.float64 in (prediction.dtype, target.dtype) else torch.float32


def widen(tensor: Tensor, other: Tensor) -> Tensor:
    """`tensor` in the type that the loss is computed in."""
    dtype = working_type(tensor, other)
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def residual(prediction: Tensor, target: Tensor, mask: Tensor | None, scale: Tensor | None = None) -> Tensor:
    """Forecast less target in at least float32, over `scale`, and 0 where the target was not observed."""
    error = widen(prediction, target) - target
    error = error if mask is None else torch.where(mask, error, 0.0)
    return error if scale is None else error / scale


def to_nodes(values: Tensor, length: int) -> Tensor:
    """Cut the horizon into patches, with zeros after the end of a short last one."""
    batch, horizon, variables = values.shape
    if horizon % length:
        values = pad(values, (0, 0, 0, length - horizon % length))
    return values.reshape(batch, values.shape[1] // length, length, variables)


def observed_nodes(target: Tensor, mask: Tensor | None, length: int) -> Tensor | None:
    """True at the nodes' values that exist and were observed. None if all do; one window if all are alike."""
    if mask is None and target.shape[1] % length:
        mask = torch.ones(1, *target.shape[1:], dtype=torch.bool, device=target.device)
    return None if mask is None else to_nodes(mask, length)


def by_node(nodes: Tensor) -> Tensor:
    """`[batch, P, L, D]` as `[N, batch·L]`. Patch p of variable d is node p·D + d."""
    batch, patches, length, variables = nodes.shape
    return nodes.permute(1, 3, 0, 2).reshape(patches * variables, batch * length)
