"""What torch is doing with the current call. It has no public way to ask, so the private ones are kept here."""

import torch
from torch import Tensor
from torch.autograd import forward_ad


def in_forward_mode() -> bool:
    """Whether forward-mode derivatives are being taken, as by `torch.func.hessian`.

    Plain steps serve there, not an autograd function: torch.compile refuses one that has a `jvp`, and a `jvp`
    inside another silently gives zero.
    """
    return forward_ad._current_level >= 0


def is_eager() -> bool:
    """Whether operations simply run, with no compiler, tracer or transform that needs to see them."""
    return not (
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or in_forward_mode()
    )


def is_last_backward(upstream: Tensor) -> bool:
    """Whether this is a plain backward pass that frees the graph, so that what was saved may be overwritten."""
    return (
        is_eager()
        and not torch._C._autograd._get_current_graph_task_keep_graph()  # type: ignore[attr-defined]
        and not torch._C._functorch.is_legacy_batchedtensor(upstream)
    )
