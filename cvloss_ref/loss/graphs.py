"""Graphs given as a list of edges."""

from typing import Any

import torch
from torch import Tensor, nn

from cvloss_ref.loss.checks import check_choice, fixed_tensor
from cvloss_ref.loss.groups import GROUPS


class Graph(nn.Module):
    """A graph that lists its edges. Move it to the data's device, as any module, to save a copy a call."""

    def forward(
        self, prediction: Tensor, target: Tensor, observed: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """The edges ``[E, 2]`` and their weights, or None, for inputs cut into ``[batch, P, L, D]``.

        Patch p of variable d is node ``p * D + d``.
        """
        raise NotImplementedError


class Edges(Graph):
    """Your own edges, such as a road network. The loss is the weighted mean over them.

    Time grows with the number of edges times the batch. Memory does not. Weights are kept in float64, so call
    ``.float()`` before a move to a device that lacks it.

    Args:
        pairs: ``[E, 2]`` whole numbers, counted from 0. An edge has no direction, and one that is listed
            twice counts twice.
        weights: ``[E]`` fixed numbers, none negative. Only their ratios matter.
        between: ``"variables"``, or ``"nodes"``, where patch p of variable d is node ``p * D + d``.
        span: Which patches of two joined variables are compared: ``"full"``, ``"sync"`` or ``"async"``,
            as for the named graphs.
    """

    pairs: Tensor
    weights: Tensor | None

    def __init__(
        self, pairs: Any, weights: Any = None, *, between: str = "variables", span: str = "full"
    ) -> None:
        super().__init__()
        check_choice("between", between, ("variables", "nodes"))
        check_choice("span", span, GROUPS)
        if between == "nodes" and span != "full":
            raise ValueError("edges between nodes already name their patches: leave span out")
        pairs = _checked_pairs(pairs)
        self.between, self.span = between, span
        self._largest = int(pairs.max())
        # Two nodes belong to one variable just when D divides the distance between them.
        self._distances = tuple((pairs[:, 0] - pairs[:, 1]).abs().unique().tolist())
        self.register_buffer("pairs", pairs, persistent=False)
        weights = None if weights is None else _checked_weights(weights, len(pairs))
        self.register_buffer("weights", weights, persistent=False)

    @classmethod
    def from_adjacency(cls, matrix: Any, *, between: str = "variables", span: str = "full") -> "Edges":
        """Edges from a square matrix of weights. The diagonal is left out and the two directions add up."""
        matrix = fixed_tensor("the adjacency matrix", matrix, torch.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"the adjacency matrix must be square, not {tuple(matrix.shape)}")
        _check_weight_values(matrix.fill_diagonal_(0))
        upper = (matrix + matrix.T).triu(1)
        return cls(upper.nonzero(), upper[upper != 0], between=between, span=span)

    def forward(
        self, prediction: Tensor, target: Tensor, observed: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        _, patches, _, variables = prediction.shape
        self._check_fit(patches, variables)
        pairs = self.pairs.to(prediction.device)
        weights = None if self.weights is None else self.weights.to(prediction.device)
        if self.between == "nodes":
            return pairs, weights
        # Patch p at one end meets patch p + lag at the other: lag 0 is sync, and the rest are async.
        index = torch.arange(patches, device=prediction.device)
        lags = {"full": index, "sync": index[:1], "async": index[1:]}[self.span][:, None]
        ends = torch.stack([index + 0 * lags, (index + lags) % patches], -1).view(-1, 1, 2)
        return (ends * variables + pairs).view(-1, 2), None if weights is None else weights.repeat(len(ends))

    def _check_fit(self, patches: int, variables: int) -> None:
        size = variables if self.between == "variables" else patches * variables
        if self._largest >= size:
            raise ValueError(
                f"an edge ends at {self._largest}, but the input has {size} {self.between}: "
                f"number them from 0 to {size - 1}"
            )
        if self.span == "async" and patches == 1:
            raise ValueError("span='async' has no edges within one patch: use more patches, or span='sync'")
        if self.between == "nodes" and any(lag * variables in self._distances for lag in range(1, patches)):
            raise ValueError(
                f"an edge joins two patches of one variable (node = patch * {variables} + variable): "
                "remove it, since edges join different variables"
            )

    def extra_repr(self) -> str:
        return f"{len(self.pairs)} edges, between={self.between!r}, span={self.span!r}"


def _checked_pairs(pairs: Any) -> Tensor:
    pairs = fixed_tensor("pairs", pairs)
    if pairs.numel() == 0:
        raise ValueError("the graph has no edges: give at least one pair")
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(
            f"pairs must have the shape [edges, 2], not {tuple(pairs.shape)}: "
            "transpose an edge index, or use Edges.from_adjacency for a matrix"
        )
    if pairs.is_floating_point() or pairs.is_complex() or pairs.dtype == torch.bool:
        raise ValueError(f"pairs must hold whole numbers, not {pairs.dtype}: convert them to integers")
    pairs = pairs.long().contiguous()
    if (pairs < 0).any():
        raise ValueError(f"an edge ends at {int(pairs.min())}: number the ends from 0")
    loops = pairs[pairs[:, 0] == pairs[:, 1]]
    if len(loops):
        raise ValueError(f"the edge {loops[0].tolist()} joins an end to itself: remove it")
    return pairs


def _checked_weights(weights: Any, edges: int) -> Tensor:
    weights = fixed_tensor("weights", weights, torch.float64)
    if weights.shape != (edges,):
        raise ValueError(
            f"{edges} edges need {edges} weights, one each, not the shape {tuple(weights.shape)}"
        )
    _check_weight_values(weights)
    if not weights.any():
        raise ValueError("every weight is 0, so the graph has no edges: make at least one positive")
    return weights / weights.max()  # so that no choice of units overflows or vanishes in float32


def _check_weight_values(weights: Tensor) -> None:
    if not (weights.isfinite() & (weights >= 0)).all():
        raise ValueError("weights must be finite and not negative: use 0 where there is no edge")
