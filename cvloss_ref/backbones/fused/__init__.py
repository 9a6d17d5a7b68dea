"""Chains of operations on large tensors, each as one pass over memory.

`portable` defines them. A kernel takes its place, alone or under `torch.func.vmap`: in Numba on a CPU, in float32
and bfloat16, and in Triton on an NVIDIA GPU, in float32. Second derivatives and `torch.compile` use the portable form.
"""

from importlib import import_module
from math import prod
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from cvloss_ref.backbones.fused import portable
from cvloss_ref.loss import ranks

_LARGE = 2**15  # values; for fewer, calling a kernel costs more than it saves
_LONGEST_GPU_ROW = 2**13  # a longer one does not fit in a program's registers


def draw_keep(shape: tuple[int, ...], rate: float, device: torch.device) -> Tensor:
    """A dropout mask: true with probability `1 - rate`, and fixed by its shape and torch's generator.

    That generator is slow and serial on a CPU, so there a large mask takes only a seed from it.
    """
    if torch.compiler.is_compiling() or device.type != "cpu" or prod(shape) < _LARGE:
        return torch.rand(shape, device=device) >= rate
    return _Draw.apply(torch.randint(2**32, (2,), device=device), tuple(shape), rate)


def drop(x: Tensor, keep: Tensor, factor: float) -> Tensor:
    """`portable.drop`, for a mask of the shape of `x`."""
    return (_Drop.apply if x.is_cpu and _has_kernel(x) else portable.drop)(x, keep, factor)


def cut_weakest(products: Tensor, count: int) -> Tensor:
    """`portable.cut_weakest`."""
    return (_Cut.apply if count and _has_kernel(products) else portable.cut_weakest)(products, count)


def diagonal_stays(products: Tensor, count: int) -> Tensor:
    """`portable.diagonal_stays`."""
    if _has_kernel(products):
        return cut_weakest(products, count).diagonal(dim1=-2, dim2=-1) != 0
    return portable.diagonal_stays(products, count)


def edge_weights(scores: Tensor, chosen: Tensor, keep: Tensor | None, factor: float, patches: int) -> Tensor:
    """`portable.edge_weights`."""
    form = _Weigh.apply if _has_kernel(scores) else portable.edge_weights
    return form(scores, chosen, keep, factor, patches)


def _has_kernel(x: Tensor) -> bool:
    if torch.compiler.is_compiling() or x.numel() < _LARGE:
        return False
    if x.is_cuda:
        return x.dtype == torch.float32 and x.shape[-1] <= _LONGEST_GPU_ROW and ranks.compiles(x.device)
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16)


def _kernels(x: Tensor) -> ModuleType:
    """Those of the tensor's device. They are imported at first use, because their compilers are slow to load."""
    return import_module(f"{__name__}.{x.device.type}")


def _members_first(info: Any, x: Tensor, axis: int | None) -> Tensor:
    return x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)


def _mask_for_members(x: Tensor, keep: Tensor, axis: int | None) -> Tensor:
    """The kernels repeat a mask along the leading axes of `x`, so one that all members share is never copied."""
    if axis is None:
        return keep
    keep = keep.movedim(axis, 0)
    return keep.view(len(keep), *[1] * (x.ndim - keep.ndim), *keep.shape[1:]).expand_as(x)


class _Draw(Function):
    @staticmethod
    def forward(seed: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
        return _kernels(seed).draw_keep(seed, shape, rate)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        pass

    @staticmethod
    def vmap(info: Any, axes: Any, seeds: Tensor, *rest: Any) -> tuple[Tensor, int]:
        return torch.stack([_Draw.apply(seed, *rest) for seed in seeds.unbind(axes[0])]), 0


class _Drop(Function):
    @staticmethod
    def forward(x: Tensor, keep: Tensor, factor: float) -> Tensor:
        return _kernels(x).drop(x.contiguous(), keep.contiguous(), factor)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])
        ctx.factor = inputs[2]

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return _Drop.apply(slope, *ctx.saved_tensors, ctx.factor), None, None

    @staticmethod
    def vmap(info: Any, axes: Any, x: Tensor, keep: Tensor, factor: float) -> tuple[Tensor, int]:
        x = _members_first(info, x, axes[0])
        return _Drop.apply(x, _mask_for_members(x, keep, axes[1]), factor), 0


class _Cut(Function):
    @staticmethod
    def forward(products: Tensor, count: int) -> Tensor:
        return _kernels(products).cut_weakest(products.contiguous(), count)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(inputs[0], output)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        products, scores = ctx.saved_tensors
        if torch.is_grad_enabled():  # the cut stays where the kernel made it, whatever the rounding
            return torch.ops.aten.gelu_backward(slope * (scores != 0), products), None
        return _kernels(slope).cut_slope(slope.contiguous(), products.contiguous(), scores), None

    @staticmethod
    def vmap(info: Any, axes: Any, products: Tensor, count: int) -> tuple[Tensor, int]:
        return _Cut.apply(products.movedim(axes[0], 0), count), 0


class _Weigh(Function):
    @staticmethod
    def forward(scores: Tensor, chosen: Tensor, keep: Tensor | None, factor: float, patches: int) -> Tensor:
        return _weigh(None, scores, chosen, keep, factor, patches)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.options = inputs[3:]

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        scores, *rest = ctx.saved_tensors + ctx.options
        if torch.is_grad_enabled():
            (slope,) = torch.func.vjp(lambda x: portable.edge_weights(x, *rest), scores)[1](slope)
        else:
            slope = _weigh(slope.contiguous(), scores, *rest)
        return slope, None, None, None, None

    @staticmethod
    def vmap(
        info: Any, axes: Any, scores: Tensor, chosen: Tensor, keep: Tensor | None, *options: Any
    ) -> tuple[Tensor, int]:
        scores, chosen = _members_first(info, scores, axes[0]), _members_first(info, chosen, axes[1])
        keep = None if keep is None else _mask_for_members(scores, keep, axes[2])
        return _Weigh.apply(scores, chosen, keep, *options), 0


def _weigh(
    slope: Tensor | None, scores: Tensor, chosen: Tensor, keep: Tensor | None, *options: Any
) -> Tensor:
    """The weights or, given their slope, that of the scores. It is cheaper to work them out again than to read them."""
    if keep is None:
        keep = scores.new_ones(scores.shape[-1], dtype=torch.bool)
    return _kernels(scores).weigh(
        slope, scores.contiguous(), chosen.contiguous(), keep.contiguous(), *options
    )
