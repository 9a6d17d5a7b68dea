"""Weights on single values, and the units of variables."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cvloss_ref.loss.checks import fixed_tensor
from cvloss_ref.loss.nodes import working_type
from cvloss_ref.loss.operators import operator


def check_weight(weight: Tensor | None, prediction: Tensor, target: Tensor) -> Tensor | None:
    """Refuse anything but weights for this target. Returns them on three axes, in the loss's type.

    Only ratios within a window count, so each window's largest weight is made 1. No product then overflows.
    """
    if weight is None:
        return None
    shape = check_weight_shape(weight, target)
    return _relative(weight.detach().reshape(shape), working_type(prediction, target)).to(target.device)


def check_weight_shape(weight: Tensor, target: Tensor) -> tuple[int, ...]:
    """The part of `check_weight` that reads no value. Returns the weights' shape on three axes."""
    if not isinstance(weight, Tensor):
        raise ValueError(f"weight must be a tensor, not {type(weight).__name__}: use torch.as_tensor")
    if weight.is_complex():
        raise ValueError("weight is complex: use real numbers, none negative")
    shape = (1,) * (3 - weight.ndim) + tuple(weight.shape)
    if len(shape) > 3 or any(size != 1 and size != full for size, full in zip(shape, target.shape)):  # noqa: B905
        raise ValueError(
            f"weight has shape {tuple(weight.shape)}, which does not broadcast to the target's "
            f"{tuple(target.shape)}: use [horizon, 1] for steps, [variables] for variables, or the whole shape"
        )
    return shape


def _divide_by_largest(weight: Tensor, dtype: torch.dtype) -> Tensor:
    weight = weight.to(torch.promote_types(weight.dtype, dtype))
    largest = weight.amax((-2, -1), keepdim=True)
    # While a CUDA graph is captured nothing can be read back, but the call that warmed it up was checked.
    readable = weight.numel() and not (weight.is_cuda and torch.cuda.is_current_stream_capturing())
    if readable and not (weight.min().item() >= 0 and largest.max().item() < torch.inf):
        raise ValueError("weight must be finite and not negative: use 0 for a value that should not count")
    return (weight / largest.clamp_(min=torch.finfo(weight.dtype).tiny)).to(dtype).contiguous()


# An operator, so that a look at the values also works under torch.compile and vmap.
_relative: Callable[[Tensor, torch.dtype], Tensor] = operator(
    "relative_weights(Tensor weight, ScalarType dtype) -> Tensor",
    _divide_by_largest,
    shapes=lambda weight, dtype: weight.new_empty(weight.shape, dtype=dtype),
    vmap=lambda info, dims, weight, dtype: (_relative(weight.movedim(dims[0], 0), dtype), 0),
)


def with_mask(weight: Tensor | None, mask: Tensor | None, target: Tensor) -> tuple[Tensor | None, ...]:
    """Weights and a mask, of the target's shape, that agree: a value is masked just where it weighs 0."""
    if weight is None:
        return None, mask
    weight = weight.expand(target.shape) if mask is None else torch.where(mask, weight, 0.0)
    return weight, weight > 0


def checked_scale(scale: Any) -> Tensor:
    """One positive number a variable. It is float64 only if it came so, since some devices lack that type."""
    double = str(getattr(scale, "dtype", "")).endswith("float64")
    scale = fixed_tensor("scale", scale, torch.float64 if double else torch.float32)
    if scale.ndim != 1:
        raise ValueError(f"scale must hold one number for each variable, not the shape {tuple(scale.shape)}")
    if not (scale.isfinite() & (scale > 0)).all():
        raise ValueError("scale must be finite and above 0: use 1 for a variable that is constant")
    return scale


def scale_for(scale: Tensor | None, prediction: Tensor, target: Tensor) -> Tensor | None:
    """`scale` on the target's device and in the loss's type, if it fits the target."""
    if scale is None:
        return None
    if len(scale) != target.shape[-1]:
        raise ValueError(
            f"scale has {len(scale)} numbers and the input has {target.shape[-1]} variables: give one for each"
        )
    return scale.to(target.device, working_type(prediction, target)).contiguous()
