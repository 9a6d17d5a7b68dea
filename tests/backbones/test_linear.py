"""The linear backbone's few steps reach each loss's own solution, so a comparison is not about the optimiser."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.backbones import Shape
from cvloss_ref.backbones.linear import Linear
from cvloss_ref.backbones.ridge import ridge
from cvloss_ref.data import Series, load
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study import fit, run_study, score


def prepared(series, lookback, horizon):
    model = Linear(Shape(lookback, horizon, series.variables))
    model.prepare(series.windows("train", lookback, horizon))
    return model


def mse_of(model, series, lookback, horizon):
    return score(lambda batch: model.eval()(*batch[:3]), series.windows("test", lookback, horizon))[0].item()


@pytest.fixture(scope="module")
def house():
    return Series.from_frame(load("appliances").frame().iloc[:2500, :8], "house")


def test_the_start_is_the_least_squares_solution(house):
    batch = house.windows("train", 24, 6)[torch.arange(1721)]
    past, future = (x.mT.flatten(0, 1).double().numpy() for x in (batch.history, batch.target))
    level = past.mean(1, keepdims=True)
    features = np.column_stack([past - level, np.ones(len(past))])
    wanted = features @ np.linalg.lstsq(features, future - level, rcond=1e-10)[0] + level
    found = prepared(house, 24, 6).train()(*batch[:3]).values.mT.flatten(0, 1)
    np.testing.assert_allclose(found.detach(), wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "options"), [("mse", {}), ("cvloss", {"alpha": 0.8}), ("mse+mae", {"alpha": 0.8})]
)
def test_training_ends_near_the_exact_minimum_of_each_loss(house, loss, options):
    start, windows = prepared(house, 48, 12), house.windows("train", 48, 12)
    exact, batch, objective = (
        copy.deepcopy(start),
        windows[torch.arange(len(windows))],
        OBJECTIVES[loss](**options),
    )
    optimiser = torch.optim.LBFGS([exact.shift], max_iter=25, line_search_fn="strong_wolfe")

    def closure():
        optimiser.zero_grad()
        (value := objective(exact(*batch[:3]).values, batch.target)).backward()
        return value.detach()

    optimiser.step(closure)
    exact.average = exact.shift.detach()
    wanted = mse_of(exact, house, 48, 12)
    assert fit(house, "linear", 12, loss, options, lookback=48, batch_size=512).test_mse == pytest.approx(
        wanted, 2e-3
    )
    assert loss == "mse" or abs(wanted / mse_of(start, house, 48, 12) - 1) > 0.01


def test_ridge_is_ridge_and_shrinks_only_what_is_noise():
    generator = torch.Generator().manual_seed(0)
    x, noise = (torch.randn(200, size, generator=generator, dtype=torch.float64) for size in (40, 3))
    assert ridge(x, noise).shrinkage.max() < 0.1
    assert ridge(x, x[:, :3] + 0.01 * noise).shrinkage.min() > 0.99
    y = x[:, :3] + noise
    weights = ridge(x, y).weights
    penalties = x.T @ (y - x @ weights) / weights  # the normal equations hold with one penalty throughout
    assert penalties.min() > 1 and penalties.std() < 1e-2 * penalties.mean()


def test_an_input_that_leads_the_targets_is_used():
    noise = np.random.default_rng(0).normal(size=(1504, 3))
    frame = (
        pd.DataFrame({"a": noise[:-4, 0], "b": -noise[:-4, 0], "lead": noise[4:, 0]}) + 0.1 * noise[4:, 1:2]
    )
    series = replace(Series.from_frame(frame, "led"), inputs=("lead",))
    assert fit(series, "linear", 4, lookback=24).test_mse < 0.15


@pytest.mark.parametrize(
    "values", [np.ones((200, 2)), np.sin(np.arange(200)[:, None] + [0, 1])], ids=["flat", "wave"]
)
def test_rows_with_no_noise_are_forecast_exactly(values):
    assert (
        fit(Series.from_frame(pd.DataFrame(values), "x"), "linear", 5, "cvloss", lookback=24).test_mse < 1e-5
    )


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))]
)
def test_a_stack_gives_what_single_runs_on_a_cpu_do(house, tmp_path, device):
    series, settings = replace(house, inputs=house.columns[-1:]), {"epoch_steps": 30}
    spec = {"datasets": [series], "backbones": ["linear"], "lookback": 12, "horizons": [4], "seeds": [2020]}
    spec |= {"settings": settings, "arms": {"mse": {}, "cvloss": {"alpha": 0.8}}}
    for run in run_study(spec, tmp_path, device=device, workers=1, progress=False).itertuples():
        alone = fit(series, "linear", 4, run.loss, run.options, lookback=12, **settings)
        assert run.stack == 2 and run.test_mse == pytest.approx(
            alone.test_mse, rel=2e-3 if device == "cuda" else 1e-4
        )
