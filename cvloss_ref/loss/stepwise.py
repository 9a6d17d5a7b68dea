"""The objective in steps that torch can follow: for every graph, device, compiler and transform."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from cvloss_ref.loss import dense, sparse
from cvloss_ref.loss.groups import WINDOW
from cvloss_ref.loss.nodes import Inputs, Recipe, observed_nodes, residual, to_nodes, widen
from cvloss_ref.loss.weights import check_weight, with_mask


def objective(inputs: Inputs, recipe: Recipe) -> Tensor:
    """A term whose factor is 0 is left out, so it cannot overflow. A graph object is called even so."""
    prediction, target, mask, weight, scale = inputs
    weight, mask = with_mask(check_weight(weight, prediction, target), mask, target)
    inputs = Inputs(prediction, target, mask, weight, scale)
    if recipe.cv_factor == 0 and isinstance(recipe.graph, str):
        return _mse(inputs, recipe.reduction) * recipe.mse_factor
    cv = _structural_term(inputs, recipe)
    return (
        cv
        if recipe.mse_factor == 0
        else torch.add(cv, _mse(inputs, recipe.reduction), alpha=recipe.mse_factor)
    )


def _structural_term(inputs: Inputs, recipe: Recipe) -> Tensor:
    prediction, target, mask, weight, scale = inputs
    _, factor, length, graph, norm, reduction = recipe
    _, horizon, variables = prediction.shape
    observed = observed_nodes(target, mask, length)
    counted = observed if weight is None else to_nodes(weight, length)
    counts: Tensor | int
    if isinstance(graph, str):
        counts = dense.pair_counts(horizon, length, variables, None if mask is None else counted, graph)
        nodes = to_nodes(residual(prediction, target, mask, scale), length)
        if norm == "l1":
            shares = dense.absolute(nodes, counted, graph, factor, divisor(counts, nodes, reduction))
            return add_up(shares, reduction)
        shares = dense.squared(nodes, counted, graph)
    else:
        pairs, weights = graph(
            to_nodes(prediction.detach(), length), to_nodes(target.detach(), length), observed
        )
        nodes = to_nodes(residual(prediction, target, mask, scale), length)
        shares, counts = sparse.edge_sums(nodes, counted, pairs, weights, norm == "l2")
    return add_up(shares * (factor / divisor(counts, nodes, reduction)), reduction)


def _mse(inputs: Inputs, reduction: str) -> Tensor:
    prediction, target, mask, weight, scale = inputs
    counts: Tensor | int = target.shape[1] * target.shape[2]
    if weight is not None:
        counts = weight[:, None].sum(WINDOW, True)
    elif mask is not None:
        counts = mask[:, None].sum(WINDOW, True, dtype=torch.int32)
    if mask is None and scale is None:
        prediction, target = widen(prediction, target), widen(target, prediction)
        if reduction == "mean" and len(target):
            return mse_loss(prediction, target)
    else:
        prediction = residual(prediction, target, mask, scale)
        target = prediction.new_zeros(()).expand_as(prediction)  # mse_loss takes less memory than square
    squares = mse_loss(prediction, target, reduction="none")
    totals = (squares if weight is None else squares * weight)[:, None].sum(WINDOW, True)
    return add_up(totals / divisor(counts, totals, reduction), reduction)


def divisor(counts: Tensor | int, like: Tensor, reduction: str) -> Tensor | int:
    """What divides a window's sum: its count, or 1 if it has none, times the batch size for a mean."""
    windows = max(like.shape[0], 1) if reduction == "mean" else 1
    if isinstance(counts, Tensor):
        return counts.to(like.dtype).masked_fill(counts == 0, 1) * windows
    return counts * windows


def add_up(shares: Tensor, reduction: str) -> Tensor:
    """The sum of shares that `divisor` has divided: for each window, or over the batch."""
    return shares.sum(WINDOW) if reduction == "none" else shares.sum()
