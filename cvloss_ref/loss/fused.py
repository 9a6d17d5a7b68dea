"""The objective of a named graph from one kernel, which leaves the gradient behind for the backward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from cvloss_ref.loss import stepwise
from cvloss_ref.loss.modes import is_eager, is_last_backward
from cvloss_ref.loss.nodes import Inputs, Recipe, widen
from cvloss_ref.loss.ranks import on_device
from cvloss_ref.loss.weights import check_weight

_PLAIN = Tensor, nn.Parameter


def objective(inputs: Inputs, recipe: Recipe) -> Tensor | None:
    """None where no kernel can take the call."""
    if not (is_eager() and isinstance(recipe.graph, str)):
        return None
    prediction, target, mask, weight, scale = inputs
    device, training = target.device, torch.is_grad_enabled()
    for tensor in inputs:  # a kernel reads them through their addresses, and autograd keeps them
        if tensor is not None and (
            type(tensor) not in _PLAIN
            or tensor.device != device
            or tensor.layout is not torch.strided
            or tensor.is_neg()
            or (training and tensor.is_inference())
        ):
            return None
    if not target.numel() or (scale is not None and scale.requires_grad):
        return None
    # A kernel checks float32 weights as it reads them, and multiplies them in float64, where they cannot overflow.
    single = prediction.dtype is target.dtype is torch.float32
    if not single or (weight is not None and weight.dtype is not torch.float32):
        prediction, target = widen(prediction, target), widen(target, prediction)
        inputs = Inputs(prediction, target, mask, check_weight(weight, prediction, target), scale)
    wanted = training and (prediction.requires_grad or target.requires_grad)
    found = on_device(device, "objective", inputs, recipe, wanted)
    if found is None:
        return None
    return _attach(prediction, target, (found, inputs, recipe)) if wanted else found[0]


class _Attach(torch.autograd.Function):
    """Gives a value the gradient that was computed with it."""

    @staticmethod
    def forward(ctx: Any, prediction: Tensor, target: Tensor, found: tuple[Any, ...]) -> Tensor:
        (value, gradient), inputs, recipe = found
        ctx.recipe, curved = recipe, recipe.mse_factor or recipe.norm == "l2"
        ctx.save_for_backward(gradient, *(inputs if curved else ()))
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        gradient, *inputs = ctx.saved_tensors
        if not torch.is_grad_enabled() and is_last_backward(upstream):
            if upstream.ndim or not upstream.is_cpu or upstream.item() != 1:
                gradient.mul_(upstream[:, None, None] if upstream.ndim else upstream)
        elif inputs and torch.is_grad_enabled():
            return *_with_graph(Inputs(*inputs), ctx.recipe, upstream), None
        else:
            gradient = gradient * upstream[..., None, None]
        return gradient, -gradient if ctx.needs_input_grad[1] else None, None


# `Function.apply` only prepares for transforms, which never reach this module, and costs a tenth of a small call.
_attach = super(torch.autograd.Function, _Attach).apply  # type: ignore[misc]


def _with_graph(inputs: Inputs, recipe: Recipe, upstream: Tensor) -> tuple[Tensor, Tensor]:
    """Gradients that can be differentiated again."""
    error = inputs.prediction - inputs.target
    value = stepwise.objective(inputs._replace(prediction=error, target=torch.zeros_like(error)), recipe)
    (gradient,) = torch.autograd.grad(value, error, upstream, create_graph=True)
    return gradient, -gradient
