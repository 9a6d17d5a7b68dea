"""Where an absolute loss's gain comes from, on the design sets.

`python mechanism.py linear` fits a linear forecaster to the minimum of each loss.
`averaging` trains the compact network with and without averaging its weights.
`diagnosis` measures the training rows, of the five fresh data sets too. Each
writes a record under results/mechanism, and a second call goes on from it.
Every design set runs, in three folds, cut to at most 32 variables.

The split of CvLoss's gain is fixed here, before the fits:
  shrinkage   its gain on raw windows, less its gain on centred ones;
  volatility  the gain of `windows`, which only weights each variable's window;
  tails       the shuffled control's gain, less that;
  graph       its own gain, less the shuffled control's.

Two predictions, made before any statistic was computed or any study had run:
  1. Over the design sets, `graph_trial` has a positive rank correlation with the
     graph's part, and that part is negative on both road networks.
  2. Over the five fresh data sets of broad.toml, `graph_trial` has a positive rank
     correlation with CvLoss's lead over its shuffled control at the default α.
"""

import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, l1_loss, mse_loss
from torch.optim.swa_utils import AveragedModel

from cvloss_ref import CvLoss, __version__, cross_variable_loss
from cvloss_ref.backbones import BACKBONES, Shape
from cvloss_ref.data import Batch, Series, Windows, as_folds
from cvloss_ref.objectives.efficient_candidates import (
    fit_volatility,
    predict_volatility,
)
from cvloss_ref.theory.diagnosis import diagnose
from cvloss_ref.theory.exact_fits import SharedLinear

Loss = Callable[[Tensor, Tensor], Tensor]

HERE = Path(__file__).parent
HORIZONS = dict.fromkeys(
    ["etth1", "etth2", "ettm1", "ettm2", "weather", "exchange"], 96
)
HORIZONS |= {"appliances": 24, "eia": 24, "pems08": 24, "pemsd7m": 12}
FRESH = dict.fromkeys(
    ["air-quality", "bikes", "pedestrians", "solar-tail"], 24
) | {"smard": 96}
LOOKBACK, FOLDS, ALPHA, WINDOWS = 96, 3, 0.8, 4096
PENALTIES = [0, 1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1, 3]


def sample(
    windows: Windows, among: Tensor | None = None, most: int = WINDOWS
) -> Batch:
    """A fixed random choice of windows, from all or from those marked."""
    index = (
        torch.arange(len(windows)) if among is None else among.nonzero()[:, 0]
    )
    order = torch.randperm(
        len(index), generator=torch.Generator().manual_seed(0)
    )
    return windows[index[order[:most]]]


def interleaved(series: Series, horizon: int) -> dict[str, Batch]:
    """Every fifth of 20 blocks is for testing. No window spans both kinds."""
    windows = series.all_rows().windows("train", LOOKBACK, horizon)
    rows = len(windows) + LOOKBACK + horizon - 1
    held = (torch.arange(rows) * 20 // rows % 5 == 1 + series.fold).unfold(
        0, LOOKBACK + horizon, 1
    )
    return {
        "train": sample(windows, ~held.any(1)),
        "test": sample(windows, held.all(1)),
    }


def losses(model: SharedLinear, train: Batch) -> dict[str, Loss]:
    """Each is MSE and a term. Absolute terms have CvLoss's size on normal noise."""
    error = model.forecast(model.least_squares, train.history) - train.target
    variance = predict_volatility(
        train.history, fit_volatility(train.history, error)
    )
    weight = 1 / (1 - ALPHA + ALPHA * variance[:, None])
    draws = torch.rand(
        len(error),
        1,
        error.shape[2],
        generator=torch.Generator().manual_seed(0),
    )
    order = draws.argsort(0)[:, 0]
    threshold = 1.345 * 1.4826 * error[:512].abs().median().item()

    def blend(term: Loss) -> Loss:
        return lambda x, y: torch.lerp(mse_loss(x, y), term(x, y), ALPHA)

    def size(x: Tensor, y: Tensor) -> Tensor:
        return ((x - y).square().mean(1) + 1e-8).sqrt().mean()

    def shuffled(x: Tensor, y: Tensor) -> Tensor:
        mixed = (x - y).mT[order, torch.arange(x.shape[2])].mT
        return cross_variable_loss(mixed, torch.zeros_like(mixed))

    return {
        "cvloss": blend(cross_variable_loss),
        "cvloss-shuffled": blend(shuffled),
        "mse+mae": blend(lambda x, y: 2**0.5 * l1_loss(x, y)),
        "windows": blend(lambda x, y: 2 / torch.pi**0.5 * size(x, y)),
        "history": lambda x, y: (weight * (x - y).square()).mean(),
        "huber": partial(huber_loss, delta=threshold),
    }


