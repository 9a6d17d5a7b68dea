"""A training program that waits for its turn. The trainer suite runs this file as a script, once for each program.

It imports `cvloss_ref` from wherever the path finds it, and uses only what version 0.1.0 already had. At each line
on its standard input it trains for one turn, and answers with the seconds taken and its peak memory in bytes.
"""

import json
import os
import runpy
import sys
from inspect import signature
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook


class Turns:
    """Called once in every training step, it holds the program up after every `steps` of them."""

    def __init__(self, steps: int) -> None:
        self.steps, self.count, self.started = steps, 0, perf_counter()
        self.answers, sys.stdout = sys.stdout, sys.stderr

    def __call__(self, *_: object) -> None:
        if self.count % self.steps == 0:
            seconds = perf_counter() - self.started
            print(json.dumps([seconds, self.peak_bytes()]), file=self.answers, flush=True)
            if not sys.stdin.readline():
                os._exit(0)
            self.started = perf_counter()
        self.count += 1

    def peak_bytes(self) -> int:
        if sys.platform == "win32":
            return psutil.Process().memory_info().peak_wset
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_ours(task: dict[str, Any], rows: np.ndarray, turns: Turns) -> None:
    """Train through `fit`, with MSE."""
    from cvloss_ref.data import Series
    from cvloss_ref.study import fit

    def mse(prediction: Tensor, target: Tensor) -> Tensor:
        if len(prediction) == task["batch_size"]:  # and not one of the checks before training
            turns()
        return torch.nn.functional.mse_loss(prediction, target)

    ends = len(rows) * 3 // 5, len(rows) * 4 // 5, len(rows)
    series = Series.from_frame(pd.DataFrame(rows), task["dataset"], ends=ends, cycle=task["cycle"])
    options = {"precision": task["precision"]} if "precision" in signature(fit).parameters else {}
    fit(series, task["backbone"], task["horizon"], mse, batch_size=task["batch_size"], patience=0, **options)


def run_authors(task: dict[str, Any], rows: np.ndarray, turns: Turns) -> None:
    """Run the paper's program for TQNet as its script for PEMS08 does, but with no loader processes to start."""
    np.savez("rows.npz", data=rows[..., None])
    program = Path(task["folder"], "TQNet", "run.py")
    sys.path.insert(0, str(program.parent))
    sys.argv[1:] = (
        "--is_training 1 --model TQNet --model_id bench --data PEMS --root_path . --data_path rows.npz --num_workers 0 "
        "--pred_len {horizon} --enc_in {variables} --cycle {cycle} --batch_size {batch_size} --learning_rate 0.003 "
        "--train_epochs 30 --patience 30".format(**task).split()
    )
    vars(np)["Inf"] = np.inf  # it uses this name, which NumPy 2 removed
    register_optimizer_step_post_hook(turns)
    runpy.run_path(str(program), run_name="__main__")


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    torch.set_num_threads(given["threads"])
    phases = np.arange(given["rows"])[:, None] * 2 * np.pi / given["cycle"] + np.arange(given["variables"])
    noisy = np.sin(phases) + np.random.default_rng(0).normal(0, 0.5, phases.shape)
    (run_authors if given["method"] == "authors" else run_ours)(given, noisy, Turns(given["steps"]))
