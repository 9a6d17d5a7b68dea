"""The edges on which a batch's forecast gets the correlation most wrong."""

import torch
from torch import Tensor

from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.groups import edge_count
from cvloss_ref.loss.nodes import by_node
from cvloss_ref.options import integer

_BLOCK = 1 << 20  # entries of the correlation matrices held at once


class TopKEdges(Graph):
    """The ``k`` edges of the full graph whose predicted and true correlation differ most in this batch.

    We know the paper's variant only from a summary, so this is our reading. Two nodes' correlation is taken
    over the batch's windows and the positions in a patch. A missing value stands at its node's mean, and a
    constant node has correlation 0. Weights above 0 play no part in the choice, which carries no gradient and
    depends on the whole batch. It looks
    at every edge, so it takes time in N² and is slower than the exact ``"full"`` graph.

    Args:
        k: How many edges to keep. A graph with no more than that is used whole.
    """

    def __init__(self, k: int = 1000) -> None:
        super().__init__()
        self.k = integer("k", k)

    def forward(self, prediction: Tensor, target: Tensor, observed: Tensor | None) -> tuple[Tensor, None]:
        _, patches, _, variables = prediction.shape
        size, keep = patches * variables, min(self.k, edge_count("full", patches, variables))
        predicted, true = _unit_rows(prediction, observed), _unit_rows(target, observed)
        node = torch.arange(size, device=prediction.device)
        step = max(1, _BLOCK // size)
        scores, places = [], []
        for start in range(0, size, step):
            rows = slice(start, start + step)
            with torch.autocast(prediction.device.type, enabled=False):
                wrong = predicted[rows] @ predicted[start:].T - true[rows] @ true[start:].T
            first, second = node[rows, None], node[start:]
            no_edge = (first >= second) | (first % variables == second % variables)
            wrong = wrong.abs_().nan_to_num_().masked_fill_(no_edge, -1.0)
            best = wrong.flatten().topk(min(keep, wrong.numel()))
            scores.append(best.values)
            places.append(torch.stack([best.indices // len(second), best.indices % len(second)], 1) + start)
        return torch.cat(places)[torch.cat(scores).topk(keep).indices], None

    def extra_repr(self) -> str:
        return f"k={self.k}"


def _unit_rows(nodes: Tensor, observed: Tensor | None) -> Tensor:
    """Each node's values, centred and scaled so that the product of two rows is their correlation."""
    rows = by_node(nodes).to(torch.promote_types(nodes.dtype, torch.float32))
    if observed is not None:
        rows = torch.where(by_node(observed.expand_as(nodes)), rows, torch.nan)
    for _ in range(2):  # the second pass takes away the first one's rounding, so a constant row is all zero
        rows = rows - rows.nanmean(1, keepdim=True)
    rows = rows.nan_to_num()
    return rows / rows.norm(dim=1, keepdim=True).clamp(min=torch.finfo(rows.dtype).tiny)
