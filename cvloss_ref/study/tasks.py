"""A study's cells, fold by fold, made ready to train: with their data, their platform and their costs."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from cvloss_ref.data import Series, as_folds
from cvloss_ref.study.arms import Candidate
from cvloss_ref.study.building import check_model, check_objective
from cvloss_ref.study.costs import Memory, check_fits, cut_into_stacks, memory_of, seconds_per_run
from cvloss_ref.study.errors import errors_under
from cvloss_ref.study.hardware import Machine, Platform, isolated, pick_device, release_memory
from cvloss_ref.study.plan import Planner
from cvloss_ref.study.precision import gains_from_bfloat16
from cvloss_ref.study.progress import Progress, RecordIndex, on_platform, progress_by_platform, progress_of
from cvloss_ref.study.run import Run
from cvloss_ref.study.spec import Spec

_CPU_CACHE = 24 * 2**20  # on a CPU, a stack is faster than single runs only while it stays in the cache


@dataclass(frozen=True, eq=False)
class Task:
    """One fold of one cell, with its data."""

    planner: Planner
    series: Series

    def __str__(self) -> str:
        cell, fold = self.planner.cell, f", fold {self.series.fold}" if self.series.fold else ""
        return f"{cell.backbone.name} on {self.series.name} at horizon {cell.horizon}{fold}"

    def started(self, index: RecordIndex) -> dict[Platform, Progress]:
        """Its progress on each platform on which a run is done, the furthest first."""
        found = progress_by_platform(self.planner, self.series.fingerprint, index)
        return {platform: progress for platform, progress in found.items() if progress.done}

    def example(self, candidate: Candidate | None = None) -> Run:
        """One of its runs, for trying things out."""
        candidate = candidate or self.planner.cell.arms[0].grid[0]
        return self.planner.runs("", candidate, [0], self.planner.settings)[0]


@dataclass(frozen=True, eq=False)
class Job:
    """A task that has runs left, with where they will train and what each will cost."""

    task: Task
    platform: Platform
    memory: Memory
    seconds: float = math.nan

    def progress(self, index: RecordIndex) -> Progress:
        """How far it has come on its platform."""
        return progress_of(self.task.planner, self.task.series.fingerprint, index, on_platform(self.platform))

    def stacks(self, runs: Sequence[Run], free: float, pieces: int = 1) -> list[list[Run]]:
        """The runs in stacks that fit in so many bytes, and in at least so many pieces on a CPU.

        Of runs that come to the same, such as two arms' with one setting, only one is kept.
        """
        distinct: list[Run] = []
        for run in sorted(runs, key=lambda run: not run.structure):
            if not any(other.covers(run) for other in distinct):
                distinct.append(run)
        most = 0.8 * free // self.memory.ample
        if self.platform.kind == "cpu":
            most = min(most, _CPU_CACHE // self.memory.ample, math.ceil(len(distinct) / pieces))
        return cut_into_stacks(distinct, max(1, int(most)))


def load_tasks(spec: Spec, say: Callable[[str], object]) -> list[Task]:
    """Read each source once, say what was done to it, and list every fold of every cell."""
    loaded: dict[object, list[Series]] = {}
    tasks: dict[tuple[object, ...], Task] = {}
    for cell in spec.cells:
        source = cell.source if isinstance(cell.source, str) else id(cell.source)
        with errors_under("datasets"):
            if source not in loaded:
                folds, notes = as_folds(cell.source, spec.folds)
                if folds[0].name in (other[0].name for other in loaded.values()):
                    raise ValueError(
                        f"two data sets are called {folds[0].name!r}; rename one, or use Series.from_frame(frame, name)"
                    )
                loaded[source] = folds
                for note in notes:
                    say(f"{folds[0].name}: {note}")
        if cell.variables and (source, cell.variables) not in loaded:
            with errors_under("variables"):
                subsets = [series.subset(cell.variables) for series in loaded[source]]
                if len({each.columns for each in subsets}) > 1:
                    raise ValueError(
                        "an earlier fold lacks some of the chosen ones; use fewer folds, or drop those columns"
                    )
            loaded[source, cell.variables] = [replace(each, name=each.name + cell.suffix) for each in subsets]
        for series in loaded[(source, cell.variables) if cell.variables else source]:
            task = Task(Planner(spec, cell, series.name, series.variables, series.fold), series)
            tasks.setdefault((series.name, cell.backbone, cell.lookback, cell.horizon, series.fold), task)
    return list(tasks.values())


def _check_arms(task: Task) -> None:
    """Try the model and each objective's options on two windows, so that a mistake shows before training."""
    with errors_under(f"settings ({task})", Exception):
        batch, forecast = check_model(task.example(), task.series)
    for arm in task.planner.cell.arms:
        holes = batch.mask is not None and not arm.objective.built_in
        where = f"{task}, whose empty cells need a loss that takes `mask`" if holes else str(task)
        with errors_under(f"arms.{arm.name} ({where})", Exception):
            for candidate in map(arm.following, arm.like.grid) if arm.like else arm.grid:
                check_objective(task.example(candidate), batch, forecast)


