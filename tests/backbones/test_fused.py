"""The kernels against their portable definitions."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
import torch
from torch.func import functional_call, grad, stack_module_state, vmap

from cvloss_ref.backbones import BACKBONES, Shape, fused
from cvloss_ref.backbones.fused import portable

CPU = torch.device("cpu")
GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
CLOSE = {torch.float32: {"atol": 2e-5, "rtol": 1e-4}, torch.bfloat16: {"atol": 2e-5, "rtol": 2**-8 + 1e-4}}


@pytest.fixture(autouse=True)
def kernels_at_any_size(monkeypatch):
    monkeypatch.setattr(fused, "_LARGE", 1)
    torch.manual_seed(0)
    if os.environ.get("TRITON_INTERPRET") == "1":
        monkeypatch.setattr(fused, "_kernels", lambda x: import_module(f"{fused.__name__}.cuda"))


@pytest.fixture(params=["cpu", GPU])
def device(request):
    """Tensors are made on this device, which must have kernels."""
    with torch.device(request.param):
        assert fused._has_kernel(torch.ones(1))
        yield request.param


@pytest.fixture(params=CLOSE)
def dtype(request, device):
    if (device, request.param) == ("cuda", torch.bfloat16):
        pytest.skip("a GPU has kernels in float32 only")
    return request.param


def agree(name, x, *rest):
    """The kernel's value and gradient are the definition's in float64, to the rounding of the type."""
    slope, results = torch.randn_like(x), []
    for module, leaf in ((fused, x.clone()), (portable, x.double())):
        y = getattr(module, name)(leaf.requires_grad_(), *rest)
        assert y.dtype == leaf.dtype
        results.append((y.double(), torch.autograd.grad(y, leaf, slope.to(y.dtype))[0].double()))
    torch.testing.assert_close(*results, **CLOSE[x.dtype])


def spread(rows, size):
    """Rows of values whose GELUs are too far apart for rounding to change their order."""
    values = torch.cat([torch.linspace(-3, -2, size // 8), torch.linspace(-0.65, 9, size - size // 8)])
    return values[torch.rand(rows, size).argsort()]


def test_drop(dtype):
    agree("drop", torch.randn(7, 3, 11).to(dtype).transpose(0, 1), torch.rand(3, 7, 11) > 0.3, 1 / 0.7)


@pytest.mark.parametrize(
    ("size", "count"), [(1, 1), (5, 2), (42, 4), (42, 42), (336, 33), (336, 300), (1500, 150)]
)
def test_cut_weakest(dtype, size, count):
    agree("cut_weakest", spread(9, size).to(dtype), count)


def test_diagonal_stays(device):
    products = spread(42, 42)
    stays = fused.diagonal_stays(products, 20)
    assert torch.equal(stays, portable.diagonal_stays(products, 20)) and 0 < stays.sum() < 42


def test_scores_that_tie_with_the_weakest_are_cut_too(device):
    products = torch.tensor([[1.0, 3, 1, 1, 2], [4, 4, 4, 4, 4]])
    assert (fused.cut_weakest(products, 2) != 0).int().tolist() == [[0, 1, 0, 0, 1], [0] * 5]


@pytest.mark.parametrize(("tokens", "patches"), [(1, 1), (6, 3), (42, 2), (600, 4)])
@pytest.mark.parametrize("size", [1, 40])  # at 40 a row whose largest score is dropped can reach the floor
@pytest.mark.parametrize("rate", [0, 0.8])
def test_edge_weights(dtype, tokens, patches, size, rate):
    scores = (size * torch.randn(2, tokens, tokens)).to(dtype)
    chosen = torch.rand(2, tokens, 3) > 0.5
    keep = torch.rand(scores.shape) > rate if rate else None
    agree("edge_weights", scores, chosen, keep, 1 / (1 - rate), patches)


@pytest.mark.slow
@pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")
def test_the_gpu_kernels_in_tritons_interpreter():
    chosen = "cpu and (tie or diverged or (cut_weakest or edge_weights) and dtype0 and not 600)"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    done = subprocess.run(
        command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "21 passed" in done.stdout, done.stdout


def test_a_diverged_row_stays_diverged(device):
    scores = torch.randn(6, 6)
    scores[2, 3] = torch.nan
    chosen = torch.ones(6, 3, dtype=torch.bool)
    weights = fused.edge_weights(fused.cut_weakest(scores, 2), chosen, None, 1.0, 2)
    assert weights.isnan().any(-1).int().tolist() == [0, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_masks_are_independent_at_every_lag_and_between_draws(rate):
    size = 2**18
    masks = torch.stack([fused.draw_keep((size,), rate, CPU) for _ in range(2)])
    noise = (masks.double() - (1 - rate)) / (rate * (1 - rate)) ** 0.5
    assert noise.mean(1).abs().max() < 4 / size**0.5
    first, second = torch.fft.rfft(noise)
    for correlations in (torch.fft.irfft(first * first.conj())[1:], torch.fft.irfft(first * second.conj())):
        assert correlations.abs().max() < 6 * size**0.5


def test_a_mask_is_fixed_by_the_seed_whatever_the_threads():
    before, masks = torch.get_num_threads(), []
    for threads in (1, 3, before):
        torch.set_num_threads(threads)
        torch.manual_seed(1)
        masks.append(fused.draw_keep((5, 1001), 0.5, CPU))
    assert torch.equal(masks[0], masks[1])


def test_members_may_draw_their_own_masks():
    def dropped(x):
        return fused.drop(x, fused.draw_keep(x.shape, 0.5, CPU), 2.0)

    inner = vmap(dropped, randomness="same")
    y = vmap(inner, randomness="different")(torch.ones(2, 3, 100))
    assert torch.equal(y[:, 0], y[:, 2]) and not torch.equal(y[0], y[1])


def timefilter(**options):
    return BACKBONES["timefilter"](Shape(32, 4, 3), width=16, hidden=16, patch_len=8, **options)


def loss_of(model, weights, history):
    torch.manual_seed(1)
    forecast = functional_call(model, weights, (history, None, None))
    return forecast.values.square().mean() + forecast.penalty


@pytest.mark.parametrize("top_p", [0, 0.5])
def test_stacked_models_train_as_they_do_alone(device, top_p):
    models, history = [timefilter(top_p=top_p) for _ in range(2)], torch.randn(2, 5, 32, 3)
    weights = stack_module_state(models)[0]
    vmap(lambda *own: loss_of(models[0], *own), randomness="same")(weights, history).sum().backward()
    for number, model in enumerate(models):
        loss_of(model, {}, history[number]).backward()
        for name, parameter in model.named_parameters():
            torch.testing.assert_close(weights[name].grad[number], parameter.grad, atol=1e-5, rtol=1e-3)


def test_second_derivatives_and_functional_gradients_are_the_definitions(device, monkeypatch):
    model, history, results = timefilter(), torch.randn(5, 32, 3), []
    weights = dict(model.named_parameters())
    for has_kernel in (fused._has_kernel, lambda x: False):
        monkeypatch.setattr(fused, "_has_kernel", has_kernel)
        (slope,) = torch.autograd.grad(loss_of(model, {}, history), model.embed.weight, create_graph=True)
        second = torch.autograd.grad(slope.square().sum(), model.embed.weight)
        results.append((second, grad(lambda own: loss_of(model, own, history))(weights)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
