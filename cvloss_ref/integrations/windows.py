"""What the adapters share: a framework's weights also say how much one window counts against another."""

from torch import Tensor

from cvloss_ref.loss import CvLoss


def weighted_sum(criterion: CvLoss, prediction: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The sum over windows of each one's objective times its total weight. `criterion` must not reduce.

    CvLoss divides a window by its own weights, so without this a weight on a whole window would cancel.
    """
    weight = weight.expand_as(target)
    if ((weight == 0) | (weight == 1)).all():  # a mask gives the same, sooner
        each = criterion.terms(prediction, target, mask=weight).total
    else:
        each = criterion.terms(prediction, target, weight=weight).total
    return (each * weight.sum((1, 2), dtype=each.dtype)).sum()
