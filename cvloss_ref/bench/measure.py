"""Time and memory of functions, side by side."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from itertools import accumulate
from statistics import median
from time import perf_counter

import torch

from cvloss_ref.loss import CvLoss

_BURST = {"cpu": 0.04, "cuda": 0.01}  # seconds that a method runs in a round, unless one call takes longer
_SLOW = 20  # bursts that one call lasts; such a method runs in two rounds only
_LONGEST_QUEUE = 8  # milliseconds of a call whose device time is taken

_FIRST_CALL = """
import sys, time, torch
x = torch.randn(16, 96, 321, device=sys.argv[1], requires_grad=True)
(x * x).sum().backward()
start = time.perf_counter()
from cvloss_ref import CvLoss
CvLoss(patches=6)(x, torch.zeros_like(x)).backward()
x.grad.sum().item()
print(time.perf_counter() - start)
"""


def measure(
    methods: Mapping[str, Callable[[], object]], device: str, rounds: int
) -> dict[str, tuple[float, float, int]]:
    """Each method's milliseconds, their relative spread between rounds, and its peak bytes.

    The methods take turns. A round's time is the median of a burst of calls, and a method's time is that of
    its best round, since other work on the machine only ever adds time.
    """
    for method in methods.values():
        _seconds(method, device)
    medians: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(rounds):
        for name, method in methods.items():
            if len(medians[name]) >= 2 and min(medians[name]) > _SLOW * _BURST[device]:
                continue
            burst = [_seconds(method, device)]
            while sum(burst) < _BURST[device]:
                burst.append(_seconds(method, device))
            medians[name].append(median(burst))
    return {
        name: (1000 * min(times), max(times) / min(times) - 1, peak_bytes(methods[name], device))
        for name, times in medians.items()
    }


def peak_bytes(method: Callable[[], object], device: str) -> int:
    """The most memory that tensors made during one call hold at once."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_stats()["requested_bytes.all.current"]
        method()
        return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        method()
    assert profile.kineto_results is not None
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in events), initial=0))


def device_ms(method: Callable[[], object], ms: float) -> float | None:
    """The time that a GPU works on a call which takes `ms` in all. None if the call waits for the GPU, or is long.

    The GPU is kept busy while the host queues the whole call, so no gap between two launches is counted.
    """
    times = []
    for _ in range(3 if ms < _LONGEST_QUEUE else 0):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(int(6e6 * ms))  # cycles, which last about three times the call
        start.record()
        method()
        end.record()
        queued = not start.query()
        end.synchronize()
        if queued:
            times.append(start.elapsed_time(end))
    return float(f"{min(times):.4g}") if times else None


def first_call_seconds(device: str) -> float:
    """Import and first call of the loss in a new process that already has torch running."""
    CvLoss(patches=6)(*torch.randn(2, 1, 96, 321, device=device))  # compile and cache, if nothing has yet
    command = [sys.executable, "-c", _FIRST_CALL, device]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def _seconds(method: Callable[[], object], device: str) -> float:
    start = perf_counter()
    method()
    if device == "cuda":
        torch.cuda.synchronize()
    return perf_counter() - start
