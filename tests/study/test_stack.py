"""A run gives the same result alone, in a stack, and in a textbook training loop."""

import numpy as np
import pytest
import torch

from cvloss_ref import CvLoss
from cvloss_ref.backbones import BACKBONES, Settings
from cvloss_ref.data import Series
from cvloss_ref.study import fit
from cvloss_ref.study.building import build_model
from cvloss_ref.study.component import find_backbone, find_objective
from cvloss_ref.study.costs import cut_into_stacks
from cvloss_ref.study.run import Run
from cvloss_ref.study.trainer import train

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
SMALL = {
    "dlinear": {},
    "itransformer": {"width": 16, "hidden": 16, "heads": 2, "layers": 1, "dropout": 0.0},
    "tqnet": {"width": 16, "dropout": 0.0, "attention_dropout": 0.0},
    "patchtst": {"width": 8, "hidden": 8, "heads": 2, "dropout": 0.0},
    "timefilter": {"width": 8, "hidden": 8, "patch_len": 6, "layers": 1, "dropout": 0.0},
}
ARMS = [
    *((name, {}) for name in ("mse", "mse+mae", "cvloss-shuffled", "cvloss-learned", "fredf", "time-o1")),
    *((name, {}) for name in ("dbloss", "patchwise", "candidate")),
    ("qdf", {"updates": 3}),
    *((name, {"alpha": 0.1}) for name in ("mse+mae", "cvloss", "time-o1")),
    *(("cvloss", {"graph": graph, "edges": 9}) for graph in ("full", "sync", "async", "sampled", "topk")),
    ("cvloss", {"norm": "l2", "patches": 5}),
]


def make_run(backbone, objective="mse", options=None, seed=1, **changes):
    settings = Settings(batch_size=64, epochs=2).override(**SMALL[backbone] | changes)
    loss = find_objective(objective)
    return Run("toy", find_backbone(backbone), 24, 12, settings, objective, loss, options or {}, seed)


def assert_stacked_equals_single(series, runs, device):
    stacked = train(series, runs, device)
    for run, outcome in zip(runs, stacked, strict=True):
        (single,) = train(series, [run], device)
        tolerance = 2e-4 if device == "cpu" else 1e-3  # a GPU multiplies in TF32
        if run.backbone.name == "patchtst":  # a bias before its batch norm has no gradient but rounding error
            tolerance *= 10
        assert outcome.curve == pytest.approx(single.curve, rel=tolerance), run
        assert outcome.test_mse == pytest.approx(single.test_mse, rel=tolerance), run
    assert len({outcome.test_mse for outcome in stacked}) == len(runs)
    return stacked


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize(
    ("backbone", "changes"),
    [*((name, {}) for name in SMALL), ("timefilter", {"top_p": 0}), ("tqnet", {"dropout": 0.5})],
)
def test_stacked_and_single_runs_agree(series, backbone, changes, device):
    runs = [
        make_run(backbone, "cvloss", {"alpha": 0.8}, **changes),
        make_run(backbone, seed=2, learning_rate=0.003, **changes),
        make_run(backbone, "cvloss", {"alpha": 0.2}, seed=2, **changes),
    ]
    assert_stacked_equals_single(series, runs, device)


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("holes", [False, True])
def test_every_objective_stacks(frame, holes, device):
    if holes:
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    runs = [
        make_run("dlinear", name, options, seed, learning_rate=0.01, epochs=1)
        for name, options in ARMS
        for seed in (1, 2)
    ]
    assert_stacked_equals_single(Series.from_frame(frame, "toy"), runs, device)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_runs_that_stop_early_leave_the_others_alone(series, device):
    changes = {"epochs": 8, "patience": 1, "schedule": "constant"}
    runs = [make_run("dlinear", learning_rate=rate, **changes) for rate in (0.001, 0.003, 0.05, 0.08)]
    epochs = [len(outcome.curve) for outcome in assert_stacked_equals_single(series, runs, device)]
    assert min(epochs) < 7 and max(epochs) == 8


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_a_diverged_run_does_not_harm_its_stack(series, device):
    sound, wild = make_run("dlinear"), make_run("dlinear", "cvloss", learning_rate=1e30)
    kept, lost = train(series, [sound, wild], device)
    assert (lost.val_mse, lost.test_mse, lost.test_mae) == (None, None, None)
    assert kept.test_mse == pytest.approx(train(series, [sound])[0].test_mse, rel=1e-3)


def test_the_trainer_is_a_textbook_loop(series):
    outcome = fit(series, "dlinear", 12, "cvloss", lookback=24, seed=5, epochs=3, learning_rate=0.003)
    assert outcome.val_mse == outcome.curve[-1]

    model, windows = build_model(outcome.run, series), series.windows("train", 24, 12)
    optimiser, order = torch.optim.Adam(model.parameters()), torch.Generator().manual_seed(5)
    for rate in (0.003, 0.003, 0.0015):
        optimiser.param_groups[0]["lr"] = rate
        for index in torch.randperm(len(windows), generator=order).split(32)[:-1]:
            batch = windows[index]
            optimiser.zero_grad()
            CvLoss(alpha=0.5)(model(*batch[:3]).values, batch.target).backward()
            optimiser.step()
    torch.testing.assert_close(outcome.model.weight, model.weight, atol=1e-4, rtol=0)


def test_stacks_are_of_nearly_equal_size():
    runs = [make_run("tqnet", seed=seed) for seed in range(10)]
    for most, sizes in ((1, [1] * 10), (4, [4, 4, 2]), (9, [5, 5]), (99, [10])):
        assert [len(stack) for stack in cut_into_stacks(runs, most)] == sizes


def test_a_backbone_may_say_that_it_cannot_be_stacked(monkeypatch):
    monkeypatch.setattr(BACKBONES["tqnet"], "stackable", False)
    assert [len(stack) for stack in cut_into_stacks([make_run("tqnet", seed=x) for x in (1, 2)], 9)] == [1, 1]


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_one_loss_at_several_rates_and_epochs_of_a_fixed_length(series, device):
    runs = [
        make_run("dlinear", name, options, learning_rate=rate, epoch_steps=7)
        for name, options in (("mse", {}), ("cvloss", {"alpha": 0.2}), ("cvloss", {}), ("cvloss-learned", {}))
        for rate in (0.003, 0.01)
    ]
    assert_stacked_equals_single(series, runs, device)


def test_what_an_objective_learns_ends_with_its_own_run(series):
    changes = {"epochs": 6, "patience": 1, "schedule": "constant"}
    runs = [make_run("dlinear", "cvloss-learned", learning_rate=0.08, **changes)]
    runs += [make_run("dlinear", seed=seed, learning_rate=0.001, **changes) for seed in range(5)]
    (stacked, *others), (alone,) = train(series, runs), train(series, runs[:1])
    assert len(stacked.curve) < min(len(other.curve) for other in others)
    assert stacked.objective.log_mse.item() == pytest.approx(alone.objective.log_mse.item(), abs=1e-4)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_bfloat16_trains_float32_weights_to_nearly_the_same_score(series, device):
    runs = [make_run("itransformer", "cvloss", seed=seed) for seed in (1, 2)]
    for full, halved in zip(
        train(series, runs, device), train(series, runs, device, "bfloat16"), strict=True
    ):
        assert {weight.dtype for weight in halved.model.parameters()} == {torch.float32}
        assert halved.test_mse != full.test_mse == pytest.approx(halved.test_mse, rel=0.02)
