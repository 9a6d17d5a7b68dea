"""Time a training step of the study's trainer with each objective, and write a record for this device."""

import json
import time
from pathlib import Path

import pandas as pd
import torch

from cvloss_ref import __version__
from cvloss_ref.backbones import settings_for
from cvloss_ref.data import Series
from cvloss_ref.study.component import find_backbone, find_objective
from cvloss_ref.study.hardware import pick_device, training_on
from cvloss_ref.study.joint_training import JointTraining
from cvloss_ref.study.run import Run
from cvloss_ref.study.trainer import members_of
from cvloss_ref.theory.synthetic import coupled_series

# A backbone, the data set whose settings it takes, and the number of variables. The horizon is 96.
TASKS = [
    ("dlinear", "etth1", 7),
    ("tqnet", "etth1", 7),
    ("itransformer", "etth1", 7),
    ("tqnet", "ecl", 117),
]
ARMS = [
    "mse",
    "mse+mae",
    "cvloss",
    "fredf",
    "time-o1",
    "qdf",
    "dbloss",
    "patchwise",
    "candidate",
    "soft-dtw",
]
OPTIONS = {"candidate": {"time": "none"}, "qdf": {"updates": 1}}
ROUNDS = 51  # many short turns, so that a slow spell of the machine falls on every objective


def measure(
    backbone: str, dataset: str, variables: int, device: torch.device
) -> dict[str, float]:
    """Median milliseconds a step, with the objectives taking turns."""
    settings = settings_for(backbone, dataset, variables, 96)
    rows = 191 + settings.batch_size * (
        20 if device.type == "cuda" or backbone == "dlinear" else 1
    )
    frame = pd.DataFrame(coupled_series(rows, variables, 0.5))
    series = Series.from_frame(frame, "synthetic", ends=(rows, rows, rows)).to(
        device
    )
    stacks = {}
    for arm in (
        ARMS if device.type == "cpu" else ARMS[:-1]
    ):  # Soft-DTW runs on the CPU alone
        run = Run(
            "",
            find_backbone(backbone),
            96,
            96,
            settings,
            arm,
            find_objective(arm),
            OPTIONS.get(arm, {}),
            0,
        )
        stacks[arm] = JointTraining(
            members_of(series, [run]), series.windows("train", 96, 96)
        )
    times: dict[str, list[float]] = {arm: [] for arm in stacks}
    for _ in range(1 + ROUNDS):
        for arm, stack in stacks.items():
            started = time.perf_counter()
            stack.train_epoch(0)
            torch.get_device_module(device).synchronize()
            times[arm].append(
                1000 * (time.perf_counter() - started) / stack.steps
            )
    return pd.DataFrame(times)[1:].median().round(4).to_dict()


if __name__ == "__main__":
    device = pick_device()
    with training_on(device):
        tasks = [
            {
                "backbone": task[0],
                "variables": task[2],
                "ms": measure(*task, device),
            }
            for task in TASKS
        ]
    hardware = (
        torch.cuda.get_device_name()
        if device.type == "cuda"
        else f"CPU, {torch.get_num_threads()} threads"
    )
    record = {
        "hardware": hardware,
        "version": __version__,
        "torch": torch.__version__,
        "tasks": tasks,
    }
    path = (
        Path(__file__).parents[1] / "results" / "steps" / f"{device.type}.json"
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(record, indent=1) + "\n")
