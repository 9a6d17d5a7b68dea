"""Run work on torch's own threads.

A second thread pool would fight torch's for the cores, and Numba's are unsafe either after a fork or in
threads. `torch_parallel_for` is part of torch's stable C interface.
"""

import ctypes
from collections.abc import Callable
from pathlib import Path

import torch

_FILES = (Path(torch.__file__).parent / "lib").glob("*torch_cpu.*")
_LIBRARY = next((str(file) for file in _FILES if file.suffix in (".so", ".dylib", ".dll")), torch._C.__file__)
parallel_for = ctypes.CDLL(_LIBRARY).torch_parallel_for
parallel_for.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)


def share(task: Callable[[int, int], object], count: int) -> None:
    """Call `task(start, stop)` once on each thread, over `count` items in all. The task must not raise."""
    done: list[int] = []

    def work(start: int, stop: int, _: object) -> None:
        task(start, stop)
        done.append(stop - start)

    parallel_for(0, count, 1, _CALLBACK(work), None)
    if sum(done) != count:  # ctypes cannot pass an exception on, and the only one left is Ctrl-C
        raise KeyboardInterrupt
