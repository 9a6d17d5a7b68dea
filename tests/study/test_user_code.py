"""A user's models and losses give the result that they give alone, or a clear refusal."""

import shutil
import sys
import threading
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from cvloss_ref import Edges
from cvloss_ref.backbones import Backbone, Forecast
from cvloss_ref.objectives import Blend, Objective
from cvloss_ref.objectives.cross_variable import Shuffled
from cvloss_ref.study import fit, load_results, paired_gains, read_records, run_study, work_left

QUICK = {"lookback": 24, "epochs": 2, "learning_rate": 0.01}
run = partial(run_study, device="cpu", progress=False)


class Along(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, history):
        return self.layer(history.mT).mT


def linear(shape):
    return Along(nn.Linear(shape.lookback, shape.horizon))


class PlainAlpha(Objective):
    def __init__(self, alpha):
        super().__init__()
        self.alpha = alpha

    def forward(self, prediction, target, mask=None):
        return (prediction - target).abs().pow(2 - self.alpha).mean()


class Meddling(Blend):
    def prepare(self, context):
        assert len(context.rows.untyped_storage()) == context.rows.nbytes
        context.rows.zero_()

    def term(self, error, mask):
        return error.abs().mean()


class Permuting(Backbone):
    def __init__(self, shape):
        super().__init__()
        self.order, self.model = torch.randperm(shape.lookback), linear(shape)

    def forward(self, history, calendar, start):
        return Forecast(self.model(history[:, self.order]))


@pytest.mark.parametrize("backbone", ["dlinear", Permuting])
def test_each_run_scores_as_it_does_alone(spec, series, backbone, tmp_path):
    losses = {"meddling": Meddling, "plain": PlainAlpha, "mse": "mse"}
    arms = {
        "meddling": {"objective": Meddling},
        "plain": {"objective": PlainAlpha, "alpha": [0, 1]},
        "mse": {},
    }
    before = series.values.clone()
    results = run(spec | {"backbones": [backbone], "arms": arms, "seeds": [1, 2]}, tmp_path)
    assert torch.equal(series.values, before)
    for row in results.itertuples():
        alone = fit(series, backbone, 12, losses[row.objective], row.options, seed=row.seed, **QUICK)
        assert row.val_mse == pytest.approx(alone.val_mse, rel=1e-5)


def test_ordinary_torch_code_trains(series):
    def transposed(shape):
        model = linear(shape)
        model.layer.weight = nn.Parameter(model.layer.weight.detach().T.contiguous().T)
        return model

    def in_place(prediction, target):
        return prediction.sub_(target).square().mean()

    expected = pytest.approx(fit(series, linear, 12, **QUICK).curve, rel=1e-5)
    assert fit(series, transposed, 12, **QUICK).curve == expected
    assert fit(series, lambda shape: Along(nn.LazyLinear(shape.horizon)), 12, **QUICK).curve == expected
    assert fit(series, linear, 12, in_place, **QUICK).curve == expected
    by_name = fit(series, linear, 12, "cvloss-shuffled", **QUICK)
    assert fit(series, linear, 12, Shuffled(), **QUICK).curve == by_name.curve
    fixed = fit(series, lambda shape: Along(nn.AvgPool1d(2)), 12, **QUICK)
    assert fixed.curve[0] == fixed.curve[1] > 0


def test_fit_takes_a_frame_and_refuses_a_horizon_of_zero(frame, series):
    assert fit(frame, "dlinear", 12, **QUICK).curve == fit(series, "dlinear", 12, **QUICK).curve
    with pytest.raises(ValueError, match="horizon"):
        fit(series, "dlinear", 0)


def test_numpys_numbers_and_a_path_are_taken(spec, frame, tmp_path):
    frame.to_csv(tmp_path / "Up.csv")
    spec |= {"datasets": [tmp_path / "Up.csv"], "seeds": np.arange(2), "settings": {"epochs": np.int64(1)}}
    spec |= {"arms": {"mse": {}, "mse+mae": {"alpha": np.linspace(0, 1, 2)}}}
    results = run(spec, tmp_path)
    assert paired_gains(results).seeds.tolist() == [2] and load_results(spec, tmp_path).equals(results)


