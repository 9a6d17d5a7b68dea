"""Run a comparison."""

import os
import re
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory

from cvloss_ref.backbones import BACKBONES
from cvloss_ref.compare.closeup import close_up, repeat_last_value
from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.cores import cores_for
from cvloss_ref.compare.recipe import FIRST_SEED, study_spec
from cvloss_ref.compare.report import render
from cvloss_ref.data import Source, as_series
from cvloss_ref.study import run_study
from cvloss_ref.study.hardware import pick_device

MAX_HORIZON, MAX_LOOKBACK, MAX_SEEDS = 10_000, 2_048, 100


def compare(
    data: Source,
    horizon: int = 96,
    *,
    lookback: int = 96,
    backbone: str = "dlinear",
    seeds: int = 7,
    out: str | os.PathLike[str] | None = "cvloss-out",
    device: str = "auto",
    processes: bool = False,
    progress: bool = True,
) -> Comparison:
    """Train MSE, CvLoss and the MSE+MAE control on paired seeds, tuned on validation, and judge CvLoss.

    `data` is a data set's name, a path, a frame, or an array of `[rows, variables]`. The run records and an
    HTML report go under `out`, and a later call resumes from those records; with `out=None` nothing is kept.
    `processes` lets small runs train side by side; a script then needs `if __name__ == "__main__":`.
    `progress` prints the notes on the data before training, and shows a bar. Bad input raises `ValueError`.
    """
    horizon = _whole("horizon", horizon, MAX_HORIZON)
    lookback = _whole("lookback", lookback, MAX_LOOKBACK)
    seeds = _whole("seeds", seeds, MAX_SEEDS)
    if (backbone := str(backbone).lower()) not in BACKBONES:
        raise ValueError(f"no backbone is named {backbone!r}; choose from {', '.join(BACKBONES)}")
    found = pick_device(device)
    series, notes = as_series(data, lookback=lookback, horizon=horizon)
    validation, test = (series.windows(split, lookback, horizon) for split in ("val", "test"))
    for note in notes if progress else []:
        print(f"Note: {note}", flush=True)

    label = re.sub(r"[^a-z0-9]+", "-", series.name)[:40].strip("-") or "data"
    name = f"{label}-{backbone}-{lookback}-{horizon}-{series.fingerprint[:6]}"
    spec = study_spec(name, series, backbone, lookback, horizon, seeds)
    with (
        TemporaryDirectory() if out is None else nullcontext(Path(out).expanduser()) as folder,
        cores_for(series, backbone, lookback + horizon, found) as workers,
    ):
        runs = run_study(spec, folder, device=device, workers=workers if processes else 1, progress=progress)
        if len(failed := runs.loc[runs["status"] == "failed"]):
            raise ValueError(f"{len(failed)} runs failed, the first with {failed['error'].iloc[0]}")
        first = runs[runs["final"] & (runs["seed"] == FIRST_SEED)].set_index("objective").to_dict("index")
        result = Comparison(
            series=series,
            notes=notes,
            runs=runs,
            naive=(repeat_last_value(validation)[0], *repeat_last_value(test)),
            close_up=close_up(series, {arm: first[arm] for arm in ("mse", "cvloss")}, found),
            report=None if out is None else Path(folder) / f"{name}.html",
        )
    if result.report:
        result.report.write_text(render(result), encoding="utf-8")
    return result


def _whole(name: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)
