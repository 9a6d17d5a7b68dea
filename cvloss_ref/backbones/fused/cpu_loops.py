"""The loops of the fused operations, written so that Numba turns each into vector instructions.

Each works on the items from `start` to `stop`, in float32. An array of uint16 holds the bits of bfloat16.
"""

# Numba infers the types, so arguments carry none.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: allow-untyped-defs

import numpy as np
from numba import njit, types
from numba.extending import overload, register_jitable
from numpy import float32, int32, uint32

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_inlined = register_jitable(forceinline=True, **_OPTIONS)
_LANES = 32  # a row is padded to a multiple of this, so that a count over it has no remainder
_LOWEST, _HIGHEST = -(2**31), 2**31 - 1


def _loop(function):
    try:
        return njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # nowhere to write the cache
        return njit(function, nogil=True, **_OPTIONS)


def _read(array, index):
    """An element as float32."""


def _write(array, index, value):
    """Store a float32, rounded to the nearest even value if the array is bfloat16."""


@overload(_read, jit_options={"forceinline": True})
def _typed_read(array, index):
    if array.dtype == types.uint16:
        return lambda array, index: uint32(uint32(array[index]) << 16).view(float32)
    return lambda array, index: array[index]


@overload(_write, jit_options={"forceinline": True})
def _typed_write(array, index, value):
    def rounded(array, index, value):
        bits = float32(value).view(uint32)
        array[index] = uint32(bits + uint32(0x7FFF) + uint32(bits >> 16 & 1)) >> 16

    def whole(array, index, value):
        array[index] = value

    return rounded if array.dtype == types.uint16 else whole


@_inlined
def _exp(x):
    """e^x for x ≤ 0, and 0 below -80, so that no later product is subnormal and slow."""
    power = max(x, float32(-80)) * float32(1.4426950408889634)
    whole = np.floor(power + float32(0.5))
    rest = (power - whole) * float32(0.6931471805599453)
    series = float32(1 / 24) + rest * (float32(1 / 120) + rest * float32(1 / 720))
    series = float32(1) + rest * (
        float32(1) + rest * (float32(1 / 2) + rest * (float32(1 / 6) + rest * series))
    )
    value = series * int32((int32(whole) + 127) << 23).view(float32)
    return float32(0) if x < float32(-80) else value


@_inlined
def _normal(x):
    """The standard normal distribution and density, by formula 26.2.17 of Abramowitz and Stegun (error 8e-8)."""
    density = _exp(float32(-0.5) * x * x) * float32(0.3989422804014327)
    t = float32(1) / (float32(1) + float32(0.2316419) * abs(x))
    series = float32(1.781477937) + t * (float32(-1.821255978) + t * float32(1.330274429))
    tail = density * t * (float32(0.319381530) + t * (float32(-0.356563782) + t * series))
    return (tail if x < 0 else float32(1) - tail), density


@_inlined
def _in_order(bits):
    """Turns a float's bits into an integer with the float's order, and back."""
    return int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@_loop
def draw_keep(start, stop, keep, first, second, below):
    """Each value is a hash of its place and two seeds, so the number of threads changes nothing."""
    part, offset = keep[start:stop], uint32(start + first)
    for i in range(len(part)):
        bits = uint32(uint32(i) + offset)
        bits = uint32(uint32(bits ^ bits >> 16) * uint32(0x7FEB352D))
        bits = uint32(uint32(bits ^ bits >> 15 ^ second) * uint32(0x846CA68B))
        bits = uint32(uint32(bits ^ bits >> 16) * uint32(0x7FEB352D))
        part[i] = bits >= below


@_loop
def drop(start, stop, out, x, keep, factor):
    kept = keep[start:stop]
    for member in range(0, len(x), len(keep)):
        source, target = x[member + start : member + stop], out[member + start : member + stop]
        for i in range(len(kept)):
            _write(target, i, _read(source, i) * (factor if kept[i] else float32(0)))


@_inlined
def _threshold(keys, count, low, high):
    """By bisection from `low` to `high`, a key with `count` keys at or below it, or the least with more."""
    while low < high:
        middle, below = int32((low + high) >> 1), int32(0)
        for i in range(len(keys)):
            below = int32(below + int32(keys[i] <= middle))
        if below == count:
            return middle
        low, high = (middle + 1, high) if below < count else (low, middle)
    return int32(low)


@_loop
def cut_weakest(start, stop, out, products, count):
    size = products.shape[1]
    scores, keys = np.empty(size, float32), np.full(size + -size % _LANES, _HIGHEST, int32)
    for row in range(start, stop):
        source, target = products[row], out[row]
        low, high = int32(_HIGHEST), int32(_LOWEST)
        for i in range(size):
            x = _read(source, i)
            scores[i] = score = x * _normal(x)[0]
            keys[i] = key = _in_order(float32(score).view(int32))
            low, high = min(low, key), max(high, key)
        threshold = _threshold(keys, count, low, high)
        for i in range(size):
            _write(target, i, scores[i] * float32(keys[i] > threshold))


@_loop
def cut_slope(start, stop, out, slope, products, scores):
    out, slope, products, scores = (
        out[start:stop],
        slope[start:stop],
        products[start:stop],
        scores[start:stop],
    )
    for i in range(len(out)):
        x = _read(products, i)
        below, density = _normal(x)
        _write(out, i, _read(slope, i) * (below + x * density) * float32(_read(scores, i) != 0))


@_loop
def weigh(start, stop, out, slopes, scores, chosen, keep, factor, patches, backward):
    size = scores.shape[1]
    patch = (np.arange(size) % patches).astype(int32)
    stay, powers, kept = np.empty(size, float32), np.empty(size, float32), np.empty(size, float32)
    for row in range(start, stop):
        source, mask, slope, target = scores[row], keep[row % len(keep)], slopes[row], out[row]
        token = row % size
        own, across, rest = patch[token], float32(chosen[row, 0]), float32(chosen[row, 2])
        for i in range(size):
            stay[i] = across if patch[i] == own else rest
        stay[token - own : token - own + patches] = chosen[row, 1]
        stay[token] = 1

        largest = int32(_LOWEST)
        for i in range(size):
            powers[i] = score = _read(source, i) * stay[i]
            largest = max(largest, _in_order(float32(score).view(int32)))
        top, total, total_kept = int32(_in_order(largest)).view(float32), float32(0), float32(0)
        for i in range(size):
            powers[i] = power = _exp(powers[i] - top)
            kept[i] = power_kept = power * float32(mask[i])
            total += power
            total_kept += power_kept
        floor = float32(1e-12) * total / factor
        scale = float32(1) / max(total_kept, floor)
        if not backward:
            for i in range(size):
                _write(target, i, kept[i] * scale)
            continue

        mean = float32(0)
        for i in range(size):
            mean += kept[i] * _read(slope, i)
        # A row at the floor was divided by the sum of all its values, and any other by the sum of those kept.
        summed, share = (powers, mean / total) if total_kept < floor else (kept, mean * scale)
        for i in range(size):
            _write(target, i, (kept[i] * _read(slope, i) - summed[i] * share) * scale * stay[i])
