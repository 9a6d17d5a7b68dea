"""Keeps a pool busy: plan each cell from its records, train what is missing, and repeat until nothing is."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock

from cvloss_ref.study.bar import Bar
from cvloss_ref.study.digests import digest
from cvloss_ref.study.hardware import Machine
from cvloss_ref.study.pools import Pool
from cvloss_ref.study.progress import RecordIndex
from cvloss_ref.study.record_files import RecordReader, append, try_lock
from cvloss_ref.study.records import Record, record_of_failure
from cvloss_ref.study.run import Run
from cvloss_ref.study.tasks import Job
from cvloss_ref.study.worker import describe_error

_PATIENCE = 2  # seconds between looks at the pool, and at cells that another study holds


@dataclass(eq=False)
class _State:
    """A job in this call. Its lock keeps another study in the folder from training the same cell meanwhile."""

    job: Job
    left: int
    lock: BaseFileLock | None = None
    queue: list[list[Run]] = field(default_factory=list)
    running: int = 0
    tried: list[Run] = field(default_factory=list)  # a run that failed waits for the next call


class Dispatcher:
    """Trains the runs that some jobs lack, and appends their records to a file. `left` counts those of each job."""

    def __init__(
        self,
        left: Mapping[Job, int],
        path: Path,
        reader: RecordReader,
        index: RecordIndex,
        say: Callable[[str], object],
    ) -> None:
        self.path, self.reader, self.index, self.say = path, reader, index, say
        self._states = [_State(job, runs) for job, runs in left.items()]
        self._open = list(self._states)
        self.total = sum(state.left for state in self._states)
        self._failed = 0
        self._said: set[str] = set()

    def _refill(self, state: _State, free: float, pieces: int) -> None:
        """Queue a job's next stage, or close the job if it has none. While another study holds it, do neither."""
        task = state.job.task
        cell = [task.series.fingerprint, str(task), task.planner.cell.lookback]
        state.lock = state.lock or try_lock(self.path.parent, digest(cell))
        if not state.lock:
            self._say_once(
                "Another study in this folder is training some of these cells. They will wait for it."
            )
            return
        self.index.add(self.reader.new_records())
        progress = state.job.progress(self.index)
        ready = [run for run in progress.ready if not any(other.covers(run) for other in state.tried)]
        state.left, state.queue = progress.left, state.job.stacks(ready, free, pieces)
        if not ready:
            state.lock.release()
            self._open.remove(state)

    def _next_stack(self, pool: Pool, machine: Machine, slots: int) -> tuple[_State, list[Run]] | None:
        """A stack of the earliest job that has one ready."""
        for state in list(self._open):
            if not state.queue and not state.running:
                free = machine.memory[state.job.platform.kind] / pool.sharing
                self._refill(state, free, pieces=-(-slots // len(self._open)))
            if state.queue:
                return state, state.queue.pop(0)
        return None

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.say(message)

    def _collect(self, future: Future[list[Record]], state: _State, runs: list[Run], pool: Pool) -> None:
        """Record a stack that has ended, and tell of its errors."""
        task, platform = state.job.task, state.job.platform
        try:
            records = future.result()
        except (Exception, CancelledError) as error:  # the worker itself was lost
            pool.slots()  # this raises if the whole pool was
            records = [record_of_failure(run, task.series, *platform, describe_error(error)) for run in runs]
        append(self.path, records)
        failed = [record for record in records if record["status"] == "failed"]
        for record in failed:
            self._say_once(f"A run of {record['objective']} with {task} failed. {record['error']}")
        if not failed and "stack_error" in records[0]:
            self._say_once(
                f"A stack of {task} was trained in halves after an error. {records[0]['stack_error']}"
            )
        self._failed += len(failed)
        state.left -= len(records) - len(failed)
        state.tried += runs
        state.running -= 1

    def run(self, pool: Pool, machine: Machine, bar: Bar) -> None:
        """Go on until no job has a run that can start."""
        flying: dict[Future[list[Record]], tuple[_State, list[Run]]] = {}
        try:
            while self._open:
                slots = pool.slots()
                while len(flying) < slots and (work := self._next_stack(pool, machine, slots)):
                    state, runs = work
                    state.running += 1
                    bar.start(id(runs), len(runs), state.job.seconds * len(runs))
                    flying[pool.submit(state.job.task.series, runs, state.job.platform)] = work
                if not flying and self._open:
                    time.sleep(_PATIENCE)
                wait(flying, _PATIENCE, FIRST_COMPLETED)
                for future in [future for future in flying if future.done()]:
                    state, runs = flying.pop(future)
                    self._collect(future, state, runs, pool)
                    bar.end(id(runs), self._done(), self._failed)
            bar.end(0, self._done(), self._failed)
        finally:
            for state in self._open:
                if state.lock:
                    state.lock.release()
        self.index.add(self.reader.new_records())

    def _done(self) -> int:
        return self.total - sum(state.left for state in self._states)
