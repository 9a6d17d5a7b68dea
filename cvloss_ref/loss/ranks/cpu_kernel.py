"""The CPU kernel, in Numba: the residual, both terms and the gradient in one pass over memory.

The N = P·D values at one position of one window are compared only with each other. Eight positions at a time are
copied into a *tile* of N rows with a position in each lane, so all the work is on whole vectors in the cache,
whatever the shape, the layout and the values. In a tile, a value that does not count is NaN and has weight 0.

Numba's cache watches only this file, so touch it after changing one that it imports.
"""

from functools import lru_cache
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numba.extending import models, register_model

from cvloss_ref.loss.ranks.cpu_copy import read, write
from cvloss_ref.loss.ranks.cpu_ranks import count_pairs, sort_and_scan, sum_gaps
from cvloss_ref.loss.ranks.lanes import (
    LANES,
    anywhere,
    cast,
    gather,
    is_double,
    lane_numbers,
    pointer,
    scatter,
    where,
)
from cvloss_ref.loss.ranks.network import compiled, padded

_COUNT_UP_TO, _WEIGH_UP_TO = 48, 16  # values in a group; a larger one is sorted
_NOISE = 1e-14  # of a difference between two sums in float64
_SUM_AT_ONCE = 128  # rows; longer sums are carried in float64

#: The phases of a job. Only a mask or weights need the first two, and ranks alone need only `RANK`.
WEIGH, ADD_WEIGHTS, OBJECTIVE, ADD_SHARES, RANK = range(5)

_TENSOR = [(name, "i8") for name in ("address", "window", "step", "variable")]  # strides; address 0 is None


class _Job(types.Record):
    """A record whose compiled functions are named for its types.

    Numba names them for a counter, so kernels that two processes had cached could take each other's place.
    """

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Job", (self.typeof("zero"), self.typeof("rank"))


register_model(_Job)(models.RecordModel)


def job_type(number: str, rank: str) -> types.Record:
    """The fields of a job. The last three only carry types: of the values, the ranks, and their product.

    Ranks are counts in int32, or sums in float64: one group's are taken from another's, and may leave few digits.
    """
    whole = ["sums", "scratch", "room", "value", "scale", "batch", "horizon", "variables", "length"]
    fields = np.dtype(
        [(name, "i8") for name in ("phase", "tasks", "bad_weight")]
        + [(name, _TENSOR) for name in ("prediction", "target", "mask", "weight", "gradient")]
        + [(name, "i8") for name in (*whole, "without_patches", "squared", "each_window")]
        + [("mse_factor", "f8"), ("cv_factor", "f8")]
        + [("zero", number), ("rank", rank), ("fine", number if rank == "i4" else rank)],
        align=True,
    )
    record: Any = from_dtype(fields)
    return _Job([(name, field._asdict()) for name, field in record.fields.items()], record.size, aligned=True)


class _Tile(NamedTuple):
    """Pointers to a thread's rows. Those named `each_` are to the same memory as single numbers."""

    keys: Any
    target: Any  # in the place of the keys, which are made later
    values: Any
    weights: Any
    ranks: Any
    below: Any
    each_key: Any
    each_value: Any
    each_weight: Any
    each_rank: Any
    each_below: Any


@lru_cache(maxsize=256)
def scratch_bytes(rows: int, number: str, rank: str) -> int:
    """The working memory of one thread: keys, values, weights, and two buffers of ranks."""
    return LANES * (8 * padded(rows) + (rows + rows % 2) * 2 * (int(number[1]) + int(rank[1])))


