"""How well a forecast recovers the correlations between variables."""

import torch
from torch import Tensor

from cvloss_ref.data import Windows
from cvloss_ref.study.scoring import Predict, forecasts


def _correlations(values: Tensor, mask: Tensor | None) -> Tensor:
    """Pearson's correlation of each pair over the steps at which both were observed, `[..., D, D]`.

    It is 0 where one of the two stays constant.
    """
    if mask is None:
        shifted = values - values[..., :1, :]
        unit = torch.nn.functional.normalize(shifted - shifted.mean(-2, keepdim=True), dim=-2, eps=1e-6)
        return unit.mT @ unit
    seen, x = mask.double(), torch.where(mask, values.double(), 0.0)
    steps, sums = (seen.mT @ seen).clamp(min=1), x.mT @ seen
    length = (x.square().mT @ seen - sums.square() / steps).clamp(min=1e-12).sqrt()
    varies = (length > 2e-6) & (length.mT > 2e-6)
    return torch.where(varies, (x.mT @ x - sums * sums.mT / steps) / (length * length.mT), 0.0)


@torch.no_grad()
def structure_errors(predict: Predict, windows: Windows, batch_size: int = 256) -> dict[str, Tensor]:
    """For each pair of variables, the mean over windows of the error in their forecast correlation.

    `signed` compares the correlations, and `absolute` only their sizes, as the paper does. Each is
    `[..., pairs]`, in the order of `numpy.triu_indices(D, 1)`. A window counts for a pair if both were observed
    at two of its steps or more.
    """
    signed = absolute = count = torch.zeros((), dtype=torch.float64, device=windows.target.device)
    for forecast, batch in forecasts(predict, windows, batch_size):
        found, true = (_correlations(values, batch.mask) for values in (forecast.values, batch.target))
        seen = None if batch.mask is None else batch.mask.double()
        count = count + (len(true) if seen is None else (seen.mT @ seen >= 2).sum(0))
        signed = signed + (found - true).abs().sum(-3, dtype=torch.float64)
        absolute = absolute + (found.abs() - true.abs()).abs().sum(-3, dtype=torch.float64)
    rows, columns = torch.triu_indices(signed.shape[-1], signed.shape[-1], offset=1)
    return {
        name: (total / count).cpu()[..., rows, columns]
        for name, total in (("signed", signed), ("absolute", absolute))
    }
