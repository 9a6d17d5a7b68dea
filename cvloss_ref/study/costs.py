"""Estimates of the memory and the time that a run takes, from a few windows and a few steps."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
import torch
from torch import Tensor

from cvloss_ref.data import Series
from cvloss_ref.study.building import build_model, first_windows
from cvloss_ref.study.hardware import isolated, training_on
from cvloss_ref.study.joint_training import JointTraining, epoch_size
from cvloss_ref.study.run import Run
from cvloss_ref.study.trainer import members_of, stacking_order

_FEW_VARIABLES = (32, 64, 128)  # a wider model is measured at these widths, since one window may not fit
_TRIAL_BYTES = 2**26
_TRIAL_SECONDS = 0.05
_SCORING_COST = 0.35  # of a window, against training on it


@dataclass(frozen=True)
class Memory:
    """The bytes of a model's weights, of what autograd keeps for each window, and of each window's target."""

    weights: float
    kept: float
    target: float
    batch_size: int

    @property
    def least(self) -> float:
        """A low estimate of a run's peak. With less memory than this it would fail."""
        return 5 * self.weights + self.batch_size * (1.2 * self.kept + 4 * self.target)

    @property
    def ample(self) -> float:
        """A high estimate, by which stacks are sized."""
        return 10 * self.weights + self.batch_size * (2 * self.kept + 12 * self.target)

    @property
    def trial_batch(self) -> int:
        """The windows in a timed step on a CPU: few, so that it is quick, but more for a model with many weights.

        Updating the weights takes as long for two windows as for a batch, and would be scaled up with them.
        """
        room = max(_TRIAL_BYTES, 5 * self.weights)
        return min(self.batch_size, max(2, int(room / (self.kept + self.target))))


def _measure(run: Run, series: Series) -> tuple[float, float]:
    """The bytes of the model's weights, and those that autograd keeps for a window."""
    model, batch = build_model(run, series), first_windows(run, series)
    own = {tensor.data_ptr() for tensor in chain(model.parameters(), model.buffers())}
    kept: dict[int, int] = {}

    def keep(tensor: Tensor) -> Tensor:
        if not tensor.is_sparse and tensor.data_ptr() not in own:
            kept[tensor.data_ptr()] = min(tensor.nbytes, tensor.untyped_storage().nbytes())
        return tensor

    with isolated(torch.device("cpu")), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model(batch.history, batch.calendar, batch.start)
    return sum(parameter.nbytes for parameter in model.parameters()), sum(kept.values()) / len(batch.history)


def memory_of(run: Run, series: Series) -> Memory:
    """What a run needs. Our backbones' needs grow at most as the square of the number of variables."""
    if run.backbone.built_in and series.variables > 2 * _FEW_VARIABLES[-1]:
        measured = [_measure(run, series.subset(variables)) for variables in _FEW_VARIABLES]
        found = np.polyval(np.polyfit(_FEW_VARIABLES, measured, 2), series.variables)
        weights, kept = np.maximum(found, measured[-1]).tolist()
    else:
        weights, kept = _measure(run, series)
    _, batch_size = epoch_size(run.settings, len(series.windows("train", run.lookback, run.horizon)))
    return Memory(weights, kept, 4 * run.horizon * series.variables, batch_size)


def check_fits(run: Run, memory: Memory, free: float) -> None:
    """Refuse a run that needs more memory than there is."""
    if memory.least <= free:
        return
    sizes = (
        size for size in range(memory.batch_size, 0, -1) if replace(memory, batch_size=size).ample <= free
    )
    smaller = f"set batch_size to {size} or less, or " if (size := next(sizes, 0)) else ""
    raise ValueError(
        f"a run of {run.backbone.name} needs about {memory.least / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
        f"are free; {smaller}use fewer variables, a shorter lookback or a smaller backbone"
    )


def cut_into_stacks(runs: Sequence[Run], most: int) -> list[list[Run]]:
    """Stacks of nearly equal size, of at most so many runs. A run that cannot be stacked is alone."""
    stacks = []
    for stackable, group in groupby(
        sorted(runs, key=lambda run: not run.stackable), lambda run: run.stackable
    ):
        alike = sorted(group, key=stacking_order)
        size = math.ceil(len(alike) / math.ceil(len(alike) / most)) if stackable else 1
        stacks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return stacks


def seconds_per_run(
    series: Series, stack: Sequence[Run], memory: Memory, device: torch.device, precision: str
) -> float:
    """A run's share of its stack's time if no run stops early, scaled up from a few steps."""
    first = stack[0]
    windows = [
        len(series.windows(split, first.lookback, first.horizon)) for split in ("train", "val", "test")
    ]
    steps, batch_size = epoch_size(first.settings, windows[0])
    scored = [min(count, first.scoring.windows or count) for count in windows[1:]]
    work = (
        first.settings.epochs * (steps * batch_size + _SCORING_COST * scored[0]) + _SCORING_COST * scored[1]
    )
    if device.type == "cpu":
        batch_size = memory.trial_batch
    brief = {"batch_size": batch_size, "epoch_steps": 1 if device.type == "cpu" else 4}
    series, times = series.to(device), list[float]()
    with training_on(device):
        members = members_of(series, [replace(run, settings=run.settings.override(**brief)) for run in stack])
        training = JointTraining(
            members, series.windows("train", first.lookback, first.horizon), 0, precision
        )
        training.train_epoch(0)  # the first step compiles kernels
        while len(times) < 3 and sum(times) < _TRIAL_SECONDS:
            torch.get_device_module(device).synchronize()
            started = time.perf_counter()
            training.train_epoch(0)
            torch.get_device_module(device).synchronize()
            times.append(time.perf_counter() - started)
    return min(times) / (training.steps * batch_size) * work / len(stack)
