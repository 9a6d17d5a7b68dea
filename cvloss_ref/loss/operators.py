"""Registration of the functions that torch.compile and torch.func must treat as single steps."""

from collections.abc import Callable
from typing import Any

import torch

_LIBRARY = torch.library.Library("cvloss_ref", "FRAGMENT")


def fold(info: Any, dims: tuple[int | None, ...], arguments: tuple[Any, ...]) -> list[Any]:
    """An operator's arguments under vmap, with the mapped axis folded into each tensor's first."""
    folded = list(arguments)
    for index, (argument, dim) in enumerate(zip(arguments, dims, strict=True)):
        if isinstance(argument, torch.Tensor):
            front = (
                argument.expand(info.batch_size, *argument.shape) if dim is None else argument.movedim(dim, 0)
            )
            folded[index] = front.flatten(0, 1)
    return folded


def operator(
    schema: str, run: Callable[..., Any], *, shapes: Callable[..., Any], vmap: Callable[..., Any]
) -> Callable[..., Any]:
    """Make `run` an operator with no gradient.

    `torch.library.custom_op` would do, but its first call imports torch's compiler, which takes a second or
    more, and every later call costs about as much as ranking a small batch.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"cvloss_ref::{name}", shapes, lib=_LIBRARY)
    torch.library.register_vmap(f"cvloss_ref::{name}", vmap, lib=_LIBRARY)
    return getattr(torch.ops.cvloss_ref, name).default
