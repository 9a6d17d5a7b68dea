"""The whole objective, as a module."""

from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvloss_ref.loss.function import check_options, checked, objective, patch_length
from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.nodes import Inputs, Recipe
from cvloss_ref.loss.weights import checked_scale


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
        alpha: The weight α of the structural term L_cv, from 0 to 1. The default can harm a linear model
            on over 100 variables, so compare it with 0, which is plain MSE.
        patches: Cut the horizon into at most this many patches. With neither this nor ``patch_len``, 3.
        patch_len: The length of a patch, in steps.
        graph: Which patches of two variables are compared: ``"full"``, ``"sync"``, ``"async"`` or a graph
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
        return objective(*self._check(prediction, target, mask, weight))

    def terms(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, weight: Tensor | None = None
    ) -> Terms:
        """The objective with its two terms, each computed once. All three carry gradients."""
        inputs, recipe = self._check(prediction, target, mask, weight)
        cv = objective(inputs, recipe._replace(mse_factor=0.0, cv_factor=1.0))
        mse = objective(inputs, recipe._replace(mse_factor=1.0, cv_factor=0.0, graph="sync"))
        return Terms(cv.clone() if self.alpha == 1 else torch.lerp(mse, cv, self.alpha), mse, cv)

    def _check(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None, weight: Tensor | None
    ) -> tuple[Inputs, Recipe]:
        """The options are checked again, since a schedule or a framework may have changed them."""
        alpha, graph, norm, reduction = self.alpha, self.graph, self.norm, self.reduction
        _check_alpha(alpha)
        inputs = checked(prediction, target, mask, weight, self._buffers.get("scale"), reduction)
        check_options(self.patches, self.patch_len, graph, norm, reduction)
        length = patch_length(target.shape[1], self.patches, self.patch_len, graph)
        return inputs, Recipe(1.0 - alpha, alpha, length, graph, norm, reduction)

    def extra_repr(self) -> str:
        names = ("alpha", "patches", "patch_len", "graph", "norm", "reduction")
        shown = {name: vars(self).get(name) for name in names}
        return ", ".join(
            f"{name}={value!r}" for name, value in shown.items() if isinstance(value, str | Real)
        )


def _check_alpha(alpha: float) -> None:
    if isinstance(alpha, bool) or not isinstance(alpha, (float, Real)) or not 0 <= alpha <= 1:
        raise ValueError(f"alpha must be a number from 0 to 1, not {alpha!r}")
