"""Signed ranks on an NVIDIA GPU, in Triton. Nothing here waits for the device or copies to it."""

# Triton reads annotations as the kernel's own types, so most arguments carry none.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="assignment, no-redef"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from cvloss_ref.loss.ranks import portable
from cvloss_ref.loss.ranks.passes import Pass, passes

_COUNT_UP_TO = 96  # values in a group
_COUNT_BLOCK = 256
#: For groups up to each size: log2 of the values sorted at once, and the warps. Timed on an H100. A group is
#: searched once for each chunk, so past the last size torch's own sort is faster.
_CHUNKS = ((128, 7, 2), (256, 8, 2), (2048, 9, 2), (8192, 10, 4), (1 << 16, 11, 16))

_COMPILED: dict[tuple[Any, ...], Any] = {}


def signed_ranks(nodes: Tensor, graph: str, scale: float = 1.0, weights: Tensor | None = None) -> Tensor:
    """Count in small groups; sort and search in large ones."""
    _, patches, length, variables = shape = nodes.shape
    if weights is not None or patches * variables > _CHUNKS[-1][0] or patches * length * variables >= 1 << 30:
        return portable.signed_ranks(nodes, graph, scale, weights)
    ranks = torch.empty_like(nodes)
    with torch.cuda.device(nodes.get_device()):
        for step in passes(shape, graph):
            _launch(nodes, ranks, scale if step.last else 1.0, step)
    return ranks


objective = portable.objective  # the loss is built around the ranks step by step


