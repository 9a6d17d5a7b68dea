"""The efficient loss, its pilot, and the variants that it was chosen from."""

import copy
import warnings

import numpy as np
import pytest
import torch
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.functional import mse_loss

from cvloss_ref.objectives.efficient import ODDS, Efficient
from cvloss_ref.objectives.efficient_candidates import EfficientCandidate, fit_volatility, predict_volatility
from cvloss_ref.objectives.fitting import training_windows
from cvloss_ref.objectives.pilot import Pilot, along_axes
from cvloss_ref.theory.factor_series import FactorSeries

SIZES = {"lookback": 8, "horizon": 12}


def rows_of(variables=5, rows=200, seed=0, **process):
    return FactorSeries(**{"common": 0.5} | process).draw(np.random.default_rng(seed), 1, rows, variables)[0]


def batch(variables=5, horizon=12):
    generator = torch.Generator().manual_seed(1)
    prediction, target, chance = torch.randn(
        3, 4, horizon, variables, dtype=torch.float64, generator=generator
    )
    return prediction.requires_grad_(), target, chance > -1


def evaluate(loss, prediction, *rest):
    value = loss(prediction, *rest)
    return value.detach(), torch.autograd.grad(value, prediction)[0]


@pytest.mark.parametrize("variables", [1, 8, 11])
@pytest.mark.parametrize("options", [{}, {"axes": 0, "whiten": 0}, {"alpha": 0.9, "axes": 2, "whiten": 1}])
@pytest.mark.parametrize("masked", [False, True])
def test_the_value_is_that_of_the_definition(variables, options, masked):
    loss = Efficient(**options).fit(rows_of(variables), **SIZES).double()
    prediction, target, mask = batch(variables)
    mask = mask if masked else torch.ones_like(mask)
    share, expected = loss.alpha * loss.odds / (1 - loss.alpha + loss.alpha * loss.odds), []
    for error, observed in zip((prediction - target) * mask, mask.sum((1, 2)), strict=True):
        parts = along_axes((torch.eye(12) - loss.along @ loss.along.T) @ error, loss.across)
        sizes = (parts.square().sum(0) + loss.floor).sqrt() - loss.floor.sqrt()
        term = loss.gauge * sizes.sum() / (observed * error.numel()).double().sqrt()
        expected.append((1 - share) * error.square().sum() / observed + share * term)
    given = target.where(mask, torch.nan), mask if masked else None
    torch.testing.assert_close(
        evaluate(loss, prediction, *given), evaluate(lambda _: torch.stack(expected).mean(), prediction)
    )


def test_alpha_zero_is_mse_and_a_perfect_forecast_costs_nothing():
    prediction, target, mask = batch()
    plain = Efficient(alpha=0).fit(rows_of(), **SIZES)
    torch.testing.assert_close(evaluate(plain, prediction, target), evaluate(mse_loss, prediction, target))
    loss = Efficient().fit(rows_of(), **SIZES)
    for given in [(prediction.detach(),), (target, torch.zeros_like(mask))]:
        value, gradient = evaluate(loss, prediction, *given)
        assert value == 0 and not gradient.any()


def test_units_make_no_difference():
    prediction, target, _ = batch()
    factor = 1000
    plain, scaled = (Efficient(axes=2).fit(rows_of() * x, **SIZES) for x in (1, factor))
    assert scaled(prediction * factor, target * factor).item() == pytest.approx(
        1e6 * plain(prediction, target).item(), rel=1e-3
    )


def test_the_pilot_raises_the_term_for_volatility_and_drops_it_for_a_slow_factor():
    def odds(**process):
        found = [
            Efficient().fit(rows_of(8, 1500, seed, **process), lookback=16, horizon=4).odds
            for seed in range(3)
        ]
        return np.median(found)

    assert odds(volatility=0.8) >= 1
    assert odds(common=0.8, common_persistence=0.95, own_persistence=0.1) <= 1 / 8


