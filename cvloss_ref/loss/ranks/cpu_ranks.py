"""Ranks within one group, which the CPU kernel *takes away* from a tile's. Each lane holds a group of its own.

A group is `count` rows of a tile, from `first` at steps of `step`. A small one compares all its pairs. In a large
one each value becomes a key that ends in its row's number, so sorting the keys alone says where each came from.
"""

from typing import Any

import numpy as np

from cvloss_ref.loss.ranks.lanes import LANES, anywhere, bits, cast, gather, is_double, lane_numbers, where
from cvloss_ref.loss.ranks.network import compiled, sort

_ROW_BITS = 19
MOST_ROWS = 1 << _ROW_BITS
_ROW = MOST_ROWS - 1
_LOW_BITS = 22  # of a float64, which a key has no room for. A float32 leaves them empty
_FLOAT = 1 << 62  # makes a key's bits those of a normal float64
_ABSENT = _FLOAT | ((1 << 61) - MOST_ROWS)
_SIGN = -1 << 63


@compiled
def count_pairs(job: Any, tile: Any, groups: int, apart: int, step: int, count: int) -> None:
    """Compare every two values, in each of `groups` groups that start `apart` rows apart."""
    values, weights, ranks = tile.values, tile.weights, tile.ranks
    for group in range(groups):
        first = group * apart
        for place in range(count & 1, count, 2):  # two rows at a time meet the earlier ones, and each other
            row, other = first + place * step, first
            one, one_weight = values[row], _weight(job, weights, row)
            two, two_weight = values[row + step], _weight(job, weights, row + step)
            order = _order(job, two, one)
            of_one, of_two = 0 - order * two_weight, order * one_weight
            while other < row:
                with_one, with_two = _order(job, one, values[other]), _order(job, two, values[other])
                weight = _weight(job, weights, other)
                of_one, of_two = of_one + with_one * weight, of_two + with_two * weight
                ranks[other] += with_one * one_weight + with_two * two_weight
                other += step
            ranks[row] -= of_one
            ranks[row + step] -= of_two


@compiled
def _order(job: Any, value: Any, other: Any) -> Any:
    """+1, −1, or 0 for a tie and for NaN."""
    return cast(cast(value > other, np.int32) - cast(value < other, np.int32), job.rank)


@compiled
def _weight(job: Any, weights: Any, row: int) -> Any:
    """Where ranks are counts, every value that is not NaN has weight 1."""
    return cast(weights[row], job.rank) if is_double(job.rank) else cast(1, job.rank)


@compiled
def sort_and_scan(job: Any, tile: Any, first: int, step: int, count: int) -> None:
    """Sort the values, and add up the weight on either side of each run of equal ones."""
    values, keys, below = tile.values, tile.keys, tile.below
    whole = cast(0, job.rank)
    for place in range(count):
        row = first + place * step
        key = _FLOAT | (_in_order(values[row]) >> _LOW_BITS << _ROW_BITS)
        keys[place] = where(values[row] == values[row], key, _ABSENT) | row
        whole += cast(tile.weights[row], job.rank)
    sort(keys, count)
    if is_double(job.zero) and _use_low_bits(tile, count):
        sort(keys, count)

    each_key, each_below, each_rank = tile.each_key, tile.each_below, tile.each_rank
    if is_double(job.rank):
        for place in range(count):
            for lane in range(LANES):
                cell = place * LANES + lane
                each_below[cell] = tile.each_weight[(each_key[cell] & _ROW) * LANES + lane]
    total = before = cast(0, job.rank)
    last = cast(0, np.int64)
    for place in range(count):
        key, weight = keys[place] | _ROW, below[place] if is_double(job.rank) else cast(1, job.rank)
        before = where(key == last, before, total)
        below[place], last, total = before, key, total + weight
    through, following = total, total  # the weight up to the end of this run, and before the next value's run
    for place in range(count - 1, -1, -1):
        key = keys[place] | _ROW
        through = where(key == last, through, following)
        following, last = below[place], key
        below[place] = following + through - whole
    for place in range(count):
        for lane in range(LANES):
            cell = place * LANES + lane
            each_rank[(each_key[cell] & _ROW) * LANES + lane] -= each_below[cell]


@compiled
def _use_low_bits(tile: Any, count: int) -> bool:
    """Make sorted keys exact for float64: each run's number, then the bits left out. True if that unsorts them."""
    keys = tile.keys
    run = last = last_exact = cast(0, np.int64)
    unsorted = run < run
    for place in range(count):
        key = keys[place]
        run, last = where(key | _ROW == last, run, place), key | _ROW
        value = gather(tile.each_value, 0, (key & _ROW) * LANES + lane_numbers())
        low = _in_order(value) & ((1 << _LOW_BITS) - 1)
        exact = where(key < _ABSENT, _FLOAT | ((run << _LOW_BITS | low) << _ROW_BITS) | (key & _ROW), key)
        unsorted = unsorted | (exact < last_exact)
        keys[place] = last_exact = exact
    return anywhere(unsorted)


@compiled
def _in_order(value: Any) -> Any:
    """64 bits that, read without a sign, are in the values' order. Both zeros get the same ones."""
    word = bits(cast(value, np.float64) + 0.0)
    return word ^ where(word < 0, cast(-1, np.int64), _SIGN)


@compiled
def sum_gaps(job: Any, tile: Any, first: int, step: int, count: int, shift: Any) -> None:
    """For the squared norm: in place of a rank, the weighted sum of a value's differences from the others."""
    total = moment = cast(0, np.float64)
    for place in range(count):
        row = first + place * step
        weight = cast(tile.weights[row], np.float64)
        total += weight
        moment += where(weight > 0, weight * cast(tile.values[row] - shift, np.float64), 0)
    for place in range(count):
        row = first + place * step
        tile.ranks[row] -= cast(total * cast(tile.values[row] - shift, np.float64) - moment, job.rank)
