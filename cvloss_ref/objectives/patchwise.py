"""The patch-wise structural loss (Kudrat et al., 2025): correlation, spread and level, patch by patch."""

import torch
from torch import Tensor
from torch.func import grad_and_value
from torch.linalg import vector_norm

from cvloss_ref.objectives.base import Context, Objective, residual, window_mean
from cvloss_ref.objectives.common import no_autocast, target_chunks
from cvloss_ref.options import integer, number

_EPS = 1e-5


class PatchwiseStructural(Objective):
    """MSE + α·(w₁·correlation + w₂·spread + w₃·level), on patches of one variable that overlap by half.

    The terms are one less the correlation, the KL divergence between the softmaxed patches, and the
    absolute gap between their means. As in the authors' code, each weight is the norm of the terms' mean
    gradient over the norm of its own, both by the output layer's weights; w₃ is also scaled by how alike
    forecast and target already are. The weights have no gradient. α is its paper's λ, and may exceed 1.

    A patch is half the main period long, at most `max_patch_len`. The published code finds the period in
    each batch. Here `fit` finds it once, from all training targets, so that shapes are fixed. Ours
    also stays finite where theirs does not: on a flat forecast, a term with no gradient, or a period below
    4. The published loss has no mask. Here each statistic is over a patch's observed values.

    Each call needs `head`, the input of the model's last linear layer, `[batch, D, F]`. If the model then
    scales each variable's forecast back, multiply `head` by that scale.
    """

    uses_head = True
    fitted_buffers = ("steps", "places")
    alpha: Tensor
    steps: Tensor  # [T], the steps of the horizon
    places: Tensor  # [patches, patch length], the step at each place in a patch

    def __init__(self, alpha: float = 3.0, max_patch_len: int = 24) -> None:
        super().__init__()
        self.max_patch_len = integer("max_patch_len", max_patch_len, low=2)
        self.register_buffer("alpha", torch.tensor(number("alpha", alpha, zero=True)))

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        if target.shape[-2] < 2:
            raise ValueError("the patch-wise structural loss needs a horizon of at least 2")

    def prepare(self, context: Context) -> None:
        self.check(context.windows.target)
        horizon = context.windows.target.shape[1]
        amplitudes = [torch.fft.rfft(chunk).abs().sum((0, 1)) for chunk in target_chunks(context.windows)]
        period = horizon // (int(torch.stack(amplitudes).sum(0)[1:].argmax()) + 1)
        length = min(max(period // 2, 2), self.max_patch_len)
        self.steps = torch.arange(horizon, device=context.windows.target.device)
        self.places = _cut(self.steps, length).clone(memory_format=torch.contiguous_format)

    def forward(
        self, prediction: Tensor, target: Tensor, mask: Tensor | None = None, head: Tensor | None = None
    ) -> Tensor:
        self.require_fit()
        error = residual(prediction, target, mask)
        self.require_size("horizon", len(self.steps), error.shape[1])
        if head is None or head.shape[:-1] != (len(error), error.shape[2]):
            raise ValueError(
                "the patch-wise structural loss weighs its terms by the model's last linear layer: "
                "pass that layer's input as head=, with the shape [batch, variables, features]"
            )
        forecast, truth = prediction.to(error.dtype).mT, target.to(error.dtype).mT
        seen = None if mask is None else mask.mT
        if seen is not None:
            forecast, truth = torch.where(seen, forecast, 0.0), torch.where(seen, truth, 0.0)
        length = self.places.shape[-1]
        patches = _cut(forecast, length)
        fixed = patches.detach().contiguous()
        others = _cut(truth, length).contiguous(), None if seen is None else _cut(seen, length)
        terms = [grad_and_value(term)(fixed, *others) for term in (_correlation, _spread, _level)]
        slopes, values = zip(*terms, strict=True)

        with torch.no_grad(), no_autocast(error):
            features = head.to(error.dtype).flatten(0, 1)
            by_place = torch.stack([slope.flatten(0, 1).flatten(1).mT @ features for slope in slopes])
            by_step = self.places.flatten() == self.steps[:, None]
            by_weight = by_step.to(error) @ by_place
            norms = vector_norm(by_weight, dim=(1, 2))
            first, second, third = torch.where(norms > 0, vector_norm(by_weight.mean(0)) / norms, 0.0)
            weights = [self.alpha * w for w in (first, second, third * _likeness(forecast, truth, seen))]
            value = sum(w * v for w, v in zip(weights, values, strict=True))
            slope = sum(w * s for w, s in zip(weights, slopes, strict=True))
        # The last term is 0. It hands the slopes found above to the backward pass, which need not redo them.
        return window_mean(error * error, mask) + value + ((patches - fixed) * slope).sum()


def _cut(series: Tensor, length: int) -> Tensor:
    return series.unfold(-1, length, length // 2)


def _mean(values: Tensor, seen: Tensor | None) -> Tensor:
    """The mean of the observed values along the last axis."""
    return values.mean(-1) if seen is None else (values * seen).sum(-1) / seen.sum(-1).clamp(min=1)


def _average(values: Tensor, seen: Tensor | None) -> Tensor:
    """The mean over windows of each window's mean over the patches that hold an observed value."""
    return values.mean() if seen is None else window_mean(values * seen.any(-1), seen.any(-1))


def _moments(forecast: Tensor, truth: Tensor, seen: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """The correlation and the two standard deviations, along the last axis."""
    x, y = (values - _mean(values, seen)[..., None] for values in (forecast, truth))
    root = x.shape[-1] ** 0.5 if seen is None else seen.sum(-1).clamp(min=1).to(x.dtype).sqrt()
    if seen is not None:
        x, y = x * seen, y * seen
    # Unlike the root of a variance, a norm has a finite gradient at 0.
    x_std, y_std = vector_norm(x, dim=-1) / root, vector_norm(y, dim=-1) / root
    return (_mean(x * y, seen) + _EPS) / (x_std * y_std + _EPS), x_std, y_std


def _correlation(forecast: Tensor, truth: Tensor, seen: Tensor | None) -> Tensor:
    return _average(1 - _moments(forecast, truth, seen)[0], seen)


def _spread(forecast: Tensor, truth: Tensor, seen: Tensor | None) -> Tensor:
    if seen is not None:
        forecast, truth = torch.where(seen, forecast, -1e30), torch.where(seen, truth, -1e30)
    log_truth = truth.log_softmax(-1)
    return _average((log_truth.exp() * (log_truth - forecast.log_softmax(-1))).sum(-1), seen)


def _level(forecast: Tensor, truth: Tensor, seen: Tensor | None) -> Tensor:
    return _average(_mean(forecast - truth, seen).abs(), seen)


def _likeness(forecast: Tensor, truth: Tensor, seen: Tensor | None) -> Tensor:
    """How alike forecast and target are in shape and spread over the whole horizon, from 0 to 1."""
    seen = None if seen is None else seen[:, :, None]
    correlation, x_std, y_std = _moments(forecast[:, :, None], truth[:, :, None], seen)
    return _average((1 + correlation) / 2 * (2 * x_std * y_std + _EPS) / (x_std**2 + y_std**2 + _EPS), seen)
