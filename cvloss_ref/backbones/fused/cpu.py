"""The fused operations on a CPU: the loops of `cpu_loops`, shared out among torch's own threads."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cvloss_ref.backbones.fused import cpu_loops
from cvloss_ref.threads import share


def draw_keep(seed: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
    keep = torch.empty(shape, dtype=torch.bool, device="cpu")
    first, second, below = map(np.uint32, (*seed.tolist(), int(rate * 2**32)))
    _share(cpu_loops.draw_keep, keep.numel(), _flat(keep), first, second, below)
    return keep


def drop(x: Tensor, keep: Tensor, factor: float) -> Tensor:
    out = torch.empty_like(x)
    _share(cpu_loops.drop, keep.numel(), *map(_flat, (out, x, keep)), np.float32(factor))
    return out


def cut_weakest(products: Tensor, count: int) -> Tensor:
    out = torch.empty_like(products)
    _share(cpu_loops.cut_weakest, out.shape[:-1].numel(), _rows(out), _rows(products), count)
    return out


def cut_slope(slope: Tensor, products: Tensor, scores: Tensor) -> Tensor:
    out = torch.empty_like(slope)
    _share(cpu_loops.cut_slope, out.numel(), *map(_flat, (out, slope, products, scores)))
    return out


def weigh(
    slope: Tensor | None, scores: Tensor, chosen: Tensor, keep: Tensor, factor: float, patches: int
) -> Tensor:
    out = torch.empty_like(scores)
    arrays = map(_rows, (out, scores if slope is None else slope, scores, chosen, keep))
    _share(cpu_loops.weigh, out.shape[:-1].numel(), *arrays, np.float32(factor), patches, slope is not None)
    return out


def _flat(x: Tensor) -> np.ndarray:
    """A contiguous tensor's memory. NumPy has no bfloat16, so the loops get its bits."""
    stored = {torch.bfloat16: torch.uint16, torch.bool: torch.uint8}.get(x.dtype, x.dtype)
    return x.detach().view(-1).view(stored).numpy()


def _rows(x: Tensor) -> np.ndarray:
    return _flat(x).reshape(-1, x.shape[-1])


def _share(loop: Callable[..., None], count: int, *arguments: Any) -> None:
    """Call `loop(start, stop, *arguments)` once on each thread, over `count` items in all."""
    loop(0, 0, *arguments)  # compile it here, where an error can be raised
    share(lambda start, stop: loop(start, stop, *arguments), count)
