"""Refusals of bad options and inputs, each naming the cause and the cure."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cvloss_ref.loss.operators import operator


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}: use one of {', '.join(map(repr, choices))}")


def fixed_tensor(name: str, values: Any, dtype: torch.dtype | None = None) -> Tensor:
    """A copy, on the CPU, of an option that is a list, an array or a tensor."""
    if isinstance(values, Tensor) and values.requires_grad:
        raise ValueError(f"{name} would get no gradient, since it is fixed: detach it first")
    try:
        tensor = values.to_dense() if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
        return tensor.to("cpu", dtype, copy=True)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} must be a list, array or tensor of numbers ({error})") from error


def check_inputs(prediction: Tensor, target: Tensor, mask: Tensor | None, reduction: str) -> Tensor | None:
    """Refuse tensors that are not a forecast and its target. Returns the mask as booleans."""
    named = ("prediction", prediction), ("target", target)
    for name, tensor in named if mask is None else (*named, ("mask", mask)):
        if not isinstance(tensor, Tensor):
            raise ValueError(f"{name} must be a tensor, not {type(tensor).__name__}: use torch.as_tensor")
        if tensor.dtype.is_complex:
            raise ValueError(f"{name} is complex: pass its real and imaginary parts as separate variables")
        if tensor is not prediction and tensor.shape != prediction.shape:
            raise ValueError(
                f"prediction has shape {tuple(prediction.shape)} and {name} {tuple(tensor.shape)}. "
                "Nothing is broadcast: slice or expand them to one shape"
            )
    if prediction.ndim != 3:
        message = (
            f"expected the shape [batch, horizon, variables], not {tuple(prediction.shape)}: "
            "add a batch axis to a single window, or merge extra axes into the batch"
        )
        if reduction == "none":  # darts asks for this, on a matrix, to see whether it can weight each value
            message += (
                ". If this call comes from a framework's sample weights, they cannot be applied afterwards: "
                "the loss is a sum over pairs of values, so pass them to the loss itself as weight=..., "
                "or in darts use cvloss_ref.integrations.darts.DartsCvLoss"
            )
        raise ValueError(message)
    _, horizon, variables = prediction.shape
    if variables < 2:
        raise ValueError(
            f"the loss compares variables, so it needs at least 2, and the shape {tuple(prediction.shape)} "
            f"has {variables}: put all variables on the last axis, or use MSE for a single one"
        )
    if horizon == 0:
        raise ValueError("the horizon is empty: expected [batch, horizon, variables] with at least one step")
    return mask if mask is None or mask.dtype == torch.bool else _as_booleans(mask.detach())


def _check_mask(mask: Tensor) -> Tensor:
    observed = mask.bool()
    if (observed & (mask != 1)).any():
        raise ValueError(
            "mask must hold only 0 and 1. Sample weights, which weight pairs of values too, go in weight=..."
        )
    return observed


# An operator, so that a look at the values also works under torch.compile and vmap.
_as_booleans: Callable[[Tensor], Tensor] = operator(
    "as_booleans(Tensor mask) -> Tensor",
    _check_mask,
    shapes=lambda mask: torch.empty_like(mask, dtype=torch.bool),
    vmap=lambda info, dims, mask: (_as_booleans(mask), dims[0]),
)
