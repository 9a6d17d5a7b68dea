"""Each backbone's training settings, by data set and horizon.

They are in `NAME.toml`, beside `NAME.py`. The keys at the top hold for any data. Under `[datasets]`, each data set has
a list of entries, which add to those keys for the `horizons` that they name.
"""

import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.resources import files
from typing import Any, Self

from cvloss_ref.options import integer


def _one_cycle(epoch: int, epochs: int) -> float:
    """A rise from 1/25 to 1 over the first 30% of training and a fall to 0, read at the middle of the epoch."""
    done = (epoch + 0.5) / epochs
    if done < 0.3:
        return 0.04 + 0.96 * math.sin(math.pi / 2 * done / 0.3) ** 2
    return math.cos(math.pi / 2 * (done - 0.3) / 0.7) ** 2


#: The factor on the learning rate in an epoch, counted from 0, of so many in all.
SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda epoch, epochs: 1.0,
    "halve": lambda epoch, epochs: 0.5 ** max(epoch - 1, 0),
    "decay": lambda epoch, epochs: 0.8 ** max(epoch - 3, 0),
    "cosine": lambda epoch, epochs: (1 + math.cos(math.pi * epoch / epochs)) / 2,
    "slow-decay": lambda epoch, epochs: 0.9 ** max(epoch - 3, 0) if epoch else 0.04,
    "one-cycle": _one_cycle,
}

# The data set of the paper that is nearest in kind to one that it lacks. Others borrow by their width.
_NEAREST = {"exchange": "etth2", "appliances": "weather", "eia": "ecl", "pemsd7m": "pems08"}
_BY_WIDTH = ((12, "etth2"), (99, "weather"), (math.inf, "ecl"))


@dataclass(frozen=True)
class Settings:
    """How a backbone is built and trained. `source` names the data set whose settings these are."""

    batch_size: int = 32
    learning_rate: float = 1e-3
    schedule: str = "halve"
    epochs: int = 10
    patience: int = 3  # 0 turns early stopping off: every epoch runs, and the last is kept
    model: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None
    epoch_steps: int = 0  # the batches in an epoch; 0 makes it one pass over the training windows

    def __post_init__(self) -> None:
        for name, least in (("batch_size", 1), ("epochs", 1), ("patience", 0), ("epoch_steps", 0)):
            integer(name, getattr(self, name), low=least)
        if type(self.learning_rate) not in (int, float) or not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a positive number, not {self.learning_rate!r}")
        if self.schedule not in tuple(SCHEDULES):
            raise ValueError(f"schedule must be one of {', '.join(SCHEDULES)}, not {self.schedule!r}")

    def override(self, **changes: Any) -> Self:
        """A copy with changes. A name that is not a training setting goes to the model's constructor."""
        own = {entry.name for entry in fields(self)} - {"model", "source"}
        model = {**self.model, **{name: value for name, value in changes.items() if name not in own}}
        return replace(self, model=model, **{name: value for name, value in changes.items() if name in own})

    def factor(self, epoch: int) -> float:
        """The schedule's factor on the learning rate in an epoch, counted from 0."""
        return SCHEDULES[self.schedule](epoch, self.epochs)


@cache
def _files() -> dict[str, dict[str, Any]]:
    found = (file for file in files(__package__).iterdir() if file.name.endswith(".toml"))
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found}


def settings_for(backbone: str, dataset: str, variables: int, horizon: int) -> Settings:
    """The authors' settings for a cell, else those of their nearest data set and horizon.

    Where they have none, it gives the backbone's settings for any data, else plain defaults.
    """
    shared = dict(_files().get(backbone, {}))
    datasets = shared.pop("datasets", {})
    by_width = next(name for limit, name in _BY_WIDTH if variables <= limit)
    for source in (dataset, _NEAREST.get(dataset, by_width), by_width):
        if entries := datasets.get(source):
            by_horizon = {known: entry for entry in entries for known in entry["horizons"]}
            nearest = shared | by_horizon[min(by_horizon, key=lambda known: abs(known - horizon))]
            del nearest["horizons"]
            return Settings(source=source).override(**nearest)
    return Settings().override(**shared)
