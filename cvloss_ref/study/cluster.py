"""Stacks trained on a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from cvloss_ref.data import Series
from cvloss_ref.study.hardware import Machine, Platform, code_version, this_machine
from cvloss_ref.study.pools import Pool
from cvloss_ref.study.records import Record
from cvloss_ref.study.run import Run
from cvloss_ref.study.worker import run_stack

_INSTALL = "install the same cvloss-ref on every worker as here"


def _run_on_worker(
    series: Series, runs: Sequence[Run], platform: Platform, device: str, version: str
) -> list[Record]:
    """A worker may have joined after the study began, so each stack checks its version."""
    if (own := code_version()) != version:
        raise RuntimeError(f"a worker has version {own} and the study {version}; {_INSTALL}")
    return run_stack(series, runs, platform, device)


class ClusterPool(Pool):
    """A Dask cluster. Its scheduler gives the stack of a worker that dies to another."""

    def __init__(self, device: str, address: str, say: Callable[[str], object]) -> None:
        from distributed import Client

        super().__init__(device)
        self._address, self._say, self._version, self._waiting = address, say, code_version(), False
        self._client = Client(address, set_as_default=False)
        self._executor = self._client.get_executor(pure=False)
        self._sent: dict[Series, Any] = {}

    def machine(self) -> Machine:
        """What every worker has. It waits for the first, and refuses one whose code differs from ours."""
        while not self.slots():
            time.sleep(0.5)
        try:
            versions = set(self._client.run(code_version).values())
        except (ImportError, AttributeError) as error:
            raise ValueError(f"a worker cannot say its version ({error}); {_INSTALL}") from error
        if others := versions - {self._version}:
            raise ValueError(f"a worker has version {others.pop()} and the study {self._version}; {_INSTALL}")
        machines = list(self._client.run(this_machine, self.device).values())
        kinds = [kind for kind in machines[0].memory if all(kind in each.memory for each in machines)]
        memory = {kind: min(each.memory[kind] for each in machines) for kind in kinds}
        return Machine(memory, all(each.bfloat16 for each in machines))

    def slots(self) -> int:
        try:
            if self._client.status != "running":
                raise OSError(f"its client is {self._client.status}")
            workers = len(self._client.nthreads())
        except Exception as error:
            raise ConnectionError(
                f"lost the scheduler at {self._address}: {error}. The finished runs are kept; start it again, "
                "and repeat the command"
            ) from error
        if not workers and not self._waiting:
            self._say(f"The cluster at {self._address} has no worker. Waiting for one; Ctrl-C stops.")
        self._waiting = not workers
        return workers

    def submit(self, series: Series, runs: Sequence[Run], platform: Platform) -> Future[list[Record]]:
        if series not in self._sent:
            # As the result of a task, and unlike scattered data, it outlives the workers that hold it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[series] = self._client.submit(_itself, series, pure=False)
        return self._executor.submit(
            _run_on_worker, self._sent[series], runs, platform, self.device, self._version
        )

    def close(self) -> None:
        self._client.close()


def _itself(series: Series) -> Series:
    return series
