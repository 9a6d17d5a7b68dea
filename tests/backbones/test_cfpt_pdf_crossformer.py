"""CFPT, PDF and Crossformer compute what the published code computes, on any shape, alone or stacked."""

import zlib
from itertools import product

import pandas as pd
import pytest
import torch

from cvloss_ref.backbones import BACKBONES, Settings, Shape, settings_for
from cvloss_ref.backbones.base import check_options
from cvloss_ref.compare import compare
from cvloss_ref.data import DATASETS, Series
from cvloss_ref.study import fit, run_study
from cvloss_ref.theory.synthetic import coupled_series

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
SMALL = {
    "cfpt": {"layers": 2, "width": 8},
    "pdf": {"layers": 2, "width": 8, "hidden": 12, "heads": 2},
    "crossformer": {"width": 8, "hidden": 12, "heads": 2},
}
START = torch.tensor([40, 77])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def series():
    return Series.from_frame(pd.DataFrame(coupled_series(300, 4, 0.5)), "toy")


def build(name, shape, **options):
    return BACKBONES[name](shape, **SMALL[name] | options)


def wave(name, shape):
    """Fixed numbers that look random, and owe nothing to a generator."""
    steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return torch.sin(0.37 * steps**2 + zlib.crc32(name.encode()) % 1000).reshape(shape)


PDF = {"dropout": 0.0, "periods": [6, 40], "patch_lens": [1, 7]}


@pytest.mark.parametrize(
    ("name", "horizon", "options", "training", "published"),
    [
        ("cfpt", 48, {"share": 0.6, "kernel": 2}, False, [-4.315791, -2.376278, 1.337095]),
        ("pdf", 10, PDF, True, [1.661863, -7.841723, -11.67179]),
        ("pdf", 10, PDF, False, [-20.091376, 12.904143, 10.170549]),
        ("crossformer", 20, {}, False, [-2.250035, -0.506207, 0.031766]),
    ],
)
def test_the_forecast_is_that_of_the_published_code(name, horizon, options, training, published):
    """The figures come from the models in github.com/Day333/CvLoss at 346a705, given these weights."""
    model = build(name, Shape(32, horizon, 3), **options).double()
    for key, weight in model.named_parameters():
        weight.data = 0.4 * wave(key, weight.shape) + (weight == 1).all()
    history = wave("history", (2, 32, 3))
    model(history, None, START)  # moves the batch norms' statistics
    values = model.train(training)(history, None, START).values
    assert (values * wave("probe", values.shape)).sum((0, 1)).tolist() == pytest.approx(published, abs=1e-5)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    "shape", [Shape(1, 1, 2, 1), Shape(5, 3, 2, 7), Shape(37, 25, 3, 168), Shape(13, 50, 9, 144)], ids=str
)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_any_shape_gets_a_forecast_and_every_weight_a_gradient(name, shape, bfloat16):
    model = build(name, shape)
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        values = model(torch.randn(2, shape.lookback, shape.variables), None, START).values
    assert values.shape == (2, shape.horizon, shape.variables) and values.dtype == torch.float32
    assert all(slope.isfinite().all() for slope in torch.autograd.grad(values.sum(), [*model.parameters()]))


@pytest.mark.parametrize("name", SMALL)
def test_windows_do_not_see_each_other_and_only_crossformer_mixes_variables(name):
    model, history = build(name, Shape(32, 10, 3)).eval(), torch.randn(2, 32, 3)
    changed = history.clone()
    changed[0, :, 0] = torch.randn(32)
    gap = model(history, None, START).values - model(changed, None, START).values
    mixes = name == "crossformer"
    assert (gap.abs().amax(1) > 1e-5).tolist() == [[True, mixes, mixes], [False] * 3]


@pytest.mark.parametrize("cycle", [24, 7, 168])
def test_cfpts_clock_repeats_with_the_cycle_and_no_sooner(cycle):
    clock = build("cfpt", Shape(8, 24, 12, cycle)).clock
    forecasts = clock(torch.arange(cycle + 1), torch.float32)
    repeats = (forecasts - forecasts[0]).abs().amax((1, 2)) < 1e-6
    assert repeats.nonzero().flatten().tolist() == [0, cycle]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cfpt", {"width": 7}, "must be even"),
        ("cfpt", {"share": 1.5}, "share must be a number from 0 to 1"),
        ("pdf", {"heads": 3}, "3 attention heads"),
        ("pdf", {"periods": 24}, "periods must be a list"),
        ("pdf", {"periods": [24, 0]}, "each of periods"),
        ("pdf", {"periods": [24, 12], "patch_lens": [1]}, "for each of periods"),
        ("pdf", {"kernels": [3, 4]}, "must be odd"),
        ("crossformer", {"heads": 3}, "3 attention heads"),
    ],
)
def test_impossible_settings_are_refused(series, name, options, message):
    with pytest.raises(ValueError, match=message):
        fit(series, name, 12, lookback=24, **SMALL[name] | options)


@pytest.mark.parametrize("name", SMALL)
def test_every_published_setting_builds(name):
    cells = product([*DATASETS, "ecl", "traffic", "mine"], (96, 192, 336, 720))
    found = [settings_for(name, dataset, 7, horizon).model for dataset, horizon in cells]
    for options in {str(options): options for options in found}.values():
        check_options(BACKBONES[name], options)
        with torch.device("meta"):
            BACKBONES[name](Shape(96, 96, 7), **options)


def test_pdfs_schedules_are_those_of_its_code():
    slow = Settings(schedule="slow-decay")
    assert [slow.factor(epoch) for epoch in range(6)] == pytest.approx([0.04, 1, 1, 1, 0.9, 0.81])
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.0, total_steps=2000)
    rates = []
    for _ in range(2000):
        rates += schedule.get_last_lr()
        optimiser.step()
        schedule.step()
    ours = Settings(schedule="one-cycle", epochs=10)
    assert [ours.factor(epoch) for epoch in range(10)] == pytest.approx(rates[100::200], abs=0.005)


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("name", SMALL)
def test_a_studys_stacked_runs_equal_single_ones(series, name, device, tmp_path):
    settings = SMALL[name] | {"layers": 1, "epochs": 2, "batch_size": 64, "learning_rate": 0.003}
    spec = {"datasets": [series], "backbones": [name], "horizons": [12], "lookback": 24, "seeds": [1, 2]}
    spec |= {"settings": settings, "arms": {"mse": {}, "cvloss": {}}}
    runs = run_study(spec, tmp_path, device=device, workers=1, progress=False)
    assert (runs.status == "ok").all() and runs.test_mse.nunique() == 4
    single = fit(series, name, 12, "cvloss", lookback=24, seed=2, device=device, **settings)
    stacked = runs.query("objective == 'cvloss' and seed == 2").test_mse.item()
    assert stacked == pytest.approx(single.test_mse, rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_a_comparison_runs_on_a_users_data(name, tmp_path, monkeypatch):
    brief = SMALL[name] | {"layers": 1, "epochs": 1, "epoch_steps": 2}
    monkeypatch.setattr("cvloss_ref.compare.recipe.training", lambda *task: brief)
    data = pd.DataFrame(coupled_series(300, 13, 0.5)).add_prefix("sensor ")
    options = {"lookback": 11, "folds": 2, "out": tmp_path, "processes": False, "progress": False}
    result = compare(data, 5, backbone=name, **options)
    assert (result.runs.status == "ok").all() and set(result.runs.backbone) == {name}
    assert result.recommended in ("mse", "cvloss", "mse+mae") and result.report.exists()
