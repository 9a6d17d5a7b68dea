"""One training run: what it is, how its model and objective are built, and what comes of it."""

import copy
import hashlib
import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from cvloss_ref.backbones import BACKBONES, Backbone, Forecast, Plain, Settings, Shape
from cvloss_ref.backbones.base import check_options
from cvloss_ref.data import Batch, Series
from cvloss_ref.objectives import OBJECTIVES, Custom, Objective


@dataclass(frozen=True)
class Code:
    """A backbone or an objective: one of ours by name, or a user's class or function.

    A change to a user's code cannot be seen from here. So its records are reused only if it has a `revision`
    attribute, which the user changes with the code.
    """

    name: str
    make: Callable[..., Any] = field(compare=False)
    revision: str | None = None

    @classmethod
    def find(cls, code: object, known: Mapping[str, Callable[..., Any]]) -> "Code":
        """Look a name up, or wrap a callable."""
        if isinstance(code, str) and code.lower() in known:
            return cls(code.lower(), known[code.lower()])
        if not callable(code):
            raise ValueError(f"{code!r} is not one of {', '.join(known)}")
        name = getattr(code, "__name__", type(code).__name__).lower()
        return cls(
            f"user-{name}" if name in known else name, code, str(getattr(code, "revision", uuid.uuid4()))
        )


@dataclass(frozen=True)
class Run:
    """All that fixes a run, but for the data."""

    dataset: str
    backbone: Code
    lookback: int
    horizon: int
    settings: Settings
    arm: str
    objective: Code
    options: Mapping[str, Any]
    seed: int
    structure: bool = False  # whether to measure how well the correlations between variables are forecast

    def describe(self) -> dict[str, Any]:
        """The fields of its record that are known before it trains."""
        revisions = {code.name: code.revision for code in (self.backbone, self.objective) if code.revision}
        return {
            "dataset": self.dataset,
            "backbone": self.backbone.name,
            "lookback": self.lookback,
            "horizon": self.horizon,
            "objective": self.arm,
            "loss": self.objective.name,
            "options": dict(self.options),
            "seed": self.seed,
            "settings": {k: v for k, v in asdict(self.settings).items() if v or k != "epoch_steps"},
            **({"revisions": revisions} if revisions else {}),
        }

    @cached_property
    def key(self) -> str:
        """A digest of the description."""
        text = json.dumps([self.describe(), self.structure], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def stackable(self) -> bool:
        """Whether it can train as one model with other runs. Only our own code is known to keep the rules."""
        ours = self.backbone.revision is None and self.objective.revision is None
        return ours and getattr(self.objective.make, "stackable", False)

    @property
    def family(self) -> str:
        """Equal for stackable runs whose objectives differ at most in α."""
        if not self.stackable:
            return self.key
        return json.dumps([self.objective.name, {**self.options, "alpha": 0}], sort_keys=True)

    def build_model(self, series: Series) -> nn.Module:
        """The model on the CPU, with the initial weights that the seed fixes."""
        shape = Shape(self.lookback, self.horizon, series.variables, series.cycle)
        if self.backbone.revision is None:
            check_options(self.backbone.make, self.settings.model)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            model = self.backbone.make(shape, **self.settings.model)
            model = model if isinstance(model, Backbone) else Plain(model)
            if any(map(nn.parameter.is_lazy, model.parameters())):
                self.rehearse(model, series)
        for parameter in model.parameters():
            parameter.data = parameter.data.contiguous()
        return model.train()

    def rehearse(self, model: nn.Module, series: Series) -> Batch:
        """Forecast two training windows on the CPU, refuse a wrong result, and return the windows."""
        batch = series.to("cpu").windows("train", self.lookback, self.horizon)[
            torch.zeros(2, dtype=torch.long)
        ]
        forecast = model.eval()(batch.history, batch.calendar, batch.start)
        if not isinstance(forecast, Forecast):
            raise ValueError("a Backbone must return a Forecast")
        if (shape := tuple(forecast.values.shape)) != batch.target.shape:
            raise ValueError(f"the model gave shape {shape}; [batch, horizon, variables] is needed")
        return batch

    def build_objective(self) -> Objective:
        """The objective, before it has seen the training data."""
        make = self.objective.make
        if isinstance(make, Objective) and not self.options:
            return copy.deepcopy(make)
        if isinstance(make, type) and issubclass(make, Objective):
            return make(**self.options)
        return Custom(make, self.options)


def find_backbone(code: object) -> Code:
    """A backbone by name, or a user's `make(shape)`."""
    if isinstance(code, nn.Module):
        raise ValueError(
            "each run needs a model of its own: give a class or function that builds one from a Shape"
        )
    return Code.find(code, BACKBONES)


def find_objective(code: object) -> Code:
    """An objective by name, or a user's class, module or function."""
    return Code.find(code, OBJECTIVES)


@dataclass
class Outcome:
    """A trained run. Its scores are None if it diverged."""

    run: Run
    model: nn.Module  # with the weights of its best epoch
    objective: Objective
    curve: list[float] = field(default_factory=list)  # validation MSE after each epoch
    val_mse: float | None = None
    test_mse: float | None = None
    test_mae: float | None = None
    structure: dict[str, Tensor] | None = None
    seconds: float = 0.0  # its share of the time of the stack that it trained in
