"""Keeps freed memory in the process while a model trains on a CPU.

glibc gives each large block back to the system when it is freed. Every step would then have the kernel map and
zero its tensors' pages again.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # the names of `mallopt`'s settings
_WHILE_TRAINING = {_TRIM_THRESHOLD: -1, _MMAP_MAX: 0}
# glibc cannot report its settings. These are the ones that it comes to by itself once large blocks have been freed.
_AFTERWARDS = {_TRIM_THRESHOLD: 2**26, _MMAP_THRESHOLD: 2**25, _MMAP_MAX: 2**16}


@contextmanager
def reusing_memory(device: torch.device) -> Iterator[None]:
    """Reuse freed blocks of any size, and give them back at the end. Without a CPU and glibc it does nothing."""
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _WHILE_TRAINING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _AFTERWARDS.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