def linear_errors(
    parts: dict[str, Batch], centred: bool, arms: list[str] | None
) -> dict:
    """Each fit's errors. `oracle` is least squares on the test windows."""
    train, test = parts["train"], parts["test"]
    model = SharedLinear(train.history, train.target, centred=centred)

    def errors(
        weights: Tensor, model: SharedLinear = model
    ) -> dict[str, float]:
        return {
            name: mse_loss(model.forecast(weights, x.history), x.target).item()
            for name, x in parts.items()
        }

    found = {"mse": errors(model.least_squares)}
    for arm, loss in losses(model, train).items():
        if arms is None or arm in arms:
            found[arm] = errors(model.minimise(loss))
    if "val" in parts:
        ridges = (errors(model.ridge(penalty)) for penalty in PENALTIES)
        found["ridge"] = min(ridges, key=lambda error: error["val"])
        oracle = SharedLinear(test.history, test.target, centred=centred)
        found["oracle"] = errors(oracle.least_squares, oracle)
    return found


def linear(series: Series, horizon: int) -> list[dict]:
    mixed = interleaved(series, horizon)
    ordered = {
        split: sample(series.windows(split, LOOKBACK, horizon))
        for split in ("train", "val", "test")
    }
    tasks = [
        ("chronological", ordered, True, None),
        ("chronological", ordered, False, ["cvloss", "mse+mae"]),
        ("interleaved", mixed, True, ["cvloss"]),
        ("interleaved", mixed, False, ["cvloss"]),
    ]
    return [
        {"split": split, "centred": centred, "arm": arm, **errors}
        for split, parts, centred, arms in tasks
        for arm, errors in linear_errors(parts, centred, arms).items()
    ]


def averaging(series: Series, horizon: int) -> list[dict]:
    """At most 16 variables, and a constant rate, where averaging has most to give."""
    series = series.subset(min(series.variables, 16))
    train = series.windows("train", LOOKBACK, horizon)
    test = sample(series.windows("test", LOOKBACK, horizon), most=16384)
    rows = []
    for arm, loss in {"mse": mse_loss, "cvloss": CvLoss(ALPHA)}.items():
        torch.manual_seed(2020)
        model = BACKBONES["compact"](Shape(LOOKBACK, horizon, series.variables))
        average = AveragedModel(model)
        optimiser = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
        for step, index in enumerate(torch.randint(len(train), (1200, 32))):
            batch = train[index]
            optimiser.zero_grad()
            loss(model(*batch[:3]).values, batch.target).backward()
            optimiser.step()
            if step >= 600 and step % 5 == 0:
                average.update_parameters(model)
        for averaged, kept in enumerate([model, average]):
            with torch.no_grad():
                error = mse_loss(kept(*test[:3]).values, test.target).item()
            rows.append({"arm": arm, "averaged": bool(averaged), "test": error})
    return rows


def diagnosis(series: Series, horizon: int) -> list[dict]:
    rows = series.values[: series.ends[0]]
    if series.observed is not None:
        rows = rows.where(series.observed[: len(rows)], torch.nan)
    return [diagnose(rows, lookback=LOOKBACK, horizon=horizon)._asdict()]


def measure(part: str, dataset: str, fold: int) -> list[dict]:
    torch.set_num_threads(1)
    horizon = (HORIZONS | FRESH)[dataset]
    series = as_folds(dataset, FOLDS, lookback=LOOKBACK, horizon=horizon)[0][
        fold
    ]
    if dataset in HORIZONS:
        series = series.subset(min(series.variables, 32))
    parts = {"linear": linear, "averaging": averaging, "diagnosis": diagnosis}
    return [
        {"dataset": dataset, "horizon": horizon, "fold": fold, **row}
        for row in parts[part](series, horizon)
    ]


if __name__ == "__main__":
    part = sys.argv[1]
    path = HERE.parent / "results" / "mechanism" / f"{part}.json"
    path.parent.mkdir(exist_ok=True)
    record = {"version": __version__, "torch": torch.__version__, "rows": []}
    if path.exists():
        record = json.loads(path.read_text())
    done = {(row["dataset"], row["fold"]) for row in record["rows"]}
    datasets = HORIZONS | FRESH if part == "diagnosis" else HORIZONS
    left = [x for x in product(datasets, range(FOLDS)) if x not in done]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for task in as_completed(pool.submit(measure, part, *x) for x in left):
            record["rows"] += task.result()
            path.write_text(json.dumps(record) + "\n")
