"""Many runs of one cell as one model: one forward pass, one backward pass and one Adam step for all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import cycle, groupby

import torch
from torch import Tensor

from cvloss_ref.backbones import Forecast, Settings
from cvloss_ref.data import Batch, Windows
from cvloss_ref.objectives import Objective
from cvloss_ref.study.adam import Adam
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.vmapped import VmappedModules


@dataclass(eq=False)
class Member:
    """A run in training."""

    outcome: Outcome
    order: torch.Generator  # draws its batches
    moments: dict[str, Tensor] = field(default_factory=dict)  # Adam's, `[2, *shape]` for each parameter
    best: dict[str, Tensor] = field(default_factory=dict)  # the model's state at its best epoch
    last: dict[str, Tensor] = field(default_factory=dict)  # the objective's parameters when the run stopped


def epoch_size(settings: Settings, windows: int) -> tuple[int, int]:
    """The steps in an epoch, and the windows in each."""
    batch_size = min(settings.batch_size, windows)
    return settings.epoch_steps or windows // batch_size, batch_size


class JointTraining:
    """Trains a stack of runs together. Neighbours with one loss group, or one learning rate, share kernels."""

    def __init__(
        self, members: Sequence[Member], windows: Windows, steps_done: int = 0, precision: str = "float32"
    ) -> None:
        self.members, self.windows, self.precision = members, windows, precision
        self.device = windows.history.device
        self.runs = [member.outcome.run for member in members]
        self.steps, self.batch_size = epoch_size(self.runs[0].settings, len(windows))
        self.models = VmappedModules([member.outcome.model for member in members])
        self.objectives: list[VmappedModules] = []
        self.uses_head = any(member.outcome.objective.uses_head for member in members)
        rates = dict.fromkeys(run.settings.learning_rate for run in self.runs)
        self._adam = {rate: Adam(self.device, steps_done) for rate in rates}
        self._moments: list[Tensor] = []
        self._optimise("model", self.models, members)
        for _, neighbours in groupby(members, lambda member: member.outcome.run.loss_group):
            group = list(neighbours)
            self.objectives.append(VmappedModules([member.outcome.objective for member in group]))
            self._optimise("objective", self.objectives[-1], group)
        self._order = torch.zeros(
            self.steps, len(members), self.batch_size, dtype=torch.long, device=self.device
        )
        self._cursor = torch.zeros(1, dtype=torch.long, device=self.device)
        self._graph: torch.cuda.CUDAGraph | None = None
        # Objectives are chains of small kernels. On a GPU they run side by side, each on a stream.
        several = self.device.type == "cuda" and len(self.objectives) > 1
        self._streams = [torch.cuda.Stream() if several else None for _ in self.objectives[:8]]

    def _optimise(self, part: str, modules: VmappedModules, members: Sequence[Member]) -> None:
        """Hand each member's rows of the parameters to the Adam of its rate, with any moments that it has."""
        for number, tensor in enumerate(modules.trained):
            name = f"{part}.{number}"
            moments = tensor.new_zeros(2, len(members), tensor.numel() // len(members))
            for member, view in zip(members, moments.unbind(1), strict=True):
                if name in member.moments:
                    view.copy_(member.moments[name])
                member.moments[name] = view
            for rate, rows in _rows_by_rate(members):
                self._adam[rate].add(len(self._moments), tensor, moments, rows)
            self._moments.append(moments)

    def _forward(self, model: Callable[..., Forecast], **inputs: Tensor) -> dict[str, Tensor]:
        training = self.models.first.training
        halved = training and self.precision == "bfloat16"
        with (
            torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False) if halved else nullcontext()
        ):
            forecast = model(inputs["history"], inputs["calendar"], inputs["start"])
        outputs = {"values": forecast.values, "samples": forecast.samples, "penalty": forecast.penalty}
        outputs["gaussian"] = forecast.gaussian if training else None
        if self.uses_head and training:
            if forecast.features is None:
                raise ValueError(
                    "this objective needs the features of the model's output layer: use a Backbone that "
                    "returns them. Crossformer has no one output layer, so it does not"
                )
            outputs["head"] = (forecast.features * forecast.scale).detach()
        return {name: x.float() if halved else x for name, x in outputs.items() if isinstance(x, Tensor)}

    def _forecast(self, batch: Batch, shared: bool) -> dict[str, Tensor]:
        inputs = {"history": batch.history, "calendar": batch.calendar, "start": batch.start}
        model = self.models.first
        model.gives_features = self.uses_head and model.training  # type: ignore[assignment]
        try:
            return self.models.map(self._forward, inputs, shared)
        finally:
            del model.gives_features

    def predict(self, batch: Batch) -> Forecast:
        """Every member's forecast of one batch, with the members along a new first axis."""
        self.models.first.eval()
        outputs = self._forecast(batch, shared=True)
        return Forecast(outputs["values"], samples=outputs.get("samples"))

    def step(self) -> None:
        """Train on each member's next batch."""
        batch = self.windows[self._order.index_select(0, self._cursor)[0]]
        self._cursor += 1
        outputs = self._forecast(batch, shared=False)
        given = {
            "target": batch.target,
            "mask": batch.mask,
            "history": batch.history,
            "start": batch.start,
            "head": outputs.get("head"),
        }
        # For each output that an objective scores, the gradient of each group's losses by it.
        slopes: dict[str, list[Tensor]] = {_scored(group.first): [] for group in self.objectives}
        own_gradients, start = [], 0
        for group, stream in zip(self.objectives, cycle(self._streams)):
            scored, rows = _scored(group.first), slice(start, start + group.size)
            start += group.size
            wanted = {"prediction": outputs[scored], **{name: given[name] for name in _inputs(group.first)}}
            with _on_stream(stream):
                slope, *own = _gradients(
                    group, {k: x.detach()[rows] for k, x in wanted.items() if x is not None}
                )
            for name, each in slopes.items():
                each.append(slope if name == scored else torch.zeros_like(outputs[name][rows]))
            own_gradients += own
        for stream in filter(None, self._streams):
            torch.cuda.current_stream().wait_stream(stream)
        roots = {name: torch.cat([slope.mT for slope in each]).mT for name, each in slopes.items()}
        if "penalty" in outputs:
            roots["penalty"] = torch.ones_like(outputs["penalty"])
        gradients = torch.autograd.grad(
            [outputs[name] for name in roots],
            self.models.trained,
            list(roots.values()),
            materialize_grads=True,
        )
        flat = [gradient.contiguous() for gradient in (*gradients, *own_gradients)]
        for optimiser in self._adam.values():
            optimiser.step(flat)

    def _capture(self) -> None:
        """Record a step as a CUDA graph. The trial steps that this needs are undone."""
        state = [tensor for part in (self.models, *self.objectives) for tensor in part.state.values()]
        state += [*self._moments, *(optimiser.counts for optimiser in self._adam.values())]
        saved = [tensor.detach().clone() for tensor in state]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                self._cursor.zero_()
                self.step()
        torch.cuda.current_stream().wait_stream(stream)
        for tensor, before in zip(state, saved, strict=True):
            tensor.detach().copy_(before)
        del saved
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self.step()

    def _shuffle(self, member: Member) -> Tensor:
        """A member's batches for one epoch: passes over the windows in random order, less each short last batch."""
        whole = len(self.windows) // self.batch_size
        passes = [
            torch.randperm(len(self.windows), generator=member.order)[: whole * self.batch_size]
            for _ in range(0, self.steps, whole)
        ]
        return torch.cat(passes).view(-1, self.batch_size)[: self.steps]

    def train_epoch(self, epoch: int) -> None:
        """Train for one epoch, counted from 0, each member on its own batches."""
        if not self.models.trained:  # a fixed forecaster, such as a naive baseline
            return
        self.models.first.train()
        if self.device.type == "cuda" and self.runs[0].stackable and self._graph is None:
            self._capture()
        self._order.copy_(torch.stack([self._shuffle(member) for member in self.members], dim=1))
        self._cursor.zero_()
        for rate, optimiser in self._adam.items():
            optimiser.rate.fill_(rate * self.runs[0].settings.factor(epoch))
        # Dropout draws the same masks in every run, so a result does not depend on the stack that it is in.
        torch.manual_seed(2**40 + epoch)
        step = self._graph.replay if self._graph else self.step
        for _ in range(self.steps):
            step()


