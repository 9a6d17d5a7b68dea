"""The structural term, from a forecast and its target."""

from torch import Tensor

from cvloss_ref.loss import dense, sparse
from cvloss_ref.loss.checks import check_choice, check_inputs
from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.groups import GROUPS, WINDOW
from cvloss_ref.loss.nodes import observed_nodes, residual, to_nodes
from cvloss_ref.loss.weights import check_weight, with_mask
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
    are evaluated exactly, over every edge, in O(N log N) time and O(N) memory for N = PD nodes. Half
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
            were observed. What stands elsewhere reaches neither value nor gradient.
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
    mask = check_inputs(prediction, target, mask, reduction)
    weight, mask = with_mask(check_weight(weight, prediction, target), mask, target)
    return structural_term(
        prediction, target, mask, weight, None, 1.0, patches, patch_len, graph, norm, reduction
    )


def structural_term(
    prediction: Tensor,
    target: Tensor,
    mask: Tensor | None,
    weight: Tensor | None,
    scale: Tensor | None,
    factor: float,
    patches: int | None,
    patch_len: int | None,
    graph: str | Graph,
    norm: str,
    reduction: str,
) -> Tensor:
    """`factor` times the structural term, for checked tensors, and a mask and weights that agree."""
    check_options(patches, patch_len, graph, norm, reduction)
    _, horizon, variables = prediction.shape
    length = patch_length(horizon, patches, patch_len, graph)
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


def divisor(counts: Tensor | int, like: Tensor, reduction: str) -> Tensor | int:
    """What divides a window's sum: its count, or 1 if it has none, times the batch size for a mean."""
    windows = max(like.shape[0], 1) if reduction == "mean" else 1
    if isinstance(counts, Tensor):
        return counts.to(like.dtype).masked_fill(counts == 0, 1) * windows
    return counts * windows


def add_up(shares: Tensor, reduction: str) -> Tensor:
    """The sum of shares that `divisor` has divided: for each window, or over the batch."""
    return shares.sum(WINDOW) if reduction == "none" else shares.sum()


def patch_length(horizon: int, patches: int | None, patch_len: int | None, graph: str | Graph) -> int:
    """The length of a patch, for options that `check_options` has passed."""
    count = DEFAULT_PATCHES if patches is None else int(patches)
    length = (horizon + count - 1) // count if patch_len is None else int(patch_len)
    if length > horizon:
        raise ValueError(f"patch_len={patch_len} is longer than the horizon: use at most {horizon}")
    if graph == "async" and length == horizon:
        raise ValueError("graph='async' has no edges within one patch: use more patches, or graph='sync'")
    return length