def work(first_task: int, last_task: int, job: Any) -> None:
    """Run a thread's share of a phase. `job.sums` has room for two numbers a position, and then two a window."""
    length, sums = job.length, pointer(job.sums, np.float64)
    if job.phase == ADD_WEIGHTS or job.phase == ADD_SHARES:
        _add_windows(job, sums)
        return
    patches, positions = (job.horizon + length - 1) // length, job.batch * length
    ranks, unit = job.scratch + first_task * job.room, (patches * job.variables + 1) // 2 * 2 * LANES * 4
    below = ranks + (unit << is_double(job.rank))
    values = below + (unit << is_double(job.rank))
    weights = values + (unit << is_double(job.zero))
    keys = weights + (unit << is_double(job.zero))
    plain, ranked = cast(0, job.zero), cast(0, job.rank)
    tile = _Tile(
        pointer(keys, lane_numbers()), pointer(keys, plain), pointer(values, plain), pointer(weights, plain),
        pointer(ranks, ranked), pointer(below, ranked), pointer(keys, np.int64), pointer(values, job.zero),
        pointer(weights, job.zero), pointer(ranks, job.rank), pointer(below, job.rank),
    )  # fmt: skip

    tiles = (positions + LANES - 1) // LANES
    first, end = tiles * first_task // job.tasks, tiles * last_task // job.tasks
    windows_on, steps_on = LANES // length, LANES % length
    window = (lane_numbers() + first * LANES) / length
    step = lane_numbers() + first * LANES - window * length
    for index in range(first, end):
        position = lane_numbers() + index * LANES
        inside = position < positions  # spare lanes repeat the last position
        position = where(inside, position, positions - 1)
        window, step = where(inside, window, job.batch - 1), where(inside, step, length - 1)
        # A position that a short last patch lacks goes to the first patch instead.
        exists = step < job.horizon - (patches - 1) * length
        place = window, step, where(exists, step + (patches - 1) * length, step)

        _read_weights(job, tile, place, patches, cast(exists, job.zero))
        if job.phase == WEIGH:
            weight, pairs = _weigh(job, tile, patches)
            scatter(sums, 0, position, weight)
            scatter(sums, positions, position, pairs)
        else:
            shift = _read_residuals(job, tile, place, patches)
            if job.cv_factor:
                _rank(job, tile, patches, shift)
            scatter(sums, 0, position, _combine(job, tile, patches, window, shift))
            if job.gradient.address:
                write(job, tile.values, place, patches)

        window, step = window + windows_on, step + steps_on
        window, step = where(step < length, window, window + 1), where(step < length, step, step - length)


@compiled
def _add_windows(job: Any, sums: Any) -> None:
    """Add up the positions of each window, in one thread and so always in the same order."""
    value, whole = pointer(job.value, job.zero), 0.0
    for window in range(job.batch * (2 if job.phase == ADD_WEIGHTS else 1)):
        total = 0.0
        for step in range(job.length):
            total += sums[window * job.length + step]
        whole += total
        if job.phase == ADD_WEIGHTS:
            sums[2 * job.batch * job.length + window] = total
        elif job.each_window:
            value[window] = total
        else:
            value[0] = whole


@compiled
def _read_weights(job: Any, tile: Any, place: Any, patches: int, exists: Any) -> None:
    """Each value's weight: 0 where it is masked or past the horizon, else the given one or 1."""
    values, weights, rows = tile.values, tile.weights, patches * job.variables
    if job.weight.address:
        read(job, job.weight, job.zero, weights, place, patches)
        least = flaw = cast(0, job.zero)
        for row in range(rows if job.phase == WEIGH else 0):
            least, flaw = where(weights[row] < least, weights[row], least), flaw + 0 * weights[row]
        if anywhere(where(least + flaw == 0, cast(0, np.int32), 1) > 0):  # negative, infinite or NaN
            job.bad_weight = 1
    if job.mask.address:
        read(job, job.mask, np.uint8(0), values if job.weight.address else weights, place, patches)
        for row in range(rows if job.weight.address else 0):
            weights[row] *= values[row]
    elif not job.weight.address:
        for row in range(rows):
            weights[row] = cast(1, job.zero)
    if patches * job.length > job.horizon:
        for row in range(rows - job.variables, rows):
            weights[row] *= exists


@compiled
def _read_residuals(job: Any, tile: Any, place: Any, patches: int) -> Any:
    """Fill the values, and clear the ranks. Returns a number that lies among each lane's values."""
    values, target, weights, ranks = tile.values, tile.target, tile.weights, tile.ranks
    rows = patches * job.variables
    read(job, job.prediction, job.zero, values, place, patches)
    if job.phase == RANK:
        for row in range(rows):
            weights[row], ranks[row] = where(values[row] == values[row], weights[row], 0), cast(0, job.rank)
        return cast(0, job.zero)
    read(job, job.target, job.zero, target, place, patches)
    if job.scale:
        for row in range(rows):
            values[row], target[row] = values[row] - target[row], cast(0, job.zero)
        _divide_by_scale(job, values, patches)
    largest = cast(-inf, job.zero)
    for row in range(rows):
        error = where(weights[row] > 0, values[row] - target[row], nan)
        values[row], ranks[row], largest = error, cast(0, job.rank), where(error > largest, error, largest)
    if not is_double(job.rank):
        return largest
    total = moment = cast(
        0, np.float64
    )  # the largest may be an outlier of almost no weight, so take the mean
    for row in range(rows):
        weight = cast(weights[row], np.float64)
        total, moment = total + weight, moment + where(weight > 0, weight * cast(values[row], np.float64), 0)
    return cast(moment / total, job.zero)


