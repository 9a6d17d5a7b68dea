"""Signed ranks: the one primitive of the loss that has a form for each device.

`signed_ranks(nodes, graph)` takes float32 or float64 values `[batch, P, L, D]`. For each it gives the number
of its neighbours in the graph that are smaller, less the number that are larger. NaN marks a value that is
absent: it is neither smaller nor larger than any other, and its own rank is 0. Two optional
arguments, `weight` and `divisor`, scale the result. They are apart so that the batch size may stay symbolic.

`weighted_ranks(nodes, weights, graph)` takes a weight for each value, in the same shape and type. It gives each
value's own weight times the weight of its smaller neighbours less that of its larger ones.

A form has `signed_ranks`, and `objective`, which builds the whole loss around the ranks in one kernel. That gives
each window's objective or their sum, and the gradient if it is wanted; or None, to leave the call to torch.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from warnings import warn

import torch
from torch import Tensor

from cvloss_ref.loss.checks import check_choice
from cvloss_ref.loss.groups import GROUPS
from cvloss_ref.loss.operators import fold, operator
from cvloss_ref.loss.ranks import portable

_FORMS: dict[torch.device, ModuleType] = {}


def on_device(device: torch.device, function: str, *arguments: Any) -> Any:
    """Call a function of the device's form, which is imported at first use as the compilers are slow to load."""
    try:
        if device not in _FORMS:
            name = "cpu" if device.type == "cpu" else "portable"
            if device.type == "cuda" and torch.version.cuda and find_spec("triton"):
                name = "cuda"
            _FORMS[device] = import_module(f"{__name__}.{name}")
        return getattr(_FORMS[device], function)(*arguments)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # no C compiler for Triton, a GPU too old for it, no cache folder, ...
        result = getattr(portable, function)(*arguments)  # raises if the kernel was not at fault
        _FORMS[device] = portable
        warn(f"CvLoss has no kernel on {device}, and goes on exactly but slower: {error!r}", stacklevel=1)
        return result


def compiles(device: torch.device) -> bool:
    """Whether kernels can be compiled for the device. If none has been yet, a small one is tried."""
    if device not in _FORMS:
        signed_ranks(torch.zeros(1, 1, 1, 2, dtype=torch.float32, device=device), "full")
    return _FORMS[device] is not portable


def _run(
    nodes: Tensor, graph: str, weight: float = 1.0, divisor: int = 1, weights: Tensor | None = None
) -> Tensor:
    if nodes.ndim != 4 or nodes.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"expected float32 or float64 [batch, P, L, D], not {nodes.dtype} {nodes.shape}")
    check_choice("graph", graph, GROUPS)
    if nodes.numel() == 0:
        return nodes.new_empty(nodes.shape)
    if weights is not None:
        weights = weights.to(nodes).expand_as(nodes)
    return on_device(nodes.device, "signed_ranks", nodes.contiguous(), graph, weight / divisor, weights)


def _fold(info: Any, dims: tuple[int, ...], nodes: Tensor, *options: Any) -> tuple[Tensor, int]:
    """Under vmap, fold the mapped axis into the batch: one call serves every member."""
    nodes = nodes.movedim(dims[0], 0)
    return signed_ranks(nodes.flatten(0, 1), *options).view(nodes.shape), 0


signed_ranks = operator(
    "signed_ranks(Tensor nodes, str graph, float weight=1.0, SymInt divisor=1) -> Tensor",
    _run,
    shapes=lambda nodes, *options: nodes.new_empty(nodes.shape),
    vmap=_fold,
)


def _fold_weighted(info: Any, dims: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    return weighted_ranks(*fold(info, dims, arguments)).unflatten(0, (info.batch_size, -1)), 0


weighted_ranks = operator(
    "weighted_ranks(Tensor nodes, Tensor weights, str graph) -> Tensor",
    lambda nodes, weights, graph: _run(nodes, graph, weights=weights),
    shapes=lambda nodes, *options: nodes.new_empty(nodes.shape),
    vmap=_fold_weighted,
)
