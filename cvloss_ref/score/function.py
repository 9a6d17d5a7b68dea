"""The score's terms, from samples and their target."""

from typing import NamedTuple

from torch import Tensor

from cvloss_ref.loss import dense
from cvloss_ref.loss.checks import check_choice, check_inputs
from cvloss_ref.loss.function import check_options, patch_length
from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.nodes import observed_nodes, residual, to_nodes
from cvloss_ref.loss.weights import check_weight, with_mask
from cvloss_ref.score import norms
from cvloss_ref.score.kernel import PAIRINGS, score_gradient


class Options(NamedTuple):
    """The options that the function and the module share."""

    patches: int | None = None
    patch_len: int | None = None
    graph: str | Graph = "sync"
    pairing: str = "all"
    reduction: str = "mean"

    def check(self) -> None:
        """Refuse options that are wrong whatever the input."""
        check_options(self.patches, self.patch_len, self.graph, "l1", self.reduction)
        check_choice("pairing", self.pairing, PAIRINGS)


def cross_variable_score(
    samples: Tensor,
    target: Tensor,
    *,
    patches: int | None = None,
    patch_len: int | None = None,
    graph: str | Graph = "sync",
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    pairing: str = "all",
    reduction: str = "mean",
) -> Tensor:
    """The pair term alone: the CRPS of the difference between two variables, as a mean over the graph's edges.

    It is mean L_cv(X, y) − ½·mean L_cv(X, X') over samples X and pairs of different samples X, X'. If the samples
    are drawn independently, it is an unbiased estimate of a proper score. Lower is better. It cannot see what all
    variables have in common, so train with :class:`CvScore`, which adds the terms that do.

    A named graph costs a sort for each sample and each pair of samples. Memory does not grow with the number of
    pairs. Half precision is computed in float32. NaN or infinity at an observed position gives a score that is not
    finite.

    Args:
        samples: M ≥ 2 forecasts, ``[M, batch, T, D]``.
        target: The truth, ``[batch, T, D]``.
        patches: Cut the horizon into at most this many patches; 3 if neither this nor ``patch_len`` is given.
            Patches make no difference to the graph ``"sync"``.
        patch_len: The length of a patch, in steps.
        graph: Which differences are scored: ``"sync"`` those within a step, ``"async"`` those between patches,
            ``"full"`` both. Or ``Edges`` or ``SampledEdges``, whose edges all samples share. ``TopKEdges`` chooses
            from the samples' mean and the target, and a score that looks at the target to choose is not proper.
        mask: True or 1 where the target was observed, of the target's shape. A difference counts when both its
            values were observed. Other entries affect neither value nor gradient.
        weight: How much each value counts, broadcast to the target's shape. A difference counts the product of
            its two weights. The score stays proper as long as the weights do not depend on the target.
        pairing: ``"all"`` takes each of the M(M − 1)/2 pairs of samples. ``"halves"`` pairs the first half of the
            samples with the second, which is as unbiased, a little noisier, and costs O(M).
        reduction: ``"none"`` gives each window's mean over its own differences, or 0 if it has none.
            ``"mean"`` and ``"sum"`` reduce these over the batch.

    Raises:
        ValueError: For one sample, shapes that do not fit, and all that :func:`cross_variable_loss` refuses.
    """
    mask, weight = checked(samples, target, mask, weight)
    options = Options(patches, patch_len, graph, pairing, reduction)
    return weighted_score(samples, target, mask, weight, None, (0.0, 1.0, 0.0), options)


def checked(
    samples: Tensor, target: Tensor, mask: Tensor | None, weight: Tensor | None
) -> tuple[Tensor | None, Tensor | None]:
    """Refuse tensors that are not samples and their target. Returns a mask of booleans and weights that agree."""
    for name, tensor in (("samples", samples), ("target", target)):
        if not isinstance(tensor, Tensor):
            raise ValueError(
                f"{name} must be a tensor, not {type(tensor).__name__}: use torch.as_tensor, or torch.stack on a list"
            )
    if samples.ndim != 4 or samples.shape[1:] != target.shape:
        cure = "put the samples on the first axis with movedim, and slice or expand the rest to one shape"
        if samples.shape == target.shape:
            cure = "stack several draws of the model on a new first axis, or use CvLoss for a point forecast"
        raise ValueError(
            "expected samples [M, batch, horizon, variables] and a target [batch, horizon, variables], "
            f"not {tuple(samples.shape)} and {tuple(target.shape)}: {cure}"
        )
    if len(samples) < 2:
        raise ValueError(
            f"the score measures the spread between samples, so it needs at least 2, not {len(samples)}: "
            "draw more, or use CvLoss for a point forecast"
        )
    if isinstance(mask, Tensor) and mask.shape != target.shape:
        raise ValueError(
            f"mask has shape {tuple(mask.shape)}: give it the target's shape, {tuple(target.shape)}, "
            "since all samples share it"
        )
    mask = check_inputs(samples[0], target, mask, "mean")
    weight, mask = with_mask(check_weight(weight, samples, target), mask, target)
    return mask, weight


def weighted_score(
    samples: Tensor,
    target: Tensor,
    mask: Tensor | None,
    weight: Tensor | None,
    scale: Tensor | None,
    factors: tuple[norms.Factor, norms.Factor, norms.Factor],
    options: Options,
) -> Tensor:
    """The marginal, pair and total terms, each times its factor, for tensors that `checked` has passed."""
    options.check()
    (marginal, pair, total), graph = factors, options.graph
    count, batch, horizon, variables = samples.shape
    length = patch_length(horizon, options.patches, options.patch_len, graph)
    if graph == "sync" or not norms.is_used(pair):  # steps are not compared, so no short patch needs padding
        length = horizon
    observed = observed_nodes(target, mask, length)
    counted = observed if weight is None else to_nodes(weight, length)

    parts = []
    if norms.is_used(pair) and isinstance(graph, str):
        counts = dense.pair_counts(horizon, length, variables, None if mask is None else counted, graph)
        parts.append(norms.of_named_graph(graph, counted, counts, pair))
    elif norms.is_used(pair) and isinstance(graph, Graph):
        edges = graph(to_nodes(samples.detach().mean(0), length), to_nodes(target.detach(), length), observed)
        parts.append(norms.of_edges(edges[0], edges[1], counted, pair))
    if norms.is_used(marginal) or norms.is_used(total) or not parts:
        parts.append(norms.of_values_and_totals(counted, horizon * variables, marginal, total))

    def slopes(nodes: Tensor) -> Tensor:
        return parts[0](nodes) if len(parts) == 1 else parts[0](nodes).add_(parts[1](nodes))

    errors = to_nodes(residual(samples, target, mask, scale).flatten(0, 1), length).unflatten(
        0, (count, batch)
    )
    windows = (errors * score_gradient(errors.detach(), slopes, options.pairing)).sum((2, 3, 4)).mean(0)
    if options.reduction == "none":
        return windows
    return windows.sum() / max(batch, 1) if options.reduction == "mean" else windows.sum()
