"""The form for the CPU: the Numba kernel, run on torch's own threads."""

import ctypes
from functools import cache
from struct import Struct
from types import FunctionType
from typing import Any

import numba
import torch
from numba import types
from torch import Tensor

from cvloss_ref.loss.groups import pair_count
from cvloss_ref.loss.nodes import Inputs, Recipe
from cvloss_ref.loss.ranks import portable
from cvloss_ref.loss.ranks.cpu_kernel import (
    ADD_SHARES,
    ADD_WEIGHTS,
    OBJECTIVE,
    RANK,
    WEIGH,
    job_type,
    scratch_bytes,
    work,
)
from cvloss_ref.loss.ranks.cpu_ranks import MOST_ROWS
from cvloss_ref.loss.ranks.lanes import LANES
from cvloss_ref.threads import parallel_for

_PER_TASK = 4096  # values; fewer are not worth waking a thread for

_JOB = Struct("35q2d24x")  # the fields of `job_type`
_JobMemory = ctypes.c_int64 * (_JOB.size // 8)
_NO_TENSOR = (0, 0, 0, 0)


def signed_ranks(nodes: Tensor, graph: str, scale: float = 1.0, weights: Tensor | None = None) -> Tensor:
    """The kernel's gradient, for a target of zero and no MSE."""
    _, patches, length, variables = nodes.shape
    if patches * variables > MOST_ROWS:
        return portable.signed_ranks(nodes, graph, scale, weights)
    ranks = torch.empty_like(nodes)
    flat = [None if x is None else x.flatten(1, 2) for x in (nodes, None, None, weights, ranks)]
    _run((RANK,), flat, None, None, (0.0, scale, length, graph, "l1", "sum"))
    return ranks


def objective(inputs: Inputs, recipe: Recipe, with_gradient: bool) -> tuple[Tensor, Tensor | None] | None:
    """None for too many nodes, and for weights that must be refused."""
    prediction, target, mask, weight, scale = inputs
    mse_factor, cv_factor, length, graph, norm, reduction = recipe
    batch, horizon, variables = prediction.shape
    if (1 if graph == "sync" else -(-horizon // length)) * variables > MOST_ROWS:
        return None
    phases: tuple[int, ...] = WEIGH, ADD_WEIGHTS, OBJECTIVE, ADD_SHARES
    of_mse = of_cv = batch if reduction == "mean" else 1
    if weight is not None:
        weight = weight.expand_as(target)
    elif mask is None:
        phases = OBJECTIVE, ADD_SHARES
        of_mse, of_cv = of_mse * horizon * variables, of_cv * pair_count(graph, horizon, length, variables)
    value = prediction.new_empty((batch,) if reduction == "none" else ())
    gradient = torch.empty_like(prediction) if with_gradient else None
    options = mse_factor / of_mse, cv_factor / of_cv, length, graph, norm, reduction
    done = _run(phases, [prediction, target, mask, weight, gradient], value, scale, options)
    return (value, gradient) if done else None


def _run(
    phases: tuple[int, ...],
    strided: list[Any],
    value: Tensor | None,
    scale: Tensor | None,
    options: tuple[Any, ...],
) -> bool:
    """Each thread takes an equal run of tiles, which changes no bit. Returns False for a bad weight.

    `options` has the fields of a `Recipe`, with the factors already divided by all that is known.
    """
    values, (mse_factor, cv_factor, length, graph, norm, reduction) = strided[0], options
    batch, horizon, variables = values.shape
    length = horizon if graph == "sync" else length  # which is the full graph on one patch
    size = values.element_size()
    number, rank = "f4" if size == 4 else "f8", "i4" if norm == "l1" and strided[3] is None else "f8"
    tasks = min(
        torch.get_num_threads(), -(-batch * length // LANES), 1 + batch * horizon * variables // _PER_TASK
    )
    room = scratch_bytes(-(-horizon // length) * variables, number, rank)
    scratch = values.new_empty((tasks * room + 16 * batch * (length + 1)) // size)
    fields = [0, 0, 0]
    for tensor in strided:
        fields += _NO_TENSOR if tensor is None else (tensor.data_ptr(), *tensor.stride())
    start = scratch.data_ptr()
    fields += start + tasks * room, start, room
    fields += 0 if value is None else value.data_ptr(), 0 if scale is None else scale.data_ptr()
    fields += batch, horizon, variables, length, graph == "async", norm == "l2", reduction == "none"
    job, kernel = _JobMemory(), _kernel(number, rank).address
    _JOB.pack_into(job, 0, *fields, mse_factor, cv_factor)
    for phase in phases:
        job[0], job[1] = phase, tasks
        if parallel_for(0, 1 if phase in (ADD_WEIGHTS, ADD_SHARES) else tasks, 1, kernel, job):
            raise RuntimeError("torch could not start its threads")
    return not job[2]


@cache
def _kernel(number: str, rank: str) -> Any:
    job = job_type(number, rank)
    signature = types.void(types.int64, types.int64, job)  # a record is passed as its address
    own = FunctionType(work.__code__, work.__globals__)
    own.__qualname__ = f"work_{number}_{rank}"  # its own cache files, which other processes may write at once
    try:
        return numba.cfunc(signature, cache=True, error_model="numpy")(own)
    except (OSError, RuntimeError):  # nowhere to write the cache
        return numba.cfunc(signature, error_model="numpy")(own)
