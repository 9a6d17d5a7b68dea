"""Rounds subnormal numbers to zero while a model trains on a CPU.

In float32 those are the numbers below 1.2e-38. A sharp softmax fills its gradient with them, and Intel's
processors compute with them many times more slowly than with any others.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cvloss_ref.threads import share


@contextmanager
def without_subnormals(device: torch.device) -> Iterator[None]:
    """Round them to zero on all of torch's threads, unless the caller already does. On a GPU it does nothing."""
    if device.type != "cpu" or sys.float_info.min / 2 == 0:
        yield
        return
    try:
        _flush(True)
        yield
    finally:
        _flush(False)


def _flush(on: bool) -> None:
    """`torch.set_flush_denormal` reaches only the thread that calls it."""
    share(lambda start, stop: torch.set_flush_denormal(on), torch.get_num_threads())
