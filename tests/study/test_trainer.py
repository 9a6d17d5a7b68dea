"""The mistakes that forecasting code is known for, each as a test."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from cvloss_ref.backbones import Forecast
from cvloss_ref.data import Series
from cvloss_ref.study import fit, score, trainer
from cvloss_ref.study.hardware import tf32_products
from cvloss_ref.study.scoring import Totals, evaluate
from cvloss_ref.study.structure import structure_errors

QUICK = {"lookback": 24, "epochs": 3, "learning_rate": 0.01}


def test_test_rows_change_neither_the_scaler_nor_the_weights(frame, series):
    frame.iloc[series.ends[1] :] += 1000
    other = Series.from_frame(frame, "toy")
    assert (other.mean == series.mean).all() and (other.std == series.std).all()
    for objective in ("cvloss", "time-o1", "candidate"):
        first, second = (fit(each, "dlinear", 12, objective, **QUICK) for each in (series, other))
        assert first.curve == second.curve
        assert torch.equal(first.model.weight, second.model.weight)
        assert first.test_mse != second.test_mse


@pytest.mark.parametrize("batch_size", [1, 4, 32, 68, 1000])
def test_scores_count_every_window_whatever_the_batch_size(series, batch_size):
    outcome = fit(series, "patchtst", 12, lookback=24, epochs=1, width=8, hidden=8, heads=2)
    windows = series.windows("test", 24, 12)
    assert len(windows) == 69
    batch = windows[torch.arange(69)]
    error = (outcome.model(*batch[:3]).values - batch.target).detach()
    expected = pytest.approx([error.square().mean().item(), error.abs().mean().item()], rel=1e-5)
    assert [x.item() for x in score(lambda b: outcome.model(*b[:3]).values, windows, batch_size)] == expected
    assert [outcome.test_mse, outcome.test_mae] == expected


def test_scores_leave_empty_cells_out(frame):
    frame.iloc[-30:, 0] = math.nan
    windows = Series.from_frame(frame, "toy").windows("test", 24, 12)
    mse, mae = score(lambda batch: torch.where(batch.mask, batch.target + 2, math.nan), windows)
    assert (mse.item(), mae.item()) == pytest.approx((4, 2))


def scripted(monkeypatch, errors):
    """Make the trainer see these validation errors."""
    left = list(errors)

    def scores(*arguments):
        return (
            {"mse": Totals(torch.tensor([[left.pop(0)]]), torch.ones(1, 1))} if left else evaluate(*arguments)
        )

    monkeypatch.setattr(trainer, "evaluate", scores)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_nan_is_never_an_improvement(series, monkeypatch, bad):
    after_one = fit(series, "dlinear", 12, **QUICK | {"epochs": 1})
    scripted(monkeypatch, [1.0, bad])
    outcome = fit(series, "dlinear", 12, **QUICK)
    assert len(outcome.curve) == 2 and outcome.test_mse is None
    assert torch.equal(outcome.model.weight, after_one.model.weight)


def test_patience_ends_training_and_the_best_weights_come_back(series, monkeypatch):
    scripted(monkeypatch, [3.0, 1.0])
    after_two = fit(series, "dlinear", 12, **QUICK | {"epochs": 2})
    scripted(monkeypatch, [3.0, 1.0, 2.0, 1.0])
    outcome = fit(series, "dlinear", 12, **QUICK | {"epochs": 9, "patience": 2})
    assert (outcome.curve, outcome.val_mse) == ([3, 1, 2, 1], 1)
    assert outcome.test_mse == after_two.test_mse


def test_no_patience_keeps_the_last_epoch(series, monkeypatch):
    scripted(monkeypatch, [1.0, 2.0, 3.0])
    assert fit(series, "dlinear", 12, **QUICK, patience=0).val_mse == 3


def test_a_seed_fixes_weights_and_batches_whatever_the_objective(series):
    def curve(objective, options, seed=1):
        return fit(series, "tqnet", 12, objective, options, seed=seed, width=8, **QUICK).curve

    state = torch.get_rng_state()
    baseline = curve("mse", {})
    for objective in ("cvloss", "cvloss-shuffled", "mse+mae"):
        assert curve(objective, {"alpha": 0}) == pytest.approx(baseline, rel=1e-5)
    assert curve("mse", {}, seed=2) != pytest.approx(baseline, rel=1e-3)
    assert torch.equal(torch.get_rng_state(), state)


class Linear(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.layer = nn.Linear(shape.lookback, shape.horizon)

    def forward(self, history):
        return self.layer(history.mT).mT


def test_a_users_model_and_objective(series):
    ours = fit(series, Linear, 12, "mse+mae", {"alpha": 1}, **QUICK)
    assert ours.curve[-1] < ours.curve[0]
    for loss in (nn.L1Loss, nn.L1Loss(), nn.functional.l1_loss):
        assert fit(series, Linear, 12, loss, **QUICK).curve == pytest.approx(ours.curve, rel=1e-5)


def test_a_model_of_the_wrong_shape_is_refused(series):
    with pytest.raises(ValueError, match=r"\[batch, horizon, variables\]"):
        fit(series, lambda shape: nn.Linear(4, 1), 12, **QUICK)


def test_structure_errors_tell_signs_apart(series):
    windows = series.windows("test", 24, 12)
    errors = structure_errors(lambda batch: batch.target * torch.tensor([-1, 1, 1, 1]), windows, 50)
    true = torch.stack([torch.corrcoef(target.T) for target in windows.target]).abs().mean(0)
    assert errors["absolute"].max() < 1e-6
    assert errors["signed"].tolist() == pytest.approx([*(2 * true[0, 1:]).tolist(), 0, 0, 0], abs=1e-5)


def test_structure_errors_look_only_at_what_was_observed(frame):
    holes = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.4)
    windows = Series.from_frame(holes, "toy").windows("test", 24, 12)
    exact = structure_errors(lambda batch: torch.where(batch.mask, batch.target, 9.0), windows)
    assert exact["signed"].max() < 1e-9
    flat = structure_errors(lambda batch: torch.zeros_like(batch.target), windows)["signed"][0]
    true = [pd.DataFrame(x.numpy()).corr()[0][1] for x in windows.target.where(windows.mask, math.nan)]
    assert flat.item() == pytest.approx(np.nanmean(np.abs(true)))


def test_fit_checks_its_objective(series):
    with pytest.raises(ValueError, match="no top-K form"):
        fit(series, "dlinear", 12, "cvloss-shuffled", {"graph": "topk"}, **QUICK)


def test_a_model_may_ask_for_the_precision_of_products(series):
    def asking(prediction, target):
        assert torch.get_float32_matmul_precision() == "highest"
        return (prediction - target).square().mean()

    assert fit(series, "dlinear", 12, asking, **QUICK).test_mse > 0
    with tf32_products():
        assert torch.get_float32_matmul_precision() == "high"
    assert torch.get_float32_matmul_precision() == "highest"


def test_an_epoch_of_a_fixed_length_is_so_many_steps(series):
    sizes = []

    def counting(prediction, target):
        sizes.append(len(prediction))
        return (prediction - target).square().mean()

    fit(series, "dlinear", 12, counting, **QUICK, epoch_steps=20, patience=0)
    assert sizes.count(32) == 3 * 20


def test_the_selecting_score_picks_the_epoch(series):
    outcome = fit(series, "dlinear", 12, select="mae", **QUICK)
    assert min(outcome.curve) == outcome.scores["val"]["mae"] != outcome.val_mse


def test_the_stretches_of_the_test_period_add_up_to_its_score(series):
    outcome, windows = fit(series, "dlinear", 12, **QUICK), series.windows("test", 24, 12)
    sums, counts = (np.array(outcome.blocks["mse"][name]) for name in ("sums", "counts"))
    assert counts.tolist() == [5 * 48] * 5 + [4 * 48] * 11
    assert sums.sum() / counts.sum() == pytest.approx(outcome.test_mse)
    last = windows[torch.arange(65, 69)]
    assert sums[-1] == pytest.approx((outcome.model(*last[:3]).values - last.target).square().sum().item())


def test_the_crps_is_its_definition(series):
    windows, noise = (
        series.windows("test", 24, 12),
        torch.randn(5, 1, 12, 4, generator=torch.Generator().manual_seed(0)),
    )
    found = evaluate(lambda x: Forecast(x.target, samples=x.target + noise), windows, ["crps"], 32)["crps"]
    expected = noise.abs().mean() - (noise - noise[:, None]).abs().mean() * 5 / 4 / 2
    assert found.mean().item() == pytest.approx(expected.item(), rel=1e-5)
