"""Run a study, or say what is left of it."""

import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import cloudpickle
import pandas as pd
import torch
from tqdm import tqdm

from cvloss_ref.data import Series
from cvloss_ref.options import integer
from cvloss_ref.study.bar import Bar
from cvloss_ref.study.cluster import ClusterPool
from cvloss_ref.study.component import find_component
from cvloss_ref.study.dispatch import Dispatcher
from cvloss_ref.study.errors import errors_under
from cvloss_ref.study.hardware import Machine, this_machine
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.pools import Pool, ProcessPool
from cvloss_ref.study.progress import RecordIndex, best_progress
from cvloss_ref.study.record_files import RecordReader, read_records, writing
from cvloss_ref.study.results import CELL, tabulate, warn_if_orphaned
from cvloss_ref.study.spec import Spec, SpecSource, read_spec
from cvloss_ref.study.tasks import Job, JobMaker, Task, load_tasks

_WORTH_PROCESSES = 12  # seconds of work; a worker process takes a few to start
_TORCH_BYTES = 5e8  # what a worker process holds before it trains


def _say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def _unfinished(tasks: Sequence[Task], index: RecordIndex) -> list[Task]:
    return [task for task in tasks if all(progress.left for progress in task.started(index).values())]


def _jobs(tasks: Sequence[Task], maker: JobMaker, timed: Callable[[Job], bool], shown: bool) -> list[Job]:
    """Check every task that can go on here, and then time those that `timed` picks."""
    steps = partial(tqdm, unit="cell", delay=2, leave=False, disable=not shown)
    jobs = [maker.job(task) for task in steps(tasks, desc="checking") if not maker.obstacle(task)]
    return [maker.timed(job) if timed(job) else job for job in steps(jobs, desc="estimating")]


def _seconds(left: Mapping[Job, int]) -> float:
    return sum(job.seconds * runs for job, runs in left.items())


def _workers_for(spec: Spec, left: Mapping[Job, int], machine: Machine) -> int:
    """One process for each core if the runs are ours, on a CPU, and enough of them; as many as memory allows."""
    if any(job.platform.kind != "cpu" for job in left) or not all(part.built_in for part in spec.components):
        return 1
    if not _seconds(left) > _WORTH_PROCESSES:
        return 1
    each = _TORCH_BYTES + max(job.memory.ample + 4 * job.task.series.values.nbytes for job in left)
    return max(1, min(torch.get_num_threads(), sum(left.values()), int(0.8 * machine.memory["cpu"] / each)))


def _local_pool(spec: Spec, device: str, workers: int) -> Pool:
    if workers == 1:
        return Pool(device)
    with errors_under("workers (your own code must be picklable)", Exception):
        cloudpickle.dumps(([cell.arms for cell in spec.cells], list(spec.components), spec.scoring))
    return ProcessPool(device, workers)


def _announce(left: Mapping[Job, int], machine: Machine, workers: int) -> None:
    for job in left:
        if job.platform.kind != next(iter(machine.memory)):
            _say(f"{job.task} goes on as its records were made, on {job.platform}.")
    seconds = _seconds(left)
    memory = tqdm.format_sizeof(max(job.memory.ample for job in left), "B")
    time = "" if math.isnan(seconds) else f" In one process they take about {tqdm.format_interval(seconds)}."
    shared = f" {workers} processes share them." if workers > 1 else ""
    _say(f"{sum(left.values()):,} runs are left, of up to {memory} each.{time}{shared}")