def test_what_would_be_confused_or_would_fail_is_refused(spec, frame, tmp_path):
    holes, lock = frame.copy(), threading.Lock()
    holes.iloc[5, 0] = np.nan
    for change, options, message in [
        ({"backbones": [partial(linear), partial(linear)]}, {}, "two are called 'partial'"),
        ({"backbones": [nn.Linear(2, 2)]}, {}, "a model of its own"),
        ({"backbones": [lambda shape: lock and linear(shape)]}, {"workers": 2}, "picklable"),
        ({"datasets": [frame, holes]}, {}, r"Series.from_frame\(frame, name\)"),
        ({"datasets": [holes], "arms": {"huber": {"objective": nn.HuberLoss}}}, {}, "takes `mask`"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(spec | change, tmp_path, **options)
    assert read_records(tmp_path) == []
    with pytest.raises(ValueError, match="revision"):
        load_results(spec | {"backbones": [linear]}, tmp_path)


def test_a_toml_spec_names_a_users_model_and_loss(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    frame.to_csv(tmp_path / "toy.csv")
    (tmp_path / "beside_the_spec.py").write_text(
        "import torch\n"
        "class Scale(torch.nn.Module):\n"
        "    def __init__(self, shape):\n"
        "        super().__init__()\n"
        "        self.factor = torch.nn.Parameter(torch.ones(()))\n"
        "    def forward(self, history):\n"
        "        return self.factor * history[:, :12]\n"
    )
    (tmp_path / "spec.toml").write_text(
        'datasets = ["toy.csv"]\nbackbones = ["beside_the_spec:Scale"]\nhorizons = [12]\nlookback = 24\nseeds = [1]\n'
        'settings = {epochs = 1}\narms = {l1 = {objective = "torch.nn:L1Loss"}, "mse+mae" = {alpha = 1}}'
    )
    results = run(tmp_path / "spec.toml", tmp_path)
    assert results.backbone.tolist() == ["scale"] * 2 and results.loss.tolist() == ["l1loss", "mse+mae"]
    assert results.test_mse[0] == pytest.approx(results.test_mse[1])
    with pytest.raises(ValueError, match="another module is already called 'beside_the_spec'"):
        run(shutil.copytree(tmp_path, tmp_path / "copy") / "spec.toml", tmp_path)


def test_a_users_edges_may_be_an_option(spec, tmp_path):
    def arms(*pairs):
        return {"arms": {"cvloss": {"graph": Edges(torch.tensor(pairs))}}, "seeds": [1, 2]}

    first = run(spec | arms([0, 1], [2, 3], [1, 3]), tmp_path)
    assert work_left(spec | arms([0, 1], [2, 3], [1, 3]), tmp_path).left.sum() == 0
    second = run(spec | arms([0, 2], [1, 2], [0, 3]) | {"name": "other"}, tmp_path)
    assert set(first.status) == {"ok"} and not set(first.test_mse) & set(second.test_mse)


class Sampler(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.mean, self.spread = linear(shape), nn.Parameter(torch.tensor(0.1))

    def forward(self, history):
        mean = self.mean(history)
        return mean + self.spread * torch.randn(4, *mean.shape)


class TwoSampleCrps(Objective):
    uses_samples = True

    def forward(self, prediction, target, mask=None):
        return (prediction - target).abs().mean() - (prediction[0] - prediction[1]).abs().mean() / 2


def test_a_forecast_may_be_samples_and_their_score_may_select(spec, tmp_path):
    arms = {"mse": {}, "crps": {"objective": TwoSampleCrps}}
    results = run(
        spec | {"backbones": [Sampler], "arms": arms, "select": "crps", "scored_windows": 20}, tmp_path
    )
    assert results.val_crps.tolist() == pytest.approx(results.val_curve.map(min).tolist(), rel=1e-4)
    assert sum(results.blocks[0]["crps"]["counts"]) == 20 * 12 * 4
    assert paired_gains(results, metric="test_crps").seed_low.item() > 0
    with pytest.raises(ValueError, match="forecast is samples"):
        run(spec | {"arms": arms, "name": "points"}, tmp_path)


def test_an_objective_may_read_the_history(series):
    class Echo(Objective):
        uses_history = True

        def forward(self, prediction, target, mask=None, history=None):
            return (prediction - history[:, -1:]).square().mean()

    model, batch = (
        fit(series, linear, 12, Echo, **QUICK | {"epochs": 30, "patience": 0, "schedule": "constant"}).model,
        series.windows("train", 24, 12)[torch.arange(50)],
    )
    assert (model(*batch[:3]).values - batch.history[:, -1:]).square().mean() < 0.02
