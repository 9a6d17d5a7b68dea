"""The structural term, from a forecast and its target."""

from torch import Tensor

from cvloss_ref.loss import fused, stepwise
from cvloss_ref.loss.checks import check_choice, check_inputs
from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.groups import GROUPS
from cvloss_ref.loss.nodes import Inputs, Recipe
from cvloss_ref.loss.weights import check_weight_shape, scale_for
from cvloss_ref.options import integer

DEFAULT_PATCHES = 3


def cross_variable_loss(
    prediction: Tensor,
    target: Tensor,
    *,
    patches: int | None = None,
    patch_len: int | None = None,
    graph: str | Graph = "full",
    norm: str = "l1",
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The structural term alone: the mean difference between the residuals at the two ends of an edge.

    The horizon is cut into P patches, and each patch of each of the D variables is a node. The named graphs
    are evaluated exactly, over every edge, by sorting the N = PD nodes, in O(N) memory. Half
    precision is computed in float32. NaN or infinity at an observed position gives a loss that is not finite.

    Args:
        prediction: The forecast, ``[batch, T, D]``.
        target: The truth, of the same shape.
        patches: Cut the horizon into at most this many patches, of length ``ceil(T / patches)``.
            With neither this nor ``patch_len``, 3.
        patch_len: The length of a patch. A short last patch compares only the positions that it has.
        graph: Which nodes of different variables are joined: ``"sync"`` those in the same patch, ``"async"``
            those in different patches, ``"full"`` both. Or ``Edges``, ``SampledEdges`` or ``TopKEdges``.
        norm: ``"l1"`` for absolute differences, ``"l2"`` for squared ones, with no root.
        mask: True or 1 where the target was observed, of the same shape. A pair of values counts when both
            were observed. Other entries affect neither value nor gradient.
        weight: How much each value counts: finite, not negative, and broadcast to the target's shape, so
            ``[T, 1]`` weights the steps and ``[D]`` the variables. A pair counts the product of its two
            weights, and each window is divided by its own sum of those. So a weight of 0 is a mask, and only
            ratios within a window matter. It takes no gradient.
        reduction: ``"none"`` gives each window's mean over its own pairs of values, or 0 if it has none.
            ``"mean"`` and ``"sum"`` reduce these over the batch.

    Raises:
        ValueError: For unequal shapes, one variable, a graph with no edges, a patch longer than the horizon,
            a mask of weights, a negative weight, or an unknown option.
    """
    inputs = checked(prediction, target, mask, weight, None, reduction)
    check_options(patches, patch_len, graph, norm, reduction)
    length = patch_length(target.shape[1], patches, patch_len, graph)
    return objective(inputs, Recipe(0.0, 1.0, length, graph, norm, reduction))


def objective(inputs: Inputs, recipe: Recipe) -> Tensor:
    """In one kernel where that can be done, and otherwise step by step."""
    value = fused.objective(inputs, recipe)
    return stepwise.objective(inputs, recipe) if value is None else value


def checked(
    prediction: Tensor,
    target: Tensor,
    mask: Tensor | None,
    weight: Tensor | None,
    scale: Tensor | None,
    reduction: str,
) -> Inputs:
    """The tensors of a call, or a refusal. The weights' values are checked where they are first read."""
    mask = check_inputs(prediction, target, mask, reduction)
    if weight is not None:
        check_weight_shape(weight, target)
    return Inputs(
        prediction,
        target,
        mask,
        weight,
        scale_for(scale, prediction, target),
    )


def check_options(
    patches: int | None, patch_len: int | None, graph: str | Graph, norm: str, reduction: str
) -> None:
    """Refuse options that are wrong whatever the input."""
    if patches is not None and patch_len is not None:
        raise ValueError("give patches or patch_len, not both")
    if patches is not None:
        integer("patches", patches)
    if patch_len is not None:
        integer("patch_len", patch_len)
    if not isinstance(graph, Graph):
        if not isinstance(graph, str):
            raise ValueError(f"graph must be a name or a graph object, not {type(graph).__name__}: see Edges")
        check_choice("graph", graph, GROUPS)
    check_choice("norm", norm, ("l1", "l2"))
    check_choice("reduction", reduction, ("mean", "sum", "none"))


def patch_length(horizon: int, patches: int | None, patch_len: int | None, graph: str | Graph) -> int:
    """The length of a patch, for options that `check_options` has passed."""
    count = DEFAULT_PATCHES if patches is None else int(patches)
    length = (horizon + count - 1) // count if patch_len is None else int(patch_len)
    if length > horizon:
        raise ValueError(f"patch_len={patch_len} is longer than the horizon: use at most {horizon}")
    if graph == "async" and length == horizon:
        raise ValueError("graph='async' has no edges within one patch: use more patches, or graph='sync'")
    return length
