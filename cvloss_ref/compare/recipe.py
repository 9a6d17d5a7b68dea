"""The study behind a comparison: its arms, their grids, its test periods, and how long a run trains."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any

from cvloss_ref.backbones import settings_for
from cvloss_ref.data import Series, as_folds
from cvloss_ref.data.wording import count
from cvloss_ref.objectives import OBJECTIVES

#: Beside these weights, which reach the end of α's range, every arm may choose plain MSE.
ALPHAS = [0.2, 0.5, 0.8, 1.0]
USUAL_FOLDS = 5
FIRST_SEED = 2020
#: Factors on a backbone's learning rate, chosen on the MSE arm. DLinear's own, 1e-4, undertrains it.
LEARNING_RATES = {"dlinear": [10, 25, 60], "borrowed": [0.3, 1, 3]}
#: These forecast each variable from its own past alone.
BLIND_TO_INPUTS = ("dlinear", "patchtst", "cfpt", "pdf")

# The steps that a network gets, however short the series. With few variables a step teaches less and costs less.
_FEWEST_STEPS, _MOST_STEPS, _STEPS_TIMES_VARIABLES = 800, 2200, 20_000
_EPOCHS = 10
_BATCH_VALUES = 2**22  # a wide series gets smaller batches, so that memory stays bounded
_LINEAR_BATCH_ROWS = 4096  # windows times variables, since every variable trains the same weights


def arms_for(losses: str | Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each arm's grid. MSE and CvLoss are always among them, as the verdict is about those two."""
    given = (
        ",".join(map(str, [losses] if isinstance(losses, str) else losses)).lower().replace(",", " ").split()
    )
    if unknown := [name for name in given if name not in OBJECTIVES]:
        raise ValueError(f"no loss is named {unknown[0]!r}; choose from {', '.join(OBJECTIVES)}")
    arms: dict[str, dict[str, Any]] = {
        name: {"alpha": ALPHAS} if "alpha" in signature(OBJECTIVES[name]).parameters else {}
        for name in ["mse", "cvloss", *given]
    }
    arms["cvloss"]["patches"] = 3
    return arms


def periods(series: Series, folds: int | None, lookback: int, horizon: int) -> tuple[list[Series], list[str]]:
    """The folds asked for, or else the usual number, or as many as the data allows. Then the notes on them."""
    if folds:
        return as_folds(series, folds, lookback=lookback, horizon=horizon)
    for number in range(USUAL_FOLDS, 1, -1):
        with suppress(ValueError):
            made, notes = as_folds(series, number, lookback=lookback, horizon=horizon)
            break
    else:
        made, notes = [series], []
    if len(made) < USUAL_FOLDS:
        notes.append(f"At this horizon and lookback the data allows only {count(len(made), 'test period')}.")
    return made, notes


def training(folds: Sequence[Series], backbone: str, lookback: int, horizon: int) -> dict[str, Any]:
    """Changes to the backbone's own settings, the same in every arm and fold.

    Those settings count in epochs and suit the benchmark's long series. DLinear, and any network on a short
    series, trains for a number of steps instead, on a cosine schedule, and keeps its best epoch.
    """
    series = folds[0]
    own = settings_for(backbone, series.name, series.variables, horizon)
    windows = len(folds[-1].windows("train", lookback, horizon))
    fits = max(2, _BATCH_VALUES // (series.variables * (lookback + horizon)))
    if backbone == "linear":
        wanted = min(max(_LINEAR_BATCH_ROWS // len(series.targets), 64), 512)
        return {"batch_size": min(wanted, fits, max(windows // 2, 64))}
    batch_size = min(64 if backbone == "dlinear" else own.batch_size, fits, windows)
    steps = own.epochs * (own.epoch_steps or windows // batch_size)
    if backbone != "dlinear" and (own.source == series.name or steps >= _FEWEST_STEPS):
        return {"batch_size": batch_size}
    wanted = min(max(_STEPS_TIMES_VARIABLES // series.variables, _FEWEST_STEPS), _MOST_STEPS)
    lengths = {"epochs": _EPOCHS, "epoch_steps": max(wanted // _EPOCHS, 1), "patience": _EPOCHS}
    return {"batch_size": batch_size, **lengths, "schedule": "cosine"}


def study_spec(
    folds: Sequence[Series], arms: dict[str, Any], backbone: str, lookback: int, horizon: int, seeds: int
) -> dict[str, Any]:
    """The comparison as a study, in which every setting runs on every fold and seed."""
    return {
        "datasets": [folds[0]],
        "backbones": [backbone],
        "lookback": lookback,
        "horizons": [horizon],
        "folds": len(folds),
        "seeds": list(range(FIRST_SEED, FIRST_SEED + seeds)),
        "tuning_seeds": seeds,
        "settings": training(folds, backbone, lookback, horizon),
        "learning_rates": {} if backbone == "linear" else LEARNING_RATES,
        "arms": arms,
    }