class JobMaker:
    """Checks tasks and estimates their costs on a machine. Tasks of one shape are tried once."""

    def __init__(self, machine: Machine, index: RecordIndex, device: str) -> None:
        self.machine, self.index, self.device = machine, index, device
        self._memory: dict[object, Memory] = {}
        self._checked: set[object] = set()
        self._seconds: dict[object, float] = {}

    def obstacle(self, task: Task) -> str | None:
        """Why a task cannot go on as its records were made, or None if it can."""
        started = task.started(self.index)
        if not started or self._resumed(task):
            return None
        made = next(iter(started))
        return (
            f"{task} has records made on {made}, and runs are paired only within one kind of device and one "
            f"precision. Go on with it on {made}, or give another --out to train all its runs here"
        )

    def job(self, task: Task) -> Job:
        """Refuse a task that would fail or would not fit, and settle its platform."""
        planner, series, shape = task.planner, task.series, self._shape(task)
        with errors_under(f"{'too many folds' if series.fold else 'horizons'} ({task})"):
            for split in ("train", "val", "test"):
                series.windows(split, planner.cell.lookback, planner.cell.horizon)
        run = task.example()
        if shape not in self._memory:
            with errors_under(f"settings ({task})", Exception):
                self._memory[shape] = memory_of(run, series)
        memory = self._memory[shape]
        platform = self._resumed(task) or self._fresh(task, memory)
        with errors_under(str(task)):
            check_fits(run, memory, self.machine.memory[platform.kind])
        if (tried := (shape, id(planner.cell.arms), series.observed is None)) not in self._checked:
            with isolated(torch.device("cpu")):
                _check_arms(task)
            self._checked.add(tried)
        return Job(task, platform, memory)

    def timed(self, job: Job) -> Job:
        """The job with the seconds that a run takes in this process, or NaN if its trial steps fail."""
        task, free = job.task, self.machine.memory[job.platform.kind]
        device = pick_device(self.device if job.platform.kind == "cuda" else "cpu")
        # Folds differ only in their length, by which the time of the first is scaled.
        length = 1 if task.planner.settings.epoch_steps else task.series.ends[0]
        if (shape := (self._shape(task), job.platform)) not in self._seconds:
            self._seconds[shape] = math.nan
            arms = [arm for arm in task.planner.cell.arms if not arm.like]
            stacks = job.stacks([task.example(each) for arm in arms for each in arm.grid], free)
            # A loss that cannot be stacked may cost far more than the rest, so each such loss is timed too.
            alike: dict[object, list[list[Run]]] = {}
            for stack in stacks:
                alike.setdefault(stack[0].stackable or stack[0].objective, []).append(stack)
            with suppress(Exception):  # the run itself will fail, and its record will say why
                seconds = [
                    seconds_per_run(task.series, each[0], job.memory, device, job.platform.precision)
                    for each in alike.values()
                ]
                self._seconds[shape] = (
                    fmean(seconds, [sum(map(len, each)) for each in alike.values()]) / length
                )
            release_memory(device)
        return replace(job, seconds=self._seconds[shape] * length)

    def _resumed(self, task: Task) -> Platform | None:
        """The platform of a task's records, if it is here. A CPU emulates bfloat16 for a spec that asks for it."""
        asked = task.planner.spec.precision == "bfloat16"
        machine = replace(self.machine, bfloat16=self.machine.bfloat16 or asked)
        return next(filter(machine.offers, task.started(self.index)), None)

    def _fresh(self, task: Task, memory: Memory) -> Platform:
        """The platform of a task with no records."""
        kind, precision = next(iter(self.machine.memory)), task.planner.spec.precision
        if precision == "auto":
            large = gains_from_bfloat16(int(memory.weights / 4), memory.batch_size, task.series.variables)
            ours = task.planner.cell.backbone.built_in
            precision = (
                "bfloat16" if kind == "cpu" and self.machine.bfloat16 and ours and large else "float32"
            )
        return Platform.of(kind, precision)

    @staticmethod
    def _shape(task: Task) -> tuple[object, ...]:
        cell, series = task.planner.cell, task.series
        return (
            cell.backbone,
            cell.lookback,
            cell.horizon,
            series.variables,
            series.cycle,
            repr(task.planner.settings),
        )
