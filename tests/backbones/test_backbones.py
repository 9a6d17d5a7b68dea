import pytest
import torch
from torch.nn import functional

from cvloss_ref.backbones import BACKBONES, Settings, Shape, fused, layers, settings_for
from cvloss_ref.backbones.timefilter import Router

SMALL = {
    "dlinear": {},
    "compact": {"hidden": 16},
    "itransformer": {"width": 16, "hidden": 16},
    "tqnet": {"width": 16},
    "patchtst": {"width": 16, "hidden": 16},
    "timefilter": {"width": 16, "hidden": 16, "patch_len": 8},
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def build(name, **options):
    return BACKBONES[name](Shape(32, 10, 3, cycle=6), **SMALL[name] | options).eval()


def forecast(model, history, start=0):
    return model(history, history[..., :0], torch.full((len(history),), start))


@pytest.mark.parametrize("name", SMALL)
def test_windows_do_not_see_each_other_and_only_some_models_mix_variables(name):
    model, history = build(name), torch.randn(5, 32, 3)
    changed = history.clone()
    changed[0, :, 0] = torch.randn(32)
    moved = (forecast(model, history).values - forecast(model, changed).values).abs().amax(1) > 1e-6
    assert moved[0].tolist() == [True, *[name not in ("dlinear", "patchtst")] * 2]
    assert not moved[1:].any()


@pytest.mark.parametrize("name", [name for name in SMALL if name != "dlinear"])
def test_normalised_models_follow_a_change_of_units(name):
    # A deviation of 100 leaves no trace of the floor on the variance, which could move an edge across a cut.
    model, history = build(name).double(), 100 * torch.randn(5, 32, 3).double()
    expected = 3 * forecast(model, history).values + 7
    torch.testing.assert_close(forecast(model, 3 * history + 7).values, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", SMALL)
def test_features_and_scale_give_the_output_layers_gradient(name):
    model, slope = build(name), torch.randn(5, 10, 3)
    result = forecast(model, torch.randn(5, 32, 3))
    (gradient,) = torch.autograd.grad(result.values, getattr(model, "head", model).weight, slope)
    torch.testing.assert_close(gradient, torch.einsum("btd,bdf->tf", slope, result.features * result.scale))


def test_dlinear_splits_off_a_moving_average():
    history = torch.randn(2, 32, 3)
    trend = functional.avg_pool1d(functional.pad(history.mT, (12, 12), mode="replicate"), 25, stride=1)
    features = forecast(build("dlinear"), history).features
    torch.testing.assert_close(features, torch.cat([history.mT - trend, trend], dim=-1))


def test_tqnets_queries_repeat_with_the_cycle():
    model, history = build("tqnet"), torch.randn(2, 32, 3)
    torch.nn.init.normal_(model.queries)
    now, next_row, next_cycle = (forecast(model, history, start).values for start in (40, 41, 46))
    assert torch.equal(now, next_cycle) and not torch.allclose(now, next_row)


def test_the_router_keeps_kinds_of_edge_until_top_p_is_passed():
    router = Router(variables=2, patches=2, top_p=0.5).eval()
    torch.nn.init.zeros_(router.gate.weight)
    chances = torch.tensor([[0.6, 0.3, 0.1], [0.2, 0.45, 0.35], [0.1, 0.2, 0.7], [0.4, 0.35, 0.25]])
    router.gate.weight.data[:3] = chances.log().T
    chosen, loss = router(torch.eye(4)[None, None])
    stay = fused.edge_weights(torch.full((1, 1, 4, 4), 9.0), chosen, None, 1, patches=2) > 0.1
    assert stay[0, 0].int().tolist() == [[1, 0, 1, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 1, 1, 1]]
    load = torch.tensor([0.6, 0, 0, 0.45, 0.35, 0, 0.7, 0, 0, 0.4, 0.35, 0])
    torch.testing.assert_close(
        loss, load.var() / load.mean() ** 2 - 0.1 * (chances * chances.log()).sum() / 3
    )


class NoEdges:
    patches = 4

    def __call__(self, scores):
        return torch.zeros(*scores.shape[:-1], 3, dtype=torch.bool), 0.0


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("tokens", "prune"), [(12, 0.5), (1, 0)])
@pytest.mark.parametrize("size", [1, 20])  # at 20 a dropped self-edge leaves less weight than the floor
def test_timefilter_without_a_router_is_one_that_keeps_only_self_edges(training, tokens, prune, size):
    block = build("timefilter", top_p=0, prune=prune).blocks[0].double().train(training)
    block.first_norm.weight.data *= size
    x, results = torch.randn(6, tokens, 16).double().requires_grad_(), []
    for block.router in (None, NoEdges()):
        torch.manual_seed(1)
        y = block(x)[0]
        results.append((y, *torch.autograd.grad(y.square().sum(), [x, *block.parameters()])))
    torch.testing.assert_close(*results)


def test_a_large_linear_layer_is_still_a_linear_layer(monkeypatch):
    monkeypatch.setattr(layers, "_LARGE_PRODUCT", 0)
    monkeypatch.setattr(layers, "_AVX512", True)
    inputs = [torch.randn(size, requires_grad=True) for size in ((4, 3, 5), (7, 5), (7,))]
    ours, torchs = layers.linear(*inputs), functional.linear(*inputs)
    torch.testing.assert_close(ours, torchs)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, torchs)))


def test_dropout_keeps_the_mean():
    kept = layers.Dropout(0.8)(torch.ones(100_000))
    assert kept.unique().tolist() == pytest.approx([0, 5]) and kept.mean() == pytest.approx(1, abs=0.02)


def test_settings_are_the_authors_or_borrowed():
    own = settings_for("tqnet", "etth1", 7, 96)
    assert (own.batch_size, own.learning_rate, own.epochs, own.patience, own.source) == (
        256,
        1e-3,
        30,
        5,
        "etth1",
    )
    assert settings_for("itransformer", "etth1", 7, 300).model["width"] == 512
    assert settings_for("tqnet", "pemsd7m", 228, 12).source == "pems08"
    assert settings_for("dlinear", "pemsd7m", 228, 12).source == "ecl"
    assert settings_for("tqnet", "mine.csv", 30, 24).source == "weather"


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("halve", [1, 1, 0.5, 0.25, 0.125]),
        ("decay", [1, 1, 1, 1, 0.8]),
        ("cosine", [1, 0.854, 0.5, 0.146, 0]),
    ],
)
def test_schedules(schedule, factors):
    settings = Settings(schedule=schedule, epochs=4)
    assert [settings.factor(epoch) for epoch in range(5)] == pytest.approx(factors, abs=1e-3)
