"""The trainer suite: training on a CPU, beside another version of this package and the paper's own program.

Each program trains in a process of its own. They take turns, so that only one computes at a time and all meet the
same state of the machine.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from cvloss_ref import __version__
from cvloss_ref.backbones import BACKBONES, Shape, settings_for
from cvloss_ref.bench.record import processor_name
from cvloss_ref.study.precision import gains_from_bfloat16, has_bfloat16

_LOOKBACK, _CYCLE, _ROWS = 96, 288, 1000
_WARM_UP = 2  # steps, in which kernels are loaded and memory is first touched
MOST_ROUNDS = 9  # more would reach the end of the first epoch


class Case(NamedTuple):
    """A backbone with the authors' settings for a data set, on noisy waves. A turn is a "step" or an "epoch"."""

    backbone: str
    dataset: str
    variables: int
    horizon: int
    batch_size: int
    turn: str = "step"


#: Each backbone's first case was profiled while its code was written, and its second was not.
CASES = (
    Case("tqnet", "pems08", 170, 12, 32),
    Case("tqnet", "ecl", 321, 96, 32),
    Case("itransformer", "pems08", 170, 12, 32),
    Case("itransformer", "ecl", 321, 96, 16),
    Case("timefilter", "pems08", 170, 12, 16),
    Case("timefilter", "pems03", 358, 24, 8),
    Case("patchtst", "ecl", 170, 96, 3),
    Case("patchtst", "traffic", 207, 192, 4),
)
#: On fewer rows than PEMS08 has, split in the same proportions. It includes the scoring that follows each epoch.
EPOCH = Case("tqnet", "pems08", 170, 12, 32, "epoch")


def run_trainer_suite(
    backbone: str, rounds: int, against: Path | None, authors: Path | None, show: Callable[[str], None]
) -> dict[str, Any]:
    """One backbone's record. Each of its `rows` is a `Case` with `method`, `ms` (every round) and `peak_mb`."""
    rows = []
    cases = [case for case in CASES if case.backbone == backbone]
    for case in [*cases, *([EPOCH] if authors and backbone == EPOCH.backbone else [])]:
        name, folder = ("authors", authors) if case.turn == "epoch" else ("earlier", against)
        programs = {name: (folder, "float32")} if folder else {}
        programs |= {precision: (Path(__file__).parents[2], precision) for precision in _precisions(case)}
        figures = _side_by_side(case, programs, rounds)
        first = median(next(iter(figures.values()))["ms"])
        for method, figure in figures.items():
            rows.append({**case._asdict(), "method": method, **figure})
            ms = median(figure["ms"])
            show(
                f"{case.turn:6}{backbone:13}{case.variables:4} variables  {method:9}{ms:8.0f} ms"
                f"{first / ms:6.2f}× as fast{figure['peak_mb']:7} MB"
            )
    return {
        "format": 1,
        "version": __version__,
        "torch": str(torch.__version__),
        "hardware": processor_name(),
        "bfloat16": has_bfloat16(),
        "threads": torch.get_num_threads(),
        "series_rows": _ROWS,
        "rows": rows,
    }


def _precisions(case: Case) -> list[str]:
    """float32, and then bfloat16 if a study on this machine would choose it."""
    settings = settings_for(case.backbone, case.dataset, case.variables, case.horizon)
    model = BACKBONES[case.backbone](Shape(_LOOKBACK, case.horizon, case.variables, _CYCLE), **settings.model)
    weights = sum(parameter.numel() for parameter in model.parameters())
    halved = has_bfloat16() and gains_from_bfloat16(weights, case.batch_size, case.variables)
    return ["float32", *["bfloat16"] * halved]


def _side_by_side(
    case: Case, programs: Mapping[str, tuple[Path, str]], rounds: int
) -> dict[str, dict[str, Any]]:
    epoch = (_ROWS * 3 // 5 - _LOOKBACK - case.horizon + 1) // case.batch_size
    steps, skipped = (epoch, 1) if case.turn == "epoch" else (1, 1 + _WARM_UP)
    task = {
        **case._asdict(),
        "rows": _ROWS,
        "cycle": _CYCLE,
        "steps": steps,
        "threads": torch.get_num_threads(),
    }
    with ExitStack() as running:
        turns = {
            method: running.enter_context(
                _program({**task, "method": method, "precision": precision}, folder)
            )
            for method, (folder, precision) in programs.items()
        }
        answers = [{method: turn() for method, turn in turns.items()} for _ in range(skipped + rounds)]
    return {
        method: {
            "ms": [round(1000 * each[method][0], 1) for each in answers[skipped:]],
            "peak_mb": round(answers[-1][method][1] / 1e6),
        }
        for method in programs
    }


@contextmanager
def _program(task: dict[str, Any], folder: Path) -> Iterator[Callable[[], list[float]]]:
    """Start a program in an empty folder, and give a function that takes its next turn. The first is its start."""
    script, given = Path(__file__).with_name("taking_turns.py"), {**task, "folder": str(folder.resolve())}
    with (
        TemporaryDirectory() as scratch,
        open(Path(scratch, "log"), "w+") as log,
        subprocess.Popen(
            [sys.executable, "-P", script, json.dumps(given)],
            cwd=scratch,
            env={**os.environ, "PYTHONPATH": given["folder"], "CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        started = False

        def turn() -> list[float]:
            nonlocal started
            assert process.stdout is not None
            if started:
                print(file=process.stdin, flush=True)
            started = True
            if not (answer := process.stdout.readline()):
                log.seek(0)
                raise ValueError(f"the program in {folder} stopped:\n{log.read()[-1000:]}")
            return json.loads(answer)

        try:
            yield turn
        finally:
            process.kill()
