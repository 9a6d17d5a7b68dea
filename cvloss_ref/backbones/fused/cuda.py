"""TimeFilter's fused operations on an NVIDIA GPU, in Triton. One program holds a whole row of scores."""

# Triton reads annotations as the kernel's own types, so most arguments carry none.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def cut_weakest(products: Tensor, count: int) -> Tensor:
    return _by_rows(_cut, products, count)


def cut_slope(slope: Tensor, products: Tensor, scores: Tensor) -> Tensor:
    return _by_rows(_cut_slope, slope, products, scores)


def weigh(
    slope: Tensor | None, scores: Tensor, chosen: Tensor, keep: Tensor, factor: float, patches: int
) -> Tensor:
    return _by_rows(_weigh, scores, slope, chosen, keep, keep.shape[:-1].numel(), factor, patches)


def _by_rows(kernel: Any, x: Tensor, *arguments: Any) -> Tensor:
    out, size = torch.empty_like(x), x.shape[-1]
    block = triton.next_power_of_2(size)
    with torch.cuda.device(x.get_device()):
        kernel[(x.numel() // size,)](out, x, *arguments, size, block, num_warps=max(1, block // 512))
    return out


@triton.jit
def _row(size, BLOCK: tl.constexpr):
    """This program's row, its columns, their places in memory, and which of them exist."""
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    return row, column, row * size + column, column < size


@triton.jit
def _normal_cdf(x):
    return 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)


@triton.jit
def _cut(out, products, count, size, BLOCK: tl.constexpr):
    _, _, place, inside = _row(size, BLOCK)
    x = tl.load(products + place, inside, 0.0)
    scores = x * _normal_cdf(x)
    # Integers in the order of the scores. The threshold is found among them by bisection.
    bits = scores.to(tl.int32, bitcast=True)
    keys = tl.where(inside, bits ^ ((bits >> 31) & 0x7FFFFFFF), 0x7FFFFFFF)
    low = tl.min(keys)
    high = tl.max(tl.where(inside, keys, low))
    while low < high:
        middle = (low & high) + ((low ^ high) >> 1)
        below = tl.sum((keys <= middle).to(tl.int32))
        high = tl.where(below >= count, middle, high)
        low = tl.where(below > count, low, tl.where(below == count, middle, middle + 1))
    tl.store(out + place, scores * (keys > high).to(tl.float32), inside)


@triton.jit
def _cut_slope(out, slope, products, scores, size, BLOCK: tl.constexpr):
    _, _, place, inside = _row(size, BLOCK)
    x = tl.load(products + place, inside, 0.0)
    rise = _normal_cdf(x) + x * 0.3989422804014327 * tl.exp(-0.5 * x * x)
    stays = tl.load(scores + place, inside, 0.0) != 0
    tl.store(out + place, tl.where(stays, tl.load(slope + place, inside, 0.0) * rise, 0.0), inside)


@triton.jit
def _weigh(
    out, scores, slope, chosen, keep, keep_rows, factor, patches: tl.constexpr, size, BLOCK: tl.constexpr
):
    """The weights or, given their slope, that of the scores. The rows of `keep` repeat."""
    row, column, place, inside = _row(size, BLOCK)
    token = (row % size).to(tl.int32)
    same_variable, same_patch = column // patches == token // patches, column % patches == token % patches
    across, along, rest = (
        tl.load(chosen + 3 * row),
        tl.load(chosen + 3 * row + 1),
        tl.load(chosen + 3 * row + 2),
    )
    stay = tl.where(same_variable, along | same_patch, tl.where(same_patch, across, rest)).to(tl.float32)
    logits = tl.where(inside, tl.load(scores + place, inside, 0.0) * stay, float("-inf"))
    chance = tl.exp(logits - tl.max(logits))
    chance *= 1 / tl.sum(chance)
    kept = chance * tl.load(keep + row % keep_rows * size + column, inside, 0).to(tl.float32) * factor
    total = tl.sum(kept)
    result = kept * (1 / tl.maximum(total, 1e-12))
    if slope is not None:
        pull = result * tl.load(slope + place, inside, 0.0)
        # Dividing by the total undoes the softmax's own division, unless the total was raised to its floor.
        result = stay * (pull - tl.where(total < 1e-12, chance, result) * tl.sum(pull))
    tl.store(out + place, result, inside)
