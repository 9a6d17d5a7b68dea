"""What a machine can train on, and the kinds of hardware whose runs may be paired."""

import gc
import hashlib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil
import torch

from cvloss_ref import __version__
from cvloss_ref.study.allocator import reusing_memory
from cvloss_ref.study.precision import has_bfloat16
from cvloss_ref.study.subnormals import without_subnormals

_LOCK = threading.RLock()


class Platform(NamedTuple):
    """A kind of device, "cpu" or "cuda", and its arithmetic. Runs are paired only within one."""

    kind: str
    precision: str

    @classmethod
    def of(cls, kind: str, precision: str = "float32") -> Self:
        """The platform that a device gives. A GPU multiplies float32 matrices in TF32."""
        return cls(kind, "tf32" if (kind, precision) == ("cuda", "float32") else precision)

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> Self:
        """Where a record was made."""
        return cls.of("cpu" if record["device"] == "cpu" else "cuda", record.get("precision", "float32"))

    def __str__(self) -> str:
        return f"a {'CPU' if self.kind == 'cpu' else 'GPU'} in {self.precision}"


@dataclass(frozen=True)
class Machine:
    """What a worker has: the free bytes of each kind of device that it may use, the preferred kind first."""

    memory: dict[str, float]
    bfloat16: bool  # whether its processor computes in bfloat16

    def offers(self, platform: Platform) -> bool:
        """Whether it can train on that platform."""
        return platform.kind in self.memory and (platform != ("cpu", "bfloat16") or self.bfloat16)


def pick_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and name not in ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]:
        raise ValueError(f"device {name!r} is not here; use auto, cpu, cuda or cuda:N")
    if name == "cuda" and not torch.cuda.is_available():
        raise ValueError("there is no GPU here; use --device cpu")
    return torch.device(name)


def free_memory(device: torch.device) -> float:
    """The bytes that this process can still take on a device."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    free, process = [psutil.virtual_memory().available], psutil.Process()
    used = process.memory_info()
    if psutil.LINUX:
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                free.append(cap - taken)
        with suppress(OSError, ValueError):  # a container's limit; the file holds "max" if there is none
            free.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    return min(free)


def release_memory(device: torch.device) -> None:
    """Hand a GPU's unused memory back, so that other processes can take it."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def this_machine(device: str) -> Machine:
    """What this process has. With "auto" it may use the CPU beside a GPU."""
    devices = [pick_device(device), *([torch.device("cpu")] if device == "auto" else [])]
    return Machine({each.type: free_memory(each) for each in devices}, has_bfloat16())


def code_version() -> str:
    """The package's version and a digest of its source, which every worker must share with its study."""
    root, found = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        found.update(path.read_text("utf-8").encode())
    return f"{__version__} ({found.hexdigest()[:8]})"


@contextmanager
def tf32_products() -> Iterator[None]:
    """Let a GPU multiply in TF32. Torch has two flags for it, and raises when asked if they disagree."""
    flags = torch.backends.cuda.matmul
    if (before := flags.fp32_precision) == "tf32":
        yield
        return
    flags.allow_tf32 = True  # this sets both
    try:
        yield
    finally:
        flags.allow_tf32 = False
        flags.fp32_precision = before


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Hold torch's global generator and, on a GPU, allow TF32, and leave both as they were."""
    gpu = device.type == "cuda"
    with (
        _LOCK,
        torch.random.fork_rng(devices=[device] if gpu else []),
        torch.enable_grad(),
        tf32_products() if gpu else nullcontext(),
        torch.cuda.device(device if gpu else -1),
    ):
        yield


@contextmanager
def training_on(device: torch.device) -> Iterator[None]:
    """Set the process up for training. Whatever times a training step must run under this too."""
    with isolated(device), reusing_memory(device), without_subnormals(device):
        yield
