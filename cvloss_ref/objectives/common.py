"""Small pieces that the rival objectives share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from cvloss_ref.data import Windows

_CHUNK_VALUES = 2**23


def windows_per_chunk(values: int) -> int:
    """How many windows, of so many values each, to copy at a time."""
    return max(_CHUNK_VALUES // values, 1)


def target_chunks(windows: Windows) -> Iterator[Tensor]:
    """Every window's target as `[D, windows, T]`, few enough at a time to copy. Empty cells stay filled."""
    targets = windows.target
    yield from targets.permute(2, 0, 1).split(windows_per_chunk(targets[0].numel()), dim=1)


def no_autocast(tensor: Tensor) -> AbstractContextManager:
    """Keep matrix products on this tensor's device out of half precision."""
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.amp.is_autocast_available(device) else nullcontext()


def along_time(matrix: Tensor, error: Tensor) -> Tensor:
    """Multiply each variable's residual by one `[K, T]` matrix, or by its own from `[D, K, T]`."""
    # Unlike a broadcast `@`, einsum does not copy the matrix for each window under vmap.
    rule = "kt,btd->bkd" if matrix.ndim == 2 else "dkt,btd->bkd"
    with no_autocast(error):
        return torch.einsum(rule, matrix.to(error), error)
