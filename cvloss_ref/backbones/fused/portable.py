"""The fused operations in plain torch. This is their definition, and it serves wherever no kernel does."""

import torch
from torch import Tensor
from torch.nn.functional import gelu


def drop(x: Tensor, keep: Tensor, factor: float) -> Tensor:
    """`x` times `factor` where `keep` is true, and 0 elsewhere."""
    return (x * (keep * factor)).to(x.dtype)


def cut_weakest(products: Tensor, count: int) -> Tensor:
    """The GELU of `products`, with the `count` smallest of each row, and any that tie with them, set to 0."""
    scores = gelu(products)
    if not count:
        return scores
    weakest = scores.detach().topk(count, largest=False, sorted=False).values
    return scores * (scores > weakest.amax(-1, keepdim=True))


def diagonal_stays(products: Tensor, count: int) -> Tensor:
    """Whether `cut_weakest` would leave each row's element on the diagonal."""
    scores = gelu(products)
    return (scores < scores.diagonal(dim1=-2, dim2=-1)[..., None]).sum(-1, dtype=torch.int32) >= count


def edge_weights(scores: Tensor, chosen: Tensor, keep: Tensor | None, factor: float, patches: int) -> Tensor:
    """TimeFilter's weights: zero the scores of unchosen kinds of edge, softmax, drop, and make rows sum to 1.

    `scores` is `[..., tokens, tokens]`, with each variable's `patches` tokens side by side. `chosen` is
    `[..., tokens, 3]`, and says for each row whether it keeps its edges to the same patch of another variable, to
    another patch of the same variable, and the rest. A token's edge to itself always stays.
    """
    token = torch.arange(scores.shape[-1], device=scores.device)
    variable, patch = token // patches, token % patches
    same_variable, same_patch = variable[:, None] == variable, patch[:, None] == patch
    across, along, rest = chosen.chunk(3, dim=-1)
    stay = torch.where(same_variable, along | same_patch, torch.where(same_patch, across, rest))
    weights = (scores * stay).softmax(-1)
    if keep is not None:
        weights = drop(weights, keep, factor)
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-12)
