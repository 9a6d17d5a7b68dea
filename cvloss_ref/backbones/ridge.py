"""Ridge regression whose penalty is chosen by cross-validation over stretches of time."""

from typing import NamedTuple

import torch
from torch import Tensor

_STRETCHES = 4
_PENALTIES = (-6, 4, 21)  # powers of ten from and to, and their number, relative to the features' mean square


class Ridge(NamedTuple):
    """A regression on features that `whitening` has made uncorrelated, each with a mean square of 1.

    The least-squares forecast is `features @ whitening @ coefficients`. Ridge multiplies each row of the
    coefficients by its `shrinkage`.
    """

    whitening: Tensor  # [F, F]
    coefficients: Tensor  # [F, outputs]
    shrinkage: Tensor  # [F, 1], from 0 to 1

    @property
    def weights(self) -> Tensor:
        """The ridge solution, `[F, outputs]`."""
        return self.whitening @ (self.shrinkage * self.coefficients)


def ridge(features: Tensor, targets: Tensor) -> Ridge:
    """Regress `[rows, outputs]` on `[rows, F]`. Rows must be in order of time, as neighbours overlap."""
    stretches = zip(features.tensor_split(_STRETCHES), targets.tensor_split(_STRETCHES), strict=True)
    products = [(x.double().T @ torch.cat([x, y], 1).double() / len(features)).cpu() for x, y in stretches]
    grams, crosses = torch.stack(products).tensor_split([features.shape[1]], dim=-1)
    gram, cross = grams.sum(0), crosses.sum(0)
    penalties = gram.diagonal().mean().clamp(min=1e-12) * torch.logspace(*_PENALTIES, dtype=gram.dtype)

    # Each stretch's squared error under the solution from the others, less a part that no penalty changes.
    errors = torch.zeros_like(penalties)
    for held_gram, held_cross in zip(grams, crosses, strict=True):
        variances, axes = torch.linalg.eigh(gram - held_gram)
        rest, inverses = axes.T @ (cross - held_cross), 1 / (variances.clamp(min=0) + penalties[:, None])
        quadratic = (axes.T @ held_gram @ axes) * (rest @ rest.T)
        errors += (inverses @ quadratic * inverses).sum(1) - 2 * inverses @ (axes.T @ held_cross * rest).sum(
            1
        )

    variances, axes = torch.linalg.eigh(gram)
    variances = variances.clamp(min=0)
    whitening = axes * variances.sqrt() / (variances + penalties[0] / 10)  # 0 along an axis with no variance
    shrinkage = variances / (variances + penalties[errors.argmin()])
    return Ridge(*(x.to(features).contiguous() for x in (whitening, whitening.T @ cross, shrinkage[:, None])))
