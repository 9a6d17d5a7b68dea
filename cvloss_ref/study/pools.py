"""Where stacks train on this machine: in this process, or in several."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from typing import Any

import psutil
import torch

from cvloss_ref.data import Series
from cvloss_ref.study.hardware import Platform
from cvloss_ref.study.records import Record
from cvloss_ref.study.run import Run
from cvloss_ref.study.worker import run_stack


class Pool:
    """Trains stacks. This plainest kind does so in this process, before `submit` returns."""

    #: The number of stacks that divide one machine's memory.
    sharing = 1

    def __init__(self, device: str) -> None:
        self.device = device

    def slots(self) -> int:
        """How many stacks it can train at once."""
        return 1

    def submit(self, series: Series, runs: Sequence[Run], platform: Platform) -> Future[list[Record]]:
        """Start a stack. The future raises if its worker is lost."""
        future: Future[list[Record]] = Future()
        future.set_result(run_stack(series, runs, platform, self.device))
        return future

    def close(self) -> None:
        """Stop at once: after an interruption, no one would record what is still training."""


_SERIES: list[Series] = []  # in a worker process, the one that it was last sent


def _start_worker(threads: int, parent: int) -> None:
    torch.set_num_threads(threads)

    def end_with_parent() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_in_worker(
    series: Series | None, runs: Sequence[Run], platform: Platform, device: str
) -> list[Record]:
    if series is not None:
        _SERIES[:] = [series]
    return run_stack(_SERIES[0], runs, platform, device)


class _Worker:
    """One process with an executor of its own, since a process that dies breaks its whole executor."""

    def __init__(self, threads: int) -> None:
        import loky

        # loky would take a large stack for a leak, and replace the process with one that lacks the series.
        self._start = partial(
            loky.ProcessPoolExecutor,
            max_workers=1,
            initializer=_start_worker,
            initargs=(threads, os.getpid()),
            env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"},
        )
        self.executor = self._start()
        self.series: Series | None = None  # the one that it holds
        self.future: Future[list[Record]] | None = None

    def submit(self, series: Series, *work: Any) -> Future[list[Record]]:
        """Start a stack, in a new process if the last has died. The series is sent only if it is new."""
        try:
            future = self.executor.submit(_run_in_worker, None if series is self.series else series, *work)
        except BrokenExecutor:
            self.executor = self._start()
            future = self.executor.submit(_run_in_worker, series, *work)
        self.series, self.future = series, future
        return future


class ProcessPool(Pool):
    """Worker processes, which share this machine's cores. One that dies costs only its own stack."""

    def __init__(self, device: str, workers: int) -> None:
        super().__init__(device)
        self.sharing = workers
        self._workers = [_Worker(max(1, torch.get_num_threads() // workers)) for _ in range(workers)]

    def slots(self) -> int:
        return self.sharing

    def submit(self, series: Series, runs: Sequence[Run], platform: Platform) -> Future[list[Record]]:
        idle = [worker for worker in self._workers if not worker.future or worker.future.done()]
        return max(idle, key=lambda worker: worker.series is series).submit(
            series, runs, platform, self.device
        )

    def close(self) -> None:
        for worker in self._workers:
            worker.executor.shutdown(kill_workers=True)
