"""TimeFilter (Hu et al., 2025): a learned graph over patches, of which a router keeps some kinds of edge."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, softplus

from cvloss_ref.backbones.base import Backbone, Forecast, Shape
from cvloss_ref.backbones.fused import cut_weakest, diagonal_stays, edge_weights
from cvloss_ref.backbones.layers import (
    Dropout,
    Linear,
    feed_forward,
    join_heads,
    sinusoids,
    split_heads,
    standardise,
)


class Router(nn.Module):
    """For each token, keeps the likeliest kinds of edge until their probability passes `top_p`.

    The three kinds are: to the same patch of another variable, to another patch of the same variable, and
    the rest. A token's edge to itself always stays.
    """

    def __init__(self, variables: int, patches: int, top_p: float) -> None:
        super().__init__()
        self.patches, self.top_p = patches, top_p
        self.gate = Linear(variables * patches, 6, bias=False)  # three logits, and the size of their noise

    def forward(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Which kinds each token keeps, and the routing loss, as the released TimeFilter code defines it."""
        logits, noise = self.gate(scores).to(self.gate.weight.dtype).chunk(2, dim=-1)
        if self.training:
            logits = logits + torch.randn(logits.shape, device=logits.device) * (softplus(noise) + 0.01)
        chance = logits.softmax(-1)
        ranked, order = chance.sort(-1, descending=True)
        chosen = ranked.cumsum(-1) - ranked <= self.top_p
        load = (ranked * chosen).sum((0, 1))
        entropy = -(chance * (chance + 1e-10).log()).sum(-2).mean()
        loss = load.var() / (load.mean() ** 2 + 1e-10) + 0.1 * entropy
        return chosen.gather(-1, order.argsort(-1)), loss


class FilterBlock(nn.Module):
    """Score all edges, cut the weakest, let the router filter the rest, and average over what is left."""

    def __init__(
        self, width: int, hidden: int, heads: int, dropout: float, cut: int, router: Router | None
    ) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"{heads} heads do not divide a width of {width}")
        self.heads, self.cut, self.router = heads, cut, router
        self.source, self.sink = (Linear(width // heads, width // heads) for _ in range(2))
        self.value = Linear(width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, hidden, dropout)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | float]:
        normed = self.first_norm(x)
        heads = split_heads(normed, self.heads).contiguous()
        source, sink, values = (
            self.source(heads),
            self.sink(heads),
            split_heads(self.value(normed), self.heads),
        )
        loss: Tensor | float = 0.0
        if self.router is None:
            mixed = self._mix_by_self_edges(source, sink, values)
        else:
            scores = cut_weakest(source @ sink.mT, self.cut)
            chosen, loss = self.router(scores)
            keep, factor = self.dropout.draw(scores.shape, scores.device)
            mixed = edge_weights(scores, chosen, keep, factor, self.router.patches) @ values
        x = x + join_heads(mixed)
        return x + self.feed_forward(self.second_norm(x)), loss

    def _mix_by_self_edges(self, source: Tensor, sink: Tensor, values: Tensor) -> Tensor:
        """Only a token's edge to itself keeps its score, so the softmax gives all its other edges one weight."""
        tokens = values.shape[-2]
        precise = torch.promote_types(values.dtype, torch.float32)
        score = gelu((source * sink).sum(-1, keepdim=True, dtype=precise))
        if self.cut:
            score = score * diagonal_stays(source.detach() @ sink.detach().mT, self.cut)[..., None]
        others = max(tokens - 1, 1)
        own, other = (score - math.log(others)).sigmoid(), (math.log(others) - score).sigmoid() / others
        keep, factor = self.dropout.draw((*values.shape[:-1], tokens), values.device)
        if keep is None:
            extra, count, total = own - other, own.new_full((), tokens), values.sum(-2, keepdim=True)
        else:
            kept = keep.view(torch.uint8).to(values.dtype)  # torch converts bytes faster than booleans
            extra = (own - other) * kept.diagonal(dim1=-2, dim2=-1)[..., None]
            count, total = kept.sum(-1, keepdim=True, dtype=precise), kept @ values
        weight = (other * count + extra).clamp(min=1e-12 / factor)
        return other / weight * total + extra / weight * values


class TimeFilter(Backbone):
    """`prune` is the share of each token's edges cut before routing. At `top_p=0` there is no router."""

    positions: Tensor

    def __init__(
        self,
        shape: Shape,
        layers: int = 2,
        width: int = 128,
        hidden: int = 256,
        heads: int = 4,
        dropout: float = 0.3,
        patch_len: int = 48,
        top_p: float = 0.5,
        prune: float = 0.1,
        positions: bool = True,
        routing_weight: float = 0.05,
    ) -> None:
        super().__init__()
        if shape.lookback % patch_len:
            raise ValueError(
                f"TimeFilter needs a lookback that is a multiple of {patch_len}, not {shape.lookback}"
            )
        patches = shape.lookback // patch_len
        tokens = patches * shape.variables
        self.routing_weight = routing_weight / layers
        self.embed = Linear(patch_len, width)
        self.register_buffer("positions", sinusoids(tokens, width) * positions, persistent=False)
        routers = (Router(shape.variables, patches, top_p) if top_p else None for _ in range(layers))
        self.blocks = nn.ModuleList(
            FilterBlock(width, hidden, heads, dropout, int(prune * tokens), router) for router in routers
        )
        self.head = Linear(patches * width, shape.horizon)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        x, mean, scale = standardise(history)
        tokens = self.embed(x.reshape(len(x), -1, self.embed.in_features)) + self.positions
        penalty: Tensor | float = 0.0
        for block in self.blocks:
            tokens, loss = block(tokens)
            penalty = penalty + self.routing_weight * loss
        features = tokens.reshape(*x.shape[:2], -1)
        return Forecast((self.head(features) * scale + mean).mT, features, scale, penalty)
