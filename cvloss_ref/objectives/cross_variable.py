"""CvLoss as a study's objective, its shuffled and flipped controls, and the paper's learned-weights diagnostic."""

import copy

import torch
from torch import Tensor, nn

from cvloss_ref.loss import Edges, Graph, SampledEdges, TopKEdges, cross_variable_loss
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.loss.groups import GROUPS
from cvloss_ref.objectives.base import Blend, Context, residual, window_mean
from cvloss_ref.objectives.noise import Noise, first_count, scramble


class CrossVariable(Blend):
    """The paper's objective, with the options of `CvLoss`.

    `graph` is a name or a graph object, such as `Edges`. The name may also be "sampled" or "topk", each of
    at most `edges` edges.
    """

    seeded = True

    def __init__(
        self,
        alpha: float = 0.5,
        patches: int | None = None,
        patch_len: int | None = None,
        graph: str | Graph = "full",
        norm: str = "l1",
        edges: int = 1000,
    ) -> None:
        super().__init__(alpha)
        self.patches, self.patch_len, self.norm = patches, patch_len, norm
        if not isinstance(graph, Graph):
            check_choice("graph", graph, (*GROUPS, "sampled", "topk"))
        # A copy, since each run moves its graph to its own device and keeps the graph's state.
        named: dict[object, Graph] = {"sampled": SampledEdges(edges), "topk": TopKEdges(edges)}
        self.graph = named.get(graph, copy.deepcopy(graph))
        if type(self.graph) not in (str, Edges, SampledEdges, TopKEdges):
            self.stackable = False

    def check(self, target: Tensor, mask: Tensor | None = None) -> None:
        copy.deepcopy(self)(target, target)  # a copy, so that the check uses up no random numbers

    def prepare(self, context: Context) -> None:
        if type(self.graph) is SampledEdges:
            self.graph = SampledEdges(self.graph.count, seed=context.seed)

    def penalty(self, prediction: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        """The structural term."""
        return cross_variable_loss(
            prediction,
            target,
            patches=self.patches,
            patch_len=self.patch_len,
            graph=self.graph,
            norm=self.norm,
            mask=mask,
        )

    def term(self, error: Tensor, mask: Tensor | None) -> Tensor:
        return self.penalty(error, torch.zeros((), device=error.device).expand(error.shape), mask)

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        if not self._reads_values():
            return super().forward(prediction, target, mask)
        mse = window_mean(residual(prediction, target, mask).square(), mask)
        return torch.lerp(mse, self.penalty(prediction, target, mask), self.alpha.to(mse))

    def _reads_values(self) -> bool:
        """Whether the graph may pick its edges from the forecast and the target, as top-K does."""
        return type(self.graph) not in (str, Edges, SampledEdges)


class Shuffled(CrossVariable):
    """CvLoss with each variable taken from another window of the batch, drawn afresh at each step.

    Each variable keeps its own residuals, so all that is lost is the pairing between variables.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        patches: int | None = None,
        patch_len: int | None = None,
        graph: str | Graph = "full",
        norm: str = "l1",
        edges: int = 1000,
    ) -> None:
        super().__init__(alpha, patches, patch_len, graph, norm, edges)
        if isinstance(self.graph, TopKEdges):
            raise ValueError("the shuffled control has no top-K form; use another graph")
        self.noise = Noise()

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self.noise = Noise(context.seed)

    def penalty(self, prediction: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        batch, _, variables = prediction.shape
        windows = self.noise(variables, batch).to(target.device).argsort(-1).T[:, None].expand(target.shape)
        mask = None if mask is None else mask.gather(0, windows)
        return super().penalty(prediction.gather(0, windows), target.gather(0, windows), mask)


class Flipped(CrossVariable):
    """CvLoss after a fixed random half of the variables is negated.

    Unlike shuffling, it keeps each window's own volatility. What it destroys is the tendency of variables to
    err with the same sign. The half is drawn at the first call, or by `fit` from its seed.
    """

    fitted_buffers = ("signs",)
    signs: Tensor  # [D], −1 for ⌊D/2⌋ of the variables and 1 for the rest

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self._draw(context.rows.shape[1], context.seed)

    def require_fit(self) -> None:
        """It needs no data."""

    @torch.inference_mode(False)  # a first call may come from validation, and training must reuse the signs
    def _draw(self, variables: int, seed: int) -> None:
        places = scramble(torch.arange(variables, device=self.signs.device) + first_count(seed)).argsort()
        self.signs = torch.where(places < variables // 2, -1.0, 1.0)

    def penalty(self, prediction: Tensor, target: Tensor, mask: Tensor | None) -> Tensor:
        if len(self.signs) == 0:
            self._draw(target.shape[-1], seed=0)
        self.require_size("variables", len(self.signs), target.shape[-1])
        signs = self.signs.to(prediction)
        return super().penalty(prediction * signs, target * signs, mask)


class LearnedWeights(CrossVariable):
    """½·Σ (exp(−s)·term + s) over MSE and the structural term, with each s learned from 0.

    At its optimum each weight exp(−s) is the inverse of its own term.
    """

    def __init__(self, patches: int | None = None, patch_len: int | None = None) -> None:
        super().__init__(patches=patches, patch_len=patch_len)
        self.log_mse, self.log_penalty = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, prediction: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        error = residual(prediction, target, mask)
        mse, penalty = window_mean(error * error, mask), self.term(error, mask)
        return (
            mse / self.log_mse.exp() + self.log_mse + penalty / self.log_penalty.exp() + self.log_penalty
        ) / 2