def work_left(spec: SpecSource, out: str | os.PathLike[str], *, device: str = "auto") -> pd.DataFrame:
    """Check a study as `run_study` would, and say what each cell still takes.

    `left` of `total` runs are to do. From a few steps on `device`, `seconds` estimates their time in one process
    if none stops early, and `gigabytes` the memory of one. `note` says why a cell cannot go on there.
    """
    spec, index = read_spec(spec), RecordIndex(read_records(out))
    tasks, maker = load_tasks(spec, _say), JobMaker(this_machine(device), index, device)
    unfinished = _unfinished(tasks, index)
    jobs = {job.task: job for job in _jobs(unfinished, maker, lambda job: True, shown=True)}
    rows, found = [], []
    for task in tasks:
        job, cell = jobs.get(task), task.planner.cell
        progress = job.progress(index) if job else next(iter(task.started(index).values()))
        found.append(progress)
        costs = (job.seconds * progress.left, job.memory.ample / 1e9) if job else (0.0, 0.0)
        note = maker.obstacle(task) if task in unfinished else None
        place = (task.series.name, cell.backbone.name, cell.lookback, cell.horizon)
        rows.append((*place, progress.left, progress.plan.total, *costs, note or ""))
    warn_if_orphaned(spec, Path(out), found)
    over_folds = {"left": "sum", "total": "sum", "seconds": "sum", "gigabytes": "max", "note": "max"}
    return (
        pd.DataFrame(rows, columns=[*CELL, *over_folds])
        .groupby(CELL, sort=False, as_index=False)
        .agg(over_folds)
    )


def run_study(
    spec: SpecSource,
    out: str | os.PathLike[str],
    *,
    device: str = "auto",
    workers: int | Literal["auto"] = "auto",
    scheduler: str | None = None,
    progress: bool = True,
    inspect: Callable[[Outcome, Series], Mapping[str, Any]] | None = None,
) -> pd.DataFrame:
    """Run or resume a study, appending to `<out>/<name>.jsonl`, and return its table as `load_results` does.

    `workers` processes share this machine's cores or GPU. By default a study of our own models and losses on a
    CPU gets one for each core, unless it is over in seconds. With `scheduler`, a Dask cluster does the work.

    `inspect(outcome, series)` is called on each run that has trained, and the record keeps its result as
    `inspected`. Like any code of your own, it needs a `revision` for those records to be reused.
    """
    spec, out = read_spec(spec), Path(out)
    if inspect:
        spec = replace(spec, scoring=replace(spec.scoring, inspect=find_component(inspect, {})))
    count = 0 if workers == "auto" else integer("workers", workers)
    path, reader = out / f"{spec.name}.jsonl", RecordReader(out)
    with writing(path), ExitStack() as cleanup:
        index = RecordIndex(reader.new_records())
        tasks = load_tasks(spec, _say if progress else lambda note: None)
        if unfinished := _unfinished(tasks, index):
            if len(unfinished) == len(tasks):
                warn_if_orphaned(
                    spec, out, [best_progress(x.planner, x.series.fingerprint, index) for x in tasks]
                )
            cluster = (
                cleanup.enter_context(closing(ClusterPool(device, scheduler, _say))) if scheduler else None
            )
            maker = JobMaker(cluster.machine() if cluster else this_machine(device), index, device)
            obstacles = list(filter(None, map(maker.obstacle, unfinished)))
            if len(obstacles) == len(unfinished):
                raise ValueError(obstacles[0])
            for obstacle in obstacles:
                _say(f"Passed over: {obstacle}.")

            def timed(job: Job) -> bool:
                choosing = not count and job.platform.kind == "cpu" and torch.get_num_threads() > 1
                return not cluster and (progress or choosing)

            left = {job: job.progress(index).left for job in _jobs(unfinished, maker, timed, progress)}
            count = count or _workers_for(spec, left, maker.machine)
            pool = cluster or cleanup.enter_context(closing(_local_pool(spec, device, count)))
            if progress:
                _announce(left, maker.machine, count)
            dispatcher = Dispatcher(left, path, reader, index, _say)
            bar = Bar(spec.name, dispatcher.total, progress)
            with bar.moving():
                dispatcher.run(pool, maker.machine, bar)
    return tabulate(spec, (best_progress(task.planner, task.series.fingerprint, index) for task in tasks))