def _rows_by_rate(members: Sequence[Member]) -> Iterator[tuple[float, slice]]:
    start = 0
    for rate, neighbours in groupby(member.outcome.run.settings.learning_rate for member in members):
        yield rate, slice(start, start := start + len(list(neighbours)))


def _scored(objective: Objective) -> str:
    """The field of a forecast that an objective takes as its prediction."""
    return "gaussian" if objective.uses_gaussian else "samples" if objective.uses_samples else "values"


def _inputs(objective: Objective) -> list[str]:
    """What else an objective is called with."""
    wanted = {"history": objective.uses_history, "start": objective.uses_start, "head": objective.uses_head}
    return ["target", "mask", *(name for name, used in wanted.items() if used)]


def _on_stream(stream: torch.cuda.Stream | None) -> AbstractContextManager[object]:
    """Queue work on a side stream of the GPU, after all that the current stream holds."""
    if stream is None:
        return nullcontext()
    stream.wait_stream(torch.cuda.current_stream())
    return torch.cuda.stream(stream)


def _gradients(objective: VmappedModules, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
    """The gradient of the members' losses by their forecasts, then by the objective's own parameters."""

    def loss(
        call: Callable[..., Tensor], prediction: Tensor, target: Tensor, **rest: Tensor
    ) -> dict[str, Tensor]:
        return {"loss": call(prediction, target, **rest)}

    leaves = [inputs["prediction"].requires_grad_(), *objective.trained]
    return torch.autograd.grad(objective.map(loss, inputs)["loss"].sum(), leaves, materialize_grads=True)
