"""Train one model, outside a study."""

from collections.abc import Mapping
from typing import Any

import torch

from cvloss_ref.backbones import settings_for
from cvloss_ref.data import Source, as_series
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.options import integer
from cvloss_ref.study.building import check_model, check_objective
from cvloss_ref.study.component import find_backbone, find_objective
from cvloss_ref.study.costs import check_fits, memory_of
from cvloss_ref.study.hardware import free_memory, isolated
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.run import Run, Scoring
from cvloss_ref.study.scores import SCORES, check_lower_is_better
from cvloss_ref.study.trainer import train


def fit(
    data: Source,
    backbone: object,
    horizon: int,
    objective: object = "mse",
    options: Mapping[str, Any] | None = None,
    *,
    lookback: int = 96,
    seed: int = 2020,
    device: torch.device | str = "cpu",
    select: str = "mse",
    precision: str = "float32",
    **settings: Any,
) -> Outcome:
    """Train one model, and keep the epoch with the lowest validation score named `select`.

    `precision` is "float32" or "bfloat16". Further keywords change the backbone's own settings, such as `epochs`
    or `width`.
    """
    series, model, loss = as_series(data)[0], find_backbone(backbone), find_objective(objective)
    lookback, horizon, seed = (
        integer("lookback", lookback),
        integer("horizon", horizon),
        integer("seed", seed, low=0),
    )
    check_choice("select", select, SCORES)
    check_lower_is_better(select)
    check_choice("precision", precision, ("float32", "bfloat16"))
    chosen = settings_for(model.name, series.name, series.variables, horizon).override(**settings)
    task = (series.name, model, lookback, horizon, chosen)
    run = Run(*task, loss.name, loss, options or {}, seed, fold=series.fold, scoring=Scoring(select))
    with isolated(torch.device("cpu")):
        check_fits(run, memory_of(run, series), free_memory(torch.device(device)))
        check_objective(run, *check_model(run, series))
    return train(series, [run], device, precision)[0]
