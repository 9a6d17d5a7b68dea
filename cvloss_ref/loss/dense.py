"""Sums over every edge of a named graph, without visiting the edges.

`nodes` is the residual, `[batch, P, L, D]`, and 0 wherever `observed` is false. `observed` holds booleans, or
each value's weight. `absolute` and `squared` return shares, with the same four axes, that add up to each
window's sum over its pairs of values.
"""

from functools import reduce
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from cvloss_ref.loss.groups import GROUPS, PATCH, WINDOW, pair_count
from cvloss_ref.loss.modes import in_forward_mode
from cvloss_ref.loss.ranks import signed_ranks, weighted_ranks


def absolute(
    nodes: Tensor, observed: Tensor | None, graph: str, factor: float, divisor: Tensor | int
) -> Tensor:
    """Σ |x_i − x_j| over edges is Σ r_i·x_i over nodes, and the signed ranks r are its gradient.

    The shares come times `factor` over `divisor`, since scaling the ranks costs autograd no step.
    """
    values = nodes.detach()
    if observed is not None and observed.dtype == torch.bool:
        observed = observed.to(torch.uint8)  # torch casts bytes to floats much faster than booleans
    ranks = absolute_slopes(values, observed, graph, factor, divisor)
    # Ranks add up to zero, so a shift changes nothing but keeps a common offset from costing digits.
    if observed is not None:
        shift = _mean(values, observed, graph)
    else:
        shift = values[..., :1] if GROUPS[graph][0][0] == PATCH else values[:, :1, :, :1]
    return (nodes - shift).mul_(ranks)


def absolute_slopes(
    values: Tensor, observed: Tensor | None, graph: str, factor: float, divisor: Tensor | int
) -> Tensor:
    """The signed ranks, times `factor` over `divisor`. `values` may have an axis for samples in front."""
    plain = 1 if isinstance(divisor, Tensor) else divisor
    if observed is not None and observed.is_floating_point():
        weights = observed.expand_as(values).flatten(0, -4)
        ranks = weighted_ranks(values.flatten(0, -4), weights, graph).mul_(factor / plain)
    else:
        # 0/0 is the NaN that marks a value as absent. On a CPU this is several times faster than torch.where.
        marked = values if observed is None else values / observed.to(torch.uint8)
        ranks = signed_ranks(marked.flatten(0, -4), graph, factor, plain)
    ranks = ranks if values.ndim == 4 else ranks.view(values.shape)
    return ranks.div_(divisor) if isinstance(divisor, Tensor) else ranks


def squared(nodes: Tensor, observed: Tensor | None, graph: str) -> Tensor:
    """Σ (x_i − x_j)² over edges is xᵀAᵀAx, and within a group of n values (AᵀAx)_i is n·x_i − Σx."""
    if in_forward_mode():
        weights = torch.ones_like(nodes) if observed is None else observed.to(nodes.dtype)
        return _weighted_squared(nodes, weights, graph)[0]
    return _Squared.apply(nodes, observed, graph)[0]


def _weighted_squared(nodes: Tensor, weights: Tensor, graph: str) -> tuple[Tensor, Tensor]:
    """The sum, and half its gradient. Nothing is changed in place, so any mode of autograd can follow it."""
    centred = nodes - _mean(nodes, weights, graph)
    slopes = weights * (centred * _neighbours(weights, graph) - _neighbours(weights * centred, graph))
    return (centred * slopes).sum(WINDOW, True), slopes


class _Squared(torch.autograd.Function):
    """Keeps AᵀAx as the gradient. Autograd alone would hold six copies of the input."""

    generate_vmap_rule = True

    @staticmethod
    def forward(nodes: Tensor, observed: Tensor | None, graph: str) -> tuple[Tensor, Tensor]:
        if observed is not None and observed.is_floating_point():
            return _weighted_squared(nodes, observed, graph)
        absent = None if observed is None else ~observed
        centred = _clear(nodes - _mean(nodes, observed, graph), absent)
        slopes = centred * sum([sign * _size(nodes, observed, axes) for axes, sign in GROUPS[graph]])
        for axes, sign in GROUPS[graph]:
            slopes.sub_(centred.sum(axes, True), alpha=sign)
        return centred.mul_(_clear(slopes, absent)).sum(WINDOW, True), slopes

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        _, observed, ctx.graph = inputs
        ctx.save_for_backward(output[1], observed)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, of_totals: Tensor | None, of_slopes: Tensor | None) -> tuple[Any, ...]:
        slopes, observed = ctx.saved_tensors
        gradient = None if of_totals is None else slopes * (2 * of_totals)
        if of_slopes is not None:  # second derivatives: the slopes are a symmetric linear map
            of_slopes = of_slopes if observed is None else torch.where(observed.bool(), of_slopes, 0.0)
            curvature = _Squared.apply(of_slopes, observed, ctx.graph)[1]
            gradient = curvature if gradient is None else gradient + curvature
        return gradient, None, None


def _clear(values: Tensor, absent: Tensor | None) -> Tensor:
    return values if absent is None else values.masked_fill_(absent, 0.0)


def pair_counts(horizon: int, length: int, variables: int, mask: Tensor | None, graph: str) -> Tensor | int:
    """Each window's number of pairs of values, or their weight. `mask` is `observed`, if one was given."""
    if mask is None:
        return pair_count(graph, horizon, length, variables)
    if mask.is_floating_point():
        return (mask * _neighbours(mask, graph)).sum(WINDOW, True) / 2
    twice = []
    for axes, _ in GROUPS[graph]:
        size = mask.sum(axes, True)
        twice.append((size - 1).mul_(size).sum(WINDOW, True))
    return reduce(torch.sub, twice) // 2


def _neighbours(values: Tensor, graph: str) -> Tensor:
    """The sum over each node's neighbours. Nothing is subtracted, so a small weight survives a large one."""
    if graph == "full":
        values = values.sum(1, True)
    elif graph == "async":
        values = _others(values.movedim(1, -1)).movedim(-1, 1)
    return _others(values)


def _others(rows: Tensor) -> Tensor:
    """For each entry, the sum of the rest of its row."""
    before, after = rows[..., :-1].cumsum(-1), rows[..., 1:].flip(-1).cumsum(-1).flip(-1)
    return pad(before, (1, 0)) + pad(after, (0, 1))


def _size(nodes: Tensor, observed: Tensor | None, axes: tuple[int, ...]) -> Tensor | int:
    """The number of observed values in each group."""
    if observed is None:
        return prod([nodes.shape[axis] for axis in axes])
    return observed.sum(axes, True, dtype=nodes.dtype)


def _mean(nodes: Tensor, observed: Tensor | None, graph: str) -> Tensor:
    """The mean of the observed values in each of the graph's widest groups."""
    axes = GROUPS[graph][0][0]
    size = _size(nodes, observed, axes)
    if isinstance(size, Tensor) and observed is not None and observed.is_floating_point():
        return (nodes * observed).sum(axes, True) / size.masked_fill(size == 0, 1)
    return nodes.sum(axes, True) / (size.clamp(min=1) if isinstance(size, Tensor) else size)