def _launch(nodes: Tensor, ranks: Tensor, scale: float, step: Pass) -> None:
    size = step.patches * step.variables
    if size <= _COUNT_UP_TO:
        total = step.groups * size
        kernel, programs, warps = _count, -(-total // _COUNT_BLOCK), 4
        varying, fixed = total, (step.variables, _COUNT_BLOCK)
    else:
        bits, warps = next((bits, warps) for limit, bits, warps in _CHUNKS if size <= limit)
        kernel, programs = _sort_and_search, step.groups
        varying, fixed = step.variables, (bits, 32 * warps)
    arguments = nodes, ranks, scale, step.patches, step.length, step.skip_own, step.later, varying, *fixed
    # Triton takes longer to look a kernel up than most take to run. None is specialised on more than this.
    key = size <= _COUNT_UP_TO, fixed, nodes.dtype, nodes.get_device()
    if (compiled := _COMPILED.get(key)) is None:
        _COMPILED[key] = kernel[(programs,)](*arguments, num_warps=warps)
    else:
        compiled[programs, 1, 1](*arguments)


_COMMON = ["nodes", "ranks", "scale", "patches", "length", "skip_own", "later"]


@triton.jit
def _sign(value, other):
    """+1, −1, or 0 for a tie and for NaN."""
    return tl.where(value > other, 1.0, 0.0) - tl.where(value < other, 1.0, 0.0)


@triton.jit(do_not_specialize=[*_COMMON, "total"])
def _count(
    nodes, ranks, scale: tl.float64, patches, length, skip_own, later, total: tl.int64,
    variables: tl.constexpr, block: tl.constexpr,
):  # fmt: skip
    """Each value meets every value of its group. Neighbouring threads read the same cached lines."""
    stride = length * variables
    window = patches * stride
    first = tl.program_id(0).to(tl.int64) * block
    origin = first - first % window  # from here on, offsets fit in 32 bits
    wanted = first + tl.arange(0, block)
    index = (tl.minimum(wanted, total - 1) - origin).to(tl.int32)
    nodes, ranks = nodes + origin, ranks + origin
    variable = index % variables
    group = nodes + (index - index % window + index % stride - variable)
    value = tl.load(nodes + index)
    rank = tl.zeros([block], tl.float32)
    for _ in range(patches):
        for other in tl.range(variables, loop_unroll_factor=8):
            rank += _sign(value, tl.load(group + other))
        if skip_own:
            rank -= _sign(value, tl.load(group + variable))
        group += stride
    result = rank.to(value.dtype)
    if later:
        result = tl.load(ranks + index, wanted < total) - result
    tl.store(ranks + index, result * tl.cast(scale, value.dtype), wanted < total)


@triton.jit
def _bit(bits: tl.constexpr, bit: tl.constexpr):
    """One bit of each index into a cube of shape [2] * bits."""
    return tl.reshape(tl.arange(0, 2), [1] * (bits - bit - 1) + [2] + [1] * bit) == 1


@triton.jit
def _sort(values, bits: tl.constexpr, threads: tl.constexpr):
    """A bitonic sort, arranged so that most exchanges stay within one thread's registers.

    A thread holds every `threads`-th value. Any starting order will do, so a transpose, which moves
    nothing, makes those values neighbours. Runs that must descend are negated and sorted like the others.
    """
    cube = tl.reshape(tl.trans(tl.reshape(values, [(1 << bits) // threads, threads])), [2] * bits)
    for stage in tl.static_range(1, bits + 1):
        if stage < bits:
            cube = tl.where(_bit(bits, stage), -cube, cube)
        for bit in tl.static_range(stage - 1, -1, -1):
            low = tl.min(cube, bits - 1 - bit, keep_dims=True)
            high = tl.max(cube, bits - 1 - bit, keep_dims=True)
            cube = tl.where(_bit(bits, bit), high, low)
        if stage < bits:
            cube = tl.where(_bit(bits, stage), -cube, cube)
    return tl.reshape(cube, [1 << bits])


@triton.jit
def _search(ordered, value, bits: tl.constexpr, inclusive: tl.constexpr):
    """How many of `ordered` lie below each value (too many if all do), and whether one equals it.

    The steps 1, 2, 3, 7, 13, 27, ... cover every count as powers of two would, but are odd, so that a warp's
    probes fall in different banks of shared memory.
    """
    count = tl.zeros(value.shape, tl.int32)
    found = tl.zeros(value.shape, tl.int1)
    for level in tl.static_range(bits, -1, -1):
        further = count + ((5 << level) + 3) // 6
        probe = tl.gather(ordered, tl.minimum(further - 1, (1 << bits) - 1), 0)
        count = tl.where(probe <= value if inclusive else probe < value, further, count)
        found |= probe == value
    return count, found


@triton.jit(do_not_specialize=[*_COMMON, "variables"])
def _sort_and_search(
    nodes, ranks, scale: tl.float64, patches, length, skip_own, later, variables,
    bits: tl.constexpr, threads: tl.constexpr,
):  # fmt: skip
    """One program a group: sort it a chunk at a time, and look all its values up in each chunk."""
    chunk: tl.constexpr = 1 << bits
    size, stride = patches * variables, length * variables
    group = tl.program_id(0).to(tl.int64)
    origin = group // length * patches * stride + group % length * variables
    nodes, ranks = nodes + origin, ranks + origin
    lane = tl.arange(0, chunk)
    for start in range(0, size, chunk):
        member = start + lane
        values = tl.load(
            nodes + (member // variables * (stride - variables) + member), member < size, float("nan")
        )
        present = tl.sum((values == values).to(tl.int32))
        ordered = _sort(tl.where(values == values, values, float("inf")), bits, threads)
        following = tl.gather(ordered, tl.minimum(lane + 1, chunk - 1), 0)
        tied = tl.max(((ordered == following) & (lane + 1 < present)).to(tl.int32))
        for part in range(0, size, chunk):
            member = part + lane
            inside = member < size
            patch = member // variables
            variable = member - patch * variables
            place = patch * stride + variable
            value = tl.load(nodes + place, inside, 0.0)
            smaller, found = _search(ordered, value, bits, False)
            not_larger = smaller + found.to(tl.int32)
            if tied:
                not_larger, found = _search(ordered, value, bits, True)
            signed = tl.minimum(smaller, present) + tl.minimum(not_larger, present) - present
            rank = tl.where(value == value, signed, 0).to(value.dtype)
            if start == 0:
                for own in range(patches * skip_own):
                    rank -= _sign(value, tl.load(nodes + own * stride + variable, inside, 0.0))
            if later:
                rank = -rank
            if later + start > 0:
                rank += tl.load(ranks + place, inside, 0.0)
            if start + chunk >= size:
                rank *= tl.cast(scale, value.dtype)
            tl.store(ranks + place, rank, inside)
        tl.debug_barrier()  # the next chunk adds to what was just stored
