"""The paper's efficient variant: a fresh random sample of the full graph at every call."""

import torch
from torch import Tensor

from cvloss_ref.loss.graphs import Graph
from cvloss_ref.loss.groups import edge_count
from cvloss_ref.options import integer

_WORD = (1 << 32) - 1


class SampledEdges(Graph):
    """At most ``count`` distinct edges of the full graph, drawn uniformly and afresh at every call.

    It is here to reproduce the paper. The exact ``"full"`` graph has no sampling noise.

    The generator is its own: a counter, kept as a buffer and hashed with the seed. So it leaves torch's
    random state alone, resumes from a ``state_dict``, and keeps drawing inside a CUDA graph. Like any
    buffer that changes, it must be an argument of a function given to ``torch.func.grad``.

    Args:
        count: How many edges to draw. A graph with no more than that is used whole.
        seed: Fixes the sequence of samples.
    """

    state: Tensor

    def __init__(self, count: int = 1000, *, seed: int = 0) -> None:
        super().__init__()
        self.count = integer("count", count)
        self.register_buffer("state", scramble(torch.tensor(integer("seed", seed, low=0) % _WORD)))

    def forward(self, prediction: Tensor, target: Tensor, observed: Tensor | None) -> tuple[Tensor, None]:
        _, patches, _, variables = prediction.shape
        chosen = self._draw(edge_count("full", patches, variables)).to(prediction.device)
        # Number the pairs of variables round a circle: (0, 1), (1, 2), ..., then (0, 2), (1, 3), ...
        pair, both = chosen // (patches * patches), chosen % (patches * patches)
        first = both // patches * variables + pair % variables
        second = both % patches * variables + (pair + pair // variables + 1) % variables
        return torch.stack([first, second], 1), None

    def _draw(self, edges: int) -> Tensor:
        """`count` distinct numbers below `edges`."""
        device = self.state.device
        if edges <= self.count:
            return torch.arange(edges, device=device)
        self.state.add_(1)
        draws = min(edges, 4 * self.count + 64)
        counters = scramble(torch.arange(3 * draws, device=device)).view(3, draws)
        priority, high, low = scramble(counters ^ scramble(self.state & _WORD))
        if draws == edges:
            return priority.topk(self.count).indices
        # Far more candidates than needed, drawn with replacement. Repeats go to the back of the queue.
        candidates = (((high >> 1) << 32 | low) % edges).sort().values
        repeated = candidates == candidates.roll(1)
        return candidates.gather(0, torch.where(repeated, -1, priority).topk(self.count).indices)

    def extra_repr(self) -> str:
        return f"count={self.count}"


def scramble(words: Tensor) -> Tensor:
    """Scramble 32-bit words one to one. They are held in int64, and no product overflows it."""
    for _ in range(2):
        words = (words ^ words >> 16) * 0x45D9F3B & _WORD
    return words ^ words >> 16