@compiled
def _divide_by_scale(job: Any, rows: Any, patches: int) -> None:
    scale, variables = pointer(job.scale, job.zero), job.variables
    for patch in range(patches):
        for variable in range(variables):
            rows[patch * variables + variable] = rows[patch * variables + variable] / scale[variable]


@compiled
def _groups(job: Any, patches: int, kind: int) -> tuple[int, int, int, int]:
    """How many groups there are of a kind, the rows between their starts, and the step and size of each.

    The graph is the pairs of kind 0, which is every node, less those within a variable and within a patch.
    """
    if kind == 0:
        return 1, 1, 1, patches * job.variables
    if kind == 1:
        return job.variables if patches > 1 else 0, 1, job.variables, patches
    return patches, job.variables, 1, job.variables


@compiled
def _weigh(job: Any, tile: Any, patches: int) -> Any:
    """Each lane's weight of values, and of pairs."""
    weight = pairs = every = cast(0, np.float64)
    for kind in range(2 + job.without_patches):
        groups, apart, step, count = _groups(job, patches, kind)
        for group in range(groups):
            before = within = cast(0, np.float64)
            for place in range(count):
                own = cast(tile.weights[group * apart + place * step], np.float64)
                within += own * before
                before += own
            if kind == 0:
                weight, pairs, every = before, within, within
            else:
                pairs -= within
    return weight, where(pairs > _NOISE * every, pairs, 0)


@compiled
def _rank(job: Any, tile: Any, patches: int, shift: Any) -> None:
    ranks = tile.ranks
    for kind in range(2 + job.without_patches):
        groups, apart, step, count = _groups(job, patches, kind)
        if is_double(job.rank) and job.squared:
            for group in range(groups):
                sum_gaps(job, tile, group * apart, step, count, shift)
        elif count <= (_WEIGH_UP_TO if is_double(job.rank) else _COUNT_UP_TO):
            count_pairs(job, tile, groups, apart, step, count)
        else:
            for group in range(groups):
                sort_and_scan(job, tile, group * apart, step, count)
        for row in range(count if kind == 0 else 0):  # the first kind is added, and not taken away
            ranks[row] = 0 - ranks[row]


@compiled
def _combine(job: Any, tile: Any, patches: int, window: Any, shift: Any) -> Any:
    """Put the gradient in place of the values. Returns each lane's share of the objective."""
    values, weights, ranks, rows = tile.values, tile.weights, tile.ranks, patches * job.variables
    of_mse, of_cv = cast(job.mse_factor, np.float64), cast(job.cv_factor, np.float64)
    if job.phase == OBJECTIVE and (job.mask.address or job.weight.address):
        sums, totals = pointer(job.sums, np.float64), 2 * job.batch * job.length
        weight, pairs = gather(sums, totals, window), gather(sums, totals + job.batch, window)
        of_mse, of_cv = where(weight > 0, of_mse / weight, 0), where(pairs > 0, of_cv / pairs, 0)
    with_mse, per_error, per_rank = job.mse_factor != 0, cast(of_mse, job.fine), cast(of_cv, job.fine)
    degree, share = cast(1 + job.squared, job.zero), cast(0, np.float64)
    for first in range(0, rows, _SUM_AT_ONCE):
        part = cast(0, job.zero)
        for row in range(first, min(first + _SUM_AT_ONCE, rows)):
            own, error = weights[row], values[row]
            slope = cast(per_rank * cast(ranks[row], job.fine) * cast(own, job.fine), job.zero)
            # Ranks add up to zero, so the shift changes nothing but keeps a common offset from costing digits.
            term, slope = slope * (error - shift), slope * degree
            if with_mse:
                pull = cast(per_error * cast(own, job.fine), job.zero) * error
                term, slope = term + pull * error, slope + (pull + pull)
            part += where(own > 0, term, 0)
            values[row] = where(own > 0, slope, 0)
        share += cast(part, np.float64)
    if job.scale:
        _divide_by_scale(job, values, patches)
    return share
