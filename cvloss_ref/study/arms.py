"""The arms of a study: each is an objective with a grid of settings to choose from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from cvloss_ref.backbones import Settings
from cvloss_ref.study.component import Component, find_objective
from cvloss_ref.study.errors import errors_under
from cvloss_ref.study.values import as_list, as_table

RATE_ARM = "mse-rate"


@dataclass(frozen=True)
class Candidate:
    """One setting of an arm. `rate` is a factor on the cell's learning rate."""

    objective: Component
    options: Mapping[str, Any]
    rate: float | None = None


@dataclass(frozen=True)
class Arm:
    """An objective with its settings. It is tuned if it has several, and may start from another arm's choice."""

    name: str
    objective: Component
    grid: tuple[Candidate, ...]
    like: "Arm | None"

    @property
    def tuned(self) -> bool:
        """Whether it has settings to choose from."""
        return len(self.grid) > 1

    def following(self, choice: Candidate) -> Candidate:
        """Its setting, given that of the arm that it is like. Where that arm chose another objective, so does it."""
        assert self.like is not None
        if choice.objective != self.like.objective:
            return choice
        (own,) = self.grid
        return replace(own, options={**choice.options, **own.options}, rate=own.rate or choice.rate)


def rate_factors(values: Any) -> list[float]:
    """Check a list of factors on a learning rate."""
    return [Settings(learning_rate=factor).learning_rate for factor in as_list(values)]


def _grid(objective: Component, options: dict[str, Any], folder: Path) -> tuple[Candidate, ...]:
    """Every combination of the listed values, for each entry of `grid` in turn."""
    candidates = []
    for entry in map(dict, map(as_table, as_list(options.pop("grid", {})))):
        own = find_objective(entry.pop("objective"), folder) if "objective" in entry else objective
        # An entry that names another objective shares only the arm's learning rates.
        shared = {name: x for name, x in options.items() if own is objective or name == "learning_rates"}
        entry = shared | entry
        rates = rate_factors(entry.pop("learning_rates")) if "learning_rates" in entry else [None]
        for *values, rate in product(*map(as_list, entry.values()), rates):
            json.dumps(values, allow_nan=False, default=repr)
            candidates.append(Candidate(own, dict(zip(entry, values, strict=True)), rate))
    return tuple(candidates)


def parse_arms(table: Any, folder: Path) -> tuple[Arm, ...]:
    """Check the table `arms` of a spec."""
    arms: dict[str, Arm] = {}
    with errors_under("arms"):
        names = as_list(list(as_table(table)))
    for name in names:
        with errors_under(f"arms.{name}"):
            if name != name.lower() or name == RATE_ARM:
                raise ValueError(f"an arm's name is in lower case, and is not {RATE_ARM!r}")
            options = dict(as_table(table[name]))
            objective, like = (
                find_objective(options.pop("objective", name), folder),
                options.pop("like", None),
            )
            grid = _grid(objective, options, folder)
            if like is not None and (like not in arms or arms[like].like or len(grid) > 1):
                raise ValueError(
                    "`like` must name an earlier arm with settings of its own, and allows no grid"
                )
            arms[name] = Arm(name, objective, grid, arms.get(like))
    budgets = {arm.name: len(arm.grid) for arm in arms.values() if arm.tuned}
    if len(set(budgets.values())) > 1:
        sizes = ", ".join(f"{name} has {size}" for name, size in budgets.items())
        raise ValueError(f"arms: every tuned arm needs the same number of settings, but {sizes}")
    return tuple(arms.values())
