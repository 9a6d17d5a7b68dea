"""Sums over a list of edges, a few edges at a time, so that memory does not grow with edges × batch."""

from typing import Any

import torch
from torch import Tensor

from cvloss_ref.loss.modes import in_forward_mode
from cvloss_ref.loss.nodes import by_node
from cvloss_ref.loss.operators import fold, operator

_LEAST_CHUNK = 1 << 18  # values; below this a chunk costs more to launch than to compute


def edge_sums(
    nodes: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None, squared: bool
) -> tuple[Tensor, Tensor]:
    """The weighted sums of differences, `[batch, 1, L, 1]`, and each window's weight of observed pairs.

    `observed` holds booleans, or each value's weight.
    """
    batch, _, length, _ = nodes.shape
    sums = _all_at_once if in_forward_mode() else _EdgeSums.apply
    totals, counts, _ = sums(*_one_graph(nodes, observed, pairs, weights), squared)
    return totals.view(batch, 1, length, 1), counts.view(batch, 1, length, 1).sum(2, True)


def edge_slopes(
    nodes: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The gradient of the sums of absolute differences, in the shape of `nodes`, and the counts of `edge_sums`."""
    batch, patches, length, variables = nodes.shape
    _, counts, slopes = _sums(*_one_graph(nodes, observed, pairs, weights), False)
    slopes = slopes.view(patches, variables, batch, length).permute(2, 0, 3, 1)
    return slopes, counts.view(batch, 1, length, 1).sum(2, True)


def _one_graph(
    nodes: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None
) -> tuple[Tensor, Tensor | None, Tensor, Tensor | None]:
    """The arguments of `_run`, for R = 1."""
    return (
        by_node(nodes)[None],
        None if observed is None else by_node(observed.expand_as(nodes))[None],
        pairs[None],
        None if weights is None else weights.to(nodes.dtype)[None],
    )


def _all_at_once(
    values: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None, squared: bool
) -> tuple[Tensor, Tensor, None]:
    """The sums of `_run` for one graph, in steps that autograd can follow. It holds every edge's difference."""
    first, second = pairs[0].unbind(1)
    gaps = values[:, first] - values[:, second]
    weight = torch.ones_like(gaps) if observed is None else observed[:, first] * observed[:, second]
    weight = weight if weights is None else weight * weights[..., None]
    return (weight * (gaps.square() if squared else gaps.abs())).sum(1), weight.sum(1), None


def _run(
    values: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None, squared: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """For `values[R, N, M]` on R graphs `pairs[R, E, 2]`: sums and weights `[R, M]`, and the sums' slopes."""
    values = values.detach()
    runs, size, width = values.shape
    rows = values.reshape(runs * size, width)
    seen = None if observed is None else observed.reshape(runs * size, width)
    starts = torch.arange(runs, device=values.device)[:, None] * size
    totals = (values * 0).sum(1)  # not finite if any value is not, even one that no edge touches
    counts, slopes = torch.zeros_like(totals), rows.new_zeros(rows.shape)
    step = max(1, size // 4, _LEAST_CHUNK // max(1, width))
    for start in range(0, pairs.shape[1], step):
        first, second = ((pairs[:, start : start + step, end] + starts).flatten() for end in (0, 1))
        shape = (runs, len(first) // runs, width)
        gaps = rows.index_select(0, first).sub_(rows.index_select(0, second)).view(shape)
        weight = rows.new_ones(*shape[:2], 1) if weights is None else weights[:, start : start + step, None]
        if seen is not None:
            weight = weight * (seen.index_select(0, first) * seen.index_select(0, second)).view(shape)
        pull = (gaps if squared else gaps.sign()) * weight
        totals += gaps.mul_(pull).sum(1)
        counts += weight.sum(1)
        whole = weights is None and not squared and (seen is None or seen.dtype == torch.bool)
        _add_rows(slopes, first, pull.flatten(0, 1), whole)
        _add_rows(slopes, second, pull.neg_().flatten(0, 1), whole)
    return totals, counts, (slopes.mul_(2) if squared else slopes).view(values.shape)


def _add_rows(into: Tensor, index: Tensor, rows: Tensor, whole: bool) -> None:
    """`into[index] += rows`, to the same bits every time. A GPU's index_add_ has no fixed order."""
    if into.is_cuda and not whole:
        into.index_put_((index,), rows, accumulate=True)
    else:
        into.index_add_(0, index, rows)


def _shapes(values: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    runs, _size, width = values.shape
    return values.new_empty(runs, width), values.new_empty(runs, width), values.new_empty(values.shape)


def _fold(info: Any, dims: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
    """Fold the mapped axis into R."""
    return tuple(out.unflatten(0, (info.batch_size, -1)) for out in _sums(*fold(info, dims, arguments))), (
        0,
        0,
        0,
    )


_sums = operator(
    "edge_sums(Tensor values, Tensor? observed, Tensor pairs, Tensor? weights, bool squared)"
    " -> (Tensor, Tensor, Tensor)",
    _run,
    shapes=_shapes,
    vmap=_fold,
)


class _EdgeSums(torch.autograd.Function):
    """`_sums` with its slopes kept as the gradient."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        values: Tensor, observed: Tensor | None, pairs: Tensor, weights: Tensor | None, squared: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        return _sums(values, observed, pairs, weights, squared)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, observed, pairs, weights, ctx.squared = inputs
        ctx.save_for_backward(output[2], observed, pairs, weights)
        ctx.mark_non_differentiable(output[1])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, of_totals: Tensor | None, _: Any, of_slopes: Tensor | None) -> tuple[Any, ...]:
        slopes, *graph = ctx.saved_tensors
        gradient = None if of_totals is None else slopes * of_totals[:, None]
        if ctx.squared and of_slopes is not None:  # second derivatives: the slopes are a symmetric linear map
            curvature = _EdgeSums.apply(of_slopes, *graph, True)[2]
            gradient = curvature if gradient is None else gradient + curvature
        return gradient, None, None, None, None
