"""Run a comparison."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cvloss_ref.backbones import BACKBONES
from cvloss_ref.compare import recipe, wording
from cvloss_ref.compare.choice import with_choices
from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.naive import naive_runs
from cvloss_ref.compare.units import measure_run
from cvloss_ref.compare.writing import naming, write, write_csv
from cvloss_ref.data import Source, as_series
from cvloss_ref.options import integer
from cvloss_ref.study import run_study
from cvloss_ref.study.hardware import pick_device

MAX_HORIZON, MAX_LOOKBACK, MAX_SEEDS, MAX_FOLDS = 10_000, 2_048, 100, 20


def compare(
    data: Source,
    horizon: int = 96,
    *,
    lookback: int = 96,
    backbone: str = "linear",
    losses: str | Iterable[str] = ("mse+mae",),
    folds: int | None = None,
    seeds: int = 1,
    out: str | os.PathLike[str] | None = "cvloss-out",
    device: str = "auto",
    processes: bool = True,
    progress: bool = True,
    **reading: Any,
) -> Comparison:
    """Train one model with several losses over several test periods, judge CvLoss, and recommend a loss.

    Bad input raises `ValueError`.

    Args:
        data: A data set's name, a path, a frame, or an array of `[rows, variables]`.
        horizon: The number of rows to forecast.
        lookback: The number of rows that the model sees.
        backbone: The model, by its name in `BACKBONES`.
        losses: Names from `OBJECTIVES`. MSE and CvLoss are always compared too.
        folds: The number of test periods. By default 5, or as many as the data allows.
        seeds: How many times each setting is trained in each period.
        out: The folder for the report, the model, the CSV files and the run records, from which a later call
            resumes. With None nothing is kept.
        device: "cpu", "cuda" or "cuda:N". By default a GPU, if there is one.
        processes: Whether runs may train side by side on a CPU's cores.
        progress: Whether to print what was read before training, and to show a bar.
        reading: How to read the data, such as `time`, `keys`, `targets`, `inputs` and `missing`: the fields of
            `cvloss_ref.data.Reading`.
    """
    horizon = integer("horizon", horizon, high=MAX_HORIZON)
    lookback = integer("lookback", lookback, high=MAX_LOOKBACK)
    seeds = integer("seeds", seeds, high=MAX_SEEDS)
    folds = None if folds is None else integer("folds", folds, high=MAX_FOLDS)
    if (backbone := str(backbone).lower()) not in BACKBONES:
        raise ValueError(f"no backbone is named {backbone!r}; choose from {', '.join(BACKBONES)}")
    arms, found = recipe.arms_for(losses), pick_device(device)
    series, notes = as_series(data, lookback=lookback, horizon=horizon, **reading)
    periods, later_notes = recipe.periods(series, folds, lookback, horizon)
    notes += later_notes
    if series.inputs and backbone in recipe.BLIND_TO_INPUTS:
        notes.append(
            f"The inputs have no effect, as {backbone} forecasts each variable from its own past alone."
        )
    naive = naive_runs(periods, lookback, horizon)
    if progress:
        print(wording.what_was_read(periods, notes), end="\n\n", flush=True)

    options = {"horizon": horizon, "lookback": lookback, "backbone": backbone}
    options |= {"losses": list(arms), "folds": len(periods), "seeds": seeds}
    label = re.sub(r"[^a-z0-9]+", "-", series.name)[:40].strip("-") or "data"
    digest = hashlib.sha256(repr((series.fingerprint, series.frame().iloc[-1].to_dict(), options)).encode())
    name = f"{label}-{backbone}-{lookback}-{horizon}-{digest.hexdigest()[:6]}"
    spec = recipe.study_spec(periods, arms, backbone, lookback, horizon, seeds) | {"name": name}
    with (
        TemporaryDirectory() if out is None else nullcontext(Path(out).expanduser()) as folder,
        naming(Path(folder) / f"{name}.jsonl"),
    ):
        runs = run_study(
            spec,
            folder,
            device=device,
            workers="auto" if processes else 1,
            progress=progress,
            inspect=measure_run,
        )
    if len(failed := runs.loc[runs["status"] == "failed"]):
        raise ValueError(f"{len(failed)} runs failed, the first with {failed['error'].iloc[0]}")
    result = Comparison(
        folds=periods,
        notes=notes,
        runs=with_choices(runs, arms),
        naive=naive,
        command=wording.command(
            os.fspath(data) if isinstance(data, str | os.PathLike) else None, options | reading
        ),
        device=str(found),
        report=None if out is None else Path(folder) / f"{name}{wording.FILES['Report']}",
    )
    if result.report:
        _save(result, result.report)
    return result


def _save(result: Comparison, report: Path) -> None:
    """Write the report and the files beside it."""
    from cvloss_ref.compare.report import render

    paths = {label: report.with_name(report.stem + ending) for label, ending in wording.FILES.items()}
    write(report, render(result).encode("utf-8"))
    errors = result.errors.set_axis([" ".join(names) for names in result.errors.columns], axis=1)
    write_csv(paths["Errors"], errors.rename_axis("target"))
    forecast = result.model.forecast()
    write_csv(paths["Forecast"], forecast.rename_axis(forecast.index.name or "time"))
    result.model.save(paths["Model"])