def test_held_out_gains_are_those_of_refitting_without_each_stretch():
    windows = training_windows(rows_of(3, 99), 8, 12, torch.device("cpu"))[1]  # 80 windows
    level = windows.history.mean(1, keepdim=True)
    x = torch.cat(
        [windows.history - level, windows.history.std(1, correction=0, keepdim=True)], 1
    ).mT.double()
    y = (windows.target - level).mT.double()

    def solve(kept, weight):
        return torch.linalg.lstsq(
            *((z * weight**0.5)[kept].flatten(0, 1) for z in (x, y)), rcond=1e-5, driver="gelsd"
        ).solution

    errors = torch.zeros(2)
    for held in torch.arange(80) // 10 == torch.arange(8)[:, None]:
        plain = solve(~held, 1)
        weighted = solve(~held, 1 + 3 / (x @ plain - y).square().mean(-1, keepdim=True))
        errors += torch.stack([(x @ slopes - y)[held].square().sum() for slopes in (plain, weighted)])
    (gain,) = Pilot(windows).held_out_gains(torch.eye(3), lambda error: 1 / error.square().mean(1), [3])
    assert gain.item() == pytest.approx(1 - (errors[1] / errors[0]).item(), rel=0.02)


@pytest.mark.parametrize("fault", ["constant", "one constant", "gaps", "one empty", "one window", "one step"])
def test_awkward_rows_give_a_finite_loss(fault):
    rows, horizon = rows_of(rows=20 if fault == "one window" else 200), 1 if fault == "one step" else 12
    place = {"constant": np.s_[:], "one constant": np.s_[:, 0], "gaps": np.s_[::3], "one empty": np.s_[:, 0]}
    rows[place.get(fault, np.s_[:0])] = 0 if "constant" in fault else np.nan
    loss = Efficient().fit(rows, lookback=8, horizon=horizon)
    prediction, target, _ = batch(horizon=horizon)
    value, gradient = evaluate(loss, prediction, target)
    assert 0 < value < 100 and gradient.isfinite().all() and loss.odds.item() in ODDS


def test_stacked_runs_equal_single_runs_and_read_no_value():
    runs = [Efficient(alpha).fit(rows_of(11), **SIZES) for alpha in (0.2, 0.9)]
    given = batch(11)
    expected = torch.stack([copy.deepcopy(run)(*given) for run in runs])
    for device in ("cpu", "meta"):
        state = stack_module_state([run.to(device) for run in runs])
        with warnings.catch_warnings(action="error"):  # vmap warns where it falls back to a loop
            values = vmap(lambda state, *rest: functional_call(runs[0], state, rest))(
                state, *(torch.stack([x, x]).to(device) for x in given)
            )
        assert values.is_meta or torch.allclose(values, expected)


def test_the_history_predicts_each_windows_variance():
    generator = torch.Generator().manual_seed(0)
    scale = (0.5 * torch.randn(300, 1, 3, generator=generator)).exp()
    history, error = scale * torch.randn(2, 300, 64, 3, generator=generator)
    predicted = predict_volatility(history, fit_volatility(history, error))
    assert (predicted / (scale[:, 0] ** 2 / scale.square().mean())).log().square().mean() < 0.05


def test_the_candidates_reduce_to_the_loss_and_to_mae():
    prediction, target, _ = batch()
    history = {"history": target[:, :8]}
    loss = Efficient().fit(rows_of(), **SIZES)
    # The arm that the design study chose is the loss at its defaults.
    same = EfficientCandidate(alpha=0.25).fit(rows_of(), **SIZES)
    assert same(prediction, target, **history) == loss(prediction, target)
    mae = EfficientCandidate(1.0, axes=0, whiten=0, pilot=False, norm="step").fit(rows_of(), **SIZES)
    torch.testing.assert_close(
        mae(prediction, target, **history), mae.gauge * (prediction - target).abs().mean()
    )


def test_the_guides_recipe_learns_the_series(run_page):
    names = run_page("guide.md", lambda heading: heading.startswith(("A plain loop", "A loss that sets")))
    error = names["steady"](names["history"].mT).mT - names["target"]
    assert error.square().mean() < 0.02  # the noise alone is 0.01, and a forecast of zero scores 0.5
