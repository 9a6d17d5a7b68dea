"""Which runs a cell needs, and which settings win.

All choices are made here, and all that this module is told of a finished run is its validation score.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from cvloss_ref.backbones import Settings, settings_for
from cvloss_ref.study.arms import RATE_ARM, Candidate
from cvloss_ref.study.component import find_objective
from cvloss_ref.study.errors import errors_under
from cvloss_ref.study.run import Run
from cvloss_ref.study.spec import Cell, Spec

#: A run's validation score: infinite if it diverged, and None if it has yet to run.
Validation = Callable[[Run], float | None]


@dataclass
class Plan:
    """A cell's runs in one fold, as far as the finished ones decide them."""

    total: int  # how many runs it takes in the end
    trials: list[Run] = field(default_factory=list)  # the runs that settings are chosen from
    finals: list[Run] = field(default_factory=list)  # each arm's choice on every seed

    @property
    def runs(self) -> list[Run]:
        """The trials and the finals, each once."""
        return list({run.key: run for run in self.trials + self.finals}.values())


@dataclass(frozen=True, eq=False)
class Planner:
    """Plans one fold of one cell."""

    spec: Spec
    cell: Cell
    dataset: str
    variables: int
    fold: int = 0

    @cached_property
    def settings(self) -> Settings:
        """The backbone's settings for this cell, with the study's changes."""
        name, dataset = self.cell.backbone.name, self.dataset.removesuffix(self.cell.suffix)
        with errors_under("settings"):
            own = settings_for(name, dataset, self.variables, self.cell.horizon)
            return own.override(**self.spec.changes(name))

    def runs(self, arm: str, candidate: Candidate, seeds: Iterable[int], settings: Settings) -> list[Run]:
        """An arm's runs with one setting."""
        if candidate.rate:
            settings = replace(
                settings, learning_rate=float(f"{settings.learning_rate * candidate.rate:.6g}")
            )
        task = (self.dataset, self.cell.backbone, self.cell.lookback, self.cell.horizon, settings)
        rest = (arm in self.spec.structure, self.fold, self.spec.scoring)
        return [Run(*task, arm, candidate.objective, candidate.options, seed, *rest) for seed in seeds]

    def plan(self, validation: Validation) -> Plan:
        """First the learning rate, on MSE; then each tuned arm's grid; then every arm's choice on every seed."""
        spec, arms, settings = self.spec, self.cell.arms, self.settings
        first_seeds = spec.seeds[: spec.tuning_seeds]
        own = settings.source == self.dataset.removesuffix(self.cell.suffix)
        factors = spec.learning_rates.get(
            self.cell.backbone.name, [] if own else spec.learning_rates.get("borrowed", [])
        )
        losers = sum(len(arm.grid) - 1 for arm in arms) + len(factors)
        plan = Plan(total=len(arms) * len(spec.seeds) + losers * len(first_seeds))

        def tune(arm: str, grid: Sequence[Candidate]) -> Candidate | None:
            """The setting with the lowest mean validation score, or None while some have yet to run."""
            trials = [self.runs(arm, candidate, first_seeds, settings) for candidate in grid]
            plan.trials += [run for runs in trials for run in runs]
            means = [
                fmean(math.nan if (x := validation(run)) is None else x for run in runs) for runs in trials
            ]
            return None if any(map(math.isnan, means)) else grid[means.index(min(means))]

        if factors:
            mse = find_objective("mse")
            if not (best := tune(RATE_ARM, [Candidate(mse, {}, factor) for factor in factors])):
                return plan
            settings = self.runs(RATE_ARM, best, first_seeds, settings)[0].settings

        chosen: dict[str, Candidate | None] = {}
        for arm in arms:
            if arm.like:
                choice = (leader := chosen[arm.like.name]) and arm.following(leader)
            else:
                choice = tune(arm.name, arm.grid) if arm.tuned else arm.grid[0]
            chosen[arm.name] = choice
            if choice:
                plan.finals += self.runs(arm.name, choice, spec.seeds, settings)
        # Settings that come to the same run, such as two factors that round alike, count once.
        if all(chosen.values()):
            plan.total = len(plan.runs)
        return plan
