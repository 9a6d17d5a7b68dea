"""The gradients of the three norms behind the score, for the residuals of several samples at once.

`nodes` is `[samples, batch, P, L, D]`, and 0 wherever the target was not observed. `counted` is None, or says for
`[batch, P, L, D]` which values were observed, or what each weighs. Each gradient is that of a window's own mean.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from cvloss_ref.loss import dense, sparse
from cvloss_ref.loss.groups import WINDOW
from cvloss_ref.loss.stepwise import divisor

Slopes = Callable[[Tensor], Tensor]
Factor = float | Tensor


def of_named_graph(graph: str, counted: Tensor | None, counts: Tensor | int, factor: Factor) -> Slopes:
    """`factor` times the gradient of L_cv, for windows with so many pairs of values."""
    plain = 1.0 if isinstance(factor, Tensor) else factor

    def slopes(nodes: Tensor) -> Tensor:
        ranks = dense.absolute_slopes(nodes, counted, graph, plain, divisor(counts, nodes, "none"))
        return ranks.mul_(factor) if isinstance(factor, Tensor) else ranks

    return slopes


def of_edges(pairs: Tensor, weights: Tensor | None, counted: Tensor | None, factor: Factor) -> Slopes:
    """`factor` times the gradient of L_cv on a list of edges."""

    def slopes(nodes: Tensor) -> Tensor:
        parts = [sparse.edge_slopes(sample, counted, pairs, weights) for sample in nodes]
        return torch.stack([part * (factor / divisor(counts, part, "none")) for part, counts in parts])

    return slopes


def of_values_and_totals(counted: Tensor | None, values: int, marginal: Factor, total: Factor) -> Slopes:
    """The gradient of marginal·(the mean of |e|) + total·(the mean over steps of |the mean over variables of e|).

    A step counts as much as its values do together. `values` is a window's size, used if all of them count alike.
    """

    def slopes(nodes: Tensor) -> Tensor:
        share: Factor = 1 / values
        if counted is not None:
            share = counted / divisor(counted.sum(WINDOW, True), nodes, "none")
        result = nodes.sign().mul_(marginal if counted is not None else marginal * share)
        if is_used(total):
            weighted = nodes if counted is None or counted.dtype == torch.bool else nodes * counted
            result.add_(weighted.sum(-1, True).sign() * (total if counted is not None else total * share))
        return result if counted is None else result.mul_(share)

    return slopes


def is_used(factor: Factor) -> bool:
    """Whether a term has to be computed. A tensor's value is not read, since that would wait for its device."""
    return isinstance(factor, Tensor) or factor != 0
