"""Real models in real frameworks, starting from the recipes of the frameworks page."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch

from cvloss_ref import CvLoss, Edges, SampledEdges, TopKEdges
from cvloss_ref.integrations.alignment import align_series

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(find_spec, ["chronos", "darts", "lightning", "neuralforecast"])),
        reason="needs the frameworks extra",
    ),
]
FUTURE = np.sin(np.arange(400, 424)[:, None] / 4 + np.arange(5))  # a forecast of zero scores 0.5


def recipe(run_page, name):
    return run_page("frameworks.md", lambda heading: heading in ("In a framework", name))


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def darts(run_page):
    return recipe(run_page, "darts")


@pytest.fixture(scope="module")
def nixtla(run_page):
    return recipe(run_page, "neuralforecast")


@pytest.fixture(scope="module")
def darts_with_gaps(run_page):
    return recipe(run_page, "darts, with missing targets or weights")


def fit(nixtla, loss, table=None, model="TSMixer"):
    from neuralforecast import models

    sizes = {"n_series": 5} if model == "TSMixer" else {}
    network = getattr(models, model)(h=24, input_size=48, loss=loss, max_steps=3, **sizes, **nixtla["quiet"])
    forecaster = nixtla["NeuralForecast"]([network], freq="h")
    forecaster.fit(align_series(nixtla["long"], "h") if table is None else table)
    return forecaster


def test_lightning_learns_and_logs_both_terms(run_page):
    metrics = recipe(run_page, "Lightning")["trainer"].callback_metrics
    assert metrics["mse"] < 0.05
    assert 0 < metrics["cv"] < 0.3


def test_darts_learns_and_saves(darts):
    import cvloss_ref.integrations.darts  # noqa: F401

    model = darts["model"]
    assert isinstance(model.model.train_criterion, CvLoss)
    assert ((darts["forecast"].values() - FUTURE) ** 2).mean() < 0.05
    model.save("model.pt")
    loaded = type(model).load("model.pt")
    np.testing.assert_array_equal(loaded.predict(24).values(), model.predict(24).values())


def test_darts_reports_the_validation_mse(darts):
    model = darts["model"].untrained_model()
    model.fit(darts["series"][:300], val_series=darts["series"][300:], epochs=1)
    assert model.trainer.callback_metrics["val_MeanSquaredError"] > 0


def test_darts_is_pointed_to_the_adapter_for_weights_and_refused_univariate_series(darts):
    series = darts["series"]
    with pytest.raises(ValueError, match="DartsCvLoss"):
        darts["model"].untrained_model().fit(series, sample_weight="linear")
    with pytest.raises(ValueError, match="at least 2"):
        darts["model"].untrained_model().fit([series["a"], series["b"]])


def darts_model(names, **changes):
    return names["DLinearModel"](**names["model"].model_params | {"n_epochs": 1, "random_state": 0} | changes)


def test_darts_learns_around_missing_targets(darts_with_gaps):
    assert ((darts_with_gaps["forecast"].to_numpy() - FUTURE) ** 2).mean() < 0.1


def test_darts_learns_nothing_from_a_target_of_weight_zero(darts_with_gaps):
    series, observed = darts_with_gaps["series"], darts_with_gaps["observed"]
    spoilt = series.values()
    spoilt[-7:, 1] = 50  # too late to be any training window's history

    def forecast(values, **weights):
        model = darts_model(darts_with_gaps).fit(series.with_values(values), **weights)
        return model.predict(24, series).values()

    clean = forecast(series.values(), sample_weight=observed)
    np.testing.assert_array_equal(forecast(spoilt, sample_weight=observed), clean)
    assert np.abs(forecast(spoilt) - clean).max() > 1e-3


@pytest.mark.parametrize("weights", [None, "exponential"])
def test_darts_trains_as_with_its_own_mse_at_alpha_zero(darts_with_gaps, weights):
    series, results = darts_with_gaps["series"], []
    for loss in (darts_with_gaps["DartsCvLoss"](0.0), torch.nn.MSELoss()):
        model = darts_model(darts_with_gaps, loss_fn=loss)
        model.fit(series, val_series=series[300:], sample_weight=weights, val_sample_weight=weights)
        results.append([model.trainer.callback_metrics["val_loss"].item(), *model.predict(24).values().flat])
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize("graph", [Edges([[0, 1], [2, 4]], [1, 3]), SampledEdges(9), TopKEdges(9)], ids=str)
def test_darts_loads_a_model_with_a_graph_and_a_scale(darts_with_gaps, graph):
    loss = darts_with_gaps["DartsCvLoss"](graph=graph, scale=[1, 2, 3, 4, 5])
    model = darts_model(darts_with_gaps, loss_fn=loss)
    model.fit(darts_with_gaps["series"], sample_weight=darts_with_gaps["observed"]).save("model.pt")
    pair = torch.randn(2, 3, 24, 5)
    assert type(model).load("model.pt").model.criterion(*pair) == model.model.criterion(*pair)


def test_darts_keeps_the_loss_after_load_weights_but_not_after_load(darts_with_gaps):
    model = darts_with_gaps["model"]
    model.save("model.pt")
    loaded, rebuilt = type(model).load("model.pt"), darts_model(darts_with_gaps)
    rebuilt.load_weights("model.pt")
    assert isinstance(loaded.fit(darts_with_gaps["series"], epochs=1).model.train_criterion, torch.nn.MSELoss)
    assert isinstance(rebuilt.fit(darts_with_gaps["series"]).model.train_criterion, CvLoss)


def test_darts_ignores_the_loss_beside_a_likelihood(darts):
    from darts.utils.likelihood_models import GaussianLikelihood

    # The loss would refuse a single variable, if it were called.
    model = darts_model(darts, likelihood=GaussianLikelihood(), torch_metrics=None).fit(darts["series"]["a"])
    assert isinstance(model.model.train_criterion, CvLoss) and model.epochs_trained == 1


def test_neuralforecast_learns_and_survives_save_and_load(nixtla):
    forecast = nixtla["forecast"].pivot(index="ds", columns="unique_id", values="iTransformer")
    assert ((forecast.to_numpy() - FUTURE) ** 2).mean() < 0.1
    assert nixtla["loaded"].predict().equals(nixtla["forecast"])
    y, y_hat = torch.randn(2, 3, 24, 5)
    assert nixtla["loaded"].models[0].loss(y=y, y_hat=y_hat) == nixtla["model"].loss(y=y, y_hat=y_hat)


@pytest.mark.parametrize("graph", [SampledEdges(9, seed=3), TopKEdges(9)], ids=str)
def test_neuralforecast_saves_graph_objects(nixtla, graph):
    forecaster = fit(nixtla, nixtla["NeuralForecastCvLoss"](0.3, graph=graph))
    forecaster.save("model")
    loaded = nixtla["NeuralForecast"].load("model")
    y, y_hat = torch.randn(2, 3, 24, 5)
    assert loaded.models[0].loss(y=y, y_hat=y_hat) == forecaster.models[0].loss(y=y, y_hat=y_hat)


def seen_in_training(nixtla, table):
    """The targets and the masks that the loss is given, a step at a time."""
    seen, loss = [], nixtla["NeuralForecastCvLoss"]()
    loss.register_forward_hook(lambda module, args, given, output: seen.append(given), with_kwargs=True)
    fit(nixtla, loss, table)
    return (torch.stack([given[name] for given in seen]) for name in ("y", "mask"))


@pytest.mark.parametrize("fault", ["ends early", "lacks rows", "starts late"])
def test_neuralforecast_compares_equal_times_only_after_alignment(nixtla, fault):
    table = nixtla["frame"].reset_index(names="ds").melt("ds", var_name="unique_id", value_name="y")
    table["y"] = row = table.index % 400.0  # each value is its own time
    gone = {"ends early": row >= 393, "lacks rows": (row >= 200) & (row < 230), "starts late": row < 200}[
        fault
    ]
    table = table[~(gone & (table.unique_id == "b"))]

    def rows_apart(table):
        y, mask = seen_in_training(nixtla, table)
        return (y.where(mask > 0, -1).amax(-1) - y.where(mask > 0, 999).amin(-1)).max()

    assert rows_apart(table) == {"ends early": 7, "lacks rows": 30, "starts late": 0}[fault]
    assert rows_apart(align_series(table, "h")) == 0


def test_neuralforecast_shuffles_the_series_so_edges_are_refused(nixtla):
    table = align_series(nixtla["long"], "h")
    y, _ = seen_in_training(nixtla, table.assign(y=table.unique_id.map("abcde".index).astype(float)))
    orders = y[:, :, 0].amax(1)
    assert len(orders.unique(dim=0)) > 1
    with pytest.raises(ValueError, match="shuffles the series"):
        fit(nixtla, nixtla["NeuralForecastCvLoss"](graph=Edges([[0, 1]])))


def test_neuralforecast_trains_as_with_its_own_mse_at_alpha_zero(nixtla):
    table = align_series(nixtla["long"], "h").assign(sample_weight=np.linspace(0.1, 3, 2000) ** 2 % 2)
    steps = np.linspace(3, 0, 24)
    ours, theirs = (
        fit(nixtla, loss, table).models[0].train_trajectories
        for loss in (nixtla["NeuralForecastCvLoss"](0.0, horizon_weight=steps), nixtla["MSE"](steps))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_neuralforecast_weights_count_within_and_between_windows(nixtla):
    loss = nixtla["NeuralForecastCvLoss"](1.0, patches=2, horizon_weight=[1, 0.5])
    y_hat = torch.tensor([[[0.0, 4], [1, 2]], [[0, 1], [0, 1]]])
    mask = torch.tensor([1.0, 3])[:, None, None].expand(2, 2, 2)
    first = (1 * 4 + 0.5 * 2 + 0.5 * 3 + 0.25 * 1) / 2.25  # its four pairs, over their weights
    assert loss(y=0 * y_hat, y_hat=y_hat, mask=mask) == pytest.approx((first + 3 * 1) / 4)
    assert loss(y=torch.nan * y_hat, y_hat=y_hat, mask=0 * mask) == 0


def test_neuralforecast_is_refused_bad_weights_and_univariate_models(nixtla):
    make = nixtla["NeuralForecastCvLoss"]
    for steps in ([1, -1], [0, 0], [1, np.nan], "linear"):
        with pytest.raises(ValueError, match="horizon_weight must be"):
            make(horizon_weight=steps)
    with pytest.raises(ValueError, match="has 12 numbers, and the horizon has 24"):
        fit(nixtla, make(horizon_weight=np.ones(12)))
    with pytest.raises(ValueError, match="multivariate model"):
        fit(nixtla, make(), model="DLinear")


def test_a_pretrained_model_improves_on_later_rows(run_page):
    from chronos import ChronosBoltPipeline

    try:
        ChronosBoltPipeline.from_pretrained("amazon/chronos-bolt-tiny")
    except OSError as error:
        pytest.skip(f"amazon/chronos-bolt-tiny is neither cached nor to be had from Hugging Face: {error}")
    names = recipe(run_page, "A pretrained model from Hugging Face")
    assert names["after"] < 0.5 * names["before"]
    history = names["test"][:3, :, :48]
    alone = names["pipeline"].predict(history[2, 1], 24)[0, names["median"]]
    torch.testing.assert_close(names["predict"](history)[2, :, 1], alone, atol=1e-4, rtol=0)
