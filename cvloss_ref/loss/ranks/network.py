"""A bitonic sorting network for the CPU kernel. It sorts eight lists at once, one in each lane.

Its comparisons do not depend on the data, so it has no branch to mispredict and no bad input. Keys are int64,
and must be the bits of positive, normal float64 values: they are compared as those, since most processors have
an instruction for the smaller of two floats and none for 64-bit integers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types

from cvloss_ref.loss.ranks.lanes import LANES, cast, untyped_intrinsic

# Only other compiled code calls these functions, and leaving out the wrappers shortens the first call.
_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
compiled: Any = njit(error_model="numpy", **_OPTIONS)

_FIRST = 16  # rows that are sorted in registers
_BLOCK = 256  # rows that stay in the fastest cache
_LARGEST = 0x7FE0 << 48  # above every key
_BY_EIGHT = 0x1249249249249249  # the powers of 8


def padded(count: int) -> int:
    """The rows that sorting so many takes: a power of two."""
    return max(_FIRST, 1 << (count - 1).bit_length())


@compiled
def sort(keys: Any, count: int) -> None:
    """Sort each lane of `count` rows. There must be room for `padded(count)`."""
    row = count
    while row < _FIRST or row & (row - 1):
        keys[row] = cast(_LARGEST, np.int64)
        row += 1
    zero, one = np.int64(0), np.int64(1)  # Numba would compile a function again for each literal
    for first in range(0, count, _BLOCK):
        end = min(first + _BLOCK, count)
        for row in range(first, end, _FIRST):
            _sort_sixteen(keys, row, 1, row + _FIRST // 2)
        span = 2 * _FIRST
        while span < 2 * (end - first):
            _finish(keys, first, end, _begin(keys, first, end, span), one)
            span *= 2
    span = 2 * _BLOCK
    while span < 2 * count:
        rest = _finish(keys, zero, count, _begin(keys, zero, count, span), one * _BLOCK)
        for first in range(0, count, _BLOCK):
            _finish(keys, first, min(first + _BLOCK, count), rest, one)
        span *= 2


@compiled
def _begin(keys: Any, first: int, end: int, span: int) -> int:
    """The first two stages of merging the sorted halves of each `span` rows. Returns the span that is left."""
    step = span >> 2
    while first + 2 * step < end:
        for offset in range(step):
            _mirror_four(keys, first + offset, step, first + 3 * step - 1 - offset)
        first += span
    return step


@compiled
def _finish(keys: Any, first: int, end: int, span: int, until: int) -> int:
    """Further stages, two or three to a pass over memory, until the span that is left is at most `until`."""
    while span > until:
        step = span >> (3 if span & _BY_EIGHT else 2)
        start = first
        while start < end:
            if span & _BY_EIGHT:
                for row in range(start, min(start + step, end)):
                    _merge_eight(keys, row, step, row + 4 * step)
            else:
                for row in range(start, min(start + step, end)):
                    _merge_four(keys, row, step, row + 2 * step)
            start += span
        span = step
    return span


def _exchanges(size: int, pairs: list[tuple[int, int]]) -> Any:
    """A function that loads `size` rows, puts each of `pairs` in order, and stores them.

    Half of the rows follow `low` at steps of `step`, and half follow `high`.
    """

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        keys, low, step, high = arguments
        # Without AVX-512, eight whole rows would not fit in the registers.
        width = LANES if "+avx512f" in context.codegen().magic_tuple()[2] else LANES // 2
        part_type, rows = ir.VectorType(ir.DoubleType(), width), []
        for index in range(size):
            row = builder.add(
                low if index < size // 2 else high, builder.mul(step, step.type(index % (size // 2)))
            )
            rows.append(builder.bitcast(builder.gep(keys, [row]), part_type.as_pointer()))
        for part in range(LANES // width):
            places = [builder.gep(row, [step.type(part)], source_etype=part_type) for row in rows]
            held = [builder.load(place, typ=part_type) for place in places]
            for i, j in pairs:
                a, b = held[i], held[j]
                held[i], held[j] = (builder.select(builder.fcmp_ordered(test, a, b), a, b) for test in "<>")
            for value, place in zip(held, places, strict=True):
                builder.store(value, place)

    @untyped_intrinsic
    def exchange(_: Any, keys: Any, low: Any, step: Any, high: Any) -> Any:
        return types.void(keys, *[types.int64] * 3), emit

    return exchange


def _halvings(size: int) -> list[tuple[int, int]]:
    return [(i, i + gap) for gap in (4, 2, 1) for i in range(size) if gap < size and not i & gap]


def _odd_even_sort(rows: range) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort, which needs fewer comparisons than a bitonic one but is less regular."""
    if len(rows) > 1:
        yield from _odd_even_sort(rows[: len(rows) // 2])
        yield from _odd_even_sort(rows[len(rows) // 2 :])
        yield from _odd_even_merge(rows)


def _odd_even_merge(rows: range) -> Iterator[tuple[int, int]]:
    if len(rows) == 2:
        yield rows[0], rows[1]
    else:
        yield from _odd_even_merge(rows[::2])
        yield from _odd_even_merge(rows[1::2])
        yield from zip(rows[1:-1:2], rows[2::2], strict=True)


_sort_sixteen = _exchanges(_FIRST, list(_odd_even_sort(range(_FIRST))))
_mirror_four = _exchanges(4, [(0, 3), (1, 2), (0, 1), (2, 3)])
_merge_four = _exchanges(4, _halvings(4))
_merge_eight = _exchanges(8, _halvings(8))
