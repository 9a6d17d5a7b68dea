"""Signed ranks in plain torch, for any device."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from cvloss_ref.loss.groups import GROUPS

_LEAST_CHUNK = 1 << 20  # values
_CHUNKS = 16  # sorting takes many times its input in memory, so a large batch goes a part at a time


def signed_ranks(nodes: Tensor, graph: str, scale: float = 1.0, weights: Tensor | None = None) -> Tensor:
    """Sort each group, then look each value up in it."""
    nodes = nodes.detach()
    ranks = torch.zeros_like(nodes)
    step = max(1, len(nodes) // _CHUNKS, _LEAST_CHUNK // nodes[0].numel())
    for start in range(0, len(nodes), step):
        part = slice(start, start + step)
        if weights is None:
            _add_groups(ranks[part], graph, _within_rows, nodes[part])
        else:  # one group's ranks are taken from another's, and may leave few digits
            fine = weights[part].to(weights.dtype if weights.is_mps else torch.float64)
            fine = fine.masked_fill(nodes[part].isnan(), 0)
            ranks[part] = _add_groups(torch.zeros_like(fine), graph, _weigh_rows, nodes[part], fine) * fine
    return ranks.mul_(scale)


def _add_groups(out: Tensor, graph: str, rank: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    for axes, sign in GROUPS[graph]:
        last = tuple(range(-len(axes), 0))
        groups = out.movedim(axes, last)
        rows = (tensor.movedim(axes, last).flatten(last[0]).contiguous() for tensor in inputs)
        groups.add_(rank(*rows).view(groups.shape), alpha=sign)
    return out


def _weigh_rows(rows: Tensor, weights: Tensor) -> Tensor:
    rows = rows.masked_fill(rows.isnan(), torch.inf)
    ordered, order = rows.sort()
    running = pad(weights.gather(-1, order).cumsum(-1), (1, 0))
    smaller = running.gather(-1, torch.searchsorted(ordered, rows))
    return smaller - (running[..., -1:] - running.gather(-1, torch.searchsorted(ordered, rows, right=True)))


def _within_rows(rows: Tensor) -> Tensor:
    absent = rows.isnan()
    present = rows.shape[-1] - absent.sum(-1, keepdim=True, dtype=torch.int32)
    rows = rows.masked_fill(absent, torch.inf)
    ordered = rows.sort().values
    smaller = torch.searchsorted(ordered, rows, out_int32=True)
    larger = (present - torch.searchsorted(ordered, rows, right=True, out_int32=True)).clamp_(min=0)
    return (smaller - larger).masked_fill_(absent, 0)


def objective(*_: object) -> None:
    """This form has no kernel for the whole objective."""
