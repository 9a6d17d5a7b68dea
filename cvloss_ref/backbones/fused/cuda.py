"""The fused operations on an NVIDIA GPU, in Triton, with one program for each row. Nothing waits for the device."""

# Triton reads annotations as the kernel's own types, so most arguments carry none.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def cut_weakest(products: Tensor, count: int) -> Tensor:
    return _launch(_cut_weakest, products, count)


def cut_slope(slope: Tensor, products: Tensor, scores: Tensor) -> Tensor:
    return _launch(_cut_slope, slope, products, scores)


def weigh(
    slope: Tensor | None, scores: Tensor, chosen: Tensor, keep: Tensor, factor: float, patches: int
) -> Tensor:
    masks = chosen.view(torch.uint8), keep.view(torch.uint8), keep.shape[:-1].numel()
    slopes = scores if slope is None else slope
    return _launch(_weigh, scores, slopes, *masks, 1e-12 / factor, patches, slope is not None)


def _launch(kernel: Any, x: Tensor, *arguments: Any) -> Tensor:
    out, size = torch.empty_like(x), x.shape[-1]
    block = max(32, triton.next_power_of_2(size))
    with torch.cuda.device(x.get_device()):
        kernel[(x.numel() // size,)](out, x, *arguments, size, block, num_warps=max(1, block // 512))
    return out


@triton.jit
def _row(size, block: tl.constexpr):
    """This program's row, its columns, which of them exist, and their places in memory."""
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    return row, column, column < size, row * size + column


@triton.jit
def _normal(x):
    return 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)


@triton.jit
def _cut_weakest(out, products, count, size, block: tl.constexpr):
    _, _, inside, place = _row(size, block)
    x = tl.load(products + place, inside, 0.0).to(tl.float32)
    scores = x * _normal(x)
    bits = scores.to(tl.int32, bitcast=True)
    keys = tl.where(inside, bits ^ ((bits >> 31) & 0x7FFFFFFF), 0x7FFFFFFF)  # integers in the scores' order
    # By bisection, a key with `count` keys at or below it, or the least with more.
    low, high = tl.min(keys, 0), tl.max(keys, 0)
    while low < high:
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        below = tl.sum((keys <= middle).to(tl.int32), 0)
        low = tl.where(below < count, middle + 1, tl.where(below == count, middle, low))
        high = tl.where(below < count, high, middle)
    tl.store(out + place, scores * (keys > low).to(tl.float32), inside)


@triton.jit
def _cut_slope(out, slopes, products, scores, size, block: tl.constexpr):
    _, _, inside, place = _row(size, block)
    x = tl.load(products + place, inside, 0.0).to(tl.float32)
    slope = tl.load(slopes + place, inside, 0.0).to(tl.float32)
    slope *= _normal(x) + x * tl.exp(-0.5 * x * x) * 0.3989422804014327
    tl.store(out + place, tl.where(tl.load(scores + place, inside, 0.0) != 0, slope, 0.0), inside)


@triton.jit
def _weigh(
    out,
    scores,
    slopes,
    chosen,
    keep,
    keep_rows,
    least,
    patches: tl.constexpr,
    backward: tl.constexpr,
    size,
    block: tl.constexpr,
):
    row, column, inside, place = _row(size, block)
    token = (row % size).to(tl.int32)
    across, along, rest = (
        tl.load(chosen + 3 * row),
        tl.load(chosen + 3 * row + 1),
        tl.load(chosen + 3 * row + 2),
    )
    kind = tl.where(column % patches == token % patches, across, rest)
    kind = tl.where(column // patches == token // patches, along, kind)
    stay = ((kind != 0) | (column == token)).to(tl.float32)
    x = tl.where(inside, tl.load(scores + place, inside, 0.0).to(tl.float32) * stay, -float("inf"))
    powers = tl.exp(x - tl.max(x, 0))
    kept = tl.where(tl.load(keep + row % keep_rows * size + column, inside, 0) != 0, powers, 0.0)
    total, total_kept = tl.sum(powers, 0), tl.sum(kept, 0)
    scale = 1 / tl.maximum(total_kept, least * total)
    result = kept * scale
    if backward:
        result *= tl.load(slopes + place, inside, 0.0).to(tl.float32)
        # A row at the floor was divided by the sum of all its values, and any other by the sum of those kept.
        shares = tl.where(total_kept < least * total, powers * (1 / total), kept * scale)
        result = (result - shares * tl.sum(result, 0)) * stay
    tl.store(out + place, result, inside)
