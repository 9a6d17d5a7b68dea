"""Samplers train alike alone and in a stack, learn a dependence, and are scored as the names say."""

import numpy as np
import pandas as pd
import pytest
import scoringrules
import torch

from cvloss_ref import CvScore
from cvloss_ref.backbones import BACKBONES, SampleHead, Settings, Shape
from cvloss_ref.data import Series
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study import run_study, sample_scores
from cvloss_ref.study.component import find_backbone, find_objective
from cvloss_ref.study.run import Run, Scoring
from cvloss_ref.study.scores import SCORES
from cvloss_ref.study.trainer import train

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
ARMS = [name for name, make in OBJECTIVES.items() if make.uses_samples or make.uses_gaussian]
SCORING = Scoring("crps", tuple(SCORES), windows=24)


def make_run(objective, seed=1, options=None, scoring=SCORING, **changes):
    small = {"options": {"hidden": 8}, "factors": 2, "scoring_samples": 9}
    settings = Settings(batch_size=16, epochs=2, epoch_steps=3, learning_rate=0.01).override(
        **small | changes
    )
    loss = find_objective(objective)
    return Run(
        "toy",
        find_backbone("sampler"),
        12,
        4,
        settings,
        objective,
        loss,
        options or {},
        seed,
        scoring=scoring,
    )


@pytest.mark.filterwarnings("error:.*batching rule")
@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("holes", [False, True])
def test_every_objective_for_samplers_stacks(frame, holes, device):
    if holes:
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    series = Series.from_frame(frame, "toy")
    runs = [make_run(name, seed) for seed in (1, 2) for name in ARMS] + [
        make_run("cvscore", 2, {"alpha": 0.9})
    ]
    stacked = train(series, runs, device)
    for run, outcome in list(zip(runs, stacked, strict=True))[len(ARMS) :]:
        (single,) = train(series, [run], device)
        for name, value in single.scores["test"].items():
            tolerance = 0.03 if name.endswith("cover") else 2e-4 if device == "cpu" else 5e-3
            assert outcome.scores["test"][name] == pytest.approx(value, rel=tolerance), (run.arm, name)
    assert len({outcome.scores["test"]["energy"] for outcome in stacked}) == len(runs)


def test_joint_objectives_learn_the_spread_of_the_total_and_their_controls_do_not():
    noise = np.random.default_rng(0).normal(size=(1500, 9))
    series = Series.from_frame(pd.DataFrame(noise[:, 1:] + 1.5 * noise[:, :1]), "toy")
    names = ["cvscore", "energy", "gaussian", "crps-copula", "crps", "cvscore-shuffled"]
    scoring = Scoring("crps", ("cover", "total_cover"))
    runs = [make_run(name, scoring=scoring, epochs=1, epoch_steps=150, learning_rate=0.005) for name in names]
    scores = pd.DataFrame([outcome.scores["test"] for outcome in train(series, runs)], index=names)
    assert scores["total_cover"].iloc[:4].between(0.84, 0.96).all()
    assert (scores["total_cover"].iloc[4:] < 0.8).all()
    assert scores["cover"].between(0.83, 0.96).all()


@pytest.mark.parametrize("backbone", ["dlinear", "tqnet", lambda shape: torch.nn.Conv1d(12, 4, 1)])
def test_any_backbone_becomes_a_sampler(backbone):
    model, history = BACKBONES["sampler"](Shape(12, 4, 3), backbone, samples=5), torch.randn(2, 12, 3)
    inputs = history, history[..., :0], torch.zeros(2, dtype=torch.long)
    samples = model(*inputs).samples
    assert samples.shape == (5, 2, 4, 3) and model.eval()(*inputs).samples.shape == (39, 2, 4, 3)
    CvScore()(samples, history[:, :4]).backward()
    assert any(
        parameter.grad is not None and parameter.grad.any() for parameter in model.backbone.parameters()
    )


def test_the_heads_samples_have_the_covariance_that_its_likelihood_assumes_and_it_follows_the_history():
    torch.manual_seed(0)
    head, history, forecast = SampleHead(12, 1, 3, factors=2), torch.randn(2, 12, 3), torch.randn(2, 1, 3)
    with torch.no_grad():
        head.out.weight.normal_(std=0.5)
        head.loadings.normal_(std=0.3)
        gaussian, samples = head.gaussian(history, forecast), head(history, forecast, 40_000)
    correlations = []
    for window in range(2):
        deviation = gaussian.deviation()[window, 0]
        factors = gaussian.common[window, 0] * gaussian.loadings[window] / deviation
        correlations.append((factors.T @ factors).fill_diagonal_(1))
        scaled = (samples[:, window, 0] - forecast[window, 0]) / deviation
        torch.testing.assert_close(scaled.T @ scaled / len(scaled), correlations[-1], atol=0.03, rtol=0)
    assert (correlations[0] - correlations[1]).abs().max() > 0.1


def test_the_objectives_defaults_are_the_modules():
    samples, target = torch.randn(3, 2, 4, 5), torch.randn(2, 4, 5)
    torch.testing.assert_close(OBJECTIVES["cvscore"]()(samples, target), CvScore()(samples, target))


def mean_of(name, *inputs):
    sums, counts = SCORES[name].by_window(*inputs)
    return sums.sum(-1) / counts.sum(-1)


def test_scores_of_totals_groups_and_differences():
    generator = torch.Generator().manual_seed(0)
    samples, target = (torch.randn(*lead, 3, 4, 12, generator=generator).double() for lead in ((2, 6), ()))
    mask = (torch.arange(12) > 0).expand(target.shape)
    inputs = samples, torch.where(mask, target, torch.nan), mask
    x, y = samples[1, ..., 1:].mean(-1).numpy(), target[..., 1:].mean(-1).numpy()
    expected = scoringrules.crps_ensemble(y, x, m_axis=0, estimator="fair").mean()
    assert mean_of("total_crps", *inputs)[1] == pytest.approx(expected)
    pair = CvScore(pairing="halves").terms(samples[1], target, mask).pair
    assert mean_of("pair_crps", *inputs)[1] == pytest.approx(pair)
    members = sample_scores.groups(torch.eye(12)[:, None, None], torch.zeros(1, 1, 12), None)[0][:, 0, 0]
    assert set((members > 0).sum(0).tolist()) == {2, 3, 4, 5, 6}
    torch.testing.assert_close(members.sum(0), torch.ones(16))


@pytest.mark.parametrize("count", [5, 19, 30])
def test_a_calibrated_forecast_covers_nine_tenths_with_any_number_of_samples(count):
    values = torch.randn(count + 1, 400, 20, 4, generator=torch.Generator().manual_seed(0))
    for name in ("cover", "total_cover", "group_cover"):
        assert mean_of(name, values[1:], values[0], None) == pytest.approx(0.9, abs=0.01)
        assert mean_of(name, values[1:] / 3, values[0], None) < 0.8


@pytest.mark.parametrize(
    ("backbone", "arm", "settings", "cure"),
    [
        ("dlinear", "gaussian", {}, "use the backbone 'sampler'"),
        ("sampler", "crps", {"backbone": "sampler"}, "one of dlinear"),
        ("sampler", "crps", {"samples": 1}, "at least 2"),
    ],
)
def test_a_study_refuses_what_cannot_train(spec, tmp_path, backbone, arm, settings, cure):
    with pytest.raises(ValueError, match=cure):
        run_study(spec | {"backbones": [backbone], "arms": {arm: {}}, "settings": settings}, tmp_path)
