"""Time `efficient` beside MSE and CvLoss, alone and in a step of the compact network."""

import json
import time
from pathlib import Path

import pandas as pd
import torch

from cvloss_ref import CvLoss, __version__
from cvloss_ref.backbones import BACKBONES, Shape
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.theory.synthetic import coupled_series

SHAPES = [(32, 96, 7), (32, 336, 21), (32, 12, 170), (16, 96, 321)]
ROUNDS = 21


def measure(batch: int, horizon: int, variables: int) -> dict:
    """Median milliseconds for a value and its gradient, with the losses taking turns."""
    rows = torch.tensor(coupled_series(2000, variables, 0.5)).float()
    started = time.perf_counter()
    efficient = OBJECTIVES["efficient"]().fit(
        rows, lookback=96, horizon=horizon
    )
    fit_seconds = time.perf_counter() - started
    losses = {
        "mse": torch.nn.MSELoss(),
        "cvloss": CvLoss(),
        "efficient": efficient,
    }
    windows = rows.unfold(0, 96 + horizon, 1)[:batch].mT.contiguous()
    history, target = windows[:, :96], windows[:, 96:].contiguous()
    model = BACKBONES["compact"](Shape(96, horizon, variables))
    fixed = model(history, None, None).values.detach().requires_grad_()
    forecasts = {
        "alone": lambda: fixed,
        "step": lambda: model(history, None, None).values,
    }
    times = {(part, name): [] for part in forecasts for name in losses}
    for _ in range(2 + ROUNDS):
        for part, name in times:
            started = time.perf_counter()
            losses[name](forecasts[part](), target).backward()
            times[part, name].append(1000 * (time.perf_counter() - started))
    medians = pd.DataFrame(times)[2:].median().round(4)
    return {
        "shape": [batch, horizon, variables],
        "fit_seconds": round(fit_seconds, 2),
    } | {part: medians[part].to_dict() for part in forecasts}


if __name__ == "__main__":
    torch.set_num_threads(1)
    record = {
        "hardware": "CPU, one thread",
        "version": __version__,
        "torch": torch.__version__,
        "tasks": [measure(*shape) for shape in SHAPES],
    }
    path = Path(__file__).parents[1] / "results" / "steps" / "efficient.json"
    path.write_text(json.dumps(record, indent=1) + "\n")
