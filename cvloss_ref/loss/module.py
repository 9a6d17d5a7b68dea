"""The whole objective, as a module."""

from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from cvloss_ref.loss.checks import check_inputs
from cvloss_ref.loss.function import add_up, check_options, divisor, structural_term
from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.groups import WINDOW
from cvloss_ref.loss.nodes import residual, widen
from cvloss_ref.loss.weights import check_weight, checked_scale, scale_for, with_mask


class Terms(NamedTuple):
    """The objective and its two terms, before their weights."""

    total: Tensor
    mse: Tensor
    cv: Tensor


class CvLoss(nn.Module):
    """The objective (1 − α)·MSE + α·L_cv, for a forecast and a target of shape ``[batch, T, D]``.

    MSE has degree 2 in the data's units and L_cv degree 1, so use it on standardised data, or give
    ``scale``. With a mask or weights, each window's MSE is the weighted mean over its own observed values.

    Args:
        alpha: The weight α of the structural term, from 0 to 1.
        patches: Cut the horizon into at most this many patches. With neither this nor ``patch_len``, 3.
        patch_len: The length of a patch, in steps.
        graph: Which nodes of different variables are joined: ``"full"``, ``"sync"``, ``"async"`` or a graph
            object, as for :func:`cross_variable_loss`.
        norm: ``"l1"`` for absolute differences, ``"l2"`` for squared ones.
        reduction: ``"mean"`` or ``"sum"`` over the batch, or ``"none"`` for each window's value.
        scale: One positive number for each variable, such as its standard deviation in the training rows.
            It divides the residual in both terms, for models that forecast in raw units. It is a buffer.
    """

    scale: Tensor | None

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        patches: int | None = None,
        patch_len: int | None = None,
        graph: str | Graph = "full",
        norm: str = "l1",
        reduction: str = "mean",
        scale: Any = None,
    ) -> None:
        super().__init__()
        _check_alpha(alpha)
        check_options(patches, patch_len, graph, norm, reduction)
        self.alpha = float(alpha)
        self.patches = None if patches is None else int(patches)
        self.patch_len = None if patch_len is None else int(patch_len)
        self.norm, self.reduction = norm, reduction
        self.register_buffer("scale", None if scale is None else checked_scale(scale))
        # An exported module has a `graph` of its own, so a graph object is a child under another name.
        self.graph: str | Graph
        vars(self)["graph"] = graph
        if isinstance(graph, Graph):
            self.edges = graph

    def forward(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> Tensor:
        """The objective. ``mask`` is true or 1 where the target was observed.

        ``weight`` is broadcast to the target's shape. A value counts its weight in the MSE, and a pair counts
        the product of its two in L_cv, as for :func:`cross_variable_loss`.
        """
        mse, weighted = self._both(prediction, target, mask, weight, self.alpha)
        return weighted if self.alpha == 1 else torch.add(weighted, mse, alpha=1 - self.alpha)

    def terms(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> Terms:
        """The objective with its two terms, each computed once. All three carry gradients."""
        mse, cv = self._both(prediction, target, mask, weight, 1.0)
        return Terms(cv.clone() if self.alpha == 1 else torch.lerp(mse, cv, self.alpha), mse, cv)

    def _both(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None, weight: Tensor | None, factor: float
    ) -> tuple[Tensor, Tensor]:
        """MSE, and `factor` times the structural term."""
        _check_alpha(self.alpha)
        mask = check_inputs(prediction, target, mask, self.reduction)
        weight, mask = with_mask(check_weight(weight, prediction, target), mask, target)
        inputs = prediction, target, mask, weight, scale_for(getattr(self, "scale", None), prediction, target)
        options = self.patches, self.patch_len, self.graph, self.norm, self.reduction
        weighted = structural_term(*inputs, factor, *options)
        return _mse(*inputs, self.reduction), weighted

    def extra_repr(self) -> str:
        names = ("alpha", "patches", "patch_len", "graph", "norm", "reduction")
        shown = {name: vars(self).get(name) for name in names}
        return ", ".join(
            f"{name}={value!r}" for name, value in shown.items() if isinstance(value, str | Real)
        )


def _check_alpha(alpha: float) -> None:
    if isinstance(alpha, bool) or not isinstance(alpha, (float, Real)) or not 0 <= alpha <= 1:
        raise ValueError(f"alpha must be a number from 0 to 1, not {alpha!r}")


def _mse(
    prediction: Tensor,
    target: Tensor,
    mask: Tensor | None,
    weight: Tensor | None,
    scale: Tensor | None,
    reduction: str,
) -> Tensor:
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
