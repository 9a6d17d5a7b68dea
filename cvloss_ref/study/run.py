"""What one training run is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cvloss_ref.backbones import Settings
from cvloss_ref.study import format1
from cvloss_ref.study.component import Component
from cvloss_ref.study.digests import as_json, digest
from cvloss_ref.study.keys import key_of, measures_enough, trains_alike


@dataclass(frozen=True)
class Scoring:
    """What is measured of a run, besides its MSE and MAE."""

    select: str = "mse"  # the validation score that picks its epoch
    scores: tuple[str, ...] = ()
    windows: int = 0  # score on at most so many evenly spread windows of a split; 0 for all
    by_variable: bool = False
    inspect: Component | None = None  # called as `inspect(outcome, series)` once the run has trained

    @property
    def names(self) -> tuple[str, ...]:
        """Every score that is taken."""
        return tuple(dict.fromkeys(("mse", "mae", self.select, *self.scores)))

    def describe(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        code = self.inspect
        fields = {
            "select": self.select != "mse" and self.select,
            "scores": sorted(self.names[2:]),
            "windows": self.windows,
            "by_variable": self.by_variable,
            "inspect": code and [code.name, code.revision, code.arguments],
        }
        return {name: value for name, value in fields.items() if value}


@dataclass(frozen=True)
class Run:
    """All that fixes a run, but for the data and the hardware."""

    dataset: str
    backbone: Component
    lookback: int
    horizon: int
    settings: Settings
    arm: str
    objective: Component
    options: Mapping[str, Any]
    seed: int
    structure: bool = False  # whether to measure how well the correlations between variables are forecast
    fold: int = 0
    scoring: Scoring = Scoring()

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields of its record that are known before it trains."""
        usual, settings = vars(type(self.settings)()), as_json(vars(self.settings))
        # A setting that is younger than format 1 stays out of the key while it holds its default.
        idle = {name: x for name, x in settings.items() if name not in format1.SETTINGS and x == usual[name]}
        defaults = {
            "settings": idle,
            "backbone": {k: x for k, x in self.backbone.defaults.items() if k not in self.settings.model},
            "loss": {k: x for k, x in self.objective.defaults.items() if k not in self.options},
        }
        parts = (self.backbone, self.objective)
        optional = {
            "revisions": {part.name: part.revision for part in parts if not part.built_in},
            "arguments": {part.name: part.arguments for part in parts if part.arguments},
            "origins": {part.name: part.origin for part in parts if part.origin},
            "scoring": self.scoring.describe(),
        }
        return {
            "dataset": self.dataset,
            "fold": self.fold,
            "backbone": self.backbone.name,
            "lookback": self.lookback,
            "horizon": self.horizon,
            "objective": self.arm,
            "loss": self.objective.name,
            "options": as_json(self.options),
            "seed": self.seed,
            "settings": {name: x for name, x in settings.items() if name not in idle},
            "defaults": {part: values for part, values in defaults.items() if values},
            **{name: value for name, value in optional.items() if value},
        }

    @cached_property
    def key(self) -> str:
        """A digest of the description."""
        return key_of(self.description, self.structure)

    def covers(self, other: "Run") -> bool:
        """Whether this run's record would stand for another run of the same cell."""
        return (
            (self.seed, self.objective) == (other.seed, other.objective)
            and self.structure >= other.structure
            and trains_alike(self.description, other.description)
            and measures_enough(self.description, other.description)
        )

    @cached_property
    def stackable(self) -> bool:
        """Whether it can train as one model with other runs."""
        if not (self.backbone.stackable and self.objective.stackable):
            return False
        # An option that is an object, such as a user's own graph, may rule it out.
        return self.description["options"] == self.options or self.objective.make(**self.options).stackable

    @cached_property
    def loss_group(self) -> str:
        """Equal for the runs whose objectives can be evaluated as one, as they differ at most in α."""
        if not self.stackable:
            return self.key
        return f"{self.objective.name} {digest({**self.description['options'], 'alpha': 0})}"
