"""Run suites and gather their figures, with the hardware, into one record."""

import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from cvloss_ref import __version__
from cvloss_ref.bench.measure import device_ms, first_call_seconds, measure
from cvloss_ref.bench.samples import score_cases
from cvloss_ref.bench.suites import cases


def run_suites(
    suites: Sequence[str], device: str, rounds: int, show: Callable[[str], None]
) -> dict[str, Any]:
    """The record that `read_records` describes. `show` gets a line of text for each figure as it arrives."""
    rows = []
    last = f"{'device ms':>11}" if device == "cuda" else ""
    show(f"{'suite':10}{'shape':22}{'method':18}{'ms':>10}{'× first':>10}{'memory ×':>10}{last}")
    for suite in suites:
        for size, methods in score_cases(device) if suite == "score" else cases(suite, device):
            # A step differs by a few per cent between losses, so it needs more turns to tell.
            figures = measure(methods, device, rounds * (5 if suite == "step" else 1))
            first = next(iter(figures.values()))[0]
            for method, (ms, spread, peak) in figures.items():
                memory = peak / (
                    size.samples
                    * size.batch
                    * size.horizon
                    * size.variables
                    * (8 if method == "float64" else 4)
                )
                figure: dict[str, Any] = {
                    "ms": float(f"{ms:.4g}"),
                    "spread": round(spread, 2),
                    "memory": round(memory, 2),
                }
                if device == "cuda":
                    figure["device_ms"] = device_ms(methods[method], ms)
                rows.append({"suite": suite, **size._asdict(), "method": method, **figure})
                on_device = f"{figure['device_ms']:11.3f}" if figure.get("device_ms") else ""
                show(
                    f"{suite:10}{size.shape:22}{method:18}{ms:10.3f}{ms / first:10.2f}{memory:10.1f}{on_device}"
                )
    seconds = first_call_seconds(device)
    show(f"First call in a new process: {seconds:.2f} s")
    return {
        "format": 1,
        "version": __version__,
        "torch": str(torch.__version__),
        "device": device,
        "hardware": torch.cuda.get_device_name() if device == "cuda" else processor_name(),
        "threads": torch.get_num_threads(),
        "rounds": rounds,
        "first_call_seconds": round(seconds, 2),
        "rows": rows,
    }


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()
